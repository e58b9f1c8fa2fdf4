"""Chosen rows or channels of another recording."""

from __future__ import annotations

from collections.abc import Iterator

from .._base.types import Array
from .arrays import ArrayRecording
from .base import Recording


class Subset(Recording):
    """The sorted ``rows`` of ``parent``, fetched anew on each pass."""

    def __init__(self, parent: Recording, rows: Array) -> None:
        self._parent, self._rows = parent, rows
        self.shape = (len(rows), parent.shape[1])
        self.dtype, self.resources, self.name = parent.dtype, parent.resources, parent.name
        row_bytes = self.shape[1] * self.dtype.itemsize
        self._step = self.resources.count("subsample", row_bytes)

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield as many rows at a time as the budget allows."""
        for start in range(0, len(self._rows), self._step):
            yield start, self._parent.take(self._rows[start : start + self._step])

    def take(self, rows: Array) -> Array:
        """Return a readable copy of the given rows."""
        return self._parent.take(self._rows[rows])

    def gathered(self) -> Recording:
        """Return the same rows held in memory, if they fit."""
        if len(self._rows) > self._step:
            return self
        return ArrayRecording(self._parent.take(self._rows), self.resources)


class Window(Recording):
    """The rows ``start:stop`` of ``parent``."""

    def __init__(self, parent: Recording, start: int, stop: int) -> None:
        self._parent, self.start, self.stop = parent, start, stop
        self.shape = (stop - start, parent.shape[1])
        self.dtype, self.resources, self.name = parent.dtype, parent.resources, parent.name
        self.unit, self.in_memory = parent.unit, parent.in_memory

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield the parts of the parent's blocks that lie within."""
        for start, samples in self._parent.blocks():
            part = samples[max(self.start - start, 0) : max(self.stop - start, 0)]
            if len(part):
                yield max(start - self.start, 0), part

    def take(self, rows: Array) -> Array:
        """Return a readable copy of the given rows."""
        return self._parent.take(rows + self.start)


class FirstChannels(Recording):
    """The first ``count`` channels of ``parent``."""

    def __init__(self, parent: Recording, count: int) -> None:
        self._parent = parent
        self.shape = (parent.shape[0], count)
        self.dtype, self.resources, self.name = parent.dtype, parent.resources, parent.name
        self.unit = parent.unit

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield views of the parent's blocks."""
        for start, samples in self._parent.blocks():
            yield start, samples[:, : self.shape[1]]
