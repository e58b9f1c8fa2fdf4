"""Headers among a table's rows, as where files were joined. The same header again is no row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from .cells import Cells
from .grid import WORD, is_numeric
from .head import Head
from .header import Header, as_heading
from .textfile import COMMENT_MARKS

Words = tuple[str, ...]

_FEWEST_NAMES = 2  # that can change places; a single word is an event
_COMMON = 0.1  # of the data's values; if so many equal names, a row of them may be a sample


class KnownHeaders(NamedTuple):
    """The rows above a table's data, with which a header among the data is compared."""

    rows: frozenset[Words]  # titles, names and units
    names: Words  # the row of names
    headings: frozenset[str]  # its cells
    numbers: Floats  # the names that are numbers, in order of size, if no sample can equal them
    numeric: Array  # the indices of the columns of numbers
    row_length: int  # the most cells in a row of data

    @classmethod
    def above(cls, head: Head, header: Header | None, data: Array, numeric: Array) -> KnownHeaders:
        """Return those above the first of the rows ``data``."""
        above = np.flatnonzero(~head.is_comment[: data[0]]).tolist()
        rows = frozenset(_words(head.cells(row)) for row in above)
        columns = np.flatnonzero(numeric)
        row_length = int(head.lengths[data].max())
        if header is None:
            return cls(rows, (), frozenset(), np.empty(0), columns, row_length)
        header_values = head.values[header.row]
        numbers = np.sort(header_values[np.isfinite(header_values)])
        if len(numbers) and np.isin(head.values[data][:, columns], numbers).mean() > _COMMON:
            numbers = np.empty(0)
        names = _words(header.cells)
        headings = frozenset(map(as_heading, header.cells)) - {""}
        return cls(rows | {names}, names, headings, numbers, columns, row_length)

    def find(self, cells: Cells, values: Floats, is_comment: Array) -> tuple[Array, int | None]:
        """Return which rows repeat a known one, and the first that is another header, if any.

        ``values`` has one for each cell.
        """
        is_repeat = np.zeros(cells.n_rows, bool)
        for row in np.flatnonzero(self._suspects(cells, values, is_comment)).tolist():
            words = _words(cells.row(row))
            if words in self.rows:
                is_repeat[row] = True
                continue
            if self.names and sorted(words) == sorted(self.names):
                return is_repeat, row
            if not is_comment[row] and self._names_columns(cells, values, row):
                return is_repeat, row
        return is_repeat, None

    def _suspects(self, cells: Cells, values: Floats, is_comment: Array) -> Array:
        """Return the few rows that are worth a look at their text."""
        suspects = is_comment & (cells.row_lengths >= _FEWEST_NAMES)
        is_word = values == WORD
        if is_word.any():
            has_words = cells.count_in_rows(is_word) >= _FEWEST_NAMES
            suspects |= has_words & (cells.count_in_rows(is_numeric(values)) == 0)
        if len(self.numbers) >= _FEWEST_NAMES:
            places = np.searchsorted(self.numbers, values)
            is_name = self.numbers.take(places, mode="clip") == values
            suspects |= cells.count_in_rows(is_name) == len(self.numbers)
        return suspects

    def _names_columns(self, cells: Cells, values: Floats, row: int) -> bool:
        """Whether a row has some of the table's names, or a word of its own for each column."""
        row_values = values[cells.row_edges[row] : cells.row_edges[row + 1]]
        if is_numeric(row_values).any():
            return False
        texts = cells.row(row)
        if len(self.headings.intersection(map(as_heading, texts))) >= _FEWEST_NAMES:
            return True
        # A sentence may have a word in each column too, but seldom ends where the table does.
        if not self.numeric[-1] < len(texts) <= self.row_length:
            return False
        if (row_values[self.numeric] != WORD).any():
            return False
        return len({texts[column] for column in self.numeric}) == len(self.numeric)


def _words(cells: Sequence[str]) -> Words:
    """Return a row's words, whatever divides them, without the marks that may start a file."""
    text = " ".join(map(as_heading, cells)).lstrip("\N{ZERO WIDTH NO-BREAK SPACE}" + COMMENT_MARKS)
    return tuple(text.replace('"', "").replace("'", "").split())
