"""The centred rows of a table with many features, as a matrix that is known by its products."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._base.parallel import side_by_side
from .._base.types import Array, Floats
from ..recordings import Block, Recording, Selection, SparseRecording
from .moments import power_of_two

T = TypeVar("T")

_PIECE_ROWS = 128  # centred at a time: enough for a fast product, and few enough for the cache
_PANEL = 2048  # rows or columns of a held copy that one thread multiplies


class Extent(NamedTuple):
    """Each feature's least value, greatest value and sum."""

    least: Floats
    greatest: Floats
    total: Floats

    @classmethod
    def of(cls, recording: Recording, selection: Selection) -> Extent:
        """Measure the selected rows in one pass."""
        return _over_pieces(_for_products(recording), selection, cls._of_rows, cls._joined)

    @classmethod
    def _of_rows(cls, rows: Any, _: int) -> Extent:
        with np.errstate(all="ignore"):
            if isinstance(rows, np.ndarray):
                return cls(rows.min(axis=0), rows.max(axis=0), rows.sum(axis=0, dtype=float))
            rows = rows.astype(float).tocsc()
            ends = (end(axis=0).toarray().ravel() for end in (rows.min, rows.max))
            return cls(next(ends), next(ends), np.ravel(rows.sum(axis=0)))

    def _joined(self, other: Extent) -> Extent:
        with np.errstate(all="ignore"):
            ends = np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest)
            return Extent(*ends, self.total + other.total)


