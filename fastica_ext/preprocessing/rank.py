"""Which directions of a recording hold signal.

An average reference or an interpolated channel leaves a direction with nothing but rounding
errors, which would become a spurious component. But dropping a real, quiet source is worse. So a
direction goes only if it is numerically empty, or if it has both the size and the distribution of
rounding to a converter's step.

Each channel has a noise floor. Directions are compared in units of those floors, in which one with
a variance over 1 holds signal.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._base.linalg import eigh, whitener
from .._base.types import Array, Floats
from ..recordings.sensors import SensorInfo
from ..sums.moments import Moments
from .channels import ChannelSummary

_EPS16, _EPS32, _EPS64 = 2.0**-10, 2.0**-23, 2.0**-52  # the precisions of the three floats
_RESOLVED = 1e-6  # of a channel's deviation: a covariance in float64 resolves no less
_ROUNDINGS = 4.0  # times eps and the root mean square: what a few float operations leave
_MARGIN = 2.0  # times the noise of one rounding: truncation and dither stay within it
_EVEN_WEIGHTS = 0.9  # (Σw)² / (Σ|w|)² from which a direction counts as a sum of channels

_LEVELS = 16  # fewer distinct values are the signal's own levels, not a converter's
_OFF_GRID = 0.1  # of a step: how far float arithmetic may have moved a value from its grid
_ON_GRID_SHARE = 0.95  # of the gaps between values; by chance it would be a fifth
_MOST_STEPS = 1e6  # in a usual gap: beyond, the smallest gap is a float's and no grid's

# Sums of rounding errors are symmetric, white, and between uniform (−1.2) and Gaussian (0).
_MOST_SKEW = 0.2
_KURTOSIS_RANGE = -1.4, 1.0
_MOST_AUTOCORRELATION = 0.1
_STANDARD_ERRORS = 4  # that are allowed beyond those bounds
_ONE_ROUNDING = 1.2  # times its variance: a direction this weak has no room for anything else


class Signal(NamedTuple):
    """The directions that hold signal."""

    whitener: Floats  # K with K C Kᵀ = I, a row for each direction
    flat: Array  # the channels that never change


def signal(
    summary: ChannelSummary, moments: Moments, sensors: SensorInfo, keep_rounding: bool
) -> Signal:
    """Find them. With ``keep_rounding``, only directions that are numerically empty go."""
    C, scale, std = moments.covariance, moments.standardizer.scale, moments.std()
    least = np.where(std > 0, _RESOLVED * std, np.inf)  # an infinite floor marks a flat channel
    if sensors.noise is not None:
        least = np.maximum(least, _MARGIN * sensors.noise * scale / summary.unit)
    flat = (least == np.inf).nonzero()[0]
    float_noise = _ROUNDINGS * _root_mean_square(moments)  # times eps
    grid_noise = 0.0 if keep_rounding else _MARGIN / math.sqrt(12) * scale  # times the step
    hidden_step = sensors.step / summary.unit

    # First assume the worst: float32, and a step as large as the smallest gap between two values.
    # Most recordings have full rank even so, and need no closer look.
    empty = np.maximum(least, max(_EPS32, _stored_eps(summary)) * float_noise)
    floors = _above_grid(empty, grid_noise, summary.least_gaps + hidden_step)
    if not (len(flat) or sensors.rank):
        K = whitener(C / floors / floors[:, None], least=float(_shared_noise(max(len(C), 2))))
        if K is not None:
            return Signal(K / floors, flat)
    variances, axes = _directions(C, floors)
    keep = variances > 1

    if not keep[len(flat) :].all() and (floors > least).any():
        eps, step = _precisions(summary)
        empty = np.maximum(least, eps * float_noise)
        floors = _above_grid(empty, grid_noise, np.maximum(step, hidden_step))
        variances, axes = _directions(C, floors)
        keep = variances > 1
        weak = np.flatnonzero(~keep)
        doubted = weak[_not_empty(axes[weak], C, np.where(least < np.inf, empty, 0))]
        if len(doubted):
            Y = (summary.study - moments.standardizer.centre) * scale @ axes[doubted].T
            keep[doubted] = ~_like_rounding(Y, variances[doubted] * _MARGIN**2)

    K = axes[keep] / np.sqrt(variances[keep, None])
    if sensors.rank:
        K = K[-sensors.rank :]  # the strongest
    return Signal(K, flat)


def with_precision(sensors: SensorInfo, summary: ChannelSummary, moments: Moments) -> SensorInfo:
    """Return ``sensors`` with the float precision and the grid that the values show."""
    eps, step = _precisions(summary)
    size = _root_mean_square(moments) / moments.standardizer.scale * summary.unit
    noise = _ROUNDINGS / _MARGIN * eps * size
    if sensors.noise is not None:
        noise = np.maximum(noise, sensors.noise)
    return sensors._replace(noise=noise, step=np.maximum(sensors.step, step * summary.unit))


def _root_mean_square(moments: Moments) -> Floats:
    """Return that of each channel with its offset, in standardized units."""
    centre, scale = moments.standardizer
    return np.hypot(moments.std(), centre * scale)


def _above_grid(floors: Floats, grid_noise: Floats | float, steps: Floats) -> Floats:
    """Raise the floors to the noise of rounding to these steps, which may be infinite."""
    return np.fmax(floors, grid_noise * steps)


def _shared_noise(k: Floats | int) -> Floats:
    """Return the noise variance along the sum of k channels whose average was subtracted.

    The average's error is the same in every channel, so it adds up in amplitude; and it comes
    from log₂ k rounded additions.
    """
    return np.asarray(k * np.log2(k) / 2)


def _directions(covariance: Floats, floors: Floats) -> tuple[Floats, Floats]:
    """Return the rising principal variances, in units of the floors, and their axes as rows."""
    variances, E = eigh(covariance / floors / floors[:, None])
    flat = floors == np.inf
    if flat.any():  # what their axes hold of the other channels is only eigh's rounding
        E[:, (E[~flat] ** 2).sum(axis=0) < _EPS32] = 0
    if variances[0] < _shared_noise(len(E)):
        n_summed = E.sum(axis=0) ** 2  # the number of channels, for a direction that is their sum
        is_sum = n_summed > np.maximum(_EVEN_WEIGHTS * np.abs(E).sum(axis=0) ** 2, 2)
        noise = _shared_noise(np.where(is_sum, n_summed, 2))
        noise = np.where(variances < noise, noise, 1)
        variances, E = variances / noise, E / np.sqrt(noise)
        order = variances.argsort(kind="stable")
        variances, E = variances[order], E[:, order]
    return variances, E.T / floors


def _not_empty(axes: Floats, covariance: Floats, float_floors: Floats) -> Array:
    """Mark the axes along which there is more variance than float arithmetic leaves."""
    variances = (axes @ covariance * axes).sum(axis=1)
    noise = np.square(axes * float_floors).sum(axis=1)
    return variances > noise * _shared_noise(max(len(covariance), 2))


def _stored_eps(summary: ChannelSummary) -> float:
    return _EPS16 if summary.dtype.char == "e" else 0.0


def _precisions(summary: ChannelSummary) -> tuple[Floats, Floats]:
    """Return each channel's relative precision, and the step of its grid (0 for none)."""
    eps, step = np.transpose([_precision(channel) for channel in np.sort(summary.study.T)])
    return np.maximum(eps, _stored_eps(summary)), step


