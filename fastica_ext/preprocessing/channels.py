"""Each channel's level, size and repeated values, as far as a few rows show them."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Recording
from ..sums.moments import Standardizer, power_of_two
from ..sums.stretches import even_starts
from .subsample import spread

_LEVELS = 32  # a channel with fewer holds counts or categories, whose ties are signal
_PILE = 8  # times as common as its neighbours: chance all but never makes a value so


class ChannelSummary:
    """What a few evenly spread ``rows`` of a recording's subsample show, at almost no cost.

    ``values`` holds them as ``[channel, value]``, sorted. ``width`` spans the middle three quarters
    of each channel: about two standard deviations, whatever glitches there are.
    """

    def __init__(self, subsample: Recording, whole: Recording) -> None:
        self.subsample, self.dtype, self.unit = subsample, whole.dtype, whole.unit
        n, k = subsample.shape
        # Enough for a median; more where that is a small cost beside a pass, and 256 KB at most.
        count = min(max(min(whole.shape[0] // 32, 1024, 32768 // k), 96), n)
        self.rows = np.array(subsample.take(even_starts(n, 1, count)).T, float, order="C").T
        self.values = values = np.sort(self.rows.T)
        self.width = values[:, -1 - count // 8] - values[:, count // 8]
        if not self.width.all():
            self.width = np.where(self.width, self.width, values[:, -1] - values[:, 0])
        scale = power_of_two(self.width, narrow=subsample.dtype.itemsize <= 4, inverse=True)
        # A value of the channel itself, so that a flat channel becomes exactly zero.
        self.standardizer = Standardizer(values[:, count // 2].copy(), scale)
        gaps = values[:, 1:] - values[:, :-1]
        self.piles = [] if gaps.all() else piles(values)
        self.least_gaps = np.minimum.reduce(gaps, axis=1, where=gaps > 0, initial=np.inf)

    @cached_property
    def study(self) -> Floats:
        """More of the rows, in short runs: enough to show a grid, a shape or a covariance."""
        return spread(self.subsample, max(4096, 12 * len(self.values)))

    def scores(self, X: Array) -> Floats:
        """Return rows in deviations from the medians; 0 in a channel that is mostly still."""
        values, half = self.values, self.values.shape[1] // 2
        shortest = (values[:, half:] - values[:, : -half or None]).min(axis=1)  # 1.35 deviations
        scores = (X - self.standardizer.centre) * np.where(shortest > 0, 1.35 / shortest, 0)
        return scores.clip(-1e100, 1e100)

    def amounts(self) -> bool:
        """Return whether most channels pile up at their least value, which is then their zero."""
        return bool((self.values[:, self.values.shape[1] // 20] == self.values[:, 0]).mean() > 0.5)

    def sorted_table(self) -> bool:
        """Return whether the rows were sorted or grouped by value, and so are in no time order."""
        steps = np.diff(self.rows / 2, axis=0)  # halved, so that none overflows
        if (((steps >= 0).all(axis=0) ^ (steps <= 0).all(axis=0)) & (self.width > 0)).any():
            return True
        runs = np.count_nonzero(steps.any(axis=1)) + 1
        # Equal rows lie together: in time, a signal that repeats its values comes back to them.
        return bool(runs < len(steps) / 2 and runs == len(np.unique(self.rows, axis=0)))


class RepeatedValue(NamedTuple):
    """A value that its channel takes far more often than the values beside it."""

    channel: int
    value: float
    share: float  # of the rows, in all of its channel's piles
    beyond: float  # how far out it is, where 99% of the channel's other values lie within 1
    clipped: bool  # whether it is where those values end


def piles(values: Floats, times: int = _PILE) -> list[RepeatedValue]:
    """Return those of sorted ``[channel, value]``."""
    found, n = [], values.shape[1]
    for channel in np.flatnonzero((values[:, times - 1 :] == values[:, : 1 - times]).any(axis=1)):
        x = values[channel]
        levels, counts = np.unique(x, return_counts=True)
        c = np.concatenate([[1, 1], counts, [1, 1]])
        piled = counts >= times * np.max([c[:-4], c[1:-3], c[3:-1], c[4:]], axis=0)
        if len(counts) < _LEVELS or not piled.any():
            continue
        rest = x[np.repeat(~piled, counts)]
        low, high = rest[len(rest) // 200], rest[-1 - len(rest) // 200]
        for value in levels[piled]:
            beyond = abs(2 * value - low - high) / (high - low)
            clipped = beyond < 1.25 and not rest[0] < value < rest[-1]
            found.append(RepeatedValue(int(channel), value, 1 - len(rest) / n, beyond, clipped))
    return found


def discrete(rows: Array) -> bool:
    """Return whether rows are a few points again and again, or their channels have few levels."""
    levels = np.count_nonzero(np.diff(np.sort(rows.T)), axis=1)
    points = len(np.unique(rows @ np.cos(np.arange(rows.shape[1]))))
    return bool(points < len(rows) / 4 or np.median(levels[levels > 0]) < _LEVELS)
