"""The filter that takes sources out of every microphone.

At each frequency the sources are y = W x, and the microphones hear them through the least-squares
A = C Wᴴ (W C Wᴴ)⁻¹, where C is their covariance; for a square W that is W⁻¹. What remains without
the sources s is (I − A[:, s] W[s]) x.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import fft

from .._base.types import Array, Floats
from ..recordings import Recording
from .checks import check_memory

_MAX_FRAMES = 64  # for the covariance, spread over the recording
_OVERLAP = 4  # the most frames that hold one sample of a short recording
_BYTES_PER_TAP = 48  # six arrays as large as the taps

# Added to each source's power, so that the least squares always have a solution.
_RIDGE = 1e-6  # of its own power, for frequencies at which two sources coincide
_EMPTY = 1e-14  # of the greatest power, for frequencies at which a source has none


def taps_without(
    taps: Floats, mean: Floats, sources: Sequence[int], recording: Recording
) -> Floats:
    """Return the taps whose outputs are the centred microphones, less these sources."""
    _, n_channels, length = taps.shape
    size = fft.next_fast_len(2 * length, real=True)
    check_memory(recording, _BYTES_PER_TAP * size * n_channels**2, "this removal")
    taps = np.pad(taps, [(0, 0), (0, 0), (0, size - length)])
    taps = np.roll(taps, -(length // 2), axis=2)  # lag 0 comes first
    W = fft.rfft(taps).transpose(2, 0, 1)

    WC = W @ _covariance(recording, mean, size)
    source_covariance = WC @ W.conj().swapaxes(1, 2)
    powers = np.einsum("fii->fi", source_covariance)  # a view of the diagonals
    powers += _RIDGE * powers + _EMPTY * powers.real.max() + np.finfo(float).tiny
    A = np.linalg.solve(source_covariance, WC).conj().swapaxes(1, 2)
    response = np.eye(n_channels) - A[:, :, sources] @ W[:, sources]
    return np.roll(fft.irfft(response.transpose(1, 2, 0), size), size // 2, axis=2)


def _covariance(recording: Recording, mean: Floats, size: int) -> Array:
    """Return C [bin, channel, channel], up to a factor, for a transform of ``size`` rows."""
    n_rows, n_channels = recording.shape
    span = min(size, n_rows)
    n_frames = min(_MAX_FRAMES, _OVERLAP * n_rows // span)
    window = np.hanning(span)[:, None]
    C = np.zeros((size // 2 + 1, n_channels, n_channels), complex)
    for start in np.linspace(0, n_rows - span, n_frames).astype(int):
        frame = recording.take(np.arange(start, start + span)) * recording.unit - mean
        x = fft.rfft(frame * window, size, axis=0)
        C += x[:, :, None] * x[:, None].conj()
    return C
