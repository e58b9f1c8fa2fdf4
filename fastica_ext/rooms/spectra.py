"""Short-time spectra, whitened bin by bin, and the filters that their matrices stand for."""

from __future__ import annotations

import numpy as np
from scipy import fft

from .._base.types import Array, Floats
from .._room_kernels import FRAME_UNIT, Bins, invert
from .constants import TINY, TINY_FLOAT64
from .stft import sine_window

# How many frames hold each sample. No signal is rebuilt from the frames, so their spacing is free.
# An overlap of 2 loses no sound, and more helps only while a bin has few frames.
_LEAST_OVERLAP = 2
_MOST_OVERLAP = 3
_ENOUGH_FRAMES = 320
_BATCH = 16  # frames transformed at a time: a cache line of each row of a bin

_QUIET_FRAME = 0.06  # a frame with this share of the usual energy has half the weight
_LOUDEST_FRAMES = 8  # one frame in so many may hold a bang, which must not set the usual energy
_EMPTY_BIN = 1e-4  # a bin with this share of the mean power has half the weight

# Whitening does not amplify a direction whose variance is below these.
_ROUNDING = 1e-6  # of a bin's strongest direction: what float32 sums cannot resolve
_SILENCE = 1e-10  # of the mean bin's


class Spectra:
    """The STFT of ``x`` [channel, row], as the ``k`` strongest directions of each bin.

    Frames have ``size`` rows, and only the bins in ``band`` are held. A demixing W [bin, source, k]
    acts on the white z, so its rows of unit norm give sources of unit variance.

    Attributes
    ----------
    bins : Bins
        Holds z = K x, where x is a bin's vector of microphones.
    K, L : ndarray
        Each bin's whitener and its inverse: x ≈ L z.
    spacing : float
        The hertz between bins.
    frame_weights : ndarray
        How much each frame counts, from 0 to 1. Where nothing sounds, the background noise would
        pass for sources that are perfectly cancelled, and outweigh all the rest.
    """

    def __init__(self, x: Array, rate: float, size: int, band: range, k: int, threads: int) -> None:
        self.size = size
        self.band = band
        self.spacing = rate / size
        self.bins, energy = _transform(x, size, band, threads)
        self.frame_weights = _frame_weights(energy)

        variances, axes = np.linalg.eigh(self.bins.covariance())
        variances = abs(variances[:, ::-1][:, :k])
        axes = axes[:, :, ::-1][:, :, :k]
        floor = _ROUNDING * variances[:, :1] + _SILENCE * energy.mean() + TINY
        deviations = np.sqrt(variances + floor)
        self._white_variances = variances / deviations**2
        self.L = axes * deviations[:, None]
        self.K = np.ascontiguousarray((axes / deviations[:, None]).conj().swapaxes(1, 2))
        self.bins.transform(self.K)

    def bins_in(self, hertz: float) -> int:
        """Return the number of bins that span ``hertz``: one or more, and no more than all."""
        return min(max(round(hertz / self.spacing), 1), len(self.K))

    def bin_weights(self) -> Array:
        """Return [bin, 1, 1], from 0 to 1: an empty bin holds only the window's leakage."""
        power = (abs(self.L) ** 2).sum(axis=(1, 2), keepdims=True)
        return (power / (power + _EMPTY_BIN * power.mean() + TINY_FLOAT64)).astype(np.float32)

    def identity(self) -> Array:
        """Return the W whose sources are the principal directions."""
        n_bins, k, _ = self.K.shape
        return np.tile(np.eye(k, dtype=complex), (n_bins, 1, 1))

    def mixing(self, W: Array) -> Array:
        """Return how each microphone hears each source, as [bin, source, microphone]."""
        return invert(W) @ self.L.swapaxes(1, 2)

    def amplitudes(self, W: Array) -> Floats:
        """Return each source's [bin, source, 1]: 1, but less where the bin is nearly empty."""
        return np.sqrt(abs(W) ** 2 @ self._white_variances[:, :, None])

    def demixing(self, taps: Floats) -> Array:
        """Return the W that does here what ``taps``, of frames no longer than these, do."""
        n_sources, n_channels, length = taps.shape
        margin = self.size - length // 2  # so that lag 0 falls on the start of a period
        response = np.empty((len(self.K), n_sources, n_channels), complex)
        for source, filters in enumerate(taps):
            padded = np.pad(filters, [(0, 0), (margin, margin)])
            periodic = padded[:, : self.size] + padded[:, self.size :]
            response[:, source] = fft.rfft(periodic)[:, self.band].T
        W = response @ self.L
        return W / (np.linalg.norm(W, axis=2, keepdims=True) + TINY_FLOAT64)


