"""Where a source is, as far as its column of each bin's mixing matrix tells.

A source's place shows in its delays between the microphones, and in its level at each. Mixing
matrices are [bin, source, microphone], in evenly spaced bins from 0 Hz up.
"""

from __future__ import annotations

import numpy as np
from scipy import fft

from .._base.types import Array, Floats
from .constants import TINY_FLOAT64

# 4 dB, as a log amplitude: by this much a source is clearly louder at one microphone than another.
CLEARLY_LOUDER = np.log(10) * 4 / 20

_MAX_DELAY = 0.01  # seconds between neighbouring microphones: 3.4 m
_OVERSAMPLING = 8  # delays are tried at this many to a cycle of the top frequency


def phase_differences(A: Array) -> Array:
    """Return exp(i · phase difference) between neighbouring microphones, [bin, source, pair]."""
    cross = A[:, :, 1:] * A[:, :, :-1].conj()
    return (cross / (abs(cross) + TINY_FLOAT64)).astype(np.complex64)


def levels(A: Array) -> Array:
    """Return log amplitudes less each source's mean, which does not depend on its scale."""
    level = np.log(abs(A) + TINY_FLOAT64).astype(np.float32)
    return level - level.mean(axis=2, keepdims=True)


def mean_levels(A: Array) -> Floats:
    """Return the `levels` [source, microphone], averaged over the bins by their loudness."""
    loudness = np.linalg.norm(A, axis=2, keepdims=True) + TINY_FLOAT64
    return (levels(A) * loudness).sum(axis=0) / loudness.sum(axis=0)


def best_delays(phases: Array, spacing: float) -> Array:
    """Return the delays [source, pair], in cycles a bin, that explain most of weighted ``phases``.

    They are the peaks of the phases' Fourier transform, as in GCC-PHAT. The bins lie ``spacing``
    hertz apart.
    """
    period = fft.next_fast_len(_OVERSAMPLING * len(phases), real=True)
    max_lag = min(int(_MAX_DELAY * spacing * period), period // 2)
    lags = np.arange(-max_lag, max_lag + 1)
    peaks = []
    for of_source in phases.transpose(1, 2, 0):
        correlations = fft.irfft(of_source, period)
        peaks.append(correlations[:, lags].argmax(axis=1))
    return lags[np.array(peaks)] / period


def agreement(phases: Array, delays: Array) -> Array:
    """Return [bin, source, other]: the mean cosine between its phases and the other's delays."""
    n_bins, _, n_pairs = phases.shape
    angles = (2 * np.pi * np.multiply.outer(np.arange(n_bins), delays)).astype(np.float32)
    cosines = phases.real @ np.cos(angles).swapaxes(1, 2)
    cosines -= phases.imag @ np.sin(angles).swapaxes(1, 2)
    return cosines / max(n_pairs, 1)
