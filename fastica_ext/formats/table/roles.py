"""Which of a table's columns are signals, and why the others are not.

A column of numbers is a signal unless its name, its steps from row to row or its gaps show that it
is something else. The counts of cells are those of all rows; the steps are those of a sample.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from .grid import Grid

# The summary shows these words.
SIGNAL = "signal"
TEXT = "text"
TIME = "times"
COUNTER = "a counter"
LABEL = "labels"
EMPTY = "empty"
CONSTANT = "constant"
MOSTLY_EMPTY = "mostly empty"
SELDOM_CHANGING = "seldom changing"

_TIME_NAME = re.compile(
    r"(?i)((elapsed|unix|lsl)[ _]?)?(time[ _]?(stamps?)?|date)( ?[(\[].*|[ _]m?s)?"
)
_HINT_OF_TIME = re.compile(r"(?i)time|stamp|sec|zeit|^(t|m?s)$")  # counts if the column rises
_LABEL_NAME = re.compile(
    r"(?i)(class|label|marker|trigger|event|target)s?( channel)?|(.*[ _.])?id|entrez.*"
)
_KEY_NAME = re.compile(r"(?i:unnamed: 0|id_ref|gene|probe|index|subject)|.*I[dD]")  # if first
# A table of genes or peaks says where each lies, in columns that come with a start and an end.
_INTERVAL_NAMES = frozenset(["start", "end", "length", "width", "chr", "chrom", "strand"])

_FEWEST_MOVES = 4  # fewer steps show no pattern
_EQUAL_STEPS = 0.75  # of a counter's moves; the others are wraps and lost packets
_STEP_TOLERANCE = 1e-3  # of a step, for times that were rounded
_CLOCK_FALLS = 0.02  # of a clock's moves, as at midnight or between joined recordings
_EPOCH_SECONDS = 1e8  # a larger number that only rises counts from 1970
_EVEN_RISE = 0.999  # the correlation of a clock that jitters with the rows' numbers

_LEAST_FILLED = 1 / 2  # of the fullest signal's rows; an emptier one would cost the fit most rows
# How often a column changes, as a share of how often the quickest signal does.
_SLOW_PACE = 0.25
_FULL_PACE = 0.6


class _Steps(NamedTuple):
    """The differences between each column's successive numbers."""

    sizes: Floats  # [step, column]; zero or NaN where the column has no new number
    total: Array  # the number of steps, of which some rise, some fall, and the rest are zero
    rises: Array
    falls: Array

    @property
    def moves(self) -> Array:
        return self.rises + self.falls


def find_roles(
    grid: Grid, headings: Sequence[str] | None, text_columns: Sequence[int] = ()
) -> list[str]:
    """Return what each column is, from the counts of all rows and the steps in a sample.

    ``text_columns`` count as text whatever their values are.
    """
    counts = grid.counts
    n_filled = counts.numbers + counts.garbled
    steps = _steps(grid.sample)

    # Of two roles that fit a column, the later one here holds.
    roles = np.full(grid.width, SIGNAL, object)
    if headings is not None:
        roles[_label_columns(grid.sample, headings)] = LABEL
    _mark_clocks(roles, grid.sample, steps, headings)
    roles[_constant_columns(grid, steps)] = CONSTANT
    roles[n_filled == 0] = EMPTY
    roles[counts.words > n_filled] = TEXT
    roles[list(text_columns)] = TEXT

    is_signal = roles == SIGNAL
    fullest = n_filled.max(initial=0, where=is_signal)
    is_sparse = is_signal & (n_filled < _LEAST_FILLED * fullest)
    roles[is_sparse] = MOSTLY_EMPTY
    roles[_find_slow(steps, is_signal & ~is_sparse)] = SELDOM_CHANGING
    return roles.tolist()


def label_column(grid: Grid, roles: Sequence[str], headings: Sequence[str] | None) -> int | None:
    """Return the column that best says which row is which, if any."""
    counts = grid.counts
    n_filled = counts.numbers + counts.words + counts.garbled
    is_full = n_filled > _LEAST_FILLED * n_filled.max()
    names, times, texts, counters = [], [], [], []
    for column, role in enumerate(roles):
        is_key = role == LABEL and column == 0
        if not is_full[column] or not (is_key or role in (TEXT, TIME, COUNTER)):
            continue
        if role == TIME or (headings and _TIME_NAME.match(headings[column])):
            times.append(column)
        elif role == COUNTER:
            counters.append(column)
        elif column == 0:
            names.append(column)
        else:
            texts.append(column)
    return next(iter(names + times + texts + counters), None)


def is_named_as_time(heading: str) -> bool:
    """Return whether a column that rises under this heading tells the time."""
    return bool(_HINT_OF_TIME.search(heading))


def _steps(sample: Floats) -> _Steps:
    is_number = np.isfinite(sample)
    if is_number.all():
        total = np.full(sample.shape[1], len(sample) - 1)
    else:
        total = np.count_nonzero(is_number, axis=0) - 1
        sample = _fill_forwards(sample, is_number)
    with np.errstate(over="ignore"):
        sizes = sample[1:] - sample[:-1]
    return _Steps(sizes, total, _count_down_columns(sizes > 0), _count_down_columns(sizes < 0))


def _count_down_columns(flags: Array) -> Array:
    # The sample is short enough for 16 bits, in which this is several times quicker.
    return flags.view(np.uint8).sum(axis=0, dtype=np.uint16).astype(int)


