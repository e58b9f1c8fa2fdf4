"""Which rows of a recording count in its statistics."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from operator import itemgetter

import numpy as np

from .._base.types import Array

_STRIDE = 1 << 16  # rows looked at in one go, so that no mask of the whole length is made
_PIECE = 1 << 15  # rows whose marks are packed together; a piece with none is not kept

Piece = tuple[int, Array]  # a first row, and a bit for each row from there on


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows of the user's ``mask`` (all, if None) outside ``gaps`` that are not ``struck``.

    ``gaps`` holds sorted, disjoint ``[start, stop)`` pairs. ``struck`` holds scattered rows, at
    a bit each, in sorted pieces.
    """

    length: int
    mask: Array | None = None
    gaps: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))
    struck: tuple[Piece, ...] = ()

    @property
    def complete(self) -> bool:
        """Whether every row counts."""
        return self.mask is None and not len(self.gaps) and not self.struck

    def window(self, start: int, stop: int) -> Selection:
        """Return the selection of rows ``start:stop`` alone, numbered from zero."""
        first = np.searchsorted(self.gaps[:, 1], start, side="right")
        last = np.searchsorted(self.gaps[:, 0], stop)
        gaps = self.gaps[first:last].clip(start, stop) - start
        low, high = (bisect_left(self.struck, r, key=itemgetter(0)) for r in (start - _PIECE, stop))
        struck = tuple((row - start, bits) for row, bits in self.struck[low:high])
        mask = None if self.mask is None else self.mask[start:stop]
        return Selection(stop - start, mask, gaps, struck)

    def keep(self, start: int, stop: int) -> Array | None:
        """Return a boolean for each of rows ``start:stop``, or None if they all count."""
        if self.complete or (part := self.window(start, stop)).complete:
            return None
        lengths = np.diff(part.gaps.ravel(), prepend=0, append=part.length)
        keep = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
        for row, bits in part.struck:
            marks = np.unpackbits(bits).view(bool)[max(-row, 0) : part.length - row]
            keep[max(row, 0) :][: len(marks)] &= ~marks
        return keep if part.mask is None else keep & part.mask

    def without(self, gaps: Array) -> Selection:
        """Return this selection less more ``[start, stop)`` pairs, which may overlap."""
        both = np.concatenate([self.gaps, gaps])
        starts, stops = np.sort(both[:, 0]), np.sort(both[:, 1])
        apart = starts[1:] > stops[:-1]
        merged = np.column_stack([starts[np.r_[True, apart]], stops[np.r_[apart, True]]])
        return replace(self, gaps=merged)

    @staticmethod
    def packed(start: int, marks: Array) -> list[Piece]:
        """Return the marks of the rows from ``start`` on, for `struck_out`."""
        parts = ((start + i, marks[i : i + _PIECE]) for i in range(0, len(marks), _PIECE))
        return [(row, np.packbits(part)) for row, part in parts if part.any()]

    def struck_out(self, pieces: list[Piece]) -> Selection:
        """Return this selection less the rows that are marked in ``pieces``."""
        return replace(self, struck=tuple(sorted([*self.struck, *pieces], key=itemgetter(0))))

    def count(self) -> int:
        """Return the number of rows that count."""
        if self.complete:
            return self.length
        if self.mask is None and not self.struck:
            return self.length - int(np.diff(self.gaps).sum())
        return sum(len(self._rows(start)) for start in range(0, self.length, _STRIDE))

    def locate(self, ranks: Array) -> Array:
        """Return the row numbers of the ``ranks``-th (sorted) rows that count."""
        if self.complete:
            return ranks
        found, passed = [], 0
        for start in range(0, self.length, _STRIDE):
            rows = self._rows(start)
            first, last = np.searchsorted(ranks, [passed, passed + len(rows)])
            found.append(rows[ranks[first:last] - passed])
            passed += len(rows)
        return np.concatenate(found)

    def _rows(self, start: int) -> Array:
        stop = min(start + _STRIDE, self.length)
        keep = self.keep(start, stop)
        return np.arange(start, stop) if keep is None else start + np.flatnonzero(keep)
