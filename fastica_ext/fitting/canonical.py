"""From a solver's W to components in the user's units, in a fixed order and with fixed signs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.linalg import solve
from .._base.types import Array, Floats
from ..preprocessing.preparation import Prepared
from ..preprocessing.wide import Reduced


class Canonical(NamedTuple):
    """Component i is row ``order[i]`` of W, times that row's ``signs / std``."""

    unmixing: Floats
    mixing: Floats
    mean: Floats
    share: Floats  # of the channels' summed variance
    order: Array
    signs: Floats
    std: Floats


def canonical(prepared: Prepared, W: Floats) -> Canonical:
    """Return sources of unit variance, the strongest first, each with a positive peak in A."""
    moments, whitening = prepared.moments, prepared.whitening
    scale = moments.frame.scale / whitening.unit
    U = W @ whitening.scaled
    A = moments.covariance @ U.T
    R = U @ A
    std = np.sqrt(np.abs(R.diagonal()))
    if not std.min() > 0:
        raise ValueError("X is not white: a direction has no variance; leave whiten=True")
    # C Uᵀ, corrected for the slight correlation that the likelihood methods leave in the sources.
    A = solve(R, A.T).T * std / scale[:, None]
    with np.errstate(over="ignore"):
        U = U * (1 / std)[:, None] * scale
    if not np.isfinite(U).all():
        raise ValueError("the values of X are too small to invert; scale it up")
    if isinstance(reduced := prepared.recording, Reduced):
        basis, whitening = reduced.subspace.basis, reduced.lift(whitening)
        U, A = U @ basis.T, basis @ A
    share = ((A / whitening.total_std) ** 2).sum(axis=0)
    order = (-share).argsort(kind="stable")
    signs = np.copysign(1.0, A.max(axis=0) + A.min(axis=0))
    U, A = (U * signs[:, None])[order], (A * signs)[:, order]
    return Canonical(U, A, whitening.mean, share[order], order, signs, std)