def _precision(x: Floats) -> tuple[float, float]:
    """Return the relative precision of sorted values, and the step of their grid (0 for none)."""
    # Whole numbers fit float32 without ever having been rounded to it.
    whole = bool((np.rint(x) == x).all()) and np.abs(x).max() <= 2**24
    with np.errstate(over="ignore"):
        fits_float32 = (x.astype(np.float32) == x).all()
    eps = _EPS32 if fits_float32 and not whole else _EPS64

    gaps = np.diff(x)
    gaps = np.sort(gaps[gaps > 0])
    if len(gaps) + 1 < _LEVELS:
        return eps, 0.0
    # The smaller gaps only: across a large one, the error in the step adds up to a whole step.
    multiples = gaps[: max(len(gaps) // 2, _LEVELS)] / gaps[0]
    on_grid = np.abs(multiples - np.rint(multiples)) < _OFF_GRID
    if on_grid.mean() > _ON_GRID_SHARE and np.median(multiples) < _MOST_STEPS:
        return eps, float(gaps[0])
    return eps, 1.0 if whole else 0.0


def _like_rounding(Y: Floats, variances: Floats) -> Array:
    """Mark the columns that look like sums of rounding errors, of which one has a variance of 1.

    A count or a flag has another shape, and a wave that is smaller than one step is not white.
    """
    _, distinct = np.unique(Y.sum(axis=1), return_index=True)  # equal rows round alike
    Y = Y[np.sort(distinct)]
    Y = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    square = Y * Y
    skew = (square * Y).mean(axis=0)
    kurtosis = (square * square).mean(axis=0) - 3
    autocorrelation = (Y[1:] * Y[:-1]).mean(axis=0)

    # The three have standard errors of √6, √24 and 1, over √n.
    allowance = _STANDARD_ERRORS / math.sqrt(len(Y))
    symmetric = np.abs(skew) < _MOST_SKEW + math.sqrt(6) * allowance
    lightest, heaviest = _KURTOSIS_RANGE
    tailed_so = (kurtosis > lightest) & (kurtosis < heaviest + math.sqrt(24) * allowance)
    white = autocorrelation <= _MOST_AUTOCORRELATION + allowance
    # The errors of a slow signal are not white either, so that counts only if there is more.
    return symmetric & tailed_so & (white | (variances <= _ONE_ROUNDING))
