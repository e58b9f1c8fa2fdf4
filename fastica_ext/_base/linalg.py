"""Dense products and factorisations, straight from SciPy's LAPACK.

The checks in ``scipy.linalg.eigh`` and its kin take longer than a small problem does. BLAS is held
to one thread, and its own threads would change the bits. So large work is cut into parts that
depend on its shape alone, and those go to our threads.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .parallel import side_by_side
from .types import Floats

_PART = 128  # rows: fewer would not reach BLAS's full speed, or pay for a thread
_MOST_PARTS = 8
_FEW_OF = 5  # with under a fifth of the eigenvectors wanted, finding only those is quicker
_SVD_SIZE = 8  # up to which the SVD is as quick as eigenvectors
_EPS = 2.0**-52
_ORTHOGONAL = 2e-10  # an error in W Wᵀ that is far under any solver's tolerance
_SINGULAR = 1e-13  # of the largest eigenvalue: what is less may be all rounding


@functools.cache
def _lapack() -> Any:
    from scipy.linalg import lapack

    return lapack


def _checked(*result: Any) -> Any:
    if result[-1]:
        raise np.linalg.LinAlgError("a matrix is singular or not finite")
    return result[:-1]


def eigh(S: Floats) -> tuple[Floats, Floats]:
    """Return the rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    return _checked(*_lapack().dsyevd(S))


def leading_eigh(S: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the ``count`` largest eigenvalues, falling, and their eigenvectors as columns."""
    size = len(S)
    if _FEW_OF * count > size:
        values, vectors = eigh(S)
    else:
        found = _lapack().dsyevr(S, range="I", il=size - count + 1, iu=size)
        values, vectors = _checked(*found)[:2]
        values = values[:count]
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def cholesky(S: Floats) -> Floats | None:
    """Return the lower triangle L with L Lᵀ = S; None unless S is positive definite."""
    L, failed = _lapack().dpotrf(S, lower=1)
    return None if failed or not np.isfinite(L.trace()) else L


def exceeds(S: Floats, least: float) -> bool:
    """Return whether all eigenvalues of a symmetric matrix are above ``least``."""
    lowered = S.copy()
    lowered.flat[:: len(S) + 1] -= least
    return cholesky(lowered) is not None


def whitener(S: Floats, least: float = 0.0) -> Floats | None:
    """Return some K with K S Kᵀ = I; None unless all eigenvalues of S are above ``least``.

    K is the inverse of a Cholesky factor, which is much quicker to find than eigenvectors.
    """
    if least and not exceeds(S, least):
        return None
    L = cholesky(S)
    if L is None:
        return None
    (K,) = _checked(*_lapack().dtrtri(L, lower=1, overwrite_c=1))
    return K


def product(A: Floats, B: Floats, threads: int = 1) -> Floats:
    """Return A B."""
    return A.dot(B) if len(A) < 2 * _PART else _by_rows(lambda rows: rows.dot(B), A, threads)


def _by_rows(function: Callable[[Floats], Floats], A: Floats, threads: int) -> Floats:
    """Apply a function that takes each row of A by itself."""
    if len(A) < 2 * _PART:
        return function(A)
    count = min(len(A) // _PART // 2 * 2, _MOST_PARTS)
    return np.concatenate(list(side_by_side(function, np.array_split(A, count), threads)))


def svd(A: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the thin U, s, Vᵀ."""
    return _checked(*_lapack().dgesdd(A, 1, 0))


def solve(A: Floats, B: Floats) -> Floats:
    """Return A⁻¹B."""
    return _checked(*_lapack().dgesv(A, B))[2]


def cayley(step: Floats, W: Floats, threads: int = 1) -> Floats:
    """Return (I − step/2)⁻¹ (I + step/2) W: a rotation of W, for a skew-symmetric step."""
    A = step * -0.25
    A.flat[:: len(A) + 1] = 0.5
    factors, pivots = _checked(*_lapack().dgetrf(A.T, overwrite_a=1))

    def solved(columns: Floats) -> Floats:
        own_pivots = pivots.copy()  # SciPy renumbers them in place, so threads cannot share them
        return _lapack().dgetrs(factors, own_pivots, columns.T, trans=1)[0].T

    return _by_rows(solved, W.T, threads).T - W


def log_det(A: Floats) -> float:
    """Return log |det A|."""
    pivots = np.abs(_lapack().dgetrf(A)[0].diagonal())
    return float(np.log(pivots).sum()) if pivots.all() else -np.inf


def orthonormal(W: Floats, threads: int = 1) -> Floats:
    """Return the symmetric decorrelation (W Wᵀ)^-½ W."""
    if len(W) > _SVD_SIZE:
        gram = W @ W.T
        if abs(gram[0, 0] - 1) < _ORTHOGONAL and largest(gram - np.eye(len(W))) < _ORTHOGONAL:
            return W
        d, E = eigh(gram)
        if d[0] > _SINGULAR * d[-1]:
            W = product(E / np.sqrt(d), product(E.T, W, threads), threads)
            # W Wᵀ squares the condition number. Newton–Schulz steps double the digits again.
            error = _EPS * d[-1] / d[0]
            while error > _ORTHOGONAL:
                W = 1.5 * W - 0.5 * product(W @ W.T, W, threads)
                error = error**2
            return W
    U, _, Vt = svd(W)
    return U.dot(Vt)


def orthonormal_in_turn(W: Floats, threads: int = 1) -> Floats:
    """Return the rows of W made orthonormal by Gram–Schmidt, the longest first, in their places.

    Like `orthonormal`, it changes long rows least. It is quicker, as it needs no eigenvectors.
    """
    lengths = np.linalg.norm(W, axis=1)
    order = np.argsort(-lengths, kind="stable")
    Q = W[order] / lengths[order, None]
    for _ in range(2):  # the second round is for the digits that a first may lose
        K = whitener(Q @ Q.T)
        if K is None:
            return orthonormal(W, threads)
        Q = product(K, Q, threads)
        if _EPS * np.vdot(K, K) < _ORTHOGONAL * len(K):  # the error of an average row
            break
    return Q[np.argsort(order)]


def inverse_root(S: Floats, least: float = 1e-300) -> tuple[Floats, Floats]:
    """Return S^-½ with eigenvalues raised to ``least``, and the rising eigenvalues as they were."""
    d, E = eigh(S)
    return (E / np.sqrt(np.maximum(d, least))).dot(E.T), d


def largest(A: Floats) -> float:
    """Return the largest absolute entry."""
    size = np.abs(A)
    return size.item(size.argmax())  # a third of the time of size.max() on a small matrix


def peak_signs(A: Floats) -> Floats:
    """Return the sign of each column's largest entry."""
    return np.copysign(1.0, A.max(axis=0) + A.min(axis=0))


def log_volume(A: Floats) -> float:
    """Return log √det AᵀA, the volume that the columns span."""
    return float(np.log(np.abs(_lapack().dgeqrf(A)[0].diagonal())).sum())
