"""The bounded memory of a stream: its last rows, or an even sample of them all."""

from __future__ import annotations

import numpy as np

from .._base.types import Array, Floats
from ..preprocessing.silence import SHORTEST_SILENCE


class StreamRows:
    """At most ``capacity`` rows, each with its number in the stream.

    Of a row that repeats, only enough is held for `prepare` to know it for silence. So a long
    pause does not push the signal out of the memory.
    """

    def __init__(
        self, n_channels: int, capacity: int, rng: np.random.Generator | None, run: int = 1
    ) -> None:
        """Keep the last rows or, given ``rng``, each ``run`` of rows with the same chance."""
        self._rng, self._run = rng, run
        self.capacity = capacity // run * run
        self.seen = 0  # the rows that were offered a place
        self.forgotten = 0  # the repeats that were not
        self._rows = np.empty((0, n_channels))
        self._times = np.empty(0, np.int64)
        self._last_row = np.full(n_channels, np.nan)
        self._last_length = 0  # of the run of equal rows that ends with it
        self._last_slot = 0  # of the run that is coming in

    def __len__(self) -> int:
        return min(self.seen, self.capacity)

    @property
    def rows(self) -> Floats:
        """The rows that are held, in no order but within a run."""
        return self._rows[: len(self)]

    @property
    def times(self) -> Array:
        """Each one's number in the stream."""
        return self._times[: len(self)]

    def add(self, rows: Array, times: Array, clean: bool = True) -> Array:
        """Take in finite rows, and return them; with ``clean``, less the repeats of a silence."""
        wanted = (self._run_lengths(rows) <= SHORTEST_SILENCE) | (not clean)
        self.forgotten += len(rows) - int(np.count_nonzero(wanted))
        rows, times = rows[wanted], times[wanted]
        if len(rows):
            slots = self._slots(len(rows))
            self.seen += len(rows)
            self._store(rows, times, slots)
        return rows

    def _run_lengths(self, rows: Array) -> Array:
        """Return for each row how many times it has come without a change."""
        changed = (rows != np.vstack([self._last_row, rows[:-1]])).any(axis=1)
        index = np.arange(len(rows))
        starts = np.maximum.accumulate(np.where(changed, index, -self._last_length))
        lengths = index - starts + 1
        self._last_row, self._last_length = rows[-1].astype(float), int(lengths[-1])
        return lengths

    def _slots(self, count: int) -> Array:
        """Return where the next rows go; past the capacity, if they are not kept."""
        numbers = self.seen + np.arange(count)
        if self._rng is None:
            return numbers % self.capacity
        # Vitter's algorithm R, on runs: the r-th replaces any one of the r so far, or none.
        runs, within = np.divmod(numbers, self._run)
        new_runs = runs[within == 0]
        drawn = (self._rng.random(len(new_runs)) * (new_runs + 1)).astype(np.int64)
        new_slots = np.where(new_runs * self._run < self.capacity, new_runs, drawn)
        run_slots = np.r_[self._last_slot, new_slots][np.cumsum(within == 0)]
        self._last_slot = int(run_slots[-1])
        return run_slots * self._run + within

    def _store(self, rows: Array, times: Array, slots: Array) -> None:
        if len(self._rows) < len(self):
            more = min(2 * len(self), self.capacity) - len(self._rows)
            self._rows = np.pad(self._rows, ((0, more), (0, 0)))
            self._times = np.pad(self._times, (0, more))
        slots, from_the_end = np.unique(slots[::-1], return_index=True)  # the latest row wins
        kept = slots < self.capacity
        winners = len(rows) - 1 - from_the_end[kept]
        self._rows[slots[kept]] = rows[winners]
        self._times[slots[kept]] = times[winners]
