"""Recordings that are read from storage: streamed with read-ahead, by seeking, or loaded once."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from .._base.resources import Resources
from .._base.threads import thread_pool
from .._base.types import Array
from .arrays import ArrayRecording, block_rows
from .base import Recording, readable

Reader = Callable[[int, Array], None]  # read(start, out) fills `out` with rows from `start` on

_BLOCK_BYTES = 8 << 20  # a block is still in the processor's cache when the kernel gets it


class StreamedRecording(Recording):
    """A recording behind a reader. One that fits in half the budget is read once and kept."""

    order: Literal["C", "F"] = "C"  # the layout that the reader fills fastest
    reach: int  # rows that are quicker read through than skipped

    def __init__(
        self, shape: tuple[int, int], dtype: np.dtype[Any], resources: Resources, chunk: int = 1
    ) -> None:
        self.shape = n, k = shape
        self.dtype = dtype
        self.row_bytes = max(k * dtype.itemsize, 1)
        self.in_memory = resources.holds("kept", n * self.row_bytes)
        kept = n * self.row_bytes if self.in_memory else 0
        self.resources = resources.less(kept)
        # Blocks end where the store's chunks of rows do, so that none is decoded twice.
        most = block_rows(k, self.resources)
        self._rows = min(max(min(_BLOCK_BYTES // self.row_bytes, most) // chunk, 1) * chunk, most)

    @abstractmethod
    def open(self) -> AbstractContextManager[Reader]:
        """Return a reader for one walk from the first row towards the last."""

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield each block while a thread reads the next."""
        return self._kept.blocks() if self.in_memory else self._read_ahead()

    def take(self, rows: Array) -> Array:
        """Return a readable copy of the given sorted rows, skipping what lies far from them."""
        if self.in_memory:
            return self._kept.take(rows)
        taken = np.empty((len(rows), self.shape[1]), self.dtype)
        buffer = self._empty(self._rows)
        with self.open() as read:
            for first, last in self._spans(rows, self.reach):
                start, stop = int(rows[first]), int(rows[last - 1]) + 1
                read(start, buffer[: stop - start])
                taken[first:last] = buffer[rows[first:last] - start]
        return readable(taken)

    def _spans(self, rows: Array, reach: int) -> Iterator[tuple[int, int]]:
        """Yield the bounds of each run of ``rows`` that lie close together within one block."""
        first = 0
        while first < len(rows):
            last = int(np.searchsorted(rows, (rows[first] // self._rows + 1) * self._rows))
            cuts = first + 1 + np.flatnonzero(np.diff(rows[first:last]) > reach)
            yield from pairwise([first, *cuts.tolist(), last])
            first = last

    @cached_property
    def _kept(self) -> ArrayRecording:
        samples = self._empty(self.shape[0])
        with self.open() as read:
            for start in range(0, len(samples), self._rows):
                read(start, samples[start : start + self._rows])
        return ArrayRecording(samples, self.resources)

    def _read_ahead(self) -> Iterator[tuple[int, Array]]:
        n, rows = self.shape[0], self._rows
        buffers = self._empty(rows), self._empty(rows)

        def fetch(start: int) -> Array:
            samples = buffers[start // rows % 2][: n - start]
            read(start, samples)
            return samples

        with self.open() as read, thread_pool(1, "reader") as thread:
            coming = thread.submit(fetch, 0)
            for start in range(0, n, rows):
                samples = coming.result()
                if start + rows < n:
                    coming = thread.submit(fetch, start + rows)
                yield start, samples

    def _empty(self, rows: int) -> Array:
        return np.empty((rows, self.shape[1]), self.dtype, self.order)
