"""Which directions of a recording hold signal.

A ghost costs a component, and a dropped source costs data. So a direction goes only if it is
numerically empty, or has both the size and the look of rounding to a converter's step.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._base.linalg import eigh
from .._base.types import Array, Floats
from ..sums.moments import Moments
from .glance import Glance

_RESOLVED = 1e-6  # of a channel's deviation: a covariance in float64 resolves no less
_ROUNDINGS = 4.0  # times eps and the root mean square: what a few float operations leave
_MARGIN = 2.0  # times the noise of one rounding: truncation and dither stay within it
_LEVELS = 16  # fewer distinct values are the signal's own levels, not a converter's
_EPS16, _EPS32, _EPS64 = 2.0**-10, 2.0**-23, 2.0**-52  # the precisions of the three floats


class Known(NamedTuple):
    """What a front door knows of a recording that its values no longer show."""

    rank: int | None = None  # at most this many directions hold signal
    noise: Floats | None = None  # each channel's rounding error, in its units; infinite if flat
    step: Floats | float = 0.0  # a grid that they may have been rounded to, before a filter hid it


def whitener(
    glance: Glance, moments: Moments, known: Known, keep_rounding: bool
) -> tuple[Floats, Array]:
    """Return K with K C Kᵀ = I for the directions that hold signal, and the flat channels."""
    C, (centre, scale), std = moments.covariance, moments.frame, moments.std()
    least = _RESOLVED * std if std.all() else np.where(std > 0, _RESOLVED * std, np.inf)
    if known.noise is not None:
        least = np.maximum(least, _MARGIN * known.noise * scale / glance.unit)
    size, grid = _ROUNDINGS * np.hypot(std, centre * scale), _MARGIN / math.sqrt(12) * scale
    coarsest, hidden = _EPS16 if glance.dtype.char == "e" else 0.0, known.step / glance.unit

    # No step is larger than the smallest gap between two values, so most recordings prove their
    # full rank without a closer look.
    empty = np.maximum(least, max(_EPS32, coarsest) * size)
    floors = empty if keep_rounding else np.maximum(empty, grid * (glance.least_gaps + hidden))
    strength, axes = _directions(C, floors)
    keep, flat = strength > 1, (least == np.inf).nonzero()[0]
    if not keep[len(flat) :].all() and (floors > least).any():
        rows = glance.study
        eps, step = np.transpose([_precision(x) for x in np.sort(rows.T)])
        empty = np.maximum(least, np.maximum(eps, coarsest) * size)
        floors = empty if keep_rounding else np.maximum(empty, grid * np.maximum(step, hidden))
        strength, axes = _directions(C, floors)
        weak = axes[~(keep := strength > 1)]
        noise = np.square(weak * np.where(least < np.inf, empty, 0)).sum(axis=1)
        filled = (weak @ C * weak).sum(axis=1) > noise * _shared_noise(max(len(C), 2))
        if len(doubted := np.flatnonzero(~keep)[filled]):
            Y = (rows - centre) * scale @ axes[doubted].T
            keep[doubted] = ~_like_rounding(Y, strength[doubted] * _MARGIN**2)
    K = axes[keep] / np.sqrt(strength[keep, None])
    return K[max(len(K) - (known.rank or len(K)), 0) :], flat


def _shared_noise(k: Floats | int) -> Floats:
    """Return the noise variance along the sum of k channels whose average was subtracted.

    The average's error is the same in every channel, so it adds up in amplitude; and it comes
    from log₂ k rounded additions.
    """
    return np.asarray(k * np.log2(k) / 2)


def _directions(covariance: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """Return the rising principal variances, in units of the floors, and their axes as rows."""
    strength, E = eigh(covariance / floors / floors[:, None])
    if (flat := floors == np.inf).any():  # what their axes hold of the others is eigh's rounding
        E[:, (E[~flat] ** 2).sum(axis=0) < _EPS32] = 0
    if strength[0] < _shared_noise(len(E)):
        shared = E.sum(axis=0) ** 2  # the number of channels, for a direction that is their sum
        is_sum = shared > np.maximum(0.9 * np.abs(E).sum(axis=0) ** 2, 2)
        noise = _shared_noise(np.where(is_sum, shared, 2))
        noise = np.where(strength < noise, noise, 1)
        order = (strength / noise).argsort(kind="stable")
        strength, E = (strength / noise)[order], (E / np.sqrt(noise))[:, order]
    return strength, E.T / floors


def _precision(x: Floats) -> tuple[float, float]:
    """Return the relative precision of sorted values, and the step of their grid (0 for none)."""
    gaps = np.diff(x)
    gaps = gaps[gaps > 0]
    # Whole numbers fit float32 without ever having been rounded to it.
    whole = bool((np.rint(x) == x).all()) and np.abs(x).max() <= 2**24
    eps = _EPS32 if (x.astype(np.float32) == x).all() and not whole else _EPS64
    if len(gaps) + 1 < _LEVELS:
        return eps, 0.0
    # The smaller gaps only: across a large one, the error in the step adds up to a whole step.
    steps = np.sort(gaps)[: max(len(gaps) // 2, _LEVELS)]
    multiples = steps / steps[0]
    on_grid = np.mean(np.abs(multiples - np.rint(multiples)) < 0.1) > 0.95
    return eps, float(steps[0]) if on_grid and np.median(multiples) < 1e6 else float(whole)


def _like_rounding(Y: Floats, size: Floats) -> Array:
    """Mark the columns that look like sums of rounding errors; ``size`` is 1 for one rounding."""
    Y = Y[np.sort(np.unique(Y.sum(axis=1), return_index=True)[1])]  # equal rows round alike
    Y = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    chance, square = 4 / math.sqrt(len(Y)), Y * Y  # four standard errors
    skew, kurtosis = (square * Y).mean(axis=0), (square * square).mean(axis=0) - 3
    # Such sums are symmetric, and between uniform (−1.2) and Gaussian. A count or a flag is not.
    shaped = (np.abs(skew) < 0.2 + 2.5 * chance) & (kurtosis > -1.4) & (kurtosis < 1 + 5 * chance)
    # They are also white; but those of a slow signal are not, so there must be room for more.
    smooth = ((Y[1:] * Y[:-1]).mean(axis=0) > 0.1 + chance) & (size > 1.2)
    return shaped & ~smooth
