"""What every kind of recording offers: blocks of rows, and sums over them."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from .._base.resources import Resources
from .._base.types import Array
from .same_store import same_store
from .saving import Blocks, save_npy
from .selection import Selection
from .sensors import SensorInfo
from .storage import is_path

T = TypeVar("T")

MAX_CHANNELS = 4096  # of a covariance, and so of the components of any fit
_COMMON = frozenset(map(np.dtype, "fdh"))


class Block(NamedTuple):
    """Consecutive rows of a recording, as a kernel takes them."""

    samples: Array  # [row, channel], any strides, of a dtype that `readable` returns
    start: int  # the first row's number in the recording
    keep: Array | None  # a boolean per row; None: all rows count
    threads: int


def readable(samples: Array) -> Array:
    """Return ``samples`` itself if the kernels can read it, or else a converted copy."""
    dtype = samples.dtype
    if dtype in _COMMON and samples.flags.aligned:
        return samples
    if dtype.kind == "b":
        return samples.view(np.uint8)
    if dtype.kind == "f" and dtype.char not in "fd":
        return samples.astype(np.float32 if dtype.itemsize < 4 else np.float64)
    if dtype.kind == "c" and dtype.char not in "FD":
        return samples.astype(np.complex128)
    if dtype.isnative and samples.flags.aligned:
        return samples
    return samples.astype(dtype.newbyteorder("="))


class Recording(ABC):
    """Samples ``[row, channel]`` that are worked through in blocks."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    resources: Resources
    name = "X"  # what an error message calls it
    paths: tuple[str, ...] = ()  # the files that it is read from
    channels: tuple[str, ...] = ()  # their names, where they were picked from a table's columns
    skipped: Mapping[str, Sequence[str]] = MappingProxyType({})  # other columns, by the reason why
    complete: Array | None = None  # whether each row has all its values, if some do not
    rate: float | None = None  # samples a second, if the input says
    breaks: Array = np.empty(0, np.int64)  # the rows that do not follow the one before in time
    sensors = SensorInfo()
    unit = 1.0  # the user's values are the blocks' times this: 16-bit audio stays integer
    parts = 1  # columns to each of the user's channels: 2 for the parts of complex ones
    in_memory = False  # whether a pass costs no reading
    local = True  # whether this process may gather a working copy of all its rows
    reading: AbstractContextManager[Any] = nullcontext()  # held while another library is read

    @property
    def in_float32(self) -> bool:
        """Whether the input's float precision is float32 or less; integers count as float64."""
        return self.dtype.char in "efF"

    @property
    def is_complex(self) -> bool:
        """Whether the samples are complex numbers."""
        return self.dtype.kind == "c"

    @property
    def result_dtype(self) -> np.dtype[Any]:
        """The type of what a model's ``transform`` makes of it."""
        return self._like_samples(np.float32 if self.in_float32 else np.float64)

    @property
    def exact_dtype(self) -> np.dtype[Any]:
        """The smallest float type that holds the samples exactly."""
        fits_float32 = self.in_float32 or np.can_cast(self.dtype, np.float32)
        return self._like_samples(np.float32 if fits_float32 else np.float64)

    def _like_samples(self, precision: type) -> np.dtype[Any]:
        return np.promote_types(precision, np.complex64) if self.is_complex else np.dtype(precision)

    def checked_rate(self, given: Any) -> float | None:
        """Return the samples a second, from the recording itself or else as the user gave them."""
        if given is None:
            return self.rate
        if not (isinstance(given, numbers.Real) and 0 < float(given) < math.inf):
            raise ValueError(f"rate is {given}; it must be a positive number of samples a second")
        if self.rate not in (None, given):
            raise ValueError(
                f"rate= is {given}, but {self.name} has a sample rate of {self.rate:g}; "
                "leave rate= out"
            )
        return self.rate or float(given)

    @abstractmethod
    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, samples)`` in order. A block is valid until the next is asked for."""

    def reduce(
        self,
        function: Callable[[Block], T],
        selection: Selection | None = None,
        combine: Callable[[T, T], T] = operator.add,
    ) -> T:
        """Apply ``function`` to every block and combine the results of neighbours, in order."""
        return functools.reduce(combine, map(function, self.selected(selection)))

    def selected(self, selection: Selection | None = None) -> Iterator[Block]:
        """Yield the blocks as the kernels take them."""
        for start, samples in self.blocks():
            keep = None if selection is None else selection.keep(start, start + len(samples))
            yield Block(readable(samples), start, keep, self.resources.threads)

    def for_sums(self) -> Recording:
        """Return it with the blocks that suit a pass which makes no copy of a block."""
        return self

    def take(self, rows: Array) -> Array:
        """Return a readable copy of the given rows, which are sorted."""
        parts = []
        for start, samples in self.blocks():
            first, last = np.searchsorted(rows, [start, start + len(samples)])
            parts.append(readable(samples[rows[first:last] - start]))
        return np.concatenate(parts)

    def stored_in(self, out: Any) -> bool:
        """Whether writing to ``out``, a path or an array-like, would change the recording."""
        return same_store(self.paths, out)

    def map(
        self,
        function: Callable[[Block, Array], None],
        width: int,
        dtype: np.dtype[Any],
        out: Any = None,
    ) -> Any:
        """Return ``[row, width]`` values, filled block by block by ``function(block, target)``.

        ``out``, if given, receives them: an array, anything that takes ``out[a:b] = values``, or
        the path of a ``.npy`` file, which appears whole and is returned as a read-only map.
        """
        out = self._target(out, width, dtype)
        if not (isinstance(out, np.ndarray) and out.dtype == dtype and out.flags.aligned):
            return self._write(self.mapped(function, width, dtype), width, dtype, out)
        for block in self.selected():
            function(block, out[block.start : block.start + block.samples.shape[0]])
        return out

    def collect(self, blocks: Blocks, width: int, dtype: np.dtype[Any], out: Any = None) -> Any:
        """Return values that were made from this recording a block at a time, as `map` does."""
        return self._write(blocks, width, dtype, self._target(out, width, dtype))

    def _target(self, out: Any, width: int, dtype: np.dtype[Any]) -> Any:
        if out is None:
            return np.empty((self.shape[0], width), dtype)
        if self.stored_in(out):
            raise ValueError(f"out would overwrite the input ({self.name}); give another out=")
        if is_path(out):
            return out
        if tuple(out.shape) != (shape := (self.shape[0], width)):
            raise ValueError(f"out has shape {tuple(out.shape)}; it must be {shape}")
        if np.dtype(out.dtype).kind != dtype.kind:
            kind = "complex" if dtype.kind == "c" else "real floating-point"
            raise ValueError(f"out holds {out.dtype}; it must hold {kind} numbers")
        return out

    def _write(self, blocks: Blocks, width: int, dtype: np.dtype[Any], out: Any) -> Any:
        if is_path(out):
            return save_npy(out, (self.shape[0], width), dtype, blocks)
        for start, values in blocks:
            with self.reading:  # netCDF, for one, takes one thread at a time over all its files
                out[start : start + len(values)] = values
        return out

    def mapped(
        self,
        function: Callable[[Block, Array], None],
        width: int,
        dtype: np.dtype[Any],
        order: Literal["C", "F"] = "C",
    ) -> Iterator[tuple[int, Array]]:
        """Yield what `map` returns a block at a time, each with its first row's number."""
        for block in self.selected():
            target = np.empty((block.samples.shape[0], width), dtype, order)
            function(block, target)
            yield block.start, target
