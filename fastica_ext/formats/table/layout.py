"""What the first lines of a table show: its dialect, where its rows start, and its columns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from .delimiter import find_delimiter
from .grid import Grid
from .head import Head
from .header import Header, column_names, header_above, is_header_of_numbers, needed_width
from .repeats import KnownHeaders
from .roles import TEXT, find_roles, label_column
from .split_numbers import check_no_split_numbers

_HEADING_REACH = 4  # rows; numbers that a heading follows so closely are settings, such as gains
_LEAST_NUMBERS = 1 / 4  # of a column's cells, for it to help in telling data from headings
_LEAST_FILLED = 0.05  # of an unnamed last column's cells, for it to be more than notes


class Layout(NamedTuple):
    """The shape of a table. Cells to the right of its columns may hold only notes."""

    delimiter: str
    decimal: str
    decimal_is_proven: bool  # or else all rows have to be searched for proof
    lines_above: int  # the data
    headings: list[str] | None
    roles: list[str]  # of the columns, as far as the first rows show them
    is_text: Array  # for each column; those of text are not searched for numbers
    label: int | None  # the column that says which row is which
    known_headers: KnownHeaders

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.roles)


def find_layout(lines: Sequence[bytes], name: str) -> Layout:
    """Find the data below any titles, comments, headings and units."""
    head = Head(lines, find_delimiter(lines))
    rows, numeric = _find_data(head, name)
    header = header_above(head, rows[0], head.values[rows], numeric)
    if header is None and is_header_of_numbers(head, rows[0], rows[1:], numeric):
        header = Header(rows[0], head.cells(rows[0]), has_word=False)
        rows = rows[1:]

    data = head.values[rows]
    needed = needed_width(numeric)
    headings = None
    if header is not None:
        headings = column_names(head, header, rows[0], data, needed, name)
    if not headings:
        check_no_split_numbers(head, rows, numeric, name)
    width = len(headings) if headings else _filled_width(data)
    grid = Grid.of(_with_width(data, width))
    roles = find_roles(grid, headings)

    evidence = head.evidence(rows, numeric)
    start = _first_row(head, rows[0], header, numeric)
    return Layout(
        delimiter=head.delimiter,
        decimal=evidence.decimal(),
        decimal_is_proven=evidence.is_proof,
        lines_above=head.lines_above(start),
        headings=headings,
        roles=roles,
        is_text=np.array(roles) == TEXT,
        label=label_column(grid, roles, headings),
        known_headers=KnownHeaders.above(head, header, rows, numeric),
    )


def _find_data(head: Head, name: str) -> tuple[Array, Array]:
    """Return the indices of the rows that are full of data, and which columns hold numbers."""
    no_table = ValueError(f"{name} holds no table of numbers; check that it is the file you meant")
    n_numbers = np.count_nonzero(head.is_numeric, axis=1)
    if not n_numbers.any():
        raise no_table
    # Each row is weighted by its numbers, so that many short rows of settings do not count.
    usual = np.median(np.repeat(n_numbers, n_numbers))
    rows = np.flatnonzero(n_numbers > usual / 2)

    numbers = np.count_nonzero(head.is_numeric[rows], axis=0)
    words = np.count_nonzero(head.is_word[rows], axis=0)
    numeric = (numbers > words) & (numbers > _LEAST_NUMBERS * len(rows))
    if not numeric.any():
        raise no_table

    n_words = np.count_nonzero(head.is_word[:, numeric], axis=1)
    has_number = head.is_numeric[:, numeric].any(axis=1)
    is_heading = (n_words > np.count_nonzero(numeric) / 2) & ~has_number & ~head.is_comment
    for position, row in enumerate(rows):
        if not is_heading[row : row + _HEADING_REACH].any():
            return rows[position:], numeric
    raise no_table


def _first_row(head: Head, first_full: int, header: Header | None, numeric: Array) -> int:
    """Return where the data start. Rows that lack numbers, such as events, are rows too."""
    start = first_full
    top = 0 if header is None else header.row + 1
    for row in range(first_full - 1, top - 1, -1):
        if head.is_comment[row]:
            if header is None:
                break
            continue
        is_dated = header is not None and re.match("'?[0-9]", head.cells(row)[0])
        is_long = head.lengths[row] >= needed_width(numeric)
        has_gaps = is_long and head.is_numeric[row].any() and not head.is_word[row, numeric].any()
        if not (is_dated or has_gaps):
            break
        start = row
    return start


def _filled_width(data: Floats) -> int:
    share_filled = np.mean(~np.isnan(data), axis=0)
    return int(np.flatnonzero(share_filled >= _LEAST_FILLED)[-1]) + 1


def _with_width(data: Floats, width: int) -> Floats:
    """Return the values cut, or filled with empty cells, to so many columns."""
    resized = np.full((len(data), width), np.nan)
    resized[:, : data.shape[1]] = data[:, :width]
    return resized
