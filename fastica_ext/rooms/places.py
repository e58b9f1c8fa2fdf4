"""Where a source is, as far as its column of each bin's mixing matrix tells.

Mixing matrices are [bin, source, microphone], in evenly spaced bins from 0 Hz up.
"""

from __future__ import annotations

import numpy as np
from scipy import fft

from .._base.types import Array

CLEARLY = np.log(10) * 4 / 20  # 4 dB, in log amplitude: louder at one microphone than another

_MAX_DELAY = 0.01  # seconds between neighbouring microphones
_FINER = 8  # delays are tried at this many to a cycle of the top frequency
_EMPTY = 1e-4  # a bin with this much of the mean power has half a vote


def votes(L: Array) -> Array:
    """Return [bin, 1, 1], from 0 to 1: an empty bin holds only the window's leakage."""
    power = (abs(L) ** 2).sum(axis=(1, 2), keepdims=True)
    return (power / (power + _EMPTY * power.mean() + 1e-100)).astype(np.float32)


def phases(A: Array) -> Array:
    """Return exp(i · phase difference) between neighbouring microphones, [bin, source, pair]."""
    cross = A[:, :, 1:] * A[:, :, :-1].conj()
    return (cross / (abs(cross) + 1e-100)).astype(np.complex64)


def levels(A: Array) -> Array:
    """Return log amplitudes less each source's mean, which does not depend on its scale."""
    level = np.log(abs(A) + 1e-100).astype(np.float32)
    return level - level.mean(axis=2, keepdims=True)


def best_delays(weighted: Array, spacing: float) -> Array:
    """Return the delays [place, pair], in cycles a bin, that explain most of the weighted phases.

    They are the peaks of the phases' Fourier transform.
    """
    period = fft.next_fast_len(_FINER * len(weighted), real=True)
    reach = min(int(_MAX_DELAY * spacing * period), period // 2)
    lags = np.arange(-reach, reach + 1)
    peaks = [fft.irfft(p, period)[:, lags].argmax(axis=1) for p in weighted.transpose(1, 2, 0)]
    return lags[np.array(peaks)] / period


def agreement(phase: Array, delays: Array) -> Array:
    """Return the mean cosine between phases and each place's delays, [bin, source, place]."""
    angles = (2 * np.pi * np.multiply.outer(np.arange(len(phase)), delays)).astype(np.float32)
    cosines = phase.real @ np.cos(angles).swapaxes(1, 2)
    cosines -= phase.imag @ np.sin(angles).swapaxes(1, 2)
    return cosines / max(phase.shape[2], 1)