class Centred:
    """Z = (X − mean) · scale on the selected rows, with products in ``dtype``.

    Dense rows are centred before they are multiplied, and kept so if they fit. Sparse rows stay
    as they are, in float64, and the mean's part is taken off the product.
    """

    def __init__(
        self, recording: Recording, selection: Selection, extent: Extent, dtype: type
    ) -> None:
        self.recording, self._selection = recording, selection
        self.shape = n, p = selection.count(), recording.shape[1]
        self.sparse = isinstance(recording, SparseRecording)
        self.dtype = np.dtype(float if self.sparse else dtype)
        least, greatest = extent.least.astype(float), extent.greatest.astype(float)
        self.flat = least == greatest
        self.mean = np.where(self.flat, least, extent.total / n)
        reach = np.max(greatest / 2 - least / 2)
        self.scale = 1.0 if 1e-6 < reach < 1e6 else float(power_of_two(reach, False, inverse=True))
        self._rows = _Rows(selection, self.mean, self.scale, self.dtype)
        self._shift = self.mean * self.scale * self.sparse
        self._held: Array | None = None
        size = n * p * self.dtype.itemsize
        if recording.local and not self.sparse and recording.resources.holds("copy", size):
            self._held = held = np.empty((n, p), self.dtype)
            fill = functools.partial(self._rows.fill, held)
            _over_pieces(recording, selection, fill, operator.add)

    def times(self, V: Floats) -> Floats:
        """Return Z V."""
        M = np.ascontiguousarray(V, self.dtype)
        return np.concatenate(self._sum(lambda Z, _: [Z @ M])) - self._shift @ V

    def transposed_times(self, U: Floats) -> Floats:
        """Return Zᵀ U."""
        M, rank = np.ascontiguousarray(U, self.dtype), self._rows.rank
        product = self._sum(lambda Z, start: Z.T @ M[rank(start) :][: Z.shape[0]])
        return product - np.outer(self._shift, U.sum(axis=0))

    def gram_times(self, V: Floats) -> Floats:
        """Return G V, where G is the smaller of Zᵀ Z and Z Zᵀ."""
        if self.shape[0] < self.shape[1]:
            return self.times(self.transposed_times(V))
        M, shift = np.ascontiguousarray(V, self.dtype), self._shift @ V
        shift = shift.astype(self.dtype)
        return np.asarray(self._sum(lambda Z, _: Z.T @ (Z @ M - shift)), float)

    def gram(self) -> Array:
        """Return G itself."""
        n, p = self.shape
        recording, rows = self.recording, self._rows
        if self._held is not None:
            Z = self._held.T if n < p else self._held
            panels = np.array_split(Z, -(-len(Z) // _PANEL))
            return _total(side_by_side(lambda P: P.T @ P, panels, self._threads(len(panels))))
        if n >= p:
            return _over_pieces(recording, self._selection, rows.square, operator.add, _PANEL)
        step = recording.resources.count("block", 24 * p)
        parts = np.array_split(self._selection.locate(np.arange(n)), -(-n // step))
        return np.hstack([self.times(rows.centred(recording.take(part)).T) for part in parts])

    @functools.cached_property
    def sum_of_squares(self) -> float:
        """The trace of G."""

        def one(Z: Any, _: int) -> float:
            if isinstance(Z, np.ndarray):
                return float(np.einsum("ij,ij->i", Z, Z).sum(dtype=float))
            Z.sum_duplicates()
            absent = Z.shape[0] - np.bincount(Z.indices, minlength=Z.shape[1])
            return float(np.square(Z.data - shift[Z.indices]).sum() + absent @ shift**2)

        shift = self._shift
        return self._sum(one)

    def _sum(self, function: Callable[[Any, int], T]) -> T:
        """Add up ``function(rows of Z, the number of the first in the recording)``."""
        if (Z := self._held) is not None:
            step = min(max(-(-len(Z) // 8), _PIECE_ROWS), _PANEL)
            firsts = np.arange(0, len(Z), step)
            pieces = list(zip(firsts, self._selection.locate(firsts), strict=True))
            threads = self._threads(len(pieces))
            return _total(side_by_side(lambda p: function(Z[p[0] :][:step], p[1]), pieces, threads))
        centred, source = self._rows.centred, _for_products(self.recording)
        return _over_pieces(
            source, self._selection, lambda X, start: function(centred(X), start), operator.add
        )

    def _threads(self, pieces: int) -> int:
        return min(self.recording.resources.threads, pieces, 1 + (math.prod(self.shape) >> 20))


class _Rows:
    """Turns rows of X into rows of Z, wherever they lie."""

    def __init__(self, selection: Selection, mean: Floats, scale: float, dtype: Any) -> None:
        self._mean, self._scale, self._dtype = mean, scale, dtype
        self._chosen = None
        if not selection.complete:
            self._chosen = selection.locate(np.arange(selection.count()))

    def rank(self, row: int) -> int:
        """Return the number of selected rows before this one."""
        return row if self._chosen is None else int(self._chosen.searchsorted(row))

    def centred(self, X: Any, out: Array | None = None) -> Any:
        if not isinstance(X, np.ndarray):
            Z = X.astype(float)
            Z.data *= self._scale
            return Z
        out = np.empty_like(X, self._dtype) if out is None else out
        if self._scale == 1:
            return np.subtract(X, self._mean, out=out, casting="same_kind")
        return np.multiply(X - self._mean, self._scale, out=out, casting="same_kind")

    def fill(self, Z: Array, X: Array, start: int) -> int:
        return len(self.centred(X, Z[self.rank(start) :][: len(X)]))

    def square(self, X: Array, _: int) -> Array:
        Z = self.centred(X)
        return Z.T @ Z


def _for_products(recording: Recording) -> Recording:
    return recording.compressed() if isinstance(recording, SparseRecording) else recording


def _total(parts: Iterator[T]) -> T:
    return functools.reduce(operator.iadd, parts)


def _over_pieces(
    recording: Recording,
    selection: Selection,
    function: Callable[[Any, int], T],
    combine: Callable[[T, T], T],
    length: int = _PIECE_ROWS,
) -> T:
    """Combine ``function(some selected rows, where they start)`` over the recording, in order."""

    def either(a: T | None, b: T | None) -> T | None:
        return a if b is None else b if a is None else combine(a, b)

    def one(block: Block) -> T | None:
        total, count = None, block.samples.shape[0]
        step = length if isinstance(block.samples, np.ndarray) else count
        for first in range(0, count, step):
            rows = block.samples if step >= count else block.samples[first : first + step]
            if block.keep is not None:
                rows = rows[block.keep[first : first + step]]
            if rows.shape[0]:
                total = either(total, function(rows, block.start + first))
        return total

    if recording.in_memory and math.prod(recording.shape) >> 20:  # its blocks outlive the next
        parts = side_by_side(one, recording.selected(selection), recording.resources.threads)
        total = functools.reduce(either, parts)
    else:
        total = recording.reduce(one, selection, either)
    assert total is not None
    return total
