"""Short-time spectra, whitened bin by bin, and the filters that their matrices stand for."""

from __future__ import annotations

import numpy as np
from scipy import fft

from .._base.types import Array, Floats
from .._room_kernels import FRAME_UNIT, Bins, invert
from .excerpt import frames

OVERLAP = 3  # at least; no signal is rebuilt from the frames, so their spacing is free
_QUIET = 0.06  # a frame with this much of the usual energy counts half
_BATCH = 16  # frames transformed at a time: a cache line of each row of a bin
_ROUNDING = 1e-6  # of a bin's strongest direction: what float32 sums cannot resolve
_SILENCE = 1e-10  # of the mean bin's


class Spectra:
    """Frames of ``size`` rows of [channel, row], as the ``k`` strongest directions of each bin.

    With x a bin's vector of microphones, ``bins`` holds z = K x, which is white, and x ≈ L z.
    A demixing W [bin, source, k] acts on z, so its rows of unit norm give unit variance.
    ``presence`` is how much each frame counts, from 0 to 1: where nothing sounds, the background
    noise would pass for sources that are perfectly cancelled, and outweigh all the rest.
    """

    def __init__(self, x: Array, rate: float, size: int, k: int, threads: int) -> None:
        self.size, self.spacing = size, rate / size
        self.window = np.sin(np.pi * (np.arange(size) + 0.5) / size)
        self.bins, energy = _transform(x, self.window.astype(np.float32), threads)
        ceiling = np.sort(energy)[-len(energy) // 8] or energy.max()
        quiet = _QUIET * np.minimum(energy, ceiling).mean()
        self.presence = (energy**2 / (energy**2 + quiet**2)).astype(np.float32)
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
        Lag 0 is at ``size``, and the loudest source comes first.
        """
        heard = np.ascontiguousarray(self.mixing(W)[:, :, [microphone]] * W)
        loudness = self.bins.power(heard, len(W))[0].sum(axis=1)
        response = (heard @ self.K)[:, np.argsort(-loudness, kind="stable")]
        periodic = fft.irfft(response.transpose(1, 2, 0), self.size)
        taper = fft.fftshift(fft.irfft(abs(fft.rfft(self.window, 2 * self.size)) ** 2))
        return np.tile(periodic, 2) * (taper / taper[self.size])

    def demixing(self, taps: Floats) -> Array:
        """Return the W that does here what ``taps``, of frames no longer than these, do."""
        padded = np.pad(taps, [(0, 0), (0, 0), (self.size - taps.shape[2] // 2,) * 2])
        response = fft.rfft(padded[:, :, : self.size] + padded[:, :, self.size :])
        W = response.transpose(2, 0, 1) @ self.L
        return np.ascontiguousarray(W / (np.linalg.norm(W, axis=2, keepdims=True) + 1e-100))


def _transform(x: Array, window: Array, threads: int) -> tuple[Bins, Array]:
    """Return the spectra, and each frame's energy."""
    size = len(window)
    count = FRAME_UNIT * (OVERLAP * x.shape[1] // (size * FRAME_UNIT) + 1)
    places = (np.arange(count) + 0.5) / count
    # Frames overhang the ends, as the filter will; or in a short clip it could do anything there.
    padded = np.pad(x, [(0, 0), (size // 2, size // 2)])
    bins = Bins(size // 2 + 1, len(x), count, threads)
    target = bins.values.reshape(-1, len(x), 2, count)
    energy = np.empty(count)
    for first in range(0, count, _BATCH):
        batch = frames(padded, size, places[first : first + _BATCH])
        batch *= window
        energy[first : first + _BATCH] = np.einsum("cft,cft->f", batch, batch)
        parts = np.ascontiguousarray(fft.rfft(batch)).view(np.float32)
        parts = parts.reshape(len(x), _BATCH, -1, 2)
        target[..., first : first + _BATCH] = parts.transpose(2, 0, 3, 1)
    return bins, energy
