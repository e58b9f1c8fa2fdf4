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

# The rows that are looked at: enough for a median, and more where that costs little beside a pass.
_LEAST_ROWS, _MOST_ROWS, _MOST_VALUES = 96, 1024, 1 << 15
_ONE_ROW_IN = 32
_MOST_CHANNELS = 64  # enough for a median
_STUDY_ROWS, _STUDY_ROWS_PER_CHANNEL = 4096, 12

_LEVELS = 32  # a channel with fewer holds counts or categories, whose ties are signal
_DISTINCT_ROWS = 0.25  # if a smaller share differ, the rows are a few points again and again
_FAR_MORE_OFTEN = 8  # times as common as its neighbours: chance all but never makes a value so
_BESIDE = 2  # levels on either side that count as its neighbours
_AT_ZERO = 0.05  # of a channel's values at its least: that is the zero of an amount
_TAILS = 0.005  # of a channel's values at either end, which lie outside its range
_CLIPPING_LEVEL = 1.25  # of that range: a rail further out is one that the signal does not reach
_SHORTEST_HALF = 1.35  # deviations that the shortest half of a Gaussian spans
_LARGEST_SCORE = 1e100


class RepeatedValue(NamedTuple):
    """A value that its channel takes far more often than the values beside it."""

    channel: int
    value: float
    share: float  # of the rows, in all of its channel's repeated values
    beyond: float  # how far out it is, where 99% of the channel's other values lie within 1
    clipped: bool  # whether it is where those values end


