"""Whether a table's decimal mark is a point or a comma. The other then marks thousands.

Most numbers with a mark can be read only one way, as 0.123, 1,5 and 1,234.5 can, and so prove the
notation of the whole table. Those such as 1,234 can be read both ways, and follow the others.

If no number proves the notation, every number with a mark has three digits after it. Either they
were written to three decimal places or they are whole numbers from 1,000, and only the table's
other signs can tell: its delimiter, and whether its channels hold whole numbers under 1,000.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.types import Array
from . import spelling, strings
from .cells import Cells
from .spelling import COMMA, POINT
from .strings import Strings

_SMALL_WHOLE_NUMBER = "[-+]?[1-9][0-9]{0,2}"  # as is written beside 1,234 if that is over 1,000


class Marks(NamedTuple):
    """What each of some cells shows about the notation."""

    proves_point: Array
    proves_comma: Array
    doubtful_point: Array  # as in 1.234
    doubtful_comma: Array  # as in 1,234
    small_whole: Array


def read_marks(cells: Strings) -> Marks:
    """Return what each cell shows."""
    with_point = spelling.is_number(cells, POINT)
    with_comma = spelling.is_number(cells, COMMA)
    either_way = with_point & with_comma
    return Marks(
        proves_point=with_point & ~with_comma,
        proves_comma=with_comma & ~with_point,
        doubtful_point=either_way & (strings.count(cells, POINT) > 0),
        doubtful_comma=either_way & (strings.count(cells, COMMA) > 0),
        small_whole=strings.matches(cells, _SMALL_WHOLE_NUMBER),
    )


class Evidence:
    """The number of each kind of `Marks` in each column of a table."""

    def __init__(self, width: int) -> None:
        self._counts = np.zeros((len(Marks._fields), width), int)

    @classmethod
    def of(cls, cells: Cells, rows: Array, in_columns: Array) -> Evidence:
        """Count what the cells show that are in these rows and in the marked columns."""
        width = len(in_columns)
        shapes, shape_of = spelling.shapes(cells.strings)
        empty_shape = len(shapes)  # for the cells that a short row lacks
        shape_of = cells.as_table(shape_of, rows, width, empty_shape)
        evidence = cls(width)
        for counts, is_kind in zip(evidence._counts, read_marks(shapes), strict=True):
            if is_kind.any():
                is_kind = np.append(is_kind, False)
                found = np.count_nonzero(is_kind.take(shape_of), axis=0)
                counts[in_columns] = found[in_columns]
        return evidence

    def add(self, other: Evidence) -> None:
        """Take in the evidence of more rows."""
        self._counts += other._counts

    @property
    def is_proof(self) -> bool:
        """Whether some cell can be read only one way."""
        counts = Marks(*self._counts)
        return bool(counts.proves_point.any() or counts.proves_comma.any())

    def decimal(self) -> str:
        """Return the mark that most cells prove or, with no proof, that most of them have."""
        counts = Marks(*self._counts)
        if self.is_proof:
            points, commas = counts.proves_point.sum(), counts.proves_comma.sum()
        else:
            points, commas = counts.doubtful_point.sum(), counts.doubtful_comma.sum()
        return COMMA if commas > points else POINT

    def doubtful_columns(self, channels: Sequence[int]) -> list[int]:
        """Return the channels with numbers such as 1.234, if no cell proves the notation."""
        if self.is_proof:
            return []
        counts = Marks(*self._counts)
        n_doubtful = counts.doubtful_point + counts.doubtful_comma
        return [column for column in channels if n_doubtful[column]]

    def suggests_thousands(self, channels: Sequence[int], delimiter: str) -> bool:
        """Whether there is a sign that the mark in the `doubtful_columns` groups thousands."""
        counts = Marks(*self._counts)
        if counts.doubtful_comma.any() and (counts.doubtful_point.any() or delimiter != ";"):
            return True
        # Channels are written alike, so whole numbers in one speak for whole numbers in all. But
        # those who group thousands with points do not put commas between cells.
        alike = self.doubtful_columns(channels) if delimiter == COMMA else list(channels)
        return bool(counts.small_whole[alike].any())
