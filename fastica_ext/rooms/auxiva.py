"""Separate each frequency bin with AuxIVA's pairwise update (IP2; Ono 2018).

A source is modelled as Gaussian, with a variance that changes from frame to frame and is shared
only by nearby frequencies. Each step estimates those variances, and then finds the rows of W with
the greatest likelihood. The steps change W [bin, source, direction] in place.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.types import Array
from .._room_kernels import sum_nearby
from .alignment import align
from .constants import TINY, TINY_FLOAT64
from .spectra import Spectra


class Stage(NamedTuple):
    """A run of steps at one length of frame."""

    frame_seconds: float  # for ten seconds of sound
    shared_hz: float  # bins this close to one another share a source's variance
    least_variance: float  # a floor on that variance, whose mean is 1
    n_steps: int
    aligned_after: int  # the step after which the bins are put in one order


# Short frames give each bin many samples to tell the sources by; long ones hold the echoes.
SHORT = Stage(frame_seconds=0.192, shared_hz=100, least_variance=1e-3, n_steps=8, aligned_after=8)
LONG = Stage(frame_seconds=0.512, shared_hz=12, least_variance=1e-4, n_steps=7, aligned_after=4)

_BANDS_SHARED = 4  # the variance is worked out this many times within a stage's `shared_hz`
_GUIDED_STEPS = 3  # few are needed, since the variances are given
_POLISHING_STEPS = 2
_SILENT_SHARE = 0.02  # a source with less of a frame's power than this is only the others' bleed
_SILENT_STEEPNESS = 4  # the power of that share with which a source goes from silent to sounding
_BLEED_VARIANCE = 0.02  # allowed for the bleed in a source that is silent


def run(stage: Stage, spectra: Spectra, W: Array, on_step: Callable[[], object]) -> None:
    """Take a stage's steps, and align the bins on the way."""
    for step in range(1, stage.n_steps + 1):
        _step(stage, spectra, W)
        if step == stage.aligned_after and W.shape[1] > 1:
            align(spectra, W, search=stage is SHORT)
        on_step()


def polish(spectra: Spectra, W: Array) -> None:
    """Take steps in which all frames count alike for a source that is silent in them.

    Left to itself the likelihood prefers the frames that it cancels best, and so fits one pose
    of a talker who sways. This fits the mean of the poses, by least squares.
    """
    for _ in range(_POLISHING_STEPS):
        steep_share = _power_shares(spectra, W) ** _SILENT_STEEPNESS
        variance, width = _variance(spectra, W, LONG.shared_hz)
        variance *= steep_share / (steep_share + _SILENT_SHARE**_SILENT_STEEPNESS)
        variance += _BLEED_VARIANCE
        _update(spectra, W, variance, width)


def guide_from(spectra: Spectra, W: Array) -> Array:
    """Return each source's inverse variance over the upper half of the band, [1, source, frame]."""
    half = math.ceil(len(W) / 2)
    variance = spectra.bins.power(W, half)[-1:] / half
    return spectra.frame_weights / (variance + np.float32(_BLEED_VARIANCE))


def guided(spectra: Spectra, guide: Array) -> Array:
    """Return the W of a higher band, whose sources follow the ``guide`` and keep its order."""
    W = spectra.identity()
    for _ in range(_GUIDED_STEPS):
        spectra.bins.update(W, guide, len(W))
    return W


def _step(stage: Stage, spectra: Spectra, W: Array) -> None:
    variance, width = _variance(spectra, W, stage.shared_hz)
    variance += stage.least_variance
    _update(spectra, W, variance, width)


def _update(spectra: Spectra, W: Array, variance: Array, width: int) -> None:
    """Improve W for the ``variance`` of bands of ``width`` bins, which is overwritten."""
    weights = np.divide(spectra.frame_weights, variance, out=variance)
    spectra.bins.update(W, weights, width)


def _variance(spectra: Spectra, W: Array, hertz: float) -> tuple[Array, int]:
    """Return the mean power within ``hertz``, as [band, source, frame], and a band's bins."""
    width = spectra.bins_in(hertz / _BANDS_SHARED)
    radius = round(spectra.bins_in(hertz) / width)
    # Scaling W makes the sum a mean, and spares a pass over a far larger array.
    power = spectra.bins.power(W / math.sqrt(width * (2 * radius + 1)), width)
    return sum_nearby(power, radius), width


def _power_shares(spectra: Spectra, W: Array) -> Array:
    """Return each source's share of each frame's power, [1, source, frame]."""
    loudness = np.linalg.norm(spectra.mixing(W), axis=2, keepdims=True)
    # Halfway between the recording's spectrum, which a thump could rule, and a flat one.
    loudness /= np.sqrt(np.linalg.norm(loudness, axis=1, keepdims=True)) + TINY_FLOAT64
    power = spectra.bins.power(W * loudness, len(W)) + np.float32(TINY)
    return power / power.sum(axis=1, keepdims=True)
