"""Sources that are turned up or down, so that they fill a sound file's range and do not clip."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from ..._base.types import Array, Floats
from ..._models import Model
from ...recordings import Recording
from ...recordings.saving import Blocks
from ...rooms.checks import check_finite
from ..sources import Sources
from .ends import sources_throughout
from .meter import Meter
from .suppression import Suppressor

PEAK = 0.9  # of full scale: about 1 dB is left for a player's resampling

_HEADROOM = 4.0  # a glitch may turn the rest of a source down by this factor, and no more
_BYTES_PER_GLITCH = 32  # in the meter's list of a source's largest samples, and its copies


class LevelledSources(Sources):
    """Sources, each times its gain. The gains are 1 until `level` has chosen them."""

    def __init__(
        self, fit: Model, recording: Recording, progress: bool, suppressor: Suppressor | None
    ) -> None:
        self._suppressor = suppressor
        self.gains: Floats = np.ones(fit.n_sources)
        self._limited = False  # whether some glitch must be cut down to the peak
        super().__init__(fit, recording, progress)

    def computed(self) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources)`` at their gains."""
        blocks: Blocks = self._separated()
        if self._suppressor:
            blocks = self._suppressor.apply(blocks, self.shape[0])
        for start, block in blocks:
            self._amplify(block)
            yield start, block

    def _separated(self) -> Iterator[tuple[int, Array]]:
        for start, block in sources_throughout(self.fit, self.recording, self.dtype):
            check_finite(block, self.recording)
            yield start, block

    def level(self, n_glitches: int, rate: int, write: Callable[[Blocks], None] | None) -> Meter:
        """Choose gains with which nothing clips but a number of glitches, and ``write``.

        Sources that have levels of their own seldom need a gain. They are written while they are
        measured, and computed again only if they turn out too loud.
        """
        affordable = self.recording.resources.count("block", _BYTES_PER_GLITCH * self.shape[1])
        meter = Meter(self.shape, rate, min(n_glitches, affordable))

        def measured(task: str) -> Blocks:
            for start, block in self.blocks(task):
                meter.add(start, block)
                if meter.tops.max() <= PEAK:  # after that, the files will be written again
                    yield start, block

        written = False
        if write and self.fit.has_levels and self.kept is None:
            write(measured("writing"))
            written = meter.tops.max() <= PEAK
        else:
            deque(measured("measuring"), maxlen=0)
        self._choose_gains(meter.tops)
        if write and not written:
            write(self.blocks("writing"))
        return meter

    def _choose_gains(self, tops: Floats) -> None:
        """Set them from each source's largest sizes, of which all but the first may be glitches."""
        highest, highest_sound = tops[:, -1], tops[:, 0]
        allowed = np.where(highest_sound > 0, _HEADROOM * highest_sound, np.inf)
        peaks = np.minimum(highest, allowed)
        if self.fit.has_levels:  # they keep their balance
            self.gains *= PEAK / max(peaks.max(), PEAK)
        else:
            self.gains = PEAK / np.where(peaks > 0, peaks, PEAK)
        self._limited = bool((highest > peaks).any())
        if self.kept is not None:
            self._amplify(self.kept)

    def _amplify(self, block: Array) -> None:
        block *= self.gains.astype(self.dtype)
        if self._limited:
            block.clip(-PEAK, PEAK, out=block)
