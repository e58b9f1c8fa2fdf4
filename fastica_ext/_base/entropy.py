"""Differential entropy from the spacings of sorted values (Vasicek 1976)."""

from __future__ import annotations

import math

import numpy as np

from .types import Array, Floats


def entropies(Y: Array, least: float = 1e-30) -> Floats:
    """Return the entropy in nats along the last axis, which is sorted in place.

    Values closer together than ``least`` count as that far apart.
    """
    Y.sort()
    n = Y.shape[-1]
    reach = math.isqrt(n)
    middles = np.arange(stride := reach // 8, n, 2 * stride + 1)
    low, high = np.maximum(middles - reach, 0), np.minimum(middles + reach, n - 1)
    spans = np.maximum(Y[..., high] - Y[..., low], least)
    return np.log(spans * (n / (high - low)).astype(Y.dtype)).mean(axis=-1, dtype=float)
