"""The first lines of a table, as cells and values, before it is known which of them are data."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._base.types import Array
from . import spelling, strings
from .cells import split
from .grid import WORD, is_numeric
from .notation import Evidence
from .textfile import COMMENT_MARKS, count_lines

_ROW_NAME = r"#\w*[0-9]\w*"  # such as #1, which starts a row and not a comment


class Head:
    """The rows of a table's first lines. Blank lines are left out.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns)
        As `spelling.read_values` gives them.
    lengths : ndarray of shape (n_rows,)
        Each row's number of cells.
    is_comment : ndarray of shape (n_rows,)
    is_word, is_numeric : ndarray of shape (n_rows, n_columns)
        No cell of a comment is numeric.
    """

    def __init__(self, lines: Sequence[bytes], delimiter: str) -> None:
        self.delimiter = delimiter
        self._text = b"".join(map(_without_stray_quotes, lines))
        self._cells = cells = split(self._text, delimiter)

        first_cells = strings.take(cells.strings, cells.row_starts)
        is_divided = cells.row_lengths > 1
        starts_row = spelling.is_missing(first_cells) | strings.matches(first_cells, _ROW_NAME)
        is_comment = spelling.has_comment_mark(first_cells) & ~(is_divided & starts_row)
        is_blank = ~is_divided & (strings.lengths(first_cells) == 0)
        self._rows = np.flatnonzero(~is_blank)
        self.lengths = cells.row_lengths[self._rows]
        self.is_comment = is_comment[self._rows]

        self._width = int(cells.row_lengths.max())
        every_column = np.ones(self._width, bool)
        likely_decimal = self.evidence(np.flatnonzero(~self.is_comment), every_column).decimal()
        values = spelling.read_values(cells.strings, likely_decimal)
        self.values = cells.as_table(values, self._rows, self._width, np.nan)
        self.is_word = self.values == WORD
        self.is_numeric = is_numeric(self.values) & ~self.is_comment[:, None]

    def cells(self, row: int) -> list[str]:
        """Return a row's cells."""
        return self._cells.row(self._rows[row])

    def text(self, row: int) -> bytes:
        """Return a row as it is written."""
        start = self._cells.offset(self._rows[row])
        stop = self._cells.offset(self._rows[row] + 1)
        return self._text[start:stop].strip()

    def lines_above(self, row: int) -> int:
        """Return how many lines of the file are above a row."""
        return count_lines(self._text[: self._cells.offset(self._rows[row])])

    def matches(self, pattern: str) -> Array:
        """Return which cells match a regular expression from end to end, ``[row, column]``."""
        found = strings.matches(self._cells.strings, pattern)
        return self._cells.as_table(found, self._rows, self._width, False)

    def evidence(self, rows: Array, in_columns: Array) -> Evidence:
        """Return what these rows show about the notation, in the marked columns."""
        return Evidence.of(self._cells, self._rows[rows], in_columns)


def _without_stray_quotes(line: bytes) -> bytes:
    """Return a line whose quotes, if it is a comment and they do not pair up, are blanked."""
    if line[0] in COMMENT_MARKS.encode() and line.count(b'"') % 2:
        return line.replace(b'"', b" ")
    return line
