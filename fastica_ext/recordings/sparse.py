"""A SciPy sparse matrix, of which only one block at a time is ever dense."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._base.resources import Resources
from .._base.types import Array
from .arrays import block_rows
from .base import Block, Recording, readable
from .checks import check_layout
from .selection import Selection

_DENSE_VALUES = 1 << 19  # a block is still in the processor's cache when the kernel gets it


class SparseRecording(Recording):
    """A recording whose blocks are made dense as they are asked for."""

    def __init__(self, matrix: Any, resources: Resources) -> None:
        check_layout(matrix.shape, matrix.dtype)
        self.matrix = matrix.tocsr()
        self.shape, self.dtype, self.resources = matrix.shape, matrix.dtype, resources

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield dense rows."""
        n, k = self.shape
        rows = min(block_rows(k, self.resources), max(_DENSE_VALUES // max(k, 1), 64))
        for start in range(0, n, rows):
            yield start, self.matrix[start : start + rows].toarray()

    def take(self, rows: Array) -> Array:
        """Return a dense copy of the given rows."""
        return readable(self.matrix[rows].toarray())

    def compressed(self) -> Recording:
        """Return the same rows in blocks that stay sparse, for work that is only products."""
        return _Compressed(self.matrix, self.resources)


class _Compressed(SparseRecording):
    in_memory = True

    def blocks(self) -> Iterator[tuple[int, Array]]:
        n = self.shape[0]
        # A stored value takes up to 16 bytes, in the slice and in a few temporaries.
        stored = min(self.resources.count("block", 64), max(_DENSE_VALUES, 32 * self.shape[1]))
        rows = max(min(stored * n // max(self.matrix.nnz, 1), 1 << 14), 1)
        for start in range(0, n, rows):
            yield start, self.matrix[start : start + rows]

    def selected(self, selection: Selection | None = None) -> Iterator[Block]:
        for start, samples in self.blocks():
            keep = None if selection is None else selection.keep(start, start + samples.shape[0])
            yield Block(samples, start, keep, 1)
