"""What the data could not tell, in plain words."""

from __future__ import annotations

import math

import numpy as np

from ..contrasts import Contrast
from ..screening.tails import gaussian, tail_scores
from ..solvers import Solution
from ..solvers.sobi import coloured
from .preparation import Prepared

SAMPLES_PER_COMPONENT = 50


def doubts(prepared: Prepared, solution: Solution, prior: Contrast | None) -> list[str]:
    """Return the reasons not to trust these sources, found with ``prior`` as their density."""
    n, k, sums = prepared.moments.n, len(solution.W), solution.sums
    assert sums is not None
    found = []
    if k > 1 and n < SAMPLES_PER_COMPONENT * k:
        found.append(
            f"{n:,} samples are too few for {k} components, which may fit chance patterns; use at "
            f"least {SAMPLES_PER_COMPONENT * k:,} samples, or fewer components"
        )
    elif solution.alike:
        found.append(
            f"{solution.alike} of {k} components have spectra too alike for SOBI to tell them "
            "apart; give other lags or more samples or, unless they are Gaussian, use method='auto'"
        )
    elif solution.alike is None and (count := np.count_nonzero(noise := gaussian(sums, n))) >= 2:
        hint = "; they are not white, so method='sobi' may tell them apart by their spectra"
        found.append(
            f"{count} of {k} components look like Gaussian noise, and ICA cannot tell such "
            "components apart: any rotation of them fits as well"
            + hint
            * coloured(prepared.white(1e-4), solution.W[noise])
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
