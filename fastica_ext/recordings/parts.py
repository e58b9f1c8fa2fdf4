"""A complex recording as a real one with twice the channels."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator

import numpy as np

from .._base.parts import as_parts
from .._base.types import Array
from .base import Block, Recording, T, readable
from .selection import Selection


class Parts(Recording):
    """The real and the imaginary part of each channel of ``parent``, side by side."""

    parts = 2

    def __init__(self, parent: Recording) -> None:
        self._parent = parent
        self.shape = parent.shape[0], 2 * parent.shape[1]
        self.dtype = np.dtype(np.float32 if parent.in_float32 else np.float64)
        self.resources, self.name, self.paths = parent.resources, parent.name, parent.paths
        self.in_memory, self.local = parent.in_memory, parent.local

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield the parent's blocks."""
        for start, samples in self._parent.blocks():
            yield start, as_parts(readable(samples))

    def reduce(
        self,
        function: Callable[[Block], T],
        selection: Selection | None = None,
        combine: Callable[[T, T], T] = operator.add,
    ) -> T:
        """Apply ``function`` to the parts, where the parent's blocks lie."""

        def of_parts(block: Block) -> T:
            return function(block._replace(samples=as_parts(block.samples)))

        return self._parent.reduce(of_parts, selection, combine)

    def take(self, rows: Array) -> Array:
        """Return a readable copy of the given rows."""
        return as_parts(self._parent.take(rows))
