"""Fit a recording that has five bad samples, with and without them. Writes outliers.png here."""

import warnings

import numpy as np

import fastica_ext as fx

t = np.linspace(0, 40, 10_000)
S = np.column_stack(
    [
        fx.signals.sine_wave(t, period=0.71),
        fx.signals.square_wave(t, period=1.13),
        fx.signals.sawtooth(t, period=0.47),
    ]
)
X = fx.signals.mix(S, fx.signals.random_mixing(3), level=True)
X[5000:5005] += np.random.default_rng(0).normal(scale=100, size=(5, 3))

panels = {"Sources": S[:1000]}
for title, clean in [("clean=False", False), ("The default", True)]:
    with warnings.catch_warnings(action="ignore", category=fx.IcaWarning):
        Y = fx.ica(X, clean=clean).transform(X[:1000])
    pairs = fx.metrics.match(Y, S[:1000])
    panels[title] = Y[:, pairs.estimate] * pairs.sign
    print(f"{title:<12}" + "".join(f"{r:8.3f}" for r in pairs.correlation))
fx.plot.signals(panels, rate=1 / t[1]).savefig("outliers.png", dpi=60)
