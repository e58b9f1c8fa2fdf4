"""Small dense factorisations, straight from SciPy's LAPACK.

The checks in ``scipy.linalg.eigh`` and its kin take longer than a small problem does.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .types import Floats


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


def svd(A: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the thin U, s, Vᵀ."""
    return _checked(*_lapack().dgesdd(A, 1, 0))


def solve(A: Floats, B: Floats) -> Floats:
    """Return A⁻¹B."""
    return _checked(*_lapack().dgesv(A, B))[2]


def cayley(step: Floats, W: Floats) -> Floats:
    """Return (I − step/2)⁻¹ (I + step/2) W: a rotation of W, for a skew-symmetric step."""
    A = step * -0.25
    A.flat[:: len(A) + 1] = 0.5
    return solve(A, W) - W


def log_det(A: Floats) -> float:
    """Return log |det A|."""
    pivots = np.abs(_lapack().dgetrf(A)[0].diagonal())
    return float(np.log(pivots).sum()) if pivots.all() else -np.inf


def orthonormal(W: Floats) -> Floats:
    """Return the symmetric decorrelation (W Wᵀ)^-½ W."""
    if len(W) > 8:  # here eigenvectors take half the time, but square the condition number
        root, d = inverse_root(W @ W.T)
        if d[0] > 1e-6 * d[-1]:
            return root @ W
    U, _, Vt = svd(W)
    return U.dot(Vt)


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
