"""The bounded memory of a stream: its last rows, or an even sample of them all."""

from __future__ import annotations

import numpy as np

from .._base.types import Array, Floats

_SILENCE = 16  # repeats of a row: so many are not kept
_DEATH = 32  # times a channel's usual run of equal values, after which it counts as dead


class StreamRows:
    """At most ``capacity`` rows, in no order. Silence is not kept, and dead channels hold NaN."""

    def __init__(self, p: int, capacity: int, rng: np.random.Generator | None) -> None:
        """Keep the last rows or, given ``rng``, each row with the same chance."""
        self.capacity, self._rng = capacity, rng
        self.seen = self.silent = 0  # rows that sounded, and rows that did not
        self.dead = np.zeros(p, bool)
        self._rows, self._times = np.empty((0, p)), np.empty(0, np.int64)
        self._last, self._repeats = np.full(p, np.nan), 0
        self._changed = np.zeros(p, np.int64)  # when each channel last changed
        self._changes = np.zeros(p, np.int64)
        self._last_death = -1

    def __len__(self) -> int:
        return min(self.seen, self.capacity)

    @property
    def rows(self) -> Floats:
        """The rows that are held."""
        return self._rows[: len(self)]

    @property
    def times(self) -> Array:
        """Each one's number among the rows that sounded."""
        return self._times[: len(self)]

    def add(self, block: Array) -> None:
        """Take in finite rows."""
        rows = np.concatenate([self._last[None], block])
        starts = np.r_[0, 1 + np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1))]
        repeats = np.diff(starts, append=len(rows)) - 1
        repeats[0] += self._repeats
        # A row's repeats wait until their run ends, as only then is it known not to be silence.
        self._last, self._repeats = rows[-1].copy(), int(repeats[-1])
        silent = repeats[:-1] >= _SILENCE
        self.silent += int(repeats[:-1] @ silent)
        copies = 1 + np.r_[np.where(silent, 0, repeats[:-1]), 0]
        rows = np.repeat(rows[starts], copies, axis=0)  # the first of them is held already
        if len(rows) > 1:
            self._store(rows[1:])
            self._watch(rows[1:] != rows[:-1])

    def usable(self) -> tuple[Array, Array] | None:
        """Return which rows and channels have no dead value; None if all do.

        A channel that has come back counts again once it sounds in a quarter of the rows.
        """
        if self._last_death < self.times.min():
            return None
        missing = np.isnan(self.rows)
        channels = ~self.dead & (missing.mean(axis=0) < 0.75)
        return missing[:, channels].sum(axis=1) == 0, channels

    def _store(self, block: Array) -> None:
        times = self.seen + np.arange(len(block))
        self.seen += len(block)
        if len(self._rows) < len(self):
            more = min(2 * len(self), self.capacity) - len(self._rows)
            self._rows = np.pad(self._rows, ((0, more), (0, 0)))
            self._times = np.pad(self._times, (0, more))
        slots = times % self.capacity
        if self._rng is not None:  # Vitter's algorithm R
            chance = (self._rng.random(len(block)) * (times + 1)).astype(np.int64)
            slots = np.where(times < self.capacity, times, chance)
        slots, last = np.unique(slots[::-1], return_index=True)  # the latest row wins a slot
        slots, last = slots[slots < self.capacity], len(block) - 1 - last[slots < self.capacity]
        self._rows[slots], self._times[slots] = block[last], times[last]

    def _watch(self, changes: Array) -> None:
        """Mark the runs in which a channel that used to change holds still while others move."""
        first = self.seen - len(changes)
        for channel in np.flatnonzero(~changes.all(axis=0) | (self._changed < first - 1)):
            edges = np.r_[self._changed[channel], first + np.flatnonzero(changes[:, channel])]
            lengths = np.diff(edges, append=self.seen)
            counts = self._changes[channel] + np.arange(len(edges))
            deaths = (counts > _DEATH) & (lengths * counts > _DEATH * edges)
            for start, length in zip(edges[deaths], lengths[deaths], strict=True):
                self.rows[(start <= self.times) & (self.times < start + length), channel] = np.nan
                self._last_death = max(self._last_death, start + length - 1)
            self.dead[channel] = deaths[-1]
        self._changes += changes.sum(axis=0)
        moved = changes.any(axis=0)
        self._changed[moved] = self.seen - 1 - changes[::-1].argmax(axis=0)[moved]
