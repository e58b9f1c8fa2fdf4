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


def no_spans() -> Array:
    """Return an empty list of ``[start, stop)`` pairs."""
    return np.empty((0, 2), np.int64)


def spans_of(marks: Array) -> Array:
    """Return the ``[start, stop)`` pairs of the runs of True."""
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False))
    return edges.reshape(-1, 2)


def merged(spans: Array) -> Array:
    """Return sorted, disjoint ``[start, stop)`` pairs that cover the same rows as ``spans``."""
    if not len(spans):
        return no_spans()
    starts, stops = np.sort(spans[:, 0]), np.sort(spans[:, 1])
    apart = starts[1:] > stops[:-1]
    return np.column_stack([starts[np.r_[True, apart]], stops[np.r_[apart, True]]])


def complement(spans: Array, length: int) -> Array:
    """Return the stretches of ``length`` rows that lie between sorted, disjoint ``spans``."""
    between = np.r_[0, spans.ravel(), length].reshape(-1, 2)
    return between[between[:, 1] > between[:, 0]]


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows of the user's ``mask`` (all, if None) outside ``gaps`` that are not ``struck``.

    ``gaps`` holds sorted, disjoint ``[start, stop)`` pairs. ``struck`` holds scattered rows, at
    a bit each, in sorted pieces.
    """

    length: int
    mask: Array | None = None
    gaps: Array = field(default_factory=no_spans)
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
        low = bisect_left(self.struck, start - _PIECE, key=itemgetter(0))
        high = bisect_left(self.struck, stop, key=itemgetter(0))
        struck = tuple((row - start, bits) for row, bits in self.struck[low:high])
        mask = None if self.mask is None else self.mask[start:stop]
        return Selection(stop - start, mask, gaps, struck)

    def keep(self, start: int, stop: int) -> Array | None:
        """Return a boolean for each of rows ``start:stop``, or None if they all count."""
        part = self if self.complete else self.window(start, stop)
        if part.complete:
            return None
        lengths = np.diff(part.gaps.ravel(), prepend=0, append=part.length)
        keep = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
        for row, bits in part.struck:
            marks = np.unpackbits(bits).view(bool)[max(-row, 0) : part.length - row]
            keep[max(row, 0) :][: len(marks)] &= ~marks
        return keep if part.mask is None else keep & part.mask

    def rows(self, start: int, stop: int) -> Array:
        """Return the numbers of those of rows ``start:stop`` that count."""
        stop = min(stop, self.length)
        keep = self.keep(start, stop)
        return np.arange(start, stop) if keep is None else start + np.flatnonzero(keep)

    def without(self, gaps: Array) -> Selection:
        """Return this selection less more ``[start, stop)`` pairs, which may overlap."""
        return replace(self, gaps=merged(np.concatenate([self.gaps, gaps])))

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
        return sum(len(self.rows(start, start + _STRIDE)) for start in self._strides())

    def locate(self, ranks: Array) -> Array:
        """Return the row numbers of the ``ranks``-th (sorted) rows that count."""
        if self.complete:
            return ranks
        found, passed = [], 0
        for start in self._strides():
            rows = self.rows(start, start + _STRIDE)
            first, last = np.searchsorted(ranks, [passed, passed + len(rows)])
            found.append(rows[ranks[first:last] - passed])
            passed += len(rows)
        return np.concatenate(found)

    def left_out(self) -> Array:
        """Return the ``[start, stop)`` pairs of the rows that do not count."""
        if self.mask is None and not self.struck:
            return self.gaps
        found = [no_spans()]
        for start in self._strides():
            keep = self.keep(start, min(start + _STRIDE, self.length))
            if keep is not None:
                found.append(start + spans_of(~keep))
        return merged(np.concatenate(found))

    def _strides(self) -> range:
        return range(0, self.length, _STRIDE)
