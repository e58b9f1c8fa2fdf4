"""A NumPy array or memory map, read in place."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._types import Array
from .base import Recording, Resources, readable

_MAX_WORK = 1 << 32  # rows × channels² in one kernel call: Ctrl-C is seen between calls


class ArrayRecording(Recording):
    """A recording whose blocks are views of an array."""

    in_memory = True

    def __init__(self, samples: Array, resources: Resources) -> None:
        self.samples = samples
        self.shape = n, k = samples.shape
        self.dtype = samples.dtype
        self.resources = resources
        # A block may need a float64 copy, and a few numbers per row, in a quarter of the budget.
        rows = min(resources.memory // (32 * (k + 2)), _MAX_WORK // max(k * k, 1))
        count = -(-n // max(rows, 1))
        self._rows = max(-(-n // max(count, 1)), 1)

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield views of equal length."""
        for start in range(0, self.shape[0], self._rows):
            yield start, self.samples[start : start + self._rows]

    def take(self, rows: Array) -> Array:
        """Return a readable copy of the given rows."""
        X = self.samples
        # np.take is the fast way, but it first copies an array that is not in C order.
        if X.flags.c_contiguous and X.flags.aligned:
            return readable(np.take(X, rows, axis=0))
        if X.flags.f_contiguous and X.flags.aligned:
            return readable(np.take(X.T, rows, axis=1).T)
        return readable(X[rows])
