"""Text divided into cells, by Arrow's CSV parser.

That parser wants rows of equal length, and spends time and memory on each column. People's tables
have ragged rows, and some have 15,000 columns. So it is given the text as a single column, with a
line end in place of each delimiter. It still decides what is quoted, and the delimiters' places
then tell which row each cell is in, and which bytes it came from.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..._base.types import Array
from . import strings
from .strings import Strings
from .textfile import line_ends

ALIGNED = " "  # as a delimiter, it means any run of blanks
PADDING = " \t\r\n"

_LINE_FEED = ord("\n")
_UNIT_SEPARATOR = "\x1f"
_PADDED_QUOTE = re.compile(rb'^([ \t]+)"(?!")', re.MULTILINE)


@dataclass(frozen=True)
class Cells:
    """The cells of some lines of text, in reading order."""

    strings: Strings  # without their quotes and padding
    edges: Array  # where each cell starts in the text; the next starts one byte after its end
    row_edges: Array  # the index of each row's first cell, and then the number of cells
    multiline: Array  # the indices of the cells that hold a line end
    quote_is_open: bool  # whether the last cell runs on to the end of the text

    @property
    def n_rows(self) -> int:
        """The number of rows, blank lines included."""
        return len(self.row_edges) - 1

    @property
    def row_starts(self) -> Array:
        """The index of each row's first cell."""
        return self.row_edges[:-1]

    @cached_property
    def row_lengths(self) -> Array:
        """The number of cells in each row."""
        return np.diff(self.row_edges)

    def row(self, row: int) -> list[str]:
        """Return the cells of one row."""
        indices = np.arange(self.row_edges[row], self.row_edges[row + 1])
        return strings.to_list(strings.take(self.strings, indices))

    def offset(self, row: int) -> int:
        """Return where a row starts in the text."""
        return int(self.edges[self.row_edges[row]])

    def columns(self) -> Array:
        """Return the column that each cell is in."""
        if self._is_rectangle:
            return np.tile(np.arange(self.row_lengths[0], dtype=np.int32), self.n_rows)
        return np.arange(len(self.strings)) - np.repeat(self.row_starts, self.row_lengths)

    def in_columns(self, is_marked: Array) -> Array:
        """Return which cells are in the marked columns; those beyond them all are not."""
        is_marked = np.append(is_marked, False)
        if self._is_rectangle:
            one_row = is_marked.take(np.arange(self.row_lengths[0]), mode="clip")
            return np.tile(one_row, self.n_rows)
        return is_marked.take(self.columns(), mode="clip")

    def count_in_rows(self, is_marked: Array) -> Array:
        """Return how many of each row's cells are marked."""
        return np.add.reduceat(is_marked, self.row_starts, dtype=int)

    def as_table(self, values: Array, rows: Array, width: int, fill: object) -> Array:
        """Arrange a value for each cell as ``[row, column]``, for the rows with these indices."""
        if self._is_rectangle and len(rows) == self.n_rows and self.row_lengths[0] >= width:
            return values.reshape(self.n_rows, -1)[:, :width]
        columns = np.arange(width)
        table = values.take(self.row_starts[rows, None] + columns, mode="clip")
        table[columns >= self.row_lengths[rows, None]] = fill
        return table

    @cached_property
    def _is_rectangle(self) -> bool:
        """Whether all rows are of one length, as most pieces' are, which saves much indexing."""
        return bool((self.row_lengths == self.row_lengths[0]).all())


def split(text: bytes, delimiter: str) -> Cells:
    """Divide whole lines of UTF-8 into cells."""
    if not text.endswith((b"\n", b"\r")):
        text += b"\n"
    codes = np.frombuffer(text, np.uint8)
    is_line_end = line_ends(text)
    separators = np.flatnonzero(is_line_end | _delimiters(codes, is_line_end, delimiter))
    column = bytearray(text)
    np.frombuffer(column, np.uint8)[separators] = _LINE_FEED
    cells = _parse_column(column, delimiter)

    ends = separators
    multiline = np.empty(0, int)
    quote_is_open = False
    if b'"' in text and (strings.characters(cells) == _LINE_FEED).any():
        # Some separators were within quotes, so they are part of a cell and do not end one.
        own_end = np.cumsum(strings.count(cells, "\n") + 1) - 1
        quote_is_open = bool(own_end[-1] == len(separators))
        quoted = np.delete(separators, own_end[own_end < len(separators)])
        cells = _with_separators(cells, codes[quoted])
        ends = separators.take(own_end, mode="clip")
        multiline = np.unique(np.searchsorted(ends, quoted[is_line_end[quoted]]))

    if any(blank.encode() in text for blank in PADDING if blank != "\n"):
        cells = strings.strip(cells, PADDING)
    edges = np.zeros(len(ends) + 1, int)
    np.add(ends, 1, out=edges[1:])
    row_edges = np.concatenate([[0], np.flatnonzero(is_line_end.take(ends)) + 1])
    return Cells(cells, edges, row_edges, multiline, quote_is_open)


def _delimiters(codes: Array, is_line_end: Array, delimiter: str) -> Array:
    """Return which bytes divide cells, unless they turn out to be quoted."""
    if delimiter != ALIGNED:
        return codes == ord(delimiter)
    # The first blank after a cell divides. The others, and an indent, are padding.
    is_blank = (codes == ord(" ")) | (codes == ord("\t"))
    follows_cell = np.zeros(len(codes), bool)
    follows_cell[1:] = ~(is_blank | is_line_end)[:-1]
    return (is_blank & follows_cell) | (codes == ord(_UNIT_SEPARATOR))


def _parse_column(text: bytes | bytearray, delimiter: str) -> Strings:
    """Return the cells of a CSV text that has one column."""
    if delimiter == ALIGNED:  # blanks remain as padding, so the parser cannot be told of them
        delimiter = _UNIT_SEPARATOR
    # A quote counts only as a cell's first character. Single bytes are the quickest to look for.
    has_blanks = b" " in text or b"\t" in text
    if has_blanks and b'"' in text and (b' "' in text or b'\t"' in text):
        text = _PADDED_QUOTE.sub(rb'"\1', text)
    # Arrow's reading thread may release its input late, and must not need Python to do so.
    buffer = pa.allocate_buffer(len(text))
    np.frombuffer(buffer, np.uint8)[:] = np.frombuffer(text, np.uint8)
    table = pyarrow.csv.read_csv(
        pa.BufferReader(buffer),
        pyarrow.csv.ReadOptions(column_names=["cell"], use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types={"cell": pa.string()}, check_utf8=False),
    )
    return table.column(0).combine_chunks()


def _with_separators(cells: Strings, separators: Array) -> Strings:
    """Return the cells with their own bytes in place of the line feeds that stood for them."""
    codes = strings.characters(cells).copy()
    codes[codes == _LINE_FEED] = separators
    return strings.from_characters(codes, strings.bounds(cells))
