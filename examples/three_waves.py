"""Unmix three waves by deflation, step by step, beside scikit-learn. Writes two pictures here."""

import numpy as np
from sklearn.decomposition import FastICA

import fastica_ext as fx

t = np.linspace(0, 8, 2000)
S = np.column_stack(
    [
        fx.signals.sine_wave(t, period=np.pi),  # sin 2t
        fx.signals.square_wave(t, period=2 * np.pi / 3),  # sign(sin 3t)
        fx.signals.sawtooth(t, period=1, phase=0.5),
    ]
)
A = np.array([[1, 1, 1], [0.5, 2, 1], [1.5, 1, 2]])
noise = np.random.default_rng(0).normal(scale=0.2, size=S.shape)

print(f"{'|r|':<20}{'sine':>10}{'square':>10}{'sawtooth':>10}")
for name, sources in {"clean": S, "noisy": S + noise}.items():
    X = fx.signals.mix(sources, A)
    Z, _ = fx.whiten(fx.center(X))
    estimates = {
        "fastica_ext": fx.ica(Z, method="deflation", whiten=False).transform(Z),
        "scikit-learn": FastICA(algorithm="deflation", random_state=0).fit_transform(X),
    }

    panels = {"Sources": sources, "Mixtures": X}
    for library, Y in estimates.items():
        pairs = fx.metrics.match(Y, sources)  # ICA cannot know the sources' order or sign
        panels[library] = Y[:, pairs.estimate] * pairs.sign
        print(f"{name:<7}{library:<13}" + "".join(f"{r:10.3f}" for r in pairs.correlation))
    fx.plot.signals(panels, rate=1 / t[1]).savefig(f"three_waves_{name}.png", dpi=70)
