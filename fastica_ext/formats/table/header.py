"""Which of the rows above a table's data names its columns, and the names."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from . import spelling
from .cells import ALIGNED, split
from .grid import GARBLED, WORD
from .head import Head
from .textfile import COMMENT_MARKS

_RARE = 0.01  # the share of the data's rows that may have a trait which marks a header
_LONG_SPACING = 4  # numbers; fewer are too often evenly spaced by chance
_SPACING_TOLERANCE = 1e-6  # of a step, for binary fractions
_LONG_ORDER = 10  # numbers; fewer are too often in order by chance
# Where commas within numbers were taken for delimiters, every other cell is a whole number.
_SHARE_OF_SPLIT_NUMBERS = 0.3
# Over a column of words, only its meaning tells a heading from a cell.
_COMMON_HEADING = re.compile(r"(?i)(wave.*|sample|name|id|class|label|group|type|target)s?")


class Header(NamedTuple):
    """A row that may name the columns."""

    row: int
    cells: list[str]
    has_word: bool


def header_above(head: Head, first: int, data: Floats, numeric: Array) -> Header | None:
    """Return the row above ``first`` that tells the most columns apart, if any does.

    Rows of units and of groups repeat themselves, and titles do not span the table. ``data`` are
    the values of the data's rows, and ``numeric`` marks the columns of numbers.
    """
    needed = needed_width(numeric)
    numbers_are_split = head.delimiter == "," and _has_many_whole_numbers(data[:, numeric])

    def spans_table(header: Header) -> bool:
        n_named = sum(1 for cell in header.cells if cell)
        if n_named < 2:
            return False
        # Such a header is too short, and is wanted so that the table can be refused.
        if numbers_are_split and header.row == first - 1 and n_named == len(header.cells):
            return True
        return n_named > int(numeric.sum()) / 2 and len(header.cells) >= needed - 1

    def n_distinct(header: Header) -> int:
        pairs = zip(header.cells, numeric, strict=False)
        return len({cell for cell, is_numeric in pairs if cell and is_numeric})

    headers = [
        header
        for header in _candidates(head, first, data, needed)
        if header.has_word and spans_table(header) and n_distinct(header)
    ]
    return max(headers, key=n_distinct, default=None)


def is_header_of_numbers(head: Head, row: int, below: Array, numeric: Array) -> bool:
    """Whether a row of numbers is unlike the rows ``below``, as 0, 1, 2, … and wavelengths are."""
    if not len(below):
        return False
    first = head.values[row, numeric]
    data = head.values[below][:, numeric]
    if (first == GARBLED).all():  # such as 1.5 kHz
        return bool((data != GARBLED).any())

    is_other_name = head.is_word[row, numeric]
    is_other_name[0] |= numeric[0] and not head.cells(row)[0]  # pandas' index has an empty one
    first, data = first[~is_other_name], data[:, ~is_other_name]
    if len(first) < 2 or not np.isfinite(first).all() or len(set(first)) < len(first):
        return False

    if (_rises(first) or _falls(first)) and _has_a_name(head, row, below):
        return True

    traits = [_is_whole]
    if len(first) > 2:
        traits += [_counts_from_the_start]
    if len(first) >= _LONG_SPACING:
        traits += [_is_evenly_spaced]
    if len(first) >= _LONG_ORDER:
        traits += [_rises, _falls]
    with np.errstate(all="ignore"):
        return any(trait(first) and trait(data).mean() < _RARE for trait in traits)


def column_names(
    head: Head, header: Header, first: int, data: Floats, needed: int, name: str
) -> list[str] | None:
    """Return a heading for each of the first ``needed`` columns at least; None for a mere title."""
    names = [as_heading(cell) for cell in header.cells]
    if len(names[0]) > 1:
        names[0] = names[0].removeprefix("#")
    while len(names) > needed and not names[-1]:
        names.pop()
    if len(names) >= needed:
        return names
    if len(names) == needed - 1 and _starts_with_row_names(head, first, data):
        return ["", *names]  # R gives that column no heading
    if head.delimiter == ALIGNED:
        return None
    hint = ", and use no comma within a number" if head.delimiter == "," else ""
    raise ValueError(
        f"line {head.lines_above(header.row) + 1} of {name} names {len(names)} columns, but line "
        f"{head.lines_above(first) + 1} has {needed}; name them all{hint}"
    )


def as_heading(cell: str) -> str:
    """Return a cell on one line, and without the apostrophes that some programs put around it."""
    return " ".join(cell.split()).strip("'")


def needed_width(numeric: Array) -> int:
    """Return how many columns there are up to the last column of numbers."""
    return int(np.flatnonzero(numeric)[-1]) + 1


def _candidates(head: Head, first: int, data: Floats, needed: int) -> list[Header]:
    """Return the rows above the data, in each way that they may be divided."""
    rows = np.flatnonzero(~head.is_comment[:first]).tolist()
    headers = [Header(row, head.cells(row), head.is_word[row].any()) for row in rows]
    if first and head.is_comment[first - 1]:  # as NumPy writes a header
        uncommented = _uncommented(head, first - 1)
        if len(uncommented.cells) >= max(needed, 2):
            headers.append(uncommented)
    if head.delimiter != ALIGNED:
        return headers

    # Names may have blanks of their own, and a title may have any number of words.
    at_wide_gaps = [
        header._replace(cells=re.split(r"\s\s+|\t", _line(head, header.row))) for header in headers
    ]
    at_any_gap = [header._replace(cells=list(filter(None, header.cells))) for header in headers]
    filled_width = np.flatnonzero(~np.isnan(data).all(axis=0))[-1] + 1
    return [
        header
        for header in at_wide_gaps + at_any_gap
        if needed - 1 <= len(header.cells) <= filled_width
    ]


def _line(head: Head, row: int) -> str:
    """Return a row's text, without any mark of a comment."""
    text = head.text(row).decode(errors="backslashreplace")
    return text.lstrip(COMMENT_MARKS + " \t") if head.is_comment[row] else text


