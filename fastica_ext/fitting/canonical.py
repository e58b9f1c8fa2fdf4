"""From a solver's W to components in the user's units, in a fixed order and with fixed signs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.linalg import adjoint, peak_signs, product, solve
from .._base.types import Array, Floats
from ..preprocessing import Prepared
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
    # The unmixing matrix U and the mixing matrix A, at first for standardized channels.
    moments = prepared.of_channels(prepared.moments)
    threads = prepared.recording.resources.threads
    U = product(W, prepared.whitening.scaled, threads)
    A = product(moments.covariance, adjoint(U), threads)
    source_covariance = product(U, A, threads)
    std = np.sqrt(np.abs(source_covariance.diagonal()))
    if not std.min() > 0:
        raise ValueError("X is not white: a direction has no variance; leave whiten=True")
    # A = C Uᵀ (U C Uᵀ)⁻¹, as the likelihood methods leave the sources slightly correlated.
    A = solve(source_covariance.T, A.T, threads).T

    scale = moments.standardizer.scale / prepared.whitening.unit
    A = A * std / scale[:, None]
    with np.errstate(over="ignore"):
        U = U * (1 / std)[:, None] * scale
    if not np.isfinite(U).all():
        raise ValueError("the values of X are too small to invert; scale it up")
    if isinstance(prepared.recording, Reduced):
        basis = prepared.recording.subspace.basis
        U, A = U @ basis.T, basis @ A

    whitening = prepared.channel_whitening()
    share = np.square(np.abs(A) / whitening.total_std).sum(axis=0)
    order = (-share).argsort(kind="stable")
    signs = peak_signs(A)
    return Canonical(
        unmixing=(U * signs[:, None])[order],
        mixing=(A / signs)[:, order],
        mean=whitening.mean if prepared.unfiltered_mean is None else prepared.unfiltered_mean,
        share=share[order],
        order=order,
        signs=signs,
        std=std,
    )
