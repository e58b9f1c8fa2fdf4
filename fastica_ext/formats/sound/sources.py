"""The sources of one fit on one recording: levelled, and held in memory only where they fit."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._base.types import Array, Floats
from ..._models import Model
from ...recordings import Recording
from ...recordings.saving import Blocks, shown, spilled
from ...rooms.checks import check_finite
from .meter import Meter

PEAK = 0.9  # of full scale: about 1 dB is left for a player's resampling

_HEADROOM = 4.0  # a glitch may turn the rest of a source down by this factor, and no more
_KEPT_BLOCK = 1 << 18  # rows


class Sources:
    """Sources that can be gone through again and again, each times its gain."""

    def __init__(
        self, fit: Model, recording: Recording, dtype: np.dtype[Any], progress: bool
    ) -> None:
        self._fit, self._recording, self._progress = fit, recording, progress
        self.shape = n, k = recording.shape[0], fit.n_sources
        self.dtype = dtype
        self.gains: Floats = np.ones(k)
        self._limited = False
        self.kept: Array | None = None
        if recording.resources.holds("kept", n * k * dtype.itemsize):
            kept = np.empty(self.shape, dtype, "F")
            for start, block in self.blocks("separating"):
                kept[start : start + len(block)] = block
            self.kept = kept

    def blocks(self, task: str) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources)``, with ``task`` as the name of the progress bar."""
        if self.kept is not None:
            starts = range(0, len(self.kept), _KEPT_BLOCK)
            blocks: Blocks = [(start, self.kept[start : start + _KEPT_BLOCK]) for start in starts]
        else:
            blocks = self._computed()
        return shown(blocks, self.shape[0], task) if self._progress else iter(blocks)

    def spilled(self) -> Array:
        """Return a read-only map of a nameless file, which goes when the array does."""
        return spilled(self.shape, self.dtype, self.blocks("separating"))

    def _computed(self) -> Iterator[tuple[int, Array]]:
        for start, block in self._fit.blocks(self._recording, self.dtype):
            check_finite(block, self._recording)
            self._amplify(block)
            yield start, block

    def level(self, glitches: int, rate: int, write: Callable[[Blocks], None] | None) -> Meter:
        """Choose gains with which nothing clips, but for ``glitches`` wild samples, and ``write``.

        Sources that have levels of their own seldom need a gain. They are written while they are
        measured, and computed again only if they turn out too loud.
        """
        most = self._recording.resources.count("block", 32 * self.shape[1])
        meter = Meter(self.shape, rate, min(glitches, most))
        hopeful = self._fit.has_levels and self.kept is None

        def measured() -> Blocks:
            for start, block in self.blocks("writing" if write and hopeful else "measuring"):
                meter.add(start, block)
                if meter.tops.max() <= PEAK:
                    yield start, block

        if write and hopeful:
            write(measured())
        else:
            deque(measured(), 0)
        self._choose_gains(meter.tops)
        if write and not (hopeful and meter.tops.max() <= PEAK):
            write(self.blocks("writing"))
        return meter

    def _choose_gains(self, tops: Floats) -> None:
        peaks = np.array([min(top[-1], _HEADROOM * top[0] or np.inf) for top in tops])
        if self._fit.has_levels:  # they keep their balance
            self.gains *= PEAK / max(peaks.max(), PEAK)
        else:
            self.gains = PEAK / np.where(peaks > 0, peaks, PEAK)
        self._limited = any(top[-1] > peak for top, peak in zip(tops, peaks, strict=True))
        if self.kept is not None:
            self._amplify(self.kept)

    def _amplify(self, block: Array) -> None:
        block *= self.gains.astype(self.dtype)
        if self._limited:
            block.clip(-PEAK, PEAK, out=block)
