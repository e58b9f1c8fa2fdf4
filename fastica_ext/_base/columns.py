"""Signals held in memory as the columns of a small array."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .types import Floats


def as_columns(X: ArrayLike, name: str) -> Floats:
    """Return finite real numbers as float64 ``[sample, signal]``; a vector is one signal."""
    values = np.asarray(X)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {values.dtype} values; convert it to real numbers")
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"{name} has shape {values.shape}; it must be 1-D or 2-D, and not empty")
    if np.ma.is_masked(X) or not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN, infinite or masked values; drop or replace them")
    return np.asarray(values, np.float64).reshape(len(values), -1)


def standardized(X: Floats) -> Floats:
    """Return a copy with columns of zero mean and unit variance; constant ones become zero."""
    # Dividing by the peak first keeps squares in range, and makes a constant exactly ±1.
    Z = np.array(X, order="F")
    peak = np.maximum(Z.max(axis=0), -Z.min(axis=0))
    Z /= np.where(peak > 0, peak, 1)
    Z -= Z.mean(axis=0)
    deviation = np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))
    Z /= np.where(deviation > 0, deviation, 1)
    return Z