def _fill_forwards(sample: Floats, is_number: Array) -> Floats:
    """Return the values with the last number above in each gap, or NaN if there is none."""
    filled = np.where(is_number, sample, np.nan)
    gappy = np.flatnonzero(~is_number.all(axis=0))
    own_rows = np.where(is_number[:, gappy], np.arange(len(sample))[:, None], 0)
    filled[:, gappy] = filled[np.maximum.accumulate(own_rows, axis=0), gappy]
    return filled


def _is_whole(values: Floats) -> Array:
    """Return which columns have no number with a fraction."""
    return ((values == np.round(values)) | np.isnan(values)).all(axis=0)


def _label_columns(sample: Floats, headings: Sequence[str]) -> Array:
    """Return the columns of whole numbers whose headings say that they name or class the rows."""
    # A column's first value rules most out, which spares a wide table the search of its names.
    first = sample[0]
    maybe_whole = np.flatnonzero((first == np.round(first)) | np.isnan(first)).tolist()
    named = [column for column in maybe_whole if _LABEL_NAME.fullmatch(headings[column])]
    lowered = {column: headings[column].lower() for column in maybe_whole}
    if {"start", "end"} <= set(lowered.values()):
        named += [column for column, name in lowered.items() if name in _INTERVAL_NAMES]
    if 0 in maybe_whole and _is_key(sample[:, 0], headings[0]):
        named.append(0)
    columns = np.array(named, int)
    return columns[_is_whole(sample[:, columns])] if named else columns


def _is_key(values: Floats, heading: str) -> bool:
    """Whether a first column of whole numbers names the rows."""
    if heading:
        return bool(_KEY_NAME.fullmatch(heading))
    numbers = values[np.isfinite(values)]
    return len(np.unique(numbers)) == len(numbers)


def _mark_clocks(
    roles: Array, sample: Floats, steps: _Steps, headings: Sequence[str] | None
) -> None:
    """Give their roles to the columns that tell the time or count the rows."""
    moves = steps.moves
    goes_one_way = np.maximum(steps.rises, steps.falls) > _EQUAL_STEPS * moves
    columns = np.flatnonzero(goes_one_way & (moves >= _FEWEST_MOVES))
    if len(columns):
        values = sample[:, columns]
        only_rises = steps.falls[columns] < _CLOCK_FALLS * moves[columns]
        roles[columns[only_rises & _suits_a_clock(values, columns, headings)]] = TIME
        is_regular = _has_equal_steps(steps.sizes[:, columns], moves[columns])
        roles[columns[is_regular]] = TIME
        roles[columns[is_regular & _is_whole(values)]] = COUNTER
    for column, heading in enumerate(headings or ()):
        if _TIME_NAME.fullmatch(heading):
            roles[column] = TIME


def _has_equal_steps(sizes: Floats, n_moves: Array) -> Array:
    """Return the columns in which most moves equal the median one."""
    moves = np.where(sizes == 0, np.nan, sizes)
    in_order = np.sort(moves, axis=0)  # with NaN last
    median = in_order[n_moves // 2, np.arange(len(n_moves))]
    with np.errstate(invalid="ignore"):
        is_equal = np.abs(moves - median) < _STEP_TOLERANCE * np.abs(median)
    return _count_down_columns(is_equal) > _EQUAL_STEPS * n_moves


def _suits_a_clock(values: Floats, columns: Array, headings: Sequence[str] | None) -> Array:
    """Return which rising columns are clocks, and not a signal that the table was sorted by."""
    is_number = np.isfinite(values)
    earliest = values[is_number.argmax(axis=0), np.arange(len(columns))]
    suits = (columns == 0) | (earliest > _EPOCH_SECONDS)
    if headings is not None:
        suits |= [is_named_as_time(headings[column]) for column in columns]
    if suits.all():
        return suits

    ranks = np.cumsum(is_number, axis=0, dtype=float)
    with np.errstate(all="ignore"):
        ranks = np.where(is_number, ranks - ranks.mean(axis=0, where=is_number), 0)
        centred = np.where(is_number, values - values.mean(axis=0, where=is_number), 0)
        norms = np.linalg.norm(ranks, axis=0) * np.linalg.norm(centred, axis=0)
        correlation = (ranks * centred).sum(axis=0) / norms
    return suits | (correlation > _EVEN_RISE)


def _constant_columns(grid: Grid, steps: _Steps) -> Array:
    """Return the columns whose numbers are all the same, in the rows outside the sample too."""
    counts = grid.counts
    columns = np.flatnonzero((steps.moves == 0) & (counts.numbers > 0) & (counts.garbled == 0))
    if not len(columns):
        return columns
    least, greatest = grid.select(columns.tolist()).extremes()
    return columns[least == greatest]


def _find_slow(steps: _Steps, is_signal: Array) -> Array:
    """Return the signals that hold their values, as markers and a battery's level do.

    They count only if all the other signals are much quicker. In a table of counts, columns change
    at every pace, and all of them stay.
    """
    pace = np.where(steps.total > 0, steps.moves / np.maximum(steps.total, 1), 1.0)
    quickest = pace.max(initial=0, where=is_signal)
    is_slow = is_signal & (pace < _SLOW_PACE * quickest)
    others = pace[is_signal & ~is_slow]
    if len(others) < 2 or others.min() < _FULL_PACE * quickest:
        return np.zeros_like(is_signal)
    return is_slow
