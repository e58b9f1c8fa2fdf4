"""How far from Gaussian each source is."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Array, Floats
from ..sums.blocks import Sums

# For white Gaussian y, √n times the standard error of E[sech² y − y tanh y] and of E[y⁴].
_STEIN_ERROR, _FOURTH_ERROR = 0.3535, math.sqrt(24)


def tail_scores(sums: Sums, n: int) -> tuple[Floats, Floats]:
    """Return how heavy each source's tails are by log cosh and by kurtosis; ±1 is significant.

    ``sums`` are those of log cosh, for sources of unit variance.
    """
    # The search over k directions finds some chance structure in noise too.
    unit = math.sqrt(n) / (3 + math.sqrt(len(sums.slope)))
    stein = (sums.products.diagonal() - sums.slope) * (unit / _STEIN_ERROR)
    return stein, (sums.fourth - 3) * (unit / _FOURTH_ERROR)


def gaussian(sums: Sums, n: int) -> Array:
    """Mark the sources that cannot be told from Gaussian noise."""
    stein, kurtosis = tail_scores(sums, n)
    return np.maximum(np.abs(stein), np.abs(kurtosis)) < 1
