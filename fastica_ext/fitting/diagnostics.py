"""What the data could not tell, in plain words."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Array, Floats
from ..contrasts import Contrast
from ..sums.blocks import Sums

SAMPLES_PER_COMPONENT = 50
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


def doubts(sums: Sums, n: int, prior: Contrast | None) -> list[str]:
    """Return the reasons not to trust these sources, found with ``prior`` as their density."""
    k = len(sums.slope)
    found = []
    if k > 1 and n < SAMPLES_PER_COMPONENT * k:
        found.append(
            f"{n:,} samples are too few for {k} components, which may fit chance patterns; use at "
            f"least {SAMPLES_PER_COMPONENT * k:,} samples, or fewer components"
        )
    elif (count := np.count_nonzero(gaussian(sums, n))) >= 2:
        found.append(
            f"{count} of {k} components look like Gaussian noise, and ICA cannot tell such "
            "components apart: any rotation of them fits as well"
        )
    if prior is not None and prior.kurtosis:
        agreement = np.multiply(tail_scores(sums, n), math.copysign(1, prior.kurtosis))
        if count := np.count_nonzero((agreement.min(axis=0) < -1) & (agreement[0] < 0)):
            wanted, seen = ("heavy", "light") if prior.kurtosis > 0 else ("light", "heavy")
            found.append(
                f"the {prior.name} contrast is for sources with {wanted} tails, but {count} of {k} "
                f"components have {seen} tails and may still be mixtures; use contrast=None"
            )
    return found
