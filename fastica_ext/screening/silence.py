"""Stretches in which every channel holds still: digital silence, padding and dropouts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.types import Array
from ..recordings import Block

SHORTEST = 16  # rows, and also times the recording's typical run of equal rows
_MOST_RUNS = 1 << 16  # past this many, only the longer ones are kept
_NONE = np.empty((0, 2), np.int64)


class Runs(NamedTuple):
    """The runs of equal rows in rows ``start:stop``."""

    start: int
    stop: int
    first: Array  # the first and last rows' values
    last: Array
    head: int  # the lengths of the first and last runs, which a neighbour may extend
    tail: int
    inner: Array = _NONE  # [start, stop) of the other runs of `shortest` rows or more
    repeats: int = 0  # rows that equal the row before
    long_runs: int = 0  # inner runs of SHORTEST rows or more, listed or not
    long_rows: int = 0
    shortest: int = SHORTEST

    @classmethod
    def of(cls, block: Block, same: Array, repeats: int) -> Runs:
        """Make them from the kernel's marks on the rows that equal the row before."""
        n, X = len(same), block.samples
        runs = cls(block.start, block.start + n, X[0].copy(), X[-1].copy(), 1, 1, _NONE, repeats)
        if not repeats:
            return runs
        marked = np.flatnonzero(same.view(bool))
        breaks = np.flatnonzero(marked[1:] - marked[:-1] > 1)
        starts = np.concatenate([marked[:1], marked[breaks + 1]]) - 1
        stops = np.concatenate([marked[breaks], marked[-1:]]) + 1
        head = int(stops[0]) if starts[0] == 0 else 1
        tail = n - int(starts[-1]) if stops[-1] == n else 1
        inner = (starts > 0) & (stops < n) & (stops - starts >= SHORTEST)
        found = np.column_stack([starts[inner], stops[inner]]) + block.start
        return runs._replace(head=head, tail=tail)._with(found)

    def joined(self, after: Runs) -> Runs:
        """Return the runs of these rows and the ones right after them."""
        edge, touch = self.stop, bool((self.last == after.first).all())
        left, right = edge - self.tail, edge + after.head
        meeting = [(left, right)] if touch else [(left, edge), (edge, right)]
        both = Runs(
            self.start,
            after.stop,
            self.first,
            after.last,
            right - self.start if touch and left == self.start else self.head,
            after.stop - left if touch and right == after.stop else after.tail,
            np.concatenate([self.inner, after.inner]),
            self.repeats + after.repeats + touch,
            self.long_runs + after.long_runs,
            self.long_rows + after.long_rows,
            max(self.shortest, after.shortest),
        )
        closed = [(a, b) for a, b in meeting if a > self.start and b < after.stop]
        return both._with(np.array(closed, np.int64).reshape(-1, 2))

    def _with(self, runs: Array) -> Runs:
        """Count more finished runs, and keep the list bounded."""
        lengths = runs[:, 1] - runs[:, 0]
        lengths = lengths[lengths >= SHORTEST]
        inner, shortest = np.concatenate([self.inner, runs]), self.shortest
        while len(inner := inner[inner[:, 1] - inner[:, 0] >= shortest]) > _MOST_RUNS:
            shortest *= 2
        return self._replace(
            inner=inner,
            shortest=shortest,
            long_runs=self.long_runs + len(lengths),
            long_rows=self.long_rows + int(lengths.sum()),
        )

    def silence(self) -> Array:
        """Return ``[start, stop)`` of the runs that are far longer than is usual here.

        In a recording that holds still all the time, such as mixed square waves, no run is.
        """
        n = self.stop - self.start
        if self.repeats < SHORTEST - 1 or self.head == n:
            return _NONE
        ends = [(self.start, self.start + self.head), (self.stop - self.tail, self.stop)]
        whole = self._with(np.array(ends, np.int64))
        lengths = whole.inner[:, 1] - whole.inner[:, 0]
        count = n - self.repeats
        usual = max((n - whole.long_rows) // max(count - whole.long_runs, 1), 1)
        if whole.long_runs > count // 10 + 2:  # a tenth of the runs are long, padding apart
            rank = count // 10 + 2
            usual = np.sort(lengths)[-rank] if rank <= len(lengths) else whole.shortest
        return whole.inner[lengths >= SHORTEST * usual]
