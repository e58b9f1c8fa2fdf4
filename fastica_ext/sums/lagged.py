"""Covariances between rows that lie some lags apart, also across the edges of blocks."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.parallel import side_by_side
from .._base.types import Array, Floats
from ..recordings import Block, Recording, Selection
from .blocks import projected
from .moments import Frame

_PIECE_VALUES = 1 << 16  # a piece stays in the cache while all its lags are summed
_THREAD_WORK = 1 << 22  # multiply-adds of a piece that make it worth handing to a thread


class _Rows(NamedTuple):
    """Consecutive rows, and which of them count."""

    Y: Array
    keep: Array

    def cut(self, rows: slice) -> _Rows:
        return _Rows(self.Y[rows], self.keep[rows])

    def followed_by(self, after: _Rows) -> _Rows:
        return _Rows(np.concatenate([self.Y, after.Y]), np.concatenate([self.keep, after.keep]))

    def products(self, lags: Sequence[int], firsts: int, least: int = 0) -> tuple[Floats, Floats]:
        """Return Σ yₜ yₜ₊ₗᵀ and its terms for each lag l, over t < ``firsts``, t + l ≥ ``least``.

        A pair counts only if both rows do, and all rows between them.
        """
        Y, k = self.Y, self.Y.shape[1]
        sums, counts = np.zeros((len(lags), k, k)), np.zeros(len(lags))
        gaps = None if self.keep.all() else np.r_[0, np.cumsum(~self.keep)]
        for i, lag in enumerate(lags):
            if (a := max(least - lag, 0)) >= (b := min(firsts, len(Y) - lag)):
                continue
            early, late = Y[a:b], Y[a + lag : b + lag]
            if gaps is not None:
                unbroken = gaps[a:b] == gaps[a + lag + 1 : b + lag + 1]
                early, late = early[unbroken], late[unbroken]
            sums[i], counts[i] = early.T @ late, len(early)
        return sums, counts


class _Stretch(NamedTuple):
    """The sums within some rows, and the rows at its ends that a neighbour pairs with."""

    sums: Floats
    counts: Floats
    head: _Rows
    tail: _Rows


def lagged_covariances(
    recording: Recording,
    selection: Selection | None,
    frame: Frame,
    matrix: Floats,
    lags: Sequence[int],
    wide: bool,
) -> tuple[Floats, Floats]:
    """Return the symmetric part of E[yₜ yₜ₊ₗᵀ] for y = matrix @ z, and the pairs, of each lag."""
    reach, k = max(lags), len(matrix)
    step = max(_PIECE_VALUES // k, 512)

    def one(block: Block) -> _Stretch:
        n = len(block.samples)
        # The projection is in float64 even if the products are not: channels may be nearly alike.
        Y = projected(block, frame, matrix, np.empty((n, k), float if wide else np.float32))
        rows = _Rows(Y, np.ones(n, bool) if block.keep is None else block.keep)
        pieces = (rows.cut(slice(first, first + step + reach)) for first in range(0, n, step))
        threads = block.threads if n > step and step * k * k * len(lags) > _THREAD_WORK else 1
        parts = side_by_side(lambda piece: piece.products(lags, step), pieces, threads)
        sums, counts = functools.reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), parts)
        head, tail = (rows.cut(end) for end in (slice(reach), slice(-reach, None)))
        return _Stretch(sums, counts, *(_Rows(e.Y.copy(), e.keep.copy()) for e in (head, tail)))

    def joined(a: _Stretch, b: _Stretch) -> _Stretch:
        edge = len(a.tail.Y)
        sums, counts = a.tail.followed_by(b.head).products(lags, edge, edge)
        return _Stretch(
            a.sums + b.sums + sums,
            a.counts + b.counts + counts,
            a.head.followed_by(b.head).cut(slice(reach)),
            a.tail.followed_by(b.tail).cut(slice(-reach, None)),
        )

    sums, counts, *_ = recording.reduce(one, selection, joined)
    return (sums + sums.transpose(0, 2, 1)) / (2 * np.maximum(counts, 1))[:, None, None], counts
