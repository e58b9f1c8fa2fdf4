"""Whether a recording's channels differ by delays and echoes, or by gains alone."""

from __future__ import annotations

import numpy as np

from .._types import Array, Floats
from ..recordings import Recording
from .checks import check_rate
from .excerpt import Excerpt, take_excerpt

THRESHOLD = 2.0

_FRAME_SECONDS = 0.064
_FRAMES = 192  # at most
_MIN_FRAMES = 32
_MIN_FRAME = 128  # rows
_MAX_FRAME = 4096
_DIRECTIONS = 3  # the strongest; delays show in any of them
_MAX_VALUES = 1 << 21  # read from a recording
_FLOOR = 1e-4  # of the mean power: below it lie rounding and the window's leakage
_LIGHT = 0.95  # of a Gaussian's fourth moment
_CAP = 8.0  # on one bin's score, so that a few bins cannot decide
_LINES = 0.04  # a band whose lower quartile has less than this of its mean power is a few lines


def needs_room(recording: Recording, rate: float) -> bool:
    """Return whether a recording should be separated with `fit_room`.

    Parameters
    ----------
    recording : Recording
        The microphones' samples, of which a bounded part is read.
    rate : float
        Samples per second.

    Returns
    -------
    bool
        True if `delay_score` is above 2.
    """
    return delay_score(recording, rate) > THRESHOLD


def delay_score(recording: Recording, rate: float) -> float:
    """Weigh the evidence that the channels differ by more than gains.

    Independent sources under a real mixing matrix have real cross-spectra. The score compares
    the imaginary part at each frequency with its own sampling noise.

    Parameters
    ----------
    recording : Recording
        The microphones' samples, of which a bounded part is read.
    rate : float
        Samples per second.

    Returns
    -------
    float
        About 1 or less for an instantaneous mixture, and up to 8 for one made in a room. It is 0
        where there is nothing to compare: under a quarter of a second or 2,048 rows, no two
        channels that differ, or test waves.
    """
    check_rate(rate)
    n, k = recording.shape
    if n < _MIN_FRAMES * _MIN_FRAME // 2 or n < rate / 4 or k < 2:
        return 0.0
    most = max(min(_MAX_VALUES, recording.resources.memory // 64) // k, _MIN_FRAMES * _MIN_FRAME)
    size = np.clip(
        _FRAME_SECONDS * rate, _MIN_FRAME, min(_MAX_FRAME, 2 * min(n, most) / _MIN_FRAMES)
    )
    size = 1 << int(np.log2(size))
    excerpt = take_excerpt(recording, min(most, _FRAMES * size // 2), 16 * size)
    whitener = excerpt.directions()[1][:_DIRECTIONS].astype(np.float32)
    if len(whitener) < 2:
        return 0.0
    z = np.tensordot(whitener, excerpt.samples, 1)
    if _light_tailed(z, size):
        return 0.0
    # Differencing keeps rumble from drowning the rest, and leaves the cross-spectra's phases.
    white = Excerpt(np.diff(z, prepend=z[:, :, :1]), excerpt.mean)
    scores = np.minimum(_imaginary_scores(white, size), _CAP) * _continuous(white, size)
    # Sound may fill only the lower part of the spectrum. A mean of fewer bins is noisier, and is
    # marked down by three standard errors.
    counts = size // 2 >> np.arange(int(np.log2(size // _MIN_FRAME)) + 2)
    return float(max(0, *(np.cumsum(scores)[counts - 1] / counts - 3 * np.sqrt(3 / counts))))


def _light_tailed(z: Array, size: int) -> bool:
    """Return whether white samples have clearly less kurtosis (Mardia's) than Gaussian ones.

    Test waves do, and their edges may keep in step as if one were a delayed copy of another.
    Sound in a room does not, and the room model could do nothing with it.
    """
    k = len(z)
    squares = (z**2).sum(axis=0).ravel()
    frames = squares[: len(squares) // size * size].reshape(-1, size)
    sounding = frames[np.ptp(frames, axis=1) > 0]
    return (sounding**2).sum() * sounding.size * k <= _LIGHT * (k + 2) * sounding.sum() ** 2


def _imaginary_scores(white: Excerpt, size: int) -> Floats:
    """Return for each bin (Σq)² / Σq², where q is a frame's imaginary cross-spectrum."""
    count = 2 * white.length // size - white.samples.shape[1]
    # Uneven steps keep a periodic signal from showing every frame the same phase.
    steps = np.arange(count)
    places = (steps + steps**2 * 0.6180339887 % 1 / 2) / count
    X = _spectra(white.frames(size, places)).transpose(2, 0, 1)[1:]
    X = np.ascontiguousarray(X, np.complex64)  # [bin, channel, frame]

    # A real whitening of each bin and a unit length for each frame let quiet sources count too.
    parts = X.view(np.float32)
    variances, axes = np.linalg.eigh(parts @ parts.swapaxes(1, 2) / count)
    floor = _FLOOR * (variances.mean() + variances[:, -1:])
    parts = (axes / np.sqrt(abs(variances) + floor)[:, None]).swapaxes(1, 2) @ parts
    U = parts.view(np.complex64)
    lengths = (U.real**2 + U.imag**2).sum(axis=1, keepdims=True) + np.float32(0.01)
    i, j = np.triu_indices(U.shape[1], 1)
    q = (U[:, i] * U[:, j].conj()).imag / lengths
    return (q.sum(axis=2) ** 2).sum(axis=1) / ((q**2).sum(axis=(1, 2)) + 0.25)


def _continuous(white: Excerpt, size: int) -> Array:
    """Return for each bin whether its spectrum, seen more finely, is more than a few lines.

    Periodic sources that share a harmonic keep their phase there, just as a delay would.
    """
    finer = min(white.samples.shape[2] // size, 32)
    count = white.length // (finer * size)
    X = _spectra(white.frames(finer * size, (np.arange(count) + 0.5) / count))
    power = (X.real**2 + X.imag**2).sum(axis=(0, 1))[1:].reshape(-1, 8 * finer)
    quartile = np.partition(power, 2 * finer, axis=1)[:, 2 * finer]
    return np.repeat(quartile > _LINES * power.mean(axis=1), 8)


def _spectra(frames: Array) -> Array:
    return np.fft.rfft(frames * np.hanning(frames.shape[2]).astype(np.float32))
