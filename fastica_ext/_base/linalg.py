"""Dense products and factorisations, straight from SciPy's LAPACK.

The checks in ``scipy.linalg.eigh`` and its kin take longer than a small problem does. BLAS is held
to one thread, and its own threads would change the bits. So large work is cut into parts that
depend on its shape alone, and those go to our threads.

What whitens or decorrelates also takes complex matrices; "symmetric" then means Hermitian.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .parallel import side_by_side
from .types import Array, Floats

_PART = 128  # rows: fewer would not reach BLAS's full speed, or pay for a thread
_MOST_PARTS = 8
_FEW_OF = 5  # with under a fifth of the eigenvectors wanted, finding only those is quicker
_SVD_SIZE = 8  # up to which the SVD is as quick as eigenvectors
_EPS = 2.0**-52
_ORTHOGONAL = 2e-10  # an error in W Wᵀ that is far under any solver's tolerance
_SINGULAR = 1e-13  # of the largest eigenvalue: what is less may be all rounding


def _lapack(name: str, A: Array, single_too: bool = False) -> Any:
    """Return LAPACK's routine for A; in double precision, unless A may stay ``single_too``."""
    if A.dtype.kind == "c":
        return _routine("z" + name.replace("sy", "he"))
    return _routine(("s" if single_too and A.dtype == np.float32 else "d") + name)


@functools.cache
def _routine(name: str) -> Any:
    from scipy.linalg import lapack

    return getattr(lapack, name)


def _checked(*result: Any) -> Any:
    if result[-1]:
        raise np.linalg.LinAlgError("a matrix is singular or not finite")
    return result[:-1]


def eigh(S: Floats) -> tuple[Floats, Floats]:
    """Return the rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    return _checked(*_lapack("syevd", S)(S))


def leading_eigh(S: Array, count: int) -> tuple[Floats, Array]:
    """Return the ``count`` largest eigenvalues, falling, and their eigenvectors as columns.

    They are found in the precision of S, and returned in double precision.
    """
    size = len(S)
    if _FEW_OF * count > size:
        values, vectors = _checked(*_lapack("syevd", S, single_too=True)(S))
    else:
        found = _lapack("syevr", S, single_too=True)(S, range="I", il=size - count + 1, iu=size)
        values, vectors = _checked(*found)[:2]
        values = values[:count]
    dtype = np.promote_types(vectors.dtype, float)
    return values[::-1][:count].astype(float), vectors[:, ::-1][:, :count].astype(dtype)


def cholesky(S: Floats) -> Floats | None:
    """Return the lower triangle L with L Lᵀ = S; None unless S is positive definite."""
    # Sᴴ is the same matrix, and already in LAPACK's order.
    L, failed = _lapack("potrf", S)(adjoint(S), lower=1)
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
    (K,) = _checked(*_lapack("trtri", L)(L, lower=1, overwrite_c=1))
    return K


def adjoint(A: Array) -> Array:
    """Return Aᴴ, which is Aᵀ for a real matrix."""
    return A.conj().T


def product(A: Array, B: Array, threads: int = 1, rough: bool = False) -> Array:
    """Return A B. If float32's digits are enough, it may be ``rough``, which halves the time."""
    if len(A) < 2 * _PART:
        return A.dot(B)
    whole = np.empty((len(A), B.shape[1]), np.result_type(A, B))
    if rough:
        A, B = A.astype(np.float32), B.astype(np.float32)

    def fill(rows: slice) -> None:
        whole[rows] = A[rows] @ B

    _in_parts(fill, len(A), threads)
    return whole


def transformed(C: Array, K: Array, threads: int = 1) -> Array:
    """Return K C Kᴴ: the covariance of K x, given that of x."""
    return product(product(K, C, threads), adjoint(K), threads)


def _gram(A: Array, threads: int) -> Array:
    """Return A Aᴴ."""
    if len(A) < 2 * _PART:
        return A @ adjoint(A)
    gram = np.empty((len(A), len(A)), A.dtype)

    def fill(rows: slice) -> None:
        lower = gram[rows, : rows.stop] = A[rows] @ adjoint(A[: rows.stop])
        gram[: rows.start, rows] = adjoint(lower[:, : rows.start])

    _in_parts(fill, len(A), threads)
    return gram


