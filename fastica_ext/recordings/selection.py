"""Which rows of a recording count in its statistics."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .._base.types import Array

_STRIDE = 1 << 16  # rows looked at in one go, so that no mask of the whole length is made


@dataclass(frozen=True, eq=False)
class Selection:
    """The rows of the user's ``mask`` (all, if None) outside ``gaps``.

    ``gaps`` holds sorted, disjoint ``[start, stop)`` pairs.
    """

    length: int
    mask: Array | None = None
    gaps: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))

    @property
    def complete(self) -> bool:
        """Whether every row counts."""
        return self.mask is None and not len(self.gaps)

    def window(self, start: int, stop: int) -> Selection:
        """Return the selection of rows ``start:stop`` alone, numbered from zero."""
        first = np.searchsorted(self.gaps[:, 1], start, side="right")
        last = np.searchsorted(self.gaps[:, 0], stop)
        gaps = self.gaps[first:last].clip(start, stop) - start
        return Selection(stop - start, None if self.mask is None else self.mask[start:stop], gaps)

    def keep(self, start: int, stop: int) -> Array | None:
        """Return a boolean for each of rows ``start:stop``, or None if they all count."""
        if self.complete or (part := self.window(start, stop)).complete:
            return None
        lengths = np.diff(part.gaps.ravel(), prepend=0, append=part.length)
        keep = np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)
        return keep if part.mask is None else keep & part.mask

    def without(self, gaps: Array) -> Selection:
        """Return this selection less more ``[start, stop)`` pairs, which may overlap."""
        both = np.concatenate([self.gaps, gaps])
        starts, stops = np.sort(both[:, 0]), np.sort(both[:, 1])
        apart = starts[1:] > stops[:-1]
        merged = np.column_stack([starts[np.r_[True, apart]], stops[np.r_[apart, True]]])
        return Selection(self.length, self.mask, merged)

    def count(self) -> int:
        """Return the number of rows that count."""
        if self.complete:
            return self.length
        if self.mask is None:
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
