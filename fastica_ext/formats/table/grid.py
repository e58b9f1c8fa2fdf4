"""A table's cells as numbers, wherever they are kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats

# An empty cell is NaN. These stand for the other cells that hold no number, so that a value is
# finite exactly where its cell is a number.
WORD = np.inf
GARBLED = -np.inf  # a number in a spelling that is not read, such as (1.5) or 12%

_BLOCK_VALUES = 1 << 16  # stay in the processor's cache

# The sample has runs of consecutive rows, since the steps from row to row tell what a column is.
_MOST_RUNS = 16
_FEWEST_RUNS = 4
_LONGEST_RUN = 256
_SHORTEST_RUN = 8
_SAMPLE_VALUES = 1 << 18  # a wide table has shorter runs, and then fewer


class CellCounts(NamedTuple):
    """How many cells of each column are of each kind."""

    numbers: Array
    words: Array
    garbled: Array


class Grid:
    """Values ``[row, column]`` behind a function that returns rows ``start:stop``."""

    def __init__(
        self, read: Callable[[int, int], Array], shape: tuple[int, int], all_numbers: bool = False
    ) -> None:
        self._read = read
        self.n_rows, self.width = shape
        self.block_rows = _BLOCK_VALUES // self.width + 1
        self._all_numbers = all_numbers  # where that is known, no cell has to be counted

    @classmethod
    def of(cls, values: Array, all_numbers: bool = False) -> Grid:
        """Return the grid of an array."""
        return cls(lambda start, stop: values[start:stop], values.shape, all_numbers)

    def first_rows(self, n_rows: int) -> Grid:
        """Return the grid of the first rows."""
        return Grid(self._read, (n_rows, self.width), self._all_numbers)

    def select(self, columns: Sequence[int]) -> Grid:
        """Return the grid of some columns."""
        indices = np.array(columns, int)
        all_numbers = bool((self.counts.numbers[indices] == self.n_rows).all())

        def read(start: int, stop: int) -> Array:
            return self._read(start, stop)[:, indices]

        return Grid(read, (self.n_rows, len(indices)), all_numbers)

    def rows(self, start: int, stop: int) -> Floats:
        """Return those of rows ``start:stop`` that there are."""
        values = self._read(start, min(stop, self.n_rows))
        return _for_column_sums(values)

    def blocks(self) -> Iterator[tuple[int, Floats]]:
        """Yield ``(first row, values)`` in order."""
        for start in range(0, self.n_rows, self.block_rows):
            yield start, self.rows(start, start + self.block_rows)

    @cached_property
    def sample(self) -> Floats:
        """Runs of consecutive rows from all over the table."""
        n_sampled = _SAMPLE_VALUES // self.width
        length = max(min(n_sampled // _MOST_RUNS, _LONGEST_RUN), _SHORTEST_RUN)
        n_runs = max(min(n_sampled // length, _MOST_RUNS), _FEWEST_RUNS)
        if self.n_rows <= n_runs * length:
            return self.rows(0, self.n_rows)
        starts = [run * (self.n_rows - length) // (n_runs - 1) for run in range(n_runs)]
        runs = [self._read(start, start + length) for start in starts]
        return _for_column_sums(np.concatenate(runs))

    @cached_property
    def counts(self) -> CellCounts:
        """The kinds of cell in each column, over all rows."""
        numbers, words, garbled = np.zeros((3, self.width), int)
        if self._all_numbers:
            numbers[:] = self.n_rows
            return CellCounts(numbers, words, garbled)
        for _, values in self.blocks():
            is_number = np.isfinite(values)
            if is_number.all():
                numbers += len(values)
                continue
            numbers += np.count_nonzero(is_number, axis=0)
            words += np.count_nonzero(values == WORD, axis=0)
            garbled += np.count_nonzero(values == GARBLED, axis=0)
        return CellCounts(numbers, words, garbled)

    def extremes(self) -> tuple[Floats, Floats]:
        """Return the least and the greatest number in each column."""
        least = np.full(self.width, np.nan)
        greatest = np.full(self.width, np.nan)
        for _, values in self.blocks():
            numbers = only_numbers(values)
            least = np.fmin(least, np.fmin.reduce(numbers, axis=0))
            greatest = np.fmax(greatest, np.fmax.reduce(numbers, axis=0))
        return least, greatest

    def numbers_in(self, column: int) -> Floats:
        """Return all the numbers of one column."""
        values = np.empty(self.n_rows)
        for start in range(0, self.n_rows, self.block_rows):
            stop = min(start + self.block_rows, self.n_rows)
            values[start:stop] = self._read(start, stop)[:, column]
        return values[np.isfinite(values)]

    @property
    def is_full(self) -> bool:
        """Whether every cell is a number."""
        return self._all_numbers or bool((self.counts.numbers == self.n_rows).all())


def only_numbers(values: Floats) -> Floats:
    """Return the values with NaN for all that is no number."""
    is_mark = np.isinf(values)
    return np.where(is_mark, np.nan, values) if is_mark.any() else values


def is_numeric(values: Floats) -> Array:
    """Return which cells are meant as numbers, whether or not they could be read."""
    return values < WORD


def _for_column_sums(values: Array) -> Floats:
    """Return float64 values whose longer side is contiguous, as NumPy is slow along a short one."""
    n_rows, width = values.shape
    if n_rows > width:
        return np.asfortranarray(values, float)
    return np.asarray(values, float)
