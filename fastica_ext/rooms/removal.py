"""The filter that takes sources out of every microphone.

At each frequency the sources are y = W x, and the microphones hear them through the least-squares
A = C Wᴴ (W C Wᴴ)⁻¹, where C is their covariance; for a square W that is W⁻¹. What remains without
the sources s is (I − A[:, s] W[s]) x.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import fft

from .._base.types import Floats
from ..recordings import Recording

_FRAMES = 64  # spread over the recording
_RIDGE = 1e-6  # of each source's power, for frequencies at which two sources coincide


def taps_without(
    taps: Floats, mean: Floats, sources: Sequence[int], recording: Recording
) -> Floats:
    """Return the taps whose outputs are the centred microphones, less these sources."""
    (n, k), length = recording.shape, taps.shape[2]
    size = fft.next_fast_len(2 * length, real=True)
    needs = size * k * k * 8 * 6
    if not recording.resources.holds("stage", needs):
        raise ValueError(f"this removal needs {needs / 1e6:,.0f} MB; raise max_memory")
    taps = np.roll(np.pad(taps, [(0, 0), (0, 0), (0, size - length)]), -(length // 2), axis=2)
    W = fft.rfft(taps).transpose(2, 0, 1)

    span = min(size, n)
    C = np.zeros((len(W), k, k), complex)
    for start in np.linspace(0, n - span, min(_FRAMES, 4 * n // span)).astype(int):
        frame = recording.take(np.arange(start, start + span)) * recording.unit - mean
        x = fft.rfft(frame * np.hanning(span)[:, None], size, axis=0)
        C += x[:, :, None] * x[:, None].conj()

    heard = W @ C
    power = heard @ W.conj().transpose(0, 2, 1)
    diagonal = np.einsum("fii->fi", power)
    diagonal += _RIDGE * diagonal + 1e-14 * diagonal.real.max() + np.finfo(float).tiny
    A = np.linalg.solve(power, heard).conj().transpose(0, 2, 1)
    G = np.eye(k) - A[:, :, sources] @ W[:, sources]
    return np.roll(fft.irfft(G.transpose(1, 2, 0), size), size // 2, axis=2)
