"""The one whitened space in which all models are fitted, so that their likelihoods compare."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._base.types import Array
from ..preprocessing import Prepared
from ..recordings import ArrayRecording, Block, Recording, Selection
from ..sums.blocks import projected
from ..sums.stretches import Stretches

# A channel may be dead while one model holds, whose likelihood would then have no bound. So all
# rows get noise at −80 dB, which is still far above the rounding of float32.
_NOISE = 1e-4
_NOISE_PERIOD = 4099  # rows; more than any number of components

_EXCERPT_ROWS = 1 << 17  # beyond these, a longer excerpt only slows the search
_ROWS_PER_WEIGHT = 60  # unless there are many weights: three models then have the usual 20 each
_RUNS = 128  # in an excerpt, so that it meets a model that holds for 2% of the time
_BYTES_FOR_SCORES = 64  # for each row of the excerpt


class WhiteRows(Recording):
    """All rows of a prepared recording, whitened and in float32."""

    def __init__(self, prepared: Prepared) -> None:
        self._prepared, self._source = prepared, prepared.recording
        k = len(prepared.whitening.scaled)
        self.shape, self.dtype = (self._source.shape[0], k), np.dtype(np.float32)
        self.resources = self._source.resources
        self._noise = np.random.default_rng(0).standard_normal((_NOISE_PERIOD, k), np.float32)
        self._noise *= _NOISE

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield each block of the recording, whitened."""
        for block in self._source.selected():
            rows = np.arange(block.start, block.start + len(block.samples))
            yield block.start, self._whitened(block.samples, rows)

    def take(self, rows: Array) -> Array:
        """Return the given rows."""
        return self._whitened(self._source.take(rows), rows)

    def excerpt(self, selection: Selection, block: int) -> ArrayRecording:
        """Return the selected rows or, if they are many, runs of at least a ``block`` of them."""
        n, k = selection.count(), self.shape[1]
        affordable = self.resources.count("subsample", 4 * k + _BYTES_FOR_SCORES)
        most = min(max(_EXCERPT_ROWS, _ROWS_PER_WEIGHT * k * k), max(affordable, _NOISE_PERIOD))
        length = 1 if n <= most else min(max(most // _RUNS, block), most)
        runs = Stretches(self, selection, n, length, most // length)
        Z = np.empty(runs.shape, np.float32)
        for start, values in runs.blocks():
            Z[start : start + len(values)] = values
        return ArrayRecording(Z, self.resources)

    def _whitened(self, samples: Array, rows: Array) -> Array:
        standardizer, K, threads = self._prepared.projection
        Z = np.empty((len(samples), len(K)), np.float32)
        projected(Block(samples, 0, None, threads), standardizer, K, Z)
        Z += self._noise.take(rows % _NOISE_PERIOD, axis=0)
        return Z
