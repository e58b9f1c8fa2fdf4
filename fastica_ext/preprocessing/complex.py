"""The whitening of complex channels, from the statistics of their real and imaginary parts.

Silence, outliers and the directions that hold signal are found among the parts, as for any real
channels. Only the whitening itself must be a complex matrix.
"""

from __future__ import annotations

import math

import numpy as np

from .._base.linalg import adjoint, svd
from .._base.parts import as_blocks, from_blocks, from_parts
from .._base.types import Array, Floats
from ..sums.moments import Moments, Standardizer
from . import dimension
from .statistics import Statistics
from .whitening import Whitening, already_white, principal

# Of a channel's deviation. The parts' directions are no weaker than 1e-6, or they would be empty.
_EMPTY = 3e-7


def complex_moments(parts: Moments) -> Moments:
    """Return the channels' complex means, and their Hermitian covariance."""
    centre, scale = parts.standardizer
    # A channel takes the scale of its larger part. A part that is flat has no scale to convert.
    deviations = (parts.std() / scale).reshape(-1, 2)
    larger = 2 * np.arange(len(deviations)) + deviations.argmax(axis=1)
    change = np.where(deviations.ravel() > 0, scale[larger].repeat(2) / scale, 0)
    covariance = 2 * from_blocks(parts.covariance * change * change[:, None])
    return Moments(Standardizer(from_parts(centre), scale[larger]), parts.n, covariance)


def on_parts(K: Array, standardizer: Standardizer, parts: Standardizer) -> Floats:
    """Return a matrix for standardized channels as one for their standardized ``parts``.

    It gives the parts of the outputs times √2, as `ComplexData` takes them.
    """
    return math.sqrt(2) * as_blocks(K * standardizer.scale) / parts.scale


def complex_whitening(stats: Statistics, n_components: float | str | None) -> Whitening:
    """Return the whitening of the channels, given statistics that keep all directions of parts."""
    moments = complex_moments(stats.moments)
    if not stats.options.whiten:
        return already_white(moments, 1.0)
    K = _whitener(stats, moments)
    if isinstance(n_components, str):
        variances = principal(moments, K, None, 1.0).shares()
        n_live = int(np.count_nonzero(moments.std()))
        n_components = dimension.above_noise(variances, moments.n, n_live)
    return principal(moments, K, n_components, 1.0, stats.recording.resources.threads)


def _whitener(stats: Statistics, moments: Moments) -> Array:
    """Return some whitener of the complex directions that the parts' signal spans.

    A circular source fills two directions of the parts, and a real-valued one only one.
    """
    std = moments.std()
    weights = np.divide(1, std, out=np.zeros(len(std)), where=std > 0)
    directions = stats.moments.covariance @ stats.K.T / stats.moments.standardizer.scale[:, None]
    directions = from_parts(directions.T) * (moments.standardizer.scale * weights)
    axes, deviations, _ = svd(directions.T)
    holds_signal = deviations > _EMPTY
    return adjoint(axes[:, holds_signal] / deviations[holds_signal]) * weights