def as_taps(response: Array, size: int) -> Floats:
    """Return filters [source, channel, 2·size] for a ``response`` from bin 0 up; lag 0 is at size.

    Multiplying each frame's spectrum and overlapping the frames is, on average over their
    positions, a convolution: with the periodic response times the window's autocorrelation.
    """
    window_power = abs(fft.rfft(sine_window(size), 2 * size)) ** 2
    autocorrelation = fft.fftshift(fft.irfft(window_power))
    taper = autocorrelation / autocorrelation[size]
    taps = np.empty((*response.shape[1:], 2 * size))
    for source, filters in enumerate(taps):
        period = fft.irfft(response[:, source].T, size)
        filters[:] = np.tile(period, 2) * taper
    return taps


def _frame_weights(energy: Floats) -> Array:
    ceiling = np.sort(energy)[-len(energy) // _LOUDEST_FRAMES] or energy.max()
    quiet = _QUIET_FRAME * np.minimum(energy, ceiling).mean()
    return (energy**2 / (energy**2 + quiet**2)).astype(np.float32)


def _frame_starts(n_rows: int, size: int) -> Array:
    """Return the first rows of evenly spread frames, as many as suit the kernels.

    Frames overhang the ends, as the filter will. Otherwise, in a short clip, nothing would
    constrain it there.
    """
    n_abutting = n_rows / size
    wanted = min(_MOST_OVERLAP * n_abutting, max(_LEAST_OVERLAP * n_abutting, _ENOUGH_FRAMES))
    n_frames = FRAME_UNIT * (int(wanted) // FRAME_UNIT + 1)
    middles = (np.arange(n_frames) + 0.5) / n_frames * (n_rows + 1)
    return middles.astype(np.intp) - size // 2


def _transform(x: Array, size: int, band: range, threads: int) -> tuple[Bins, Array]:
    """Return the spectra, and each frame's energy."""
    starts = _frame_starts(x.shape[1], size)
    n_frames = len(starts)
    window = sine_window(size).astype(np.float32)
    bins = Bins(len(band), len(x), n_frames, threads)
    target = bins.values.reshape(-1, len(x), 2, n_frames)  # [bin, channel, re or im, frame]
    energy = np.zeros(n_frames)
    batch = np.empty((_BATCH, size), np.float32)
    for first in range(0, n_frames, _BATCH):
        chosen = slice(first, first + _BATCH)
        for index, channel in enumerate(x):
            for frame, start in zip(batch, starts[chosen].tolist(), strict=True):
                _fill(frame, channel, start)
            batch *= window
            energy[chosen] += np.einsum("ft,ft->f", batch, batch)
            parts = fft.rfft(batch).view(np.float32).reshape(_BATCH, -1, 2)
            target[:, index, :, chosen] = parts[:, band.start : band.stop].transpose(1, 2, 0)
    return bins, energy


def _fill(frame: Array, channel: Array, start: int) -> None:
    """Copy the rows from ``start`` on into ``frame``, with zeros beyond the channel's ends."""
    part = channel[max(start, 0) : start + len(frame)]
    begin = max(-start, 0)
    end = begin + len(part)
    frame[:begin] = 0
    frame[begin:end] = part
    frame[end:] = 0
