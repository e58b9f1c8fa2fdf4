"""The sources of one fit on one recording, held in memory only where they fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .._base.types import Array
from .._models import Model
from ..recordings import Recording
from ..recordings.saving import Blocks, shown, spilled
from ..rooms.checks import check_finite

_KEPT_BLOCK = 1 << 18  # rows


class Sources:
    """Sources that can be read block by block, any number of times."""

    def __init__(self, fit: Model, recording: Recording, progress: bool) -> None:
        self.fit, self.recording, self._progress = fit, recording, progress
        self.shape = recording.shape[0], fit.n_sources
        self.dtype = recording.exact_dtype
        self.kept: Array | None = None
        if recording.resources.holds("kept", self.shape[0] * self.shape[1] * self.dtype.itemsize):
            kept = np.empty(self.shape, self.dtype, "F")
            for start, block in self.blocks("separating"):
                kept[start : start + len(block)] = block
            self.kept = kept

    def blocks(self, task: str) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources)``, with ``task`` as the name of the progress bar."""
        blocks: Blocks
        if self.kept is None:
            blocks = self.computed()
        else:
            starts = range(0, len(self.kept), _KEPT_BLOCK)
            blocks = [(start, self.kept[start : start + _KEPT_BLOCK]) for start in starts]
        return shown(blocks, self.shape[0], task) if self._progress else iter(blocks)

    def values(self) -> Array:
        """Return them all: in memory, or else as a map of a file that goes when the array does."""
        if self.kept is not None:
            return self.kept
        return spilled(self.shape, self.dtype, self.blocks("separating"))

    def computed(self) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources)`` from the recording itself."""
        for start, block in self.fit.blocks(self.recording, self.dtype):
            if self.recording.complete is None:  # or else NaN stands for a row with an empty cell
                check_finite(block, self.recording)
            yield start, block


class Deferred:
    """Sources that are computed when they are first read, or when they are pickled."""

    def __init__(self, compute: Callable[[], Array]) -> None:
        self._compute = compute

    @cached_property
    def values(self) -> Array:
        """The sources."""
        return self._compute()

    def __getstate__(self) -> dict[str, Any]:
        return {"values": self.values}