class ChannelSummary:
    """What a few evenly spread ``rows`` of a recording's subsample show, at almost no cost.

    Attributes
    ----------
    values : ndarray
        Those rows as ``[channel, value]``, sorted.
    width : ndarray
        The span of the middle three quarters of each channel: about two standard deviations,
        whatever outliers there are.
    standardizer : Standardizer
        Rough units, from the medians and the widths.
    """

    def __init__(self, subsample: Recording, whole: Recording) -> None:
        self.subsample, self.dtype, self.unit = subsample, whole.dtype, whole.unit
        n, k = subsample.shape
        affordable = min(whole.shape[0] // _ONE_ROW_IN, _MOST_ROWS, _MOST_VALUES // k)
        count = min(max(affordable, _LEAST_ROWS), n)
        self.rows = np.array(subsample.take(even_starts(n, 1, count)), float, order="F")
        self.values = values = np.sort(self.rows.T)

        self.width = values[:, -1 - count // 8] - values[:, count // 8]
        if not self.width.all():
            self.width = np.where(self.width, self.width, values[:, -1] - values[:, 0])
        scale = power_of_two(self.width, in_float32=subsample.dtype.itemsize <= 4, inverse=True)
        # The median is a value of the channel itself, so that a flat channel becomes exactly zero.
        self.standardizer = Standardizer(values[:, count // 2].copy(), scale)

        gaps = values[:, 1:] - values[:, :-1]
        self.least_gaps = np.minimum.reduce(gaps, axis=1, where=gaps > 0, initial=np.inf)

    @cached_property
    def repeated(self) -> list[RepeatedValue]:
        """The values that their channels take far more often than those beside them."""
        return repeated_values(self.values, _FAR_MORE_OFTEN)

    @cached_property
    def study(self) -> Floats:
        """More of the rows, in short runs: enough to show a grid, a shape or a covariance."""
        most = max(_STUDY_ROWS, _STUDY_ROWS_PER_CHANNEL * len(self.values))
        return spread(self.subsample, most).astype(float, copy=False)

    @cached_property
    def typical_row(self) -> Floats:
        """The mean of the nearer half of the rows. Unlike the medians, it is a possible row."""
        centre, scale = self.standardizer
        sizes = np.abs((self.rows - centre) * scale).max(axis=1)
        near = self.rows[sizes <= np.sort(sizes)[len(sizes) // 2]]
        return (near / len(near)).sum(axis=0)

    @cached_property
    def is_discrete(self) -> bool:
        """Whether the rows are counts or categories, in which ties and jumps are signal."""
        rows = self.study[:: len(self.study) // _MOST_ROWS + 1]
        varying = np.flatnonzero((rows != rows[0]).any(axis=0))
        some = rows.T[varying[:: len(varying) // _MOST_CHANNELS + 1]]
        levels = np.count_nonzero(np.diff(np.sort(some)), axis=1)
        fingerprints = rows @ np.cos(np.arange(rows.shape[1]))
        if len(np.unique(fingerprints)) < _DISTINCT_ROWS * len(rows):
            return True
        return bool(np.median(levels) < _LEVELS)

    def scores(self, X: Array) -> Floats:
        """Return rows in deviations from the medians; 0 in a channel that is mostly still."""
        count = self.values.shape[1]
        half = count // 2
        shortest_half = (self.values[:, half:] - self.values[:, : count - half]).min(axis=1)
        scale = np.where(shortest_half > 0, _SHORTEST_HALF / shortest_half, 0)
        return ((X - self.standardizer.centre) * scale).clip(-_LARGEST_SCORE, _LARGEST_SCORE)

    def are_amounts(self) -> bool:
        """Return whether most channels often take their least value, which is then their zero."""
        low = self.values[:, int(_AT_ZERO * self.values.shape[1])]
        return bool(np.median(low == self.values[:, 0]) == 1)

    def sorted_table(self) -> bool:
        """Return whether the rows were sorted or grouped by value, and so are in no time order."""
        if is_sorted(self.rows):
            return True
        n_runs = int(np.count_nonzero((self.rows[1:] != self.rows[:-1]).any(axis=1))) + 1
        # Equal rows lie together: in time, a signal that repeats its values comes back to them.
        return 2 * n_runs < len(self.rows) - 1 and n_runs == len(np.unique(self.rows, axis=0))


def is_sorted(rows: Array) -> bool:
    """Return whether some channel only rises or only falls."""
    never_falls = (rows[1:] >= rows[:-1]).all(axis=0)
    never_rises = (rows[1:] <= rows[:-1]).all(axis=0)
    return bool((never_falls != never_rises).any())


def repeated_values(values: Floats, times: int) -> list[RepeatedValue]:
    """Return those of sorted ``[channel, value]`` that are so many ``times`` as common."""
    channels = np.flatnonzero((values[:, times - 1 :] == values[:, : 1 - times]).any(axis=1))
    if not len(channels):
        return []
    values, n = values[channels], values.shape[1]

    # A level is a run of equal values. Those of all channels are taken end to end.
    is_first = np.ones(values.shape, bool)
    is_first[:, 1:] = values[:, 1:] != values[:, :-1]
    starts = np.flatnonzero(is_first)
    counts, owners = np.diff(starts, append=values.size), starts // n
    places = np.arange(len(starts)) + _BESIDE * (owners + 1)  # with room between the channels
    spaced = np.ones(places[-1] + _BESIDE + 1, int)
    spaced[places] = counts
    beside = np.max([spaced[places + step] for step in range(-_BESIDE, _BESIDE + 1) if step], 0)
    has_many_levels = np.bincount(owners) >= _LEVELS
    is_repeated = (counts >= times * beside) & has_many_levels[owners]
    if not is_repeated.any():
        return []

    repeats = np.repeat(is_repeated, counts).reshape(values.shape)
    others = np.sort(np.where(repeats, np.inf, values))
    rows, levels = owners[is_repeated], values.ravel()[starts[is_repeated]]
    last = n - 1 - np.count_nonzero(repeats, axis=1)[rows]
    n_outside = (_TAILS * (last + 1)).astype(int)
    low, high = others[rows, n_outside], others[rows, last - n_outside]
    beyond = np.abs(2 * levels - low - high) / (high - low)
    is_inside = (others[rows, 0] < levels) & (levels < others[rows, last])
    clipped = (beyond < _CLIPPING_LEVEL) & ~is_inside
    columns = channels[rows], levels, 1 - (last + 1) / n, beyond, clipped
    return list(map(RepeatedValue, *(column.tolist() for column in columns)))
