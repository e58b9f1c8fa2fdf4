"""Which channels of a stream are connected now.

A fit of a recording can leave out the samples in which a channel is stuck. A stream's fit is for
the samples to come, so it must do without that channel until it is back.
"""

from __future__ import annotations

import numpy as np

from .._base.types import Array

_DEAD = 32  # times a channel's usual run of equal values: chance makes no run so long
_BACK = 0.25  # of the memory: a channel that works in so many rows has enough of them to fit on


class ChannelWatch:
    """Follows when each channel changes."""

    def __init__(self, n_channels: int) -> None:
        self._seen = 0
        self._last_row = np.full(n_channels, np.nan)
        self._n_changes = np.zeros(n_channels, np.int64)
        self._last_change = np.zeros(n_channels, np.int64)
        self._is_dead = np.zeros(n_channels, bool)
        self._dead_value = np.full(n_channels, np.nan)  # at which each was last stuck

    def add(self, rows: Array) -> None:
        """Take in the next rows."""
        if not len(rows):
            return
        before = np.vstack([self._last_row, rows[:-1]])
        changed = rows != before
        first = self._seen
        self._seen += len(rows)
        self._last_row = rows[-1].astype(float)
        held_still = ~changed.all(axis=0) | (self._last_change < first - 1)
        for channel in np.flatnonzero(held_still).tolist():
            changes = np.flatnonzero(changed[:, channel])
            dead = self._dead_runs(channel, first + changes)
            self._is_dead[channel] = dead[-1]
            if dead.any():
                values = np.r_[before[changes, channel], rows[-1, channel]]
                self._dead_value[channel] = values[dead][-1]
        self._n_changes += changed.sum(axis=0)
        moved = changed.any(axis=0)
        self._last_change[moved] = self._seen - 1 - changed[::-1].argmax(axis=0)[moved]

    def dead(self, memory: Array) -> Array:
        """Mark the channels that are dead, or still are in most of the remembered rows."""
        dead = self._is_dead.copy()
        for channel in np.flatnonzero(np.isfinite(self._dead_value)):
            dead[channel] |= np.mean(memory[:, channel] != self._dead_value[channel]) < _BACK
        return dead

    def _dead_runs(self, channel: int, changes: Array) -> Array:
        """Mark the runs of equal values, up to each change and after the last, that are dead."""
        starts = np.r_[self._last_change[channel], changes]
        stops = np.r_[changes, self._seen]
        runs_before = self._n_changes[channel] + np.arange(len(starts))
        usual_length = starts / np.maximum(runs_before, 1)
        return (runs_before > _DEAD) & (stops - starts > _DEAD * usual_length)
