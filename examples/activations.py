"""What mixing and whitening do, and which activation finds which source. Writes pictures here."""

import warnings

import numpy as np

import fastica_ext as fx

t = np.linspace(0, 10, 5000)
sources = {
    "sine": fx.signals.sine_wave(t, period=0.71),
    "square": fx.signals.square_wave(t, period=1.13),
    "sawtooth": fx.signals.sawtooth(t, period=0.47),
    "triangle": fx.signals.triangle_wave(t, period=0.91),
    "noise": np.random.default_rng(0).standard_normal(len(t)),
}
S = np.column_stack(list(sources.values()))
X = fx.signals.mix(S, fx.signals.random_mixing(5), level=True)

stages = {"Sources": S, "Mixtures": X, "Whitened": fx.whiten(X)[0]}
fx.plot.histograms(stages).savefig("histograms.png", dpi=80)
fx.plot.scatter_matrix(stages).savefig("scatter_matrix.png", dpi=80)
fx.plot.covariance(stages).savefig("covariance.png", dpi=80)
fx.plot.activations().savefig("activations.png", dpi=80)


def row(name, kurtosis, values):
    print(f"{name:<9}{kurtosis:>9}" + "".join(f"{value:>10}" for value in values))


row("", "kurtosis", sources)
row("sources", "", [f"{k:.2f}" for k in fx.metrics.kurtosis(S)])
recovered = {}
for name in ["logcosh", "student", "bimodal", "cube"]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fx.IcaWarning)
        Y = fx.ica(X, method="natural-gradient", contrast=name).transform(X)
    pairs = fx.metrics.match(Y, S)
    recovered[name] = Y[:1500, pairs.estimate] * pairs.sign
    scores = [f"r={r:.3f}" for r in pairs.correlation]
    if caught:
        scores.append("(warned)")
    row(name, f"{fx.contrasts.get(name).kurtosis:.2f}", scores)
fx.plot.signals(recovered, rate=1 / t[1], labels=sources).savefig("recovered.png", dpi=70)
