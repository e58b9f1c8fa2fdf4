"""Covariances between rows that lie some lags apart, also across the edges of blocks.

The sums come from cross-spectra of overlapping windows, so many lags cost little more than one.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._base.parallel import side_by_side
from .._base.types import Array, Floats
from ..recordings import Block, Recording, Selection
from .blocks import projected
from .moments import Standardizer

_PIECE_VALUES = 1 << 20  # that one thread transforms at a time
_SPECTRUM_VALUES = 1 << 17  # of cross-spectra that are held at once


class _Stretch(NamedTuple):
    """The sums within some rows, and the rows at its ends that a neighbour pairs with."""

    sums: Floats
    pairs: Array
    head: Array  # up to the first row that is left out
    tail: Array  # from after the last
    whole: bool  # whether the head and the tail are the same rows, and all of them


def lagged_covariances(
    recording: Recording,
    selection: Selection | None,
    standardizer: Standardizer,
    matrix: Floats,
    lags: Array,
    in_float64: bool,
) -> tuple[Floats, Array]:
    """Return the symmetric part of E[yₜ yₜ₊ₗᵀ] for y = matrix @ z, and the pairs, of each lag.

    A pair counts only if both rows are selected, and all rows between them.
    """
    reach, k = int(lags.max()), len(matrix)
    values = min(_PIECE_VALUES, recording.resources.count("block", 64))  # with their spectra

    def pairs_in(lengths: Array | int) -> Array:
        lengths, counts = np.unique(lengths, return_counts=True)
        return np.asarray(np.maximum(lengths - lags[:, None], 0) @ counts)

    def one(block: Block) -> _Stretch:
        n = len(block.samples)
        Y = projected(
            block, standardizer, matrix, np.empty((n, k), "d" if in_float64 else "f"), in_float64
        )
        gaps = np.zeros(0, int) if block.keep is None else np.flatnonzero(~block.keep)
        lengths = np.diff(gaps, prepend=-1, append=n) - 1
        pieces = _pieces(Y, block.keep, reach, values)
        threads = block.threads if Y.size > values else 1
        parts = side_by_side(lambda piece: _sums(piece, lags, reach), pieces, threads)
        sums = functools.reduce(operator.iadd, parts, np.zeros((len(lags), k, k)))
        head, tail = Y[: min(lengths[0], reach)].copy(), Y[n - min(lengths[-1], reach) :].copy()
        return _Stretch(sums, pairs_in(lengths), head, tail, len(head) == n)

    def joined(a: _Stretch, b: _Stretch) -> _Stretch:
        seam = np.concatenate([a.tail, b.head])
        sums, pairs = a.sums + b.sums, a.pairs + b.pairs
        for sign, rows in ((1, seam), (-1, a.tail), (-1, b.head)):
            sums += sign * _within(rows[:, None], lags, len(rows) + reach)
            pairs += sign * pairs_in(len(rows))
        head, tail = seam[:reach] if a.whole else a.head, seam[-reach:] if b.whole else b.tail
        return _Stretch(sums, pairs, head, tail, a.whole and b.whole and len(seam) <= reach)

    sums, pairs, *_ = recording.reduce(one, selection, joined)
    return sums / np.maximum(pairs, 1)[:, None, None], pairs


def _pieces(Y: Array, keep: Array | None, reach: int, values: int) -> Iterator[Array]:
    """Yield the rows in pieces that overlap by ``reach``, with as many zeros for each gap.

    Zeros also come first and last, and a piece holds a whole number of hops and one overlap.
    """
    rows = np.arange(len(Y)) if keep is None else np.flatnonzero(keep)
    if not len(rows):
        return
    places = np.cumsum(np.where(np.diff(rows, prepend=-2) > 1, reach + 1, 1)) - 1
    hop = _hop(reach)
    step = max(values // Y.shape[1] // hop, 1) * hop
    for first in range(0, places[-1], step):
        length = min(step, -((first - places[-1]) // hop) * hop) + reach
        a, b = places.searchsorted([first, first + length])
        piece = np.zeros((length, Y.shape[1]), Y.dtype)
        piece[places[a:b] - first] = Y[a:b] if keep is None else Y[rows[a:b]]
        yield piece


def _hop(reach: int) -> int:
    """Return the step between windows; with an overlap and as many zeros, it is a power of two."""
    return max(1 << (5 * reach).bit_length(), 256) - 2 * reach


def _sums(piece: Array, lags: Array, reach: int) -> Floats:
    """Return the sums within a piece's windows, less those of the overlap that each begins with."""
    hop = _hop(reach)
    windows = sliding_window_view(piece, hop + reach, axis=0)[::hop].transpose(2, 0, 1)
    return _within(windows, lags, hop + 2 * reach) - _within(windows[:reach], lags, 2 * reach)


def _within(windows: Array, lags: Array, size: int) -> Floats:
    """Return Σ (yₜ yₜ₊ₗᵀ + yₜ₊ₗ yₜᵀ) / 2 in ``[row, window, y]``, padded to at least ``size``."""
    from scipy import fft

    k, size = windows.shape[2], 2 * fft.next_fast_len(-(-size // 2), real=True)
    sums = np.zeros((len(lags), k * k))
    if len(windows):
        spectra = fft.rfft(windows, size, axis=0)
        step = max(_SPECTRUM_VALUES // (k * k), 32)
        for first in range(0, len(spectra), step):
            F = spectra[first : first + step]
            F, f = np.concatenate([F.real, F.imag], axis=1), first + np.arange(len(F))
            twice = np.where(f % (size // 2), 2, 1)  # all but the two ends stand for −f too
            cosines = np.cos(np.outer(lags, f) % size * (2 * np.pi / size)) * twice / size
            cross = np.ascontiguousarray(F.transpose(0, 2, 1)) @ F
            sums += cosines.astype(F.dtype) @ cross.reshape(len(F), -1)
    return sums.reshape(-1, k, k)
