"""Complex numbers as pairs of real ones, which is how the kernels and the solver see them.

A vector's entry a + ib becomes (a, b), and a matrix's entry becomes the block [[a, −b], [b, a]].
Products are then the same in both forms, and a unitary matrix becomes an orthogonal one.
"""

from __future__ import annotations

import numpy as np

from .types import Array, Floats


def as_parts(Z: Array) -> Array:
    """Return the real and imaginary parts side by side along the last axis; a view, if possible."""
    if Z.strides[-1] != Z.itemsize:
        Z = np.ascontiguousarray(Z)
    return Z.view(Z.real.dtype)


def from_parts(X: Array) -> Array:
    """Return the complex numbers whose parts lie side by side along the last axis."""
    return X[..., 0::2] + 1j * X[..., 1::2]


def as_blocks(M: Array) -> Floats:
    """Return the real matrix that does to parts what M does to complex vectors."""
    R = np.empty((2 * M.shape[0], 2 * M.shape[1]))
    R[0::2, 0::2] = R[1::2, 1::2] = M.real
    R[1::2, 0::2] = M.imag
    R[0::2, 1::2] = -M.imag
    return R


def from_blocks(R: Floats) -> Array:
    """Return the complex matrix whose blocks are nearest to R.

    For R = E[parts(x) parts(y)ᵀ] that is E[x yᴴ] / 2.
    """
    return (R[0::2, 0::2] + R[1::2, 1::2]) / 2 + 0.5j * (R[1::2, 0::2] - R[0::2, 1::2])


def pseudo_from_blocks(R: Floats) -> Array:
    """Return what `from_blocks` leaves of R. For the same R that is E[x yᵀ] / 2."""
    return (R[0::2, 0::2] - R[1::2, 1::2]) / 2 + 0.5j * (R[1::2, 0::2] + R[0::2, 1::2])
