"""A NumPy array or memory map, read in place."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.resources import Resources
from .._base.types import Array
from .base import Recording, readable
from .same_store import same_store

_MAX_WORK = 1 << 32  # rows × channels² in one kernel call: Ctrl-C is seen between calls
_LEAST_ROWS = 4096  # that pay for the k² weights and sums that each block's pass handles
_ROWS_FOR_SUMS = 1 << 15  # that make their cost slight, even for thousands of channels
_ROW_BYTES = 16  # of the marks that such a pass keeps for a row


def block_rows(k: int, resources: Resources) -> int:
    """Return the most rows of ``k`` channels that a block may have."""
    # A block may need a float64 copy, and a few numbers per row.
    return min(resources.count("block", 8 * (k + 2)), max(_MAX_WORK // max(k * k, 1), _LEAST_ROWS))


class ArrayRecording(Recording):
    """A recording whose blocks are views of an array."""

    in_memory = True
    disposable = False  # whether the array is a working copy of our own, which may be overwritten

    def __init__(self, samples: Array, resources: Resources, most_rows: int = 0) -> None:
        self.samples = samples
        self.shape = n, k = samples.shape
        self.dtype = samples.dtype
        self.resources = resources
        columns = 2 * k if self.is_complex else k
        count = -(-n // (most_rows or block_rows(columns, resources)))
        self._rows = max(-(-n // max(count, 1)), 1)

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield views of equal length."""
        for start in range(0, self.shape[0], self._rows):
            yield start, self.samples[start : start + self._rows]

    def for_sums(self) -> Recording:
        """Return it with longer blocks, if they are short and the kernels read them in place."""
        most_rows = min(_ROWS_FOR_SUMS, self.resources.count("block", _ROW_BYTES))
        first = self.samples[:1]
        if self._rows >= min(most_rows, self.shape[0]) or readable(first) is not first:
            return self
        return ArrayRecording(self.samples, self.resources, most_rows)

    def stored_in(self, out: Any) -> bool:
        """Whether ``out`` overlaps the array, or is the file that it maps."""
        return same_store(self.samples, out)

    def take(self, rows: Array) -> Array:
        """Return a readable copy of the given rows."""
        X = self.samples
        # np.take is the fast way, but it first copies an array that is not in C order.
        if X.flags.c_contiguous and X.flags.aligned:
            return readable(np.take(X, rows, axis=0))
        if X.flags.f_contiguous and X.flags.aligned:
            return readable(np.take(X.T, rows, axis=1).T)
        return readable(X[rows])
