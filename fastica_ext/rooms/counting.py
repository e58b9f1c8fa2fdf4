"""How many sources there are, from the directions that the microphones' signals span.

A source that keeps its place is one direction at each frequency, but only in frames that are longer
than its echoes. In shorter frames the echoes fill further directions. So a direction that keeps its
power when the frames grow belongs to a source, and one that fades held another source's echoes.
A source 15 dB or more below the others may be taken for their echoes, and a steady one for noise.
"""

from __future__ import annotations

import numpy as np
from scipy import fft

from .._base.types import Array, Floats
from .constants import TINY

_SHORT_SECONDS = 0.256
_LONGER = 16  # times: 4 s outlast the echoes of any room that can be separated
_MIN_SPAN = 2.5  # long frames in the sound; in a short clip both kinds of frame shrink
_LONG_OVERLAP = 3  # long frames that hold each sample, since there are so few
_MIN_FRAME = 64  # rows
_LOWEST_HZ = 100.0  # below lies rumble
_HIGHEST_HZ = 4000.0  # above lies often only hiss
_FLATTENING = 0.75  # a bin is divided by this power of its own, so that no few bins decide

# Sources kept a third of their power or more, and echoes in a measured office a sixth or less.
_LASTING = 0.25

# Steady noise lasts too. It is what a direction holds in the quietest frames of each band.
_BAND_BINS = 32
_QUIET_SHARE = 0.05  # of the frames
_QUIET_POWER = 0.63  # of its mean: what noise in so many bins has in those frames
_LOUDEST_NOISE = 0.03  # of all power; a steady sound that is louder is a source


def count_lasting(x: Array, rate: float) -> int:
    """Return how many directions of ``x`` [channel, row] hold a source, and not echoes or noise.

    A faint source among many may be missed, since there are few long frames to tell it by.
    """
    channels, rows = x.shape
    size = int(min(_SHORT_SECONDS * rate, rows / (_MIN_SPAN * _LONGER)))
    size = fft.next_fast_len(max(size, 1), real=True)
    hertz = fft.rfftfreq(size, 1 / rate)
    band = (hertz > _LOWEST_HZ) & (hertz < _HIGHEST_HZ)
    if size < _MIN_FRAME or not band.any():  # nothing shows that any direction is spare
        return channels

    short = _principal_power(_spectra(x, size, band, folds=1, hop=size))
    long_hop = _LONGER * size // _LONG_OVERLAP
    long = _principal_power(_spectra(x, size, band, folds=_LONGER, hop=long_hop))
    is_faint = _floor(short) < _LOUDEST_NOISE * short.mean(axis=2).sum()
    short, long = _flattened(short), _flattened(long)
    noise = np.where(is_faint, _floor(short), 0)
    in_short = short.mean(axis=2).sum(axis=0) - noise
    in_long = long.mean(axis=2).sum(axis=0) - noise
    lasts = (in_long > _LASTING * in_short) & (in_short > noise)
    lasts[0] = True  # there is sound, so there is a source
    return int(np.logical_and.accumulate(lasts).sum())  # up to the first that fades


def _spectra(x: Array, size: int, band: Array, folds: int, hop: int) -> Array:
    """Return [bin, channel, frame] for frames of ``folds · size`` rows, in the bins of ``size``.

    Summing a frame's folds before the transform gives every ``folds``-th bin of its spectrum.
    """
    length = folds * size
    window = np.hanning(length).astype(np.float32).reshape(folds, size)
    spectra = []
    for channel in x:
        padded = np.pad(channel, hop)  # so that the window does not hide the ends
        frames = np.lib.stride_tricks.sliding_window_view(padded, length)[::hop]
        folded = np.einsum("tfr,fr->tr", frames.reshape(-1, folds, size), window)
        spectra.append(fft.rfft(folded)[:, band].T)
    return np.stack(spectra, axis=1)


def _principal_power(X: Array) -> Array:
    """Return [bin, direction, frame]: the power in each bin's directions, the strongest first."""
    covariance = X @ X.conj().swapaxes(1, 2)
    _, axes = np.linalg.eigh(covariance.astype(complex))
    projection = axes[:, :, ::-1].conj().swapaxes(1, 2).astype(X.dtype)
    return np.abs(projection @ X) ** 2


def _flattened(power: Array) -> Array:
    """Return the power with a flatter spectrum, and a sum of 1 in the mean frame."""
    by_bin = power.mean(axis=2, dtype=float).sum(axis=1)
    weights = (by_bin + TINY) ** -_FLATTENING
    weights /= weights @ by_bin + TINY
    return power * weights[:, None, None].astype(power.dtype)


def _floor(power: Array) -> Floats:
    """Return the power of each direction's steady noise."""
    bands = np.add.reduceat(power, np.arange(0, len(power), _BAND_BINS))
    return np.quantile(bands, _QUIET_SHARE, axis=2).sum(axis=0) / _QUIET_POWER
