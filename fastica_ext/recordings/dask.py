"""A Dask array: each task works through one chunk where it lies, and results meet in a tree."""

from __future__ import annotations

import itertools
import operator
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import dask.array as da
import numpy as np
from dask.array import core
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

from .._base.resources import Resources
from .._base.threads import single_blas
from .._base.types import Array
from .arrays import ArrayRecording
from .base import Block, Recording, T, readable
from .checks import check_layout, plain
from .same_store import same_store
from .selection import Selection

_FAN_IN = 8  # results combined by one task; fixed, so that the sums do not depend on the workers


@dataclass(frozen=True)
class _Chunk:
    """What a task must know about its rows of the recording."""

    start: int
    shape: tuple[int, int]
    resources: Resources

    @property
    def stop(self) -> int:
        return self.start + self.shape[0]

    def open(self, pieces: list[Array]) -> ArrayRecording:
        """Join the pieces that Dask keeps side by side."""
        samples = plain(pieces[0]) if len(pieces) == 1 else np.hstack([plain(p) for p in pieces])
        if samples.shape != self.shape:
            raise ValueError(
                f"the chunk of X at row {self.start:,} has shape {samples.shape}, but X.chunks "
                f"says {self.shape}; give the right chunks where the Dask array is made"
            )
        return ArrayRecording(samples, self.resources)

    def reduce(
        self,
        function: Callable[[Block], T],
        selection: Selection | None,
        combine: Callable[[T, T], T],
        pieces: list[Array],
    ) -> T:
        with single_blas():
            return self.open(pieces).reduce(lambda b: function(self._placed(b)), selection, combine)

    def take(self, rows: Array, pieces: list[Array]) -> Array:
        return self.open(pieces).take(rows - self.start)

    def map(
        self,
        function: Callable[[Block, Array], None],
        width: int,
        dtype: np.dtype[Any],
        pieces: list[Array],
    ) -> Array:
        with single_blas():
            return self.open(pieces).map(lambda b, y: function(self._placed(b), y), width, dtype)

    def _placed(self, block: Block) -> Block:
        return block._replace(start=self.start + block.start)


class _Tasks:
    """New tasks on top of an array's graph. They are one layer, so their cost stays linear."""

    def __init__(self, name: str, samples: Any) -> None:
        # A random name spares Dask from hashing the functions. By its prefix a cluster learns how
        # long such tasks take, and so that moving a chunk to an idle worker does not pay.
        self.name = f"ica-{name}-{uuid.uuid4().hex}"
        self._samples = samples
        self._layer: dict[Any, Task] = {}

    def add(self, function: Callable[[list[Any]], Any], inputs: list[Any]) -> Any:
        """Add ``function`` of the values under the keys ``inputs``, and return its key."""
        key = (self.name, len(self._layer), 0)  # also that of an array's next chunk of rows
        self._layer[key] = Task(key, function, List(*map(TaskRef, inputs)))
        return key

    def graph(self) -> HighLevelGraph:
        return HighLevelGraph.from_collections(self.name, self._layer, [self._samples])

    def compute(self, key: Any) -> Any:
        return Delayed(key, self.graph(), layer=self.name).compute()


class DaskRecording(Recording):
    """A recording that is read, and summed over, on whatever Dask scheduler is active."""

    local = False

    def __init__(self, samples: Any, resources: Resources) -> None:
        self._source = samples
        if not isinstance(samples, core.Array):  # an expression, under array.query-planning
            plan = samples.optimize()
            samples = core.Array(plan.__dask_graph__(), plan.name, plan.chunks, plan.dtype)
        if np.isnan(samples.size):  # a filter left the sizes open; counting them takes a pass
            samples = samples.copy().compute_chunk_sizes()
        check_layout(samples.shape, samples.dtype, complex_too=True)
        self.shape = samples.shape
        self.dtype = samples.dtype
        self.resources = resources
        lazy = samples.to_delayed()  # optimizes the graph of the samples, once for all passes
        self._samples = lazy[0, 0]  # each one holds that whole graph
        one_thread = replace(resources, threads=1)  # Dask itself runs a task on each core
        edges = itertools.pairwise(itertools.accumulate(samples.chunks[0], initial=0))
        self._chunks = [
            (_Chunk(start, (stop - start, self.shape[1]), one_thread), [p.key for p in pieces])
            for (start, stop), pieces in zip(edges, lazy, strict=True)
            if stop > start
        ]

    def stored_in(self, out: Any) -> bool:
        """Whether anything in the graph is ``out``, or another handle on it."""
        return same_store(dict(self._source.__dask_graph__()), out)

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Bring the samples to this process, about a quarter of the budget or a chunk at a time."""
        rows = self.resources.count("block", self.dtype.itemsize * self.shape[1])
        for _, batch in itertools.groupby(self._chunks, lambda each: (each[0].stop - 1) // rows):
            tasks = _Tasks("fetch", self._samples)
            opened = {chunk.start: tasks.add(chunk.open, pieces) for chunk, pieces in batch}
            parts = tasks.compute(tasks.add(list, list(opened.values())))
            for first, part in zip(opened, parts, strict=True):
                for start, samples in part.blocks():
                    yield first + start, samples

    def reduce(
        self,
        function: Callable[[Block], T],
        selection: Selection | None = None,
        combine: Callable[[T, T], T] = operator.add,
    ) -> T:
        """Apply ``function`` where the chunks lie, and combine neighbours in a tree."""
        tasks, level = _Tasks("pass", self._samples), []
        for chunk, pieces in self._chunks:
            window = None if selection is None else selection.window(chunk.start, chunk.stop)
            level.append(tasks.add(partial(chunk.reduce, function, window, combine), pieces))
        fold = partial(reduce, combine)
        while len(level) > 1:
            level = [tasks.add(fold, level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        return tasks.compute(level[0])

    def take(self, rows: Array) -> Array:
        """Return the given rows, which are sorted; a chunk that holds none is not computed."""
        if not len(rows):
            return readable(np.empty((0, self.shape[1]), self.dtype))
        tasks, parts = _Tasks("take", self._samples), []
        for chunk, pieces in self._chunks:
            first, last = np.searchsorted(rows, [chunk.start, chunk.stop])
            if last > first:
                parts.append(tasks.add(partial(chunk.take, rows[first:last]), pieces))
        # From a cluster the rows arrive as a view of the message, which may not be aligned.
        return readable(tasks.compute(tasks.add(np.concatenate, parts)))

    def map(
        self,
        function: Callable[[Block, Array], None],
        width: int,
        dtype: np.dtype[Any],
        out: Any = None,
    ) -> Any:
        """Return a lazy array, or fill ``out`` from this process: a worker would fill a copy."""
        if out is not None:
            return super().map(function, width, dtype, out)
        if not self._chunks:
            return da.empty((0, width), dtype=dtype)
        tasks = _Tasks("map", self._samples)
        for chunk, pieces in self._chunks:
            tasks.add(partial(chunk.map, function, width, dtype), pieces)
        lengths = tuple(chunk.shape[0] for chunk, _ in self._chunks)
        lazy = core.Array(tasks.graph(), tasks.name, (lengths, (width,)), dtype)
        if da.Array is core.Array:
            return lazy
        rebuild, _ = da.empty(lazy.shape, chunks=lazy.chunks, dtype=dtype).__dask_postpersist__()
        return rebuild(
            dict(lazy.dask), lazy._meta, lazy.chunks, list(flatten(lazy.__dask_keys__())), "ica"
        )
