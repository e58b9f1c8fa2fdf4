"""Follow a stream whose mixing changes, with and without a window. Writes live.png here."""

import matplotlib.pyplot as plt
import numpy as np

import fastica_ext as fx

WINDOW, BLOCK, CHANGE = 5000, 250, 15_000

rng = np.random.default_rng(0)
before = rng.standard_normal((6, 6))
after = before + 0.3 * rng.standard_normal((6, 6))
models = {f"window={WINDOW:_}": fx.ICA(window=WINDOW), "window=None": fx.ICA()}
ends = np.arange(BLOCK, 2 * CHANGE + 1, BLOCK)
errors = {name: [] for name in models}

for end in ends:
    mixing = before if end <= CHANGE else after
    block = rng.laplace(size=(BLOCK, 6)) @ mixing.T
    for name, model in models.items():
        model.partial_fit(block)
        errors[name].append(fx.metrics.amari_distance(model.components_, mixing))

figure, ax = plt.subplots(figsize=(7.5, 3.4), layout="constrained")
for name, error in errors.items():
    ax.plot(ends, error, label=name)
    print(f"{name:<14}before {error[CHANGE // BLOCK - 1]:.3f}   at the end {error[-1]:.3f}")
ax.axvspan(CHANGE, CHANGE + WINDOW, color="0.92", label="one window after the change")
ax.set(xlabel="samples", ylabel="Amari distance", yscale="log")
ax.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside upper center", ncols=3, frameon=False)
figure.savefig("live.png", dpi=80)
