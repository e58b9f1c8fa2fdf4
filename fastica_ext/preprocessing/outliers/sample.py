"""The bounded sample of a recording on which suspects are tried."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._base.linalg import exceeds
from ..._base.types import Array, Floats
from ...recordings import Block
from ..judge import ROWS_PER_COMPONENT
from ..statistics import Statistics
from ..subsample import spread

HARMLESS = 0.1  # of one direction's variance: rows that hold less do not bend a fit
_WORTH_A_LOOK = 0.3  # of the same: less turns a source by about 5° at the most

_SQUARE_PER_SOURCE = 2  # twice the mean, since the sum of many squares varies too
_SQUARE_OF_A_PEAK = 30  # 5.5 deviations, which one Laplacian value in 2,000 passes

# Enough rows that chance stays below what a single source can lose.
_LEAST_ROWS, _ROWS_PER_COMPONENT = 4096, 256
_EXTREME = 1 / 64  # of a direction's variance in the sample: luck must not decide on such a row
_GOLDEN_RATIO = 0.6180339887498949  # its multiples spread evenly between 0 and 1


def radius_squared(k: int) -> float:
    """Return the squared distance within which over 99% of the rows of k Laplacian sources lie."""
    return _SQUARE_PER_SOURCE * k + _SQUARE_OF_A_PEAK


class Sample(NamedTuple):
    """Evenly spread rows, and then the extreme rows that those would catch only by luck."""

    rows: Array
    weights: Floats  # the number of even rows that each stands for; under 1 for extreme ones
    centre: Floats  # an ordinary row

    @classmethod
    def of(cls, stats: Statistics) -> Sample:
        """Draw it. That takes a pass only if the subsample has missed rows that matter."""
        white, centre = stats.white, stats.summary.typical_row
        even = spread(stats.summary.subsample, max(_LEAST_ROWS, _ROWS_PER_COMPONENT * len(stats.K)))
        if len(even) == stats.n_rows:
            return cls(even, np.ones(len(even)), centre)

        if subsample_misses_rows(stats):
            searched, selection = stats.recording, stats.selection
            share = len(even) / stats.n_rows
        else:
            searched, selection = stats.summary.subsample, None
            share = len(even) / searched.shape[0]
        if share == 1:
            return cls(even, np.ones(len(even)), centre)
        bound = max(_EXTREME * len(even), radius_squared(len(stats.K)))

        def extremes(block: Block) -> list[tuple[Array, Array]]:
            # A row's chance to be drawn grows with its squared distance (leverage sampling).
            squares = white._replace(threads=block.threads).squares(block.samples, in_float64=False)
            if block.keep is not None:
                squares[~block.keep] = 0
            rows = np.flatnonzero(squares > bound)
            chances = np.minimum(share * squares[rows] / bound, 1)
            drawn = (block.start + rows) * _GOLDEN_RATIO % 1 < chances
            return [(block.samples[rows[drawn]], share / chances[drawn])]

        even = even[white.squares(even, in_float64=False) <= bound]
        parts = [(even, np.ones(len(even))), *searched.reduce(extremes, selection)]
        rows, weights = zip(*parts, strict=True)
        return cls(np.concatenate(rows), np.concatenate(weights), centre)

    def part(self, marks: Array) -> Sample:
        """Return the marked rows."""
        return Sample(self.rows[marks], self.weights[marks], self.centre)

    def shrunk(self) -> Floats:
        """Return the rows to fit: extreme ones are shrunk, to hold their true share of variance."""
        rows, extreme = self.rows.astype(float), self.weights < 1
        factors = np.sqrt(self.weights[extreme])[:, None]
        rows[extreme] = self.centre + (rows[extreme] - self.centre) * factors
        return rows


def far_rows_matter(stats: Statistics) -> bool:
    """Return whether far rows may hold enough of some direction's variance to bend a fit."""
    summary, moments, white = stats.summary, stats.moments, stats.white
    if summary.subsample.shape[0] < min(ROWS_PER_COMPONENT * len(stats.K), stats.n_rows):
        return False  # a subsample that fits in memory is too small for a trial of so many
    if subsample_misses_rows(stats):
        return True
    # Many equal outliers hide each other from the distance, but not from the channel's width.
    if (moments.std() > summary.width * moments.standardizer.scale).any():
        return True
    subsample = summary.subsample
    blocks = subsample.selected()
    squares = np.concatenate([white.squares(block.samples, in_float64=False) for block in blocks])
    far = np.flatnonzero(squares > radius_squared(len(stats.K)))
    harmless = _WORTH_A_LOOK * subsample.shape[0]
    if squares[far].sum() < harmless:
        return False
    step = math.ceil(len(far) / subsample.resources.count("block", 16 * subsample.shape[1]))
    return fill_a_direction(white(subsample.take(far[::step])), harmless / step)


def fill_a_direction(Z: Floats, bound: float) -> bool:
    """Return whether the squares of ``[direction, row]`` add up to more along some direction."""
    return not exceeds(-Z @ Z.T, -bound)


def subsample_misses_rows(stats: Statistics) -> bool:
    """Return whether the subsample lacks rows that matter: it then has too little variance."""
    own, whole = stats.subsample_moments, stats.moments
    if own is whole:
        return False
    K = stats.K * (whole.standardizer.scale / own.standardizer.scale)
    by_chance = (1 - math.sqrt(len(K) / own.n)) ** 2  # the Marchenko–Pastur edge
    return not exceeds(K @ own.covariance @ K.T, by_chance * (1 - HARMLESS))
