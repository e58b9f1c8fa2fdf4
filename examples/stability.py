"""Score Laplacian and Gaussian sources by their stability. Writes stability.png here."""

import warnings

import numpy as np

import fastica_ext as fx

rng = np.random.default_rng(0)
S = np.column_stack([rng.laplace(size=(20_000, 3)), rng.standard_normal((20_000, 3))])
X = S @ rng.standard_normal((6, 6))

with warnings.catch_warnings(action="ignore", category=fx.IcaWarning):  # of the Gaussian sources
    result = fx.stability(X)
print(result)
fx.plot.stability(result).savefig("stability.png", dpi=70)
