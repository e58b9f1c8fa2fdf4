"""What the data could not tell, in plain words."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Array, Floats
from ..contrasts import Contrast
from ..preprocessing.outliers.distances import Metric
from ..preprocessing.preparation import Prepared
from ..solvers import Solution
from ..solvers.sobi import coloured
from ..sums.blocks import Sums
from ..sums.stretches import runs_from
from .flaws import flaws

SAMPLES_PER_COMPONENT = 50

# For white Gaussian y, √n times the standard error of E[sech² y − y tanh y] and of E[y⁴].
_STEIN_ERROR, _FOURTH_ERROR = 0.3535, math.sqrt(24)
_STRETCH = 1024  # rows, in which correlation times of up to a quarter of that show


def doubts(prepared: Prepared, solution: Solution, prior: Contrast | None) -> list[str]:
    """Return the reasons not to trust these sources, found with ``prior`` as their density."""
    n, k, sums = prepared.moments.n, len(solution.W), solution.sums
    assert sums is not None
    found = list(flaws(prepared, solution.W))
    counts = np.arange(1, k + 1)
    needed = counts * np.maximum(SAMPLES_PER_COMPONENT, prepared.samples_per_weight * counts)
    if k > 1 and n < needed[-1]:
        found.append(
            f"{n:,} samples are too few for {k} components, which may fit chance patterns; use at "
            f"least {needed[-1]:,} samples, or ask for at most {max((needed <= n).sum(), 1)}"
        )
    elif solution.alike:
        found.append(
            f"{solution.alike} of {k} components have spectra too alike for SOBI to tell them "
            "apart; give other lags or more samples or, unless they are Gaussian, use method='auto'"
        )
    elif (
        solution.alike is None
        and (count := (noise := _gaussian(prepared, solution.W, sums)).sum()) >= 2
    ):
        hint = "; they are not white, so method='sobi' may tell them apart by their spectra"
        found.append(
            f"{count} of {k} components look like Gaussian noise, and ICA cannot tell such "
            "components apart: any rotation of them fits as well"
            + hint
            * coloured(prepared.white(1e-4), solution.W[noise])
        )
    if prior is not None and prior.kurtosis:
        agreement = np.multiply(tail_scores(sums, n), math.copysign(1, prior.kurtosis))
        if count := int(((agreement.min(axis=0) < -1) & (agreement[0] < 0)).sum()):
            wanted, seen = ("heavy", "light") if prior.kurtosis > 0 else ("light", "heavy")
            found.append(
                f"the {prior.name} contrast is for sources with {wanted} tails, but {count} of {k} "
                f"components have {seen} tails and may still be mixtures; use contrast=None"
            )
    return found


def tail_scores(sums: Sums, n: int) -> tuple[Floats, Floats]:
    """Return how heavy each source's tails are by log cosh and by kurtosis; ±1 is significant.

    ``sums`` are those of log cosh, for sources of unit variance.
    """
    # The search over k directions finds some chance structure in noise too.
    unit = math.sqrt(n) / (3 + math.sqrt(len(sums.slope)))
    stein = (sums.products.diagonal() - sums.slope) * (unit / _STEIN_ERROR)
    return stein, (sums.fourth - 3) * (unit / _FOURTH_ERROR)


def _gaussian(prepared: Prepared, W: Floats, sums: Sums) -> Array:
    """Mark the sources that cannot be told from Gaussian noise, which may vary slowly."""
    n = prepared.moments.n
    stein, kurtosis = tail_scores(sums, n)
    scores = np.maximum(np.abs(stein), np.abs(kurtosis))
    # A tone is as slow as can be, so only tails that are near a Gaussian's are in doubt.
    near = (scores >= 1) & (np.abs(sums.fourth - 3) < 0.7)
    if near.any() and np.count_nonzero(near | (scores < 1)) >= 2:
        scores[near] /= np.sqrt(_correlation_times(prepared, W[near]))
    return scores < 1


def _correlation_times(prepared: Prepared, W: Floats) -> Floats:
    """Return Σ ρ⁴ over all lags, by which a Gaussian's kurtosis varies more (Lomnicki 1961)."""
    n, recording = prepared.moments.n, prepared.recording
    length = min(_STRETCH, n // 2, recording.resources.count("block", 32 * recording.shape[1]))
    starts = np.array([n // 4, 3 * n // 4]) - length // 2
    rows = prepared.selection.locate(runs_from(starts, length).clip(0, n - 1))
    Y = Metric(prepared.moments.frame, W @ prepared.whitening.scaled).vectors(recording.take(rows))
    power = np.abs(np.fft.rfft(Y.T.reshape(len(W), 2, length), 2 * length)) ** 2
    lagged = np.fft.irfft(power.sum(axis=1))[:, : length // 4 + 1]
    return 1 + 2 * np.square(np.square(lagged[:, 1:] / (lagged[:, :1] + 1e-300))).sum(axis=1)
