"""Whether a table's decimal mark is a point or a comma. The other then marks thousands.

Most numbers with a mark can be read only one way, as 0.123, 1,5 and 1,234.5 can, and so prove the
notation of the whole table. Those such as 1,234 can be read both ways, and follow the others.
"""

from __future__ import annotations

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

    def undecided_columns(self, delimiter: str) -> Array:
        """Return which columns have numbers that can be read either way, with nothing to decide.

        Without proof, a mark is still taken for the decimal one where it is the customary one, is
        the only one in the table, and is in all of its column's numbers, as when each is written
        to three places.
        """
        counts = Marks(*self._counts)
        has_points = counts.doubtful_point > 0
        has_commas = counts.doubtful_comma > 0
        if self.is_proof:
            return np.zeros_like(has_points)
        if has_commas.any() and (has_points.any() or delimiter != ";"):
            return has_points | has_commas
        return (has_points | has_commas) & (counts.small_whole > 0)
