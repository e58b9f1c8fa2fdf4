"""Each channel's level, size and precision, as far as a few of its values show them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._base.types import Floats
from ..recordings import Recording
from ..sums.moments import Frame, Moments, power_of_two
from .rank import Directions

# A direction is noise if it is no larger than what these allow.
_RELATIVE_FLOOR = 1e-6  # times the channel's standard deviation: what a covariance can resolve
_FLOAT_FLOOR = 4.0  # times eps times the channel's root mean square, offset included
_GRID_FLOOR = 2 / math.sqrt(12)  # times the step: twice the noise of rounding to it
_GRID_LEVELS = 16  # fewer distinct values are the signal's own levels, not a converter's

_GLANCE = 96
_STUDY = 4096
_EPS16, _EPS32, _EPS64 = 2.0**-10, 2.0**-23, 2.0**-52


def _sorted_values(rows: Recording, count: int) -> Floats:
    """Return ``[channel, value]`` of about ``count`` evenly spread rows, each channel sorted."""
    n = rows.shape[0]
    count = min(count, n)
    values = np.array(rows.take(np.arange(count) * n // count).T, dtype=float, order="C")
    values.sort()
    return values


class Glance:
    """What a hundred of the subsample's rows show, at almost no cost.

    ``width`` spans the middle three quarters of each channel's values: about two standard
    deviations, whatever glitches there are.
    """

    def __init__(self, subsample: Recording, dtype: np.dtype[Any]) -> None:
        self.subsample, self._dtype = subsample, dtype
        self.values = values = _sorted_values(subsample, _GLANCE)
        count = values.shape[1]
        self.width = values[:, -1 - count // 8] - values[:, count // 8]
        if not self.width.all():
            self.width = np.where(self.width, self.width, values[:, -1] - values[:, 0])
        scale = power_of_two(self.width, narrow=subsample.dtype.itemsize <= 4, inverse=True)
        # A value of the channel itself, so that a flat channel becomes exactly zero.
        self.frame = Frame(values[:, count // 2].copy(), scale)

    def directions(self, moments: Moments) -> tuple[Directions, Floats]:
        """Return the directions of ``moments``, and the channels' noise floors that they use."""
        # No converter's step is larger than the smallest gap between any two values, so most
        # recordings prove their full rank without a closer look.
        gaps = self.values[:, 1:] - self.values[:, :-1]
        step = np.minimum.reduce(gaps, axis=1, where=gaps > 0, initial=np.inf)
        least = _EPS16 if self._dtype.char == "e" else 0.0
        if step.max() < np.inf:
            floors = _floors(moments, max(_EPS32, least), step)
            directions = Directions.of(moments.covariance, floors)
            if directions.strength[0] > 1:
                return directions, floors
        most = max(min(_STUDY, self.subsample.resources.count("block", 8 * len(step))), _GLANCE)
        eps, step = np.transpose([_precision(x) for x in _sorted_values(self.subsample, most)])
        floors = _floors(moments, np.maximum(eps, least), step)
        return Directions.of(moments.covariance, floors), floors


def _floors(moments: Moments, eps: Floats | float, step: Floats) -> Floats:
    """Return the amplitude, in the frame's units, below which a channel holds only rounding."""
    centre, scale = moments.frame
    std = moments.std()
    rounding = np.maximum(
        (_FLOAT_FLOOR * eps) * np.hypot(std, centre * scale), _GRID_FLOOR * step * scale
    )
    floors = np.maximum(rounding, _RELATIVE_FLOOR * std)
    return floors if std.all() else np.where(std > 0, floors, np.inf)


def _precision(x: Floats) -> tuple[float, float]:
    """Return the relative precision of sorted values, and the step of their grid (0 for none)."""
    gaps = np.diff(x)
    gaps = gaps[gaps > 0]
    with np.errstate(over="ignore"):
        narrow = bool((x.astype(np.float32) == x).all())
    # Whole numbers fit float32 without ever having been rounded to it.
    whole = bool((np.rint(x) == x).all()) and np.abs(x).max() <= 2**24
    eps = _EPS32 if narrow and not whole else _EPS64
    if len(gaps) + 1 < _GRID_LEVELS:
        return eps, 0.0
    # The smaller gaps only: across a large one, the error in the step adds up to a whole step.
    steps = np.sort(gaps)[: max(len(gaps) // 2, _GRID_LEVELS)]
    multiples = steps / steps[0]
    on_grid = np.mean(np.abs(multiples - np.rint(multiples)) < 0.1) > 0.95
    return eps, float(steps[0]) if on_grid and np.median(multiples) < 1e6 else float(whole)
