"""Whitened data from an array of any shape that scikit-learn accepts."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.utils import assert_all_finite

from .._base.linalg import eigh, svd
from .._base.resources import resources
from .._base.types import Array, Floats, warn
from ..fitting.reduction import feature_whitening, is_wide, screen_wide
from ..fitting.subspace import EXACT
from ..recordings import MAX_CHANNELS, as_recording
from ..screening import Screened, screen
from ..screening.whitening import Whitening
from ..sums.white import WhiteData

_FLOAT32_ACCURACY = 1e-5
_RESOLVED = 1e-10  # of the largest eigenvalue: smaller ones have lost too many digits
_SAME_SIGNAL = 0.99  # the least canonical correlation of two whitenings


class Sphere(NamedTuple):
    """The rows z = K (x − mean), and the way back."""

    data: WhiteData
    K: Floats
    inverse: Floats
    mean: Floats


def sphere(X: Array, n_components: int | None) -> Sphere:
    """Whiten X to at most ``n_components`` principal directions; with None, take it as it is."""
    k, whiten, wide = X.shape[1], n_components is not None, is_wide(X.shape, n_components)
    recording, rng = as_recording(X, resources()), np.random.default_rng(0)
    if not whiten and k > MAX_CHANNELS:
        raise ValueError(f"X has {k:,} features, past the limit of 4,096 components; whiten it")
    try:
        if wide and n_components:
            screened = screen_wide(recording, rng, n_components, accuracy=EXACT, keep_glitches=True)
        else:  # what the user whitened is white only with all its rows
            screened = screen(
                recording, rng, n_components, whiten=whiten, clean=whiten, keep_glitches=True
            )
    except ValueError:
        assert_all_finite(X, input_name="X", estimator_name="FastICA")
        raise
    if len(rows := screened.glitches):
        warn(
            f"X has glitches far outside every source, which can spoil the fit: {len(rows):,} of "
            f"its samples, the first at row {rows[0]:,}; fastica_ext.ICA leaves them out"
        )
    if whiten and not wide and screened.left_out.redundant:
        screened = screened._replace(whitening=_plain_pca(screened))
    data = screened.white(_FLOAT32_ACCURACY, wide=True if X.dtype == np.float64 else None)
    if not whiten:
        return Sphere(data, np.eye(k), np.eye(k), np.zeros(k))
    whitening = feature_whitening(screened)
    return Sphere(data, whitening.matrix, whitening.inverse, whitening.mean)


def _plain_pca(screened: Screened) -> Whitening:
    """Return the covariance's own leading eigenvectors, if they hold the same signal.

    Where directions were dropped as noise, many whitenings of the rest are right. This one is
    scikit-learn's, but it fails when the channels' units are far apart.
    """
    found, C = screened.whitening, screened.moments.covariance
    units = np.where(C.diagonal() > 0, 1 / found.frame.scale / found.total_std, 0)
    d, E = eigh(C * units * units[:, None])
    d, E = d[::-1][: len(found.scaled)], E[:, ::-1][:, : len(found.scaled)]
    if not d[-1] > _RESOLVED * d[0]:
        return found
    K = (E / np.sqrt(d)).T * units
    if svd(K @ C @ found.scaled.T)[1][-1] < _SAME_SIGNAL:
        return found
    return replace(found, scaled=K, inverse=C @ K.T / found.frame.scale[:, None])
