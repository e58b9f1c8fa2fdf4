"""The rows below a table's data that a spreadsheet adds: blank ones, totals, means and extremes.

A row is a footer if its label says so, or if it holds one statistic of each column above it, as
no ordinary row does: the sum, mean, least, greatest, range, count, deviation, variance, median or
a quartile, as far as it is rounded.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from . import spelling, strings
from .grid import Grid, is_numeric, only_numbers
from .roles import COUNTER, LABEL, TEXT, TIME

_MOST_ROWS = 12  # of a footer: room for all the usual statistics, and a gap
LABELS_NEEDED = 2 * _MOST_ROWS  # the footer's, and enough above to show what labels are like

_NAME_OF_STATISTIC = re.compile(
    r"(?i)((grand )?totals?|sum|count|mean|average|avg|median|min(imum)?|max(imum)?|range"
    r"|s\.?d\.?|sem|std?\.? ?dev|std|standard (deviation|error)|variance|(25|50|75)%):?"
)
_WORDS = re.compile(rf"{_NAME_OF_STATISTIC.pattern}|[^\W0-9][^0-9]*")
_NUMBER_OR_TIME = re.compile(r"[-+]?[0-9][-+0-9.,:/ eTZ]*([AP]M)?")

_FEWEST_VALUES = 40  # above a row; among fewer, a sample may equal a statistic by chance
_MOST_PLACES = 8  # to which a statistic is taken to be rounded
_SLACK = 1e-3  # of a statistic's scale, as it may have been worked out before the data were rounded
_MOST_ROUNDING = 0.02  # of a deviation; a mean that is rounded more is like any row of small counts

_QUARTILES = 0.25, 0.5, 0.75
# The grid's sample tells the share of a column that is below a value, to within these two errors.
_ERROR_OF_RUNS = 0.1  # as its rows come in runs
_STANDARD_ERRORS = 3
# A quartile needs a whole column in memory. So it is looked for in no more rows than a spreadsheet
# has, and in the few columns that are least rounded.
_MOST_SPREADSHEET_ROWS = 1 << 20
_QUARTILE_COLUMNS = 6


class Footer(NamedTuple):
    """Where a table's data end."""

    start: int  # the number of rows of data
    n_summaries: int  # the rows of statistics below them


def find_footer(grid: Grid, roles: Sequence[str], last_labels: Sequence[str]) -> Footer:
    """Return where the data end, given the labels of the last rows if the table has any."""
    # A row with only a label is an event, and keeps its place.
    end = grid.n_rows if last_labels else _end_of_numbers(grid)
    start = max(end - _MOST_ROWS, 1)
    if start >= end:
        return Footer(end, 0)
    is_measured = ~np.isin(roles, [TEXT, TIME, COUNTER, LABEL])
    columns = np.flatnonzero(is_measured)
    body = grid.first_rows(start)
    tail = only_numbers(grid.rows(start, end)[:, columns])
    ordinary = only_numbers(body.sample[:, columns])
    has_numbers = np.any(np.isfinite(tail), axis=1)
    is_labelled = _labelled_as_summaries(last_labels, len(tail))

    with np.errstate(all="ignore"):
        sums = _Sums.about(np.fmin.reduce(ordinary, axis=0))
        for _, values in body.blocks():
            sums.add(only_numbers(values if is_measured.all() else values[:, columns]))
        # The longest footer is tried first, since its last rows are statistics of the data alone.
        for first in range(len(tail)):
            rows = first + np.flatnonzero(has_numbers[first:])
            above = _Data(grid.first_rows(start + first), columns, sums, [ordinary, tail[:first]])
            if has_numbers[first] and all(
                is_labelled[row] or _is_statistic(tail[row], above) for row in reversed(rows)
            ):
                return Footer(_end_of_numbers(above.grid), len(rows))
            sums.add(tail[first : first + 1])
    return Footer(end, 0)


class _Statistic(NamedTuple):
    value: Floats  # for each column
    scale: Floats  # of its error, where the data are rounded
    is_central: bool = False  # whether ordinary samples lie near it


@dataclass
class _Sums:
    """What the statistics of each column are made from."""

    origin: Floats  # is taken off the values, so that their squares keep their digits
    count: Array
    total: Floats
    squares: Floats
    least: Floats
    greatest: Floats

    @classmethod
    def about(cls, origin: Floats) -> _Sums:
        """Return the sums of no rows."""
        count, total, squares = np.zeros((3, len(origin)))
        least, greatest = np.full((2, len(origin)), np.nan)
        return cls(np.nan_to_num(origin), count, total, squares, least, greatest)

    def add(self, values: Floats) -> None:
        """Take in rows, which have NaN where they have no number."""
        self.least = np.fmin(self.least, np.fmin.reduce(values, axis=0))
        self.greatest = np.fmax(self.greatest, np.fmax.reduce(values, axis=0))
        shifted = values - self.origin
        self.count += len(values)
        is_empty = np.isnan(shifted)
        if is_empty.any():
            shifted[is_empty] = 0
            self.count -= np.count_nonzero(is_empty, axis=0)
        self.total += shifted.sum(axis=0)
        self.squares += np.einsum("ij,ij->j", shifted, shifted)

    @property
    def scatter(self) -> Floats:
        """The sum of each column's squared distances from its mean."""
        return np.maximum(self.squares - self.total**2 / self.count, 0)

    @property
    def deviation(self) -> Floats:
        """Each column's standard deviation."""
        return np.sqrt(self.scatter / self.count)

    def statistics(self) -> Iterator[_Statistic]:
        """Yield each statistic that a footer may hold, but for the quartiles."""
        mean = self.origin + self.total / self.count
        scatter, deviation = self.scatter, self.deviation
        total = mean * self.count
        yield _Statistic(total, np.abs(total) + np.sqrt(scatter))
        yield _Statistic(mean, deviation, is_central=True)
        yield _Statistic(self.least, deviation)
        yield _Statistic(self.greatest, deviation)
        yield _Statistic(self.greatest - self.least, deviation)
        yield _Statistic(self.count, np.zeros_like(deviation))
        for variance in scatter / self.count, scatter / (self.count - 1):
            yield _Statistic(np.sqrt(variance), deviation, is_central=True)
            yield _Statistic(variance, variance, is_central=True)


