"""A piece of text as rows of a table: which of its lines are rows, and their values."""

from __future__ import annotations

import numpy as np

from ..._base.types import Array, Floats
from . import spelling, strings
from .cells import ALIGNED, split
from .grid import WORD, is_numeric
from .layout import Layout
from .notation import Evidence
from .textfile import Piece


class Rows:
    """The rows in a piece of a table, without its comments, blank lines and repeated headers.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns)
        As `spelling.read_values` gives them, with `WORD` all down the columns of text.
    """

    def __init__(self, piece: Piece, layout: Layout, name: str) -> None:
        self.piece = piece
        self._layout = layout
        self._name = name
        self.cells = cells = split(piece.text, layout.delimiter)
        self._check_quotes()

        is_text = layout.is_text
        cell_values = spelling.read_values(
            cells.strings, layout.decimal, ~cells.in_columns(is_text)
        )

        is_remark = self._find_remarks(cell_values)
        is_header = self._find_headers(cell_values, is_remark)
        self._rows = np.flatnonzero(~is_remark & ~is_header)  # among the cells' rows
        self.values = cells.as_table(cell_values, self._rows, layout.width, np.nan)
        self._check_lengths(cell_values)
        self._drop(self._find_unlabelled_blanks())
        self.values[:, is_text] = WORD

    def __len__(self) -> int:
        return len(self._rows)

    def cell_indices(self, rows: Array, columns: Array) -> Array:
        """Return the indices among `cells` of these rows' cells, ``[row, column]``."""
        return self.cells.row_starts[self._rows[rows], None] + columns

    def locate(self, row: int, column: int) -> tuple[str, str]:
        """Return where a row is in the file, and its cell in that column."""
        return self._place(self._rows[row]), self.cells.row(self._rows[row])[column]

    def column(self, column: int) -> strings.Strings:
        """Return a column's cells; a row that is too short has an empty one."""
        is_filled = self._is_filled(column)
        starts = self.cells.row_starts[self._rows[is_filled]]
        filled = strings.take(self.cells.strings, starts + column)
        n_filled_above = np.concatenate([[0], np.cumsum(is_filled)])
        edges = strings.bounds(filled)[n_filled_above]
        return strings.from_characters(strings.characters(filled), edges)

    def labels(self) -> bytes:
        """Return each row's label as a line of UTF-8; nothing if the table has no labels."""
        label = self._layout.label
        if label is None:
            return b""
        labels = strings.strip(self.column(label), " '")
        codes = strings.characters(labels).tobytes().replace(b"\n", b" ").replace(b"\r", b" ")
        if self._layout.decimal == spelling.COMMA and not self._layout.is_text[label]:
            codes = codes.replace(b",", b".")
        lines = np.insert(np.frombuffer(codes, np.uint8), strings.bounds(labels)[1:], ord("\n"))
        return lines.tobytes().decode(errors="backslashreplace").encode()

    def evidence(self) -> Evidence:
        """Return what the rows show about the table's notation."""
        return Evidence.of(self.cells, self._rows, ~self._layout.is_text)

    def _find_remarks(self, cell_values: Floats) -> Array:
        """Return which of the cells' rows are comments, blank lines or lines of words."""
        cells = self.cells
        first_cells = strings.take(cells.strings, cells.row_starts)
        is_divided = cells.row_lengths > 1
        is_remark = spelling.has_comment_mark(first_cells)
        if is_remark.any():
            is_remark &= ~(is_divided & self._starts_row(first_cells, cell_values))
        # A lone cell with a digit may be a row whose delimiters are wrong, and must not be lost.
        lone = np.flatnonzero(~is_divided)
        if len(lone):
            has_digit = spelling.has_digit(strings.take(first_cells, lone))
            is_remark[lone[~has_digit]] = True
        return is_remark

    def _find_headers(self, cell_values: Floats, is_remark: Array) -> Array:
        """Return which of the cells' rows repeat the table's header, and refuse any other."""
        is_repeat, other = self._layout.known_headers.find(self.cells, cell_values, is_remark)
        if other is not None:
            raise ValueError(
                f"{self._place(other)} of {self._name} is a second header, with other names or "
                "another order; give all rows the same columns, or split the file there"
            )
        return is_repeat

    def _starts_row(self, first_cells: strings.Strings, cell_values: Floats) -> Array:
        """Return which first cells are a row's, even if they start with the mark of a comment."""
        is_missing = spelling.is_missing(first_cells)
        if not self._layout.is_text[0]:
            return is_missing
        # A name may start with any character, so there the numbers beside it decide.
        is_name = self.cells.count_in_rows(is_numeric(cell_values)) > 0
        if self._layout.delimiter == ALIGNED:  # where any sentence with a number has such cells
            is_name &= strings.lengths(first_cells) > 1
            is_name &= self.cells.row_lengths >= self._layout.width
        return is_missing | is_name

    def _find_unlabelled_blanks(self) -> Array:
        """Return the rows with neither a label nor a number, which hold no sample's place."""
        if self._layout.label is None:
            return np.zeros(len(self), bool)
        is_blank = ~self._is_filled(self._layout.label)
        is_blank[is_blank] = ~is_numeric(self.values[is_blank]).any(axis=1)
        return is_blank

    def _is_filled(self, column: int) -> Array:
        """Return which rows have anything in a column."""
        indices = self.cells.row_starts[self._rows] + column
        lengths = strings.lengths(self.cells.strings).take(indices, mode="clip")
        return (lengths > 0) & (self.cells.row_lengths[self._rows] > column)

    def _drop(self, is_dropped: Array) -> None:
        if is_dropped.any():
            self._rows = self._rows[~is_dropped]
            self.values = self.values[~is_dropped]

    def _check_quotes(self) -> None:
        """Refuse a quote that has swallowed rows."""
        cells = self.cells
        multiline = strings.take(cells.strings, cells.multiline)
        n_delimiters = strings.count(multiline, self._layout.delimiter)
        suspects = cells.multiline[n_delimiters >= self._layout.width - 1].tolist()
        if cells.quote_is_open:
            suspects.append(len(cells.strings) - 1)
        if suspects:
            line = self.piece.line_at(cells.edges[suspects[0]])
            raise ValueError(
                f"line {line:,} of {self._name} opens a quotation that runs on over the next rows; "
                'close it, or take the " out'
            )

    def _check_lengths(self, cell_values: Floats) -> None:
        """Refuse a row with more numbers than the table has columns."""
        width = self._layout.width
        if self.cells.row_lengths.max() <= width:
            return
        is_beyond = np.isfinite(cell_values) & ~self.cells.in_columns(np.ones(width, bool))
        overflows = self.cells.count_in_rows(is_beyond)[self._rows] > 0
        # An event has a time, and may have a number of its own in a further cell.
        is_sample = np.count_nonzero(np.isfinite(self.values), axis=1) > 1
        shifted = self._rows[overflows & is_sample]
        if len(shifted):
            raise ValueError(
                f"{self._place(shifted[0])} of {self._name} has numbers beyond the table's "
                f"{width} columns, so its cells may have shifted; correct that line"
            )

    def _place(self, cell_row: int) -> str:
        return f"line {self.piece.line_at(self.cells.offset(cell_row)):,}"