def _uncommented(head: Head, row: int) -> Header:
    cells = split(_line(head, row).encode(), head.delimiter)
    values = spelling.read_values(cells.strings, spelling.POINT)
    return Header(row, cells.row(0), bool((values == WORD).any()))


def _has_a_name(head: Head, row: int, below: Array) -> bool:
    """Whether a row has a word that is unlike the cells below it, as "sample" or "class" is."""
    has_digit = head.matches(spelling.WITH_A_DIGIT)
    is_plain_word = head.is_word[row] & ~has_digit[row]
    if (is_plain_word & has_digit[below].all(axis=0)).any():
        return True
    words = [head.cells(row)[column] for column in np.flatnonzero(is_plain_word).tolist()]
    return any(map(_COMMON_HEADING.fullmatch, words))


def _has_many_whole_numbers(values: Floats) -> bool:
    """Whether the values could be the two halves of numbers with decimal commas."""
    is_unsigned_whole = np.isfinite(values) & (np.round(values) == np.abs(values))
    return bool(is_unsigned_whole.mean() > _SHARE_OF_SPLIT_NUMBERS)


def _starts_with_row_names(head: Head, first: int, data: Floats) -> bool:
    column = data[:, 0]
    if column[0] == WORD:
        return ":" not in head.cells(first)[0]  # a time of day is no name
    return bool(column[0] == 1 and (column[1:] > column[:-1]).all())


# Each of these takes one row of values, or several.


def _is_whole(values: Floats) -> Array:
    return (np.round(values) == values).all(axis=-1)


def _counts_from_the_start(values: Floats) -> Array:
    return (np.diff(values) == 1).all(axis=-1) & (values[..., 0] <= 1)


def _is_evenly_spaced(values: Floats) -> Array:
    steps = np.diff(values)
    return np.all(np.abs(steps / steps[..., :1] - 1) < _SPACING_TOLERANCE, axis=-1)


def _rises(values: Floats) -> Array:
    return np.all(np.diff(values) > 0, axis=-1)


def _falls(values: Floats) -> Array:
    return np.all(np.diff(values) < 0, axis=-1)
