"""Short-time spectra, whitened bin by bin, and the filters that their matrices stand for."""

from __future__ import annotations

import numpy as np
from scipy import fft

from .._base.types import Array, Floats
from .._room_kernels import FRAME_UNIT, Bins, invert
from .stft import sine_window

OVERLAP = 3  # no signal is rebuilt from the frames, so their spacing is free
# With more frames than this a bin gains nothing from overlaps beyond the half that loses no sound.
_PLENTY = 320
_QUIET = 0.06  # a frame with this much of the usual energy counts half
_BATCH = 16  # frames transformed at a time: a cache line of each row of a bin
_ROUNDING = 1e-6  # of a bin's strongest direction: what float32 sums cannot resolve
_SILENCE = 1e-10  # of the mean bin's


class Spectra:
    """Frames of ``size`` rows of [channel, row], as the ``k`` strongest directions of each bin.

    Only the bins in ``band`` are held. With x a bin's vector of microphones, ``bins`` holds
    z = K x, which is white, and x ≈ L z. A demixing W [bin, source, k] acts on z, so its rows of
    unit norm give unit variance.
    ``presence`` is how much each frame counts, from 0 to 1: where nothing sounds, the background
    noise would pass for sources that are perfectly cancelled, and outweigh all the rest.
    """

    def __init__(self, x: Array, rate: float, size: int, band: range, k: int, threads: int) -> None:
        self.size, self.band, self.spacing = size, band, rate / size
        self.bins, energy = _transform(x, size, band, threads)
        ceiling = np.sort(energy)[-len(energy) // 8] or energy.max()
        quiet = _QUIET * np.minimum(energy, ceiling).mean()
        self.presence = (energy**2 / (energy**2 + quiet**2)).astype(np.float32)
        variances, axes = np.linalg.eigh(self.bins.covariance())
        floor = _ROUNDING * variances[:, -1:] + _SILENCE * energy.mean() + 1e-30
        levels = np.sqrt(abs(variances) + floor)[:, None, ::-1][:, :, :k]
        axes = axes[:, :, ::-1][:, :, :k]
        self._filled = abs(variances)[:, ::-1][:, :k, None] / levels.swapaxes(1, 2) ** 2
        self.L = axes * levels
        self.K = np.ascontiguousarray((axes / levels).conj().swapaxes(1, 2))
        self.bins.transform(self.K)

    def within(self, hertz: float) -> int:
        """Return the number of bins that span ``hertz``: one or more, and no more than all."""
        return min(max(round(hertz / self.spacing), 1), len(self.K))

    def unchanged(self) -> Array:
        """Return the W whose sources are the principal directions."""
        bins, k, _ = self.K.shape
        return np.tile(np.eye(k, dtype=complex), (bins, 1, 1))

    def mixing(self, W: Array) -> Array:
        """Return how each microphone hears each source, as [bin, source, microphone]."""
        return invert(W) @ self.L.swapaxes(1, 2)

    def amplitudes(self, W: Array) -> Floats:
        """Return each source's [bin, source, 1]: 1, but less where the bin is nearly empty."""
        return np.sqrt(abs(W) ** 2 @ self._filled)

    def demixing(self, taps: Floats) -> Array:
        """Return the W that does here what ``taps``, of frames no longer than these, do."""
        response = np.empty((len(self.K), *taps.shape[:2]), complex)
        for source, filters in enumerate(taps):
            padded = np.pad(filters, [(0, 0), (self.size - taps.shape[2] // 2,) * 2])
            periodic = padded[:, : self.size] + padded[:, self.size :]
            response[:, source] = fft.rfft(periodic)[:, self.band].T
        W = response @ self.L
        return W / (np.linalg.norm(W, axis=2, keepdims=True) + 1e-100)


def as_taps(response: Array, size: int) -> Floats:
    """Return filters [source, channel, 2·size] for a ``response`` from bin 0 up; lag 0 is at size.

    Multiplying each frame's spectrum and overlapping the frames is, on average over their
    positions, a convolution: with the periodic response times the window's autocorrelation.
    """
    taper = fft.fftshift(fft.irfft(abs(fft.rfft(sine_window(size), 2 * size)) ** 2))
    taps = np.empty((*response.shape[1:], 2 * size))
    for source, filters in enumerate(taps):
        filters[:] = np.tile(fft.irfft(response[:, source].T, size), 2) * (taper / taper[size])
    return taps


def _transform(x: Array, size: int, band: range, threads: int) -> tuple[Bins, Array]:
    """Return the spectra, and each frame's energy."""
    lengths = x.shape[1] / size
    wanted = int(min(OVERLAP * lengths, max(2 * lengths, _PLENTY)))
    count = FRAME_UNIT * (wanted // FRAME_UNIT + 1)
    # Frames overhang the ends, as the filter will; or in a short clip it could do anything there.
    starts = ((np.arange(count) + 0.5) / count * (x.shape[1] + 1)).astype(np.intp) - size // 2
    window = sine_window(size).astype(np.float32)
    bins = Bins(len(band), len(x), count, threads)
    target = bins.values.reshape(-1, len(x), 2, count)
    energy, batch = np.zeros(count), np.empty((_BATCH, size), np.float32)
    for first in range(0, count, _BATCH):
        chosen = slice(first, first + _BATCH)
        for index, channel in enumerate(x):
            for frame, start in zip(batch, starts[chosen].tolist(), strict=True):
                part, skip = channel[max(start, 0) : start + size], max(-start, 0)
                frame[:skip] = frame[skip + len(part) :] = 0
                frame[skip : skip + len(part)] = part
            batch *= window
            energy[chosen] += np.einsum("ft,ft->f", batch, batch)
            parts = fft.rfft(batch).view(np.float32).reshape(_BATCH, -1, 2)
            target[:, index, :, chosen] = parts[:, band.start : band.stop].transpose(1, 2, 0)
    return bins, energy
