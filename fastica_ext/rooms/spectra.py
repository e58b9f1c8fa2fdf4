"""Short-time spectra, whitened bin by bin, and the filters that their matrices stand for."""

from __future__ import annotations

import numpy as np
from scipy import fft

from .._room_kernels import FRAME_UNIT, Bins, invert
from .._types import Array, Floats
from .excerpt import Excerpt

OVERLAP = 3  # at least; no signal is rebuilt from the frames, so their spacing is free
_BATCH = 16  # frames transformed at a time: a cache line of each row of a bin
_ROUNDING = 1e-6  # of a bin's strongest direction: what float32 sums cannot resolve
_SILENCE = 1e-10  # of the mean bin's


class Spectra:
    """An excerpt's frames of ``size`` rows, as the ``k`` strongest directions of each bin.

    With x a bin's vector of microphones, ``bins`` holds z = K x, which is white, and x ≈ L z.
    A demixing W [bin, source, k] acts on z, so its rows of unit norm give unit variance.
    """

    def __init__(self, excerpt: Excerpt, rate: float, size: int, k: int, threads: int) -> None:
        self.size, self.spacing = size, rate / size
        self.window = np.sin(np.pi * (np.arange(size) + 0.5) / size)
        self.bins = _transform(excerpt, self.window.astype(np.float32), threads)
        variances, axes = np.linalg.eigh(self.bins.covariance())
        strongest = variances[:, -1:]
        floor = _ROUNDING * strongest + _SILENCE * strongest.mean() + 1e-30
        levels = np.sqrt(abs(variances) + floor)[:, None, ::-1][:, :, :k]
        axes = axes[:, :, ::-1][:, :, :k]
        self.L = axes * levels
        self.K = np.ascontiguousarray((axes / levels).conj().swapaxes(1, 2))
        self.bins.transform(self.K)

    def within(self, hertz: float) -> int:
        """Return the number of bins that span ``hertz``: one or more, and no more than all."""
        return min(max(round(hertz / self.spacing), 1), len(self.K))

    def mixing(self, W: Array) -> Array:
        """Return how each microphone hears each source, as [bin, source, microphone]."""
        return invert(W) @ self.L.swapaxes(1, 2)

    def taps(self, W: Array, microphone: int) -> Floats:
        """Return filters [source, channel, 2·size] that give the sources as one microphone hears.

        Multiplying each frame's spectrum and overlapping the frames is, on average over their
        positions, a convolution: with the periodic response times the window's autocorrelation.
        Lag 0 is at ``size``.
        """
        response = self.mixing(W)[:, :, [microphone]] * (W @ self.K)
        periodic = fft.irfft(response.transpose(1, 2, 0), self.size)
        taper = fft.fftshift(fft.irfft(abs(fft.rfft(self.window, 2 * self.size)) ** 2))
        return np.tile(periodic, 2) * (taper / taper[self.size])

    def demixing(self, taps: Floats) -> Array:
        """Return the W that does here what ``taps``, of frames no longer than these, do."""
        padded = np.pad(taps, [(0, 0), (0, 0), (self.size - taps.shape[2] // 2,) * 2])
        response = fft.rfft(padded[:, :, : self.size] + padded[:, :, self.size :])
        W = response.transpose(2, 0, 1) @ self.L
        return np.ascontiguousarray(W / (np.linalg.norm(W, axis=2, keepdims=True) + 1e-100))


def _transform(excerpt: Excerpt, window: Array, threads: int) -> Bins:
    size = len(window)
    if excerpt.samples.shape[1] == 1:
        # Frames overhang a whole recording, as the filter will: in a short clip it would
        # otherwise be free to do anything to the ends.
        margins = [(0, 0), (0, 0), (size // 2,) * 2]
        excerpt = Excerpt(np.pad(excerpt.samples, margins), excerpt.mean)
    channels, pieces, rows = excerpt.samples.shape
    count = FRAME_UNIT * (OVERLAP * pieces * (rows - size) // (size * FRAME_UNIT) + 1)
    bins = Bins(size // 2 + 1, channels, count, threads)
    target = bins.values.reshape(-1, channels, 2, count)
    places = (np.arange(count) + 0.5) / count
    for first in range(0, count, _BATCH):
        frames = excerpt.frames(size, places[first : first + _BATCH])
        frames *= window
        # One worker: how frames are grouped into vectors changes their last bits.
        parts = fft.rfft(frames).view(np.float32).reshape(channels, _BATCH, -1, 2)
        target[..., first : first + _BATCH] = parts.transpose(2, 0, 3, 1)
    return bins
