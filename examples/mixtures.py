"""Find three mixings that take turns in twelve channels. Writes mixtures.png here."""

import warnings

import matplotlib.pyplot as plt
import numpy as np

import fastica_ext as fx

rng = np.random.default_rng(0)
turns = np.repeat([0, 1, 0, 2, 1, 0], [5000, 4000, 3000, 6000, 4000, 2000])
sources = rng.laplace(size=(len(turns), 12))
sources[:, 0] = np.sin(np.arange(len(turns)) / 150)
mixings = rng.standard_normal((12, 12)) + 0.4 * rng.standard_normal((3, 12, 12))
X = np.einsum("tij,tj->ti", mixings[turns], sources)

mix = fx.mixture(X, 3)
found = mix.predict(X)
with warnings.catch_warnings(action="ignore"):  # one model does not fit, and says so
    results = {"one model": fx.ica(X).transform(X), "three models": mix.transform(X)}
print(mix)
print(f"{np.mean(found == turns):.2%} of the samples have the right model")

figure, (lanes, *traces) = plt.subplots(3, figsize=(7.5, 4), sharex=True, layout="constrained")
for model in range(3):
    lanes.fill_between(range(len(X)), model - 0.4, model + 0.4, where=found == model)
lanes.set(yticks=range(3), ylabel="model")
for ax, (name, Y) in zip(traces, results.items(), strict=True):
    correlations = np.abs(np.corrcoef(sources[:, 0], Y.T)[0, 1:])
    print(f"{name}: the wave is recovered with r = {correlations.max():.3f}")
    ax.plot(Y[:, correlations.argmax()], color="0.25", linewidth=0.5)
    ax.set(ylabel=name, yticks=[])
traces[-1].set(xlabel="samples", xlim=(0, len(X)))
figure.savefig("mixtures.png", dpi=80)
