"""The leading eigenvectors of a matrix that is known only by its products."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .linalg import eigh
from .types import Floats

_BLOCKS = 6  # that the search space may hold before it is cut back to its best two
_NOTHING_NEW = 1e-12  # of a unit row's square: what is left of it then is rounding


class Ritz(NamedTuple):
    """Approximate eigenpairs of A, the largest first."""

    values: Floats
    images: Floats  # A times the vectors, which is one power step nearer than they are
    residuals: Floats  # |A v − λ v|


def block_lanczos(times: Callable[[Floats], Floats], start: Floats) -> Iterator[Ritz]:
    """Yield as many pairs as ``start`` has columns, after each product with a symmetric A.

    The space grows by the residuals, which span the next block of Lanczos vectors, and is
    restarted thickly (Wu and Simon 2000). It ends when there is no direction left to add.
    """
    size, width = start.shape
    Q, AQ = np.empty((2, _BLOCKS * width, size))  # a vector in each row
    T = np.empty((len(Q), len(Q)))  # Q A Qᵀ
    used, fresh = 0, start.T
    while True:
        fresh = _orthonormal_to(Q[:used], fresh)
        if not len(fresh):
            return
        new = slice(used, used + len(fresh))
        used = new.stop
        Q[new], AQ[new] = fresh, times(fresh.T).T
        T[:used, new] = Q[:used] @ AQ[new].T
        values, E = eigh(T[:used, :used])  # reads the upper triangle
        values, E = values[::-1][: 2 * width], E.T[::-1][: 2 * width].copy()
        images = E[:width] @ AQ[:used]
        fresh = images - (E[:width] * values[:width, None]) @ Q[:used]
        yield Ritz(values[:width], images.T, np.linalg.norm(fresh, axis=1))
        if used + width > len(Q):
            kept = len(E)
            Q[:kept], AQ[:kept], T[:kept, :kept] = E @ Q[:used], E @ AQ[:used], np.diag(values)
            used = kept


def _orthonormal_to(Q: Floats, rows: Floats) -> Floats:
    """Return an orthonormal basis of what ``rows`` add to the orthonormal rows of Q."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    rows = rows / np.where(lengths > 0, lengths, 1)
    for _ in range(2):  # the second round removes the rounding errors of the first
        if len(rows):
            rows = rows - (rows @ Q.T) @ Q
            d, E = eigh(rows @ rows.T)
            is_new = d > _NOTHING_NEW
            rows = (E[:, is_new] / np.sqrt(d[is_new])).T @ rows
    return rows