def _triangular_product(L: Array, B: Array, threads: int) -> Array:
    """Return L B for a lower triangle L."""
    whole = np.empty_like(B)

    def fill(rows: slice) -> None:
        whole[rows] = L[rows, : rows.stop] @ B[: rows.stop]

    _in_parts(fill, len(L), threads)
    return whole


def _in_parts(work: Callable[[slice], None], size: int, threads: int) -> None:
    """Do the work on each part of so many rows; the last first, as in a triangle it is longest."""
    if size < 2 * _PART:
        work(slice(0, size))
        return
    count = min(size // _PART // 2 * 2, _MOST_PARTS)
    parts = [slice(part * size // count, (part + 1) * size // count) for part in range(count)]
    for _ in side_by_side(work, reversed(parts), threads):
        pass


def svd(A: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the thin U, s, Vᵀ."""
    return _checked(*_lapack("gesdd", A)(A, 1, 0))


def solve(A: Array, B: Array, threads: int = 1) -> Array:
    """Return A⁻¹B."""
    if len(A) < 2 * _PART:
        return _checked(*_lapack("gesv", A)(A, B))[2]
    factors, pivots = _checked(*_lapack("getrf", A)(A))
    solved = np.empty(B.shape, factors.dtype, "F")

    def fill(columns: slice) -> None:
        own_pivots = pivots.copy()  # SciPy renumbers them in place, so threads cannot share them
        solved[:, columns] = _lapack("getrs", A)(factors, own_pivots, B[:, columns])[0]

    _in_parts(fill, B.shape[1], threads)
    return solved


def cayley(step: Floats, W: Floats, threads: int = 1) -> Floats:
    """Return (I − step/2)⁻¹ (I + step/2) W: a rotation of W, for a skew-symmetric step."""
    A = step * -0.25
    A.flat[:: len(A) + 1] = 0.5
    return solve(A, W, threads) - W


def log_det(A: Floats) -> float:
    """Return log |det A|."""
    pivots = np.abs(_lapack("getrf", A)(A)[0].diagonal())
    return float(np.log(pivots).sum()) if pivots.all() else -np.inf


def orthonormal(W: Floats, threads: int = 1) -> Floats:
    """Return the symmetric decorrelation (W Wᵀ)^-½ W."""
    if len(W) > _SVD_SIZE:
        gram = _gram(W, threads)
        if abs(gram[0, 0] - 1) < _ORTHOGONAL and largest(gram - np.eye(len(W))) < _ORTHOGONAL:
            return W
        d, E = eigh(gram)
        if d[0] > _SINGULAR * d[-1]:
            W = product(E / np.sqrt(d), product(adjoint(E), W, threads), threads)
            # W Wᵀ squares the condition number. Newton–Schulz steps double the digits again.
            error = _EPS * d[-1] / d[0]
            while error > _ORTHOGONAL:
                W = 1.5 * W - 0.5 * product(_gram(W, threads), W, threads)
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
        K = whitener(_gram(Q, threads))
        if K is None:
            return orthonormal(W, threads)
        Q = _triangular_product(K, Q, threads)
        if _EPS * np.linalg.norm(K) ** 2 < _ORTHOGONAL * len(K):  # the error of an average row
            break
    return Q[np.argsort(order)]


def inverse_root(S: Floats, least: float = 1e-300) -> tuple[Floats, Floats]:
    """Return S^-½ with eigenvalues raised to ``least``, and the rising eigenvalues as they were."""
    d, E = eigh(S)
    return (E / np.sqrt(np.maximum(d, least))).dot(adjoint(E)), d


def largest(A: Floats) -> float:
    """Return the largest absolute entry."""
    size = np.abs(A)
    return size.item(size.argmax())  # a third of the time of size.max() on a small matrix


def peak_signs(A: Floats) -> Floats:
    """Return the sign of each column's largest entry; for a complex one, its phase as z / |z|."""
    if A.dtype.kind == "c":
        return np.exp(1j * np.angle(A[np.abs(A).argmax(axis=0), np.arange(A.shape[1])]))
    return np.copysign(1.0, A.max(axis=0) + A.min(axis=0))


def log_volume(A: Floats) -> float:
    """Return log √det AᵀA, the volume that the columns span."""
    return float(np.log(np.abs(_lapack("geqrf", A)(A)[0].diagonal())).sum())
