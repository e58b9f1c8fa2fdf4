"""Signals held in memory as the columns of a small array."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .types import Floats


def as_columns(X: ArrayLike, name: str, complex_too: bool = False) -> Floats:
    """Return finite numbers in double precision as ``[sample, signal]``; a vector is one signal."""
    values = np.asarray(X)
    if values.dtype.kind not in ("biufc" if complex_too else "biuf"):
        raise ValueError(f"{name} holds {values.dtype} values; convert it to real numbers")
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"{name} has shape {values.shape}; it must be 1-D or 2-D, and not empty")
    if np.ma.is_masked(X) or not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN, infinite or masked values; drop or replace them")
    dtype = complex if values.dtype.kind == "c" else float
    return np.asarray(values, dtype).reshape(len(values), -1)


def standardized(X: Floats) -> Floats:
    """Return a copy with columns of zero mean and unit variance; constant ones become zero."""
    # Dividing by the peak first keeps squares in range, and makes a constant exactly ±1.
    Z = np.array(X, order="F")
    peak = np.abs(Z).max(axis=0)
    Z /= np.where(peak > 0, peak, 1)
    Z -= Z.mean(axis=0)
    deviation = np.sqrt(np.einsum("ij,ij->j", Z, Z.conj()).real / len(Z))
    Z /= np.where(deviation > 0, deviation, 1)
    return Z