class _Data(NamedTuple):
    """The rows above what may be a footer."""

    grid: Grid
    columns: Array  # those of the grid that hold measurements, and that the others here describe
    sums: _Sums
    ordinary: Sequence[Floats]  # blocks of rows from all over it

    def quantile(self, place: int, share: float) -> float:
        """Return a quantile of the column at this place among `columns`, as spreadsheets do."""
        numbers = self.grid.numbers_in(self.columns[place])
        return float(np.quantile(numbers, share, overwrite_input=True))


def _is_statistic(row: Floats, data: _Data) -> bool:
    """Whether a row holds one statistic of each column, and none of the ordinary rows does."""
    sums = data.sums
    telling = np.isfinite(row) & (sums.least < sums.greatest)
    if np.count_nonzero(telling) < 2 or sums.count[telling].sum() < _FEWEST_VALUES:
        return False
    if not row[telling].any():  # zero is the least of all counts, and the mean of much else
        return False

    rounding = _rounding(row)
    for statistic in sums.statistics():
        tolerance = _tolerance(rounding, statistic.scale, statistic.is_central)
        if _any_near([row[None]], statistic.value, tolerance, telling):
            return not _any_near(data.ordinary, statistic.value, tolerance, telling)

    tolerance = _tolerance(rounding, sums.deviation, is_central=True)
    coarseness = np.where(telling, rounding / sums.deviation, np.inf)
    finest = np.argsort(coarseness)[: min(_QUARTILE_COLUMNS, np.count_nonzero(telling))]
    if not _is_quartile(row, tolerance, finest, data):
        return False
    return not _any_near(data.ordinary, row, tolerance, finest)


def _tolerance(rounding: Floats, scale: Floats, is_central: bool) -> Floats:
    """Return how far a footer's numbers may be from a statistic of that scale."""
    if is_central:
        rounding = np.minimum(rounding, _MOST_ROUNDING * scale)
    return rounding + _SLACK * scale


def _is_quartile(row: Floats, tolerance: Floats, places: Array, data: _Data) -> bool:
    """Whether a row holds the median of the columns at these places, or another quartile."""
    if data.grid.n_rows > _MOST_SPREADSHEET_ROWS:
        return False
    sample = np.vstack([rows[:, places] for rows in data.ordinary])
    n_numbers = np.count_nonzero(np.isfinite(sample), axis=0)
    below = np.count_nonzero(sample < (row - tolerance)[places], axis=0) / n_numbers
    above = np.count_nonzero(sample > (row + tolerance)[places], axis=0) / n_numbers
    for share in _QUARTILES:
        # The sample rules out nearly every ordinary row, which spares a pass over the table.
        error = _ERROR_OF_RUNS + _STANDARD_ERRORS * np.sqrt(share * (1 - share) / n_numbers)
        if (below > share + error).any() or (above > 1 - share + error).any():
            continue
        if all(abs(data.quantile(at, share) - row[at]) <= tolerance[at] for at in places):
            return True
    return False


def _any_near(blocks: Sequence[Floats], target: Floats, tolerance: Floats, columns: Array) -> bool:
    """Whether some row is within the tolerance of the target, in all these columns."""
    for rows in blocks:
        is_near = np.abs(rows - target) <= tolerance
        if is_near[:, columns].all(axis=1).any():
            return True
    return False


def _rounding(row: Floats) -> Floats:
    """Return half a unit in the last decimal place of each number."""
    rounding = np.zeros(len(row))
    for places in range(_MOST_PLACES, -1, -1):
        rounding[np.round(row, places) == row] = 0.5 * 10.0**-places
    return rounding


def _labelled_as_summaries(labels: Sequence[str], n_rows: int) -> Array:
    """Return for each of the last rows whether its label names a statistic.

    Below numbers or times, a word does so in any language.
    """
    if not labels:
        return np.zeros(n_rows, bool)
    above = labels[:-n_rows]
    below_times = len(labels) == LABELS_NEEDED and all(map(_NUMBER_OR_TIME.fullmatch, above))
    pattern = _WORDS if below_times else _NAME_OF_STATISTIC
    last = labels[-n_rows:]
    is_named = np.array([bool(pattern.fullmatch(label)) for label in last])
    return is_named & ~spelling.is_missing(strings.from_list(last))


def _end_of_numbers(grid: Grid) -> int:
    """Return the number of rows down to the last that has a number."""
    end = grid.n_rows
    step = _MOST_ROWS
    while end:
        start = max(end - step, 0)
        used = np.flatnonzero(is_numeric(grid.rows(start, end)).any(axis=1))
        if len(used):
            return start + int(used[-1]) + 1
        end = start
        step = grid.block_rows  # a spreadsheet may save a million empty rows
    return grid.n_rows
