"""Whether a recording's channels differ by delays and echoes, or by gains alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.types import Array, Floats
from ..recordings import as_recording
from .checks import check_rate
from .excerpt import Excerpt, frames, take_excerpt
from .unused import muted, unused_inputs

THRESHOLD = 2.5
LOWEST_RATE = 6000  # of sound; a slower recording is a sensor's, whose channels may lag too

_RATE = 16_000  # a higher one is brought down to this, so that the verdict is the same
_FRAME_SECONDS = 0.128  # long enough for bleed that is all echo, as behind a cardioid
_LATEST = 0.5  # seconds by which the echo in a call may be late, which no frame holds
_PEAK_PER_SCORE = 5.0  # standard deviations; the highest of so many lags has about 4 by chance
_MIN_FRAME = 128  # rows
_MIN_SPAN = 16  # frames
_SECONDS, _PIECES, _CANDIDATES = 8, 4, 256  # looked at, in so many pieces, chosen from so many
_MAX_VALUES = 1 << 22  # read from a recording
_DIRECTIONS = 3  # the strongest; delays show in any of them
_FLOOR = 1e-4  # of the mean power: below it lie rounding and the window's leakage
_LIGHT = 0.95  # of a Gaussian's fourth moment
_SLIGHT = 0.02  # of a frame's power
_CAP = 8.0  # on one bin's t², so that a few bins cannot decide


def needs_room(X: Any, rate: float) -> bool:
    """Return whether a recording should be separated with `fit_room`.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels), or anything else that `ica` takes
        The microphones' samples, of which a bounded part is read.
    rate : float
        Samples per second.

    Returns
    -------
    bool
        True if `delay_score` is above 2.5.
    """
    return any(score > THRESHOLD for score in _scores(X, rate))


def delay_score(X: Any, rate: float) -> float:
    """Weigh the evidence that the channels differ by more than gains.

    Independent sources under a real mixing matrix have real cross-spectra. The score compares
    the imaginary part at each frequency with its own sampling noise. It is also high if one
    channel holds another's sound up to half a second late, as in a call.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels), or anything else that `ica` takes
        The microphones' samples, of which a bounded part is read.
    rate : float
        Samples per second.

    Returns
    -------
    float
        About 1 or less for an instantaneous mixture, and up to 8 for one made in a room. It is 0
        where there is nothing to go by: under a quarter of a second or 2,048 rows of sound, no
        two channels that differ, test waves, or a rate below 6 kHz, which is not that of sound.
    """
    return max(_scores(X, rate), default=0.0)


def _scores(X: Any, rate: float) -> Iterator[float]:
    """Yield the scores of short delays and of a late echo, or none if there is nothing to go by."""
    check_rate(rate)
    recording = as_recording(X)
    n, k = recording.shape
    least = max(_MIN_SPAN * _MIN_FRAME, int(rate / 4))
    if n < least or k < 2 or rate < LOWEST_RATE:
        return
    recording = muted(recording, unused_inputs(recording, rate))
    affordable = min(_MAX_VALUES, recording.resources.count("block", 16)) // k
    most = max(min(int(_SECONDS * rate), affordable), 2 * least)
    if not (excerpt := take_excerpt(recording, rate, most, most // _PIECES, _CANDIDATES)):
        return
    z = _white(excerpt)
    if len(z) < 2 or z.shape[1] < least or _light_tailed(z, _MIN_FRAME):
        return
    if rate > _RATE:
        rows = z.shape[1] // _MIN_FRAME * _MIN_FRAME
        z = np.fft.irfft(np.fft.rfft(z[:, :rows]), round(rows * _RATE / rate)) * (_RATE / rate)
    # Differencing keeps rumble from drowning the rest, and leaves the cross-spectra's phases.
    z = np.diff(z, prepend=z[:, :1]).astype(np.float32)
    rate = min(rate, _RATE)
    size = _power_of_two(min(_FRAME_SECONDS * rate, z.shape[1] / _MIN_SPAN))
    repetition = _repetition(z, size)
    yield _score(z, size, repetition)
    yield min(_late_echo(z, rate) / _PEAK_PER_SCORE / float(repetition.mean()), _CAP)


def _late_echo(z: Array, rate: float) -> float:
    """Return how far one late arrival stands out in the cross-correlations, in deviations.

    The imaginary part of a cross-spectrum is the odd part of the correlation, which instantaneous
    mixing leaves at zero. Only signs count, or two clicks would pass for a sound and its echo.
    """
    rows = z.shape[1] // _MIN_FRAME * _MIN_FRAME
    Z = np.fft.rfft(np.sign(z[:, :rows]))
    i, j = np.triu_indices(len(z), 1)
    odd = np.fft.irfft(1j * np.sign((Z[i] * Z[j].conj()).imag))
    late = odd[:, int(_FRAME_SECONDS * rate / 4) : int(_LATEST * rate)]
    return float((abs(late).max(axis=1) / (late.std(axis=1) + 1e-30)).max())


def _score(z: Array, size: int, repetition: Floats) -> float:
    """Return the mean evidence of a delay in frames of ``size`` rows."""
    evidence = np.minimum(_imaginary_parts(z, size) / repetition, _CAP)
    # Sound may fill only the lower part of the spectrum. A mean over fewer bins is noisier, so
    # each is marked down by three standard errors.
    tops = size // 2 >> np.arange(int(np.log2(max(size // _MIN_FRAME, 1))) + 2)
    return float(max(0, *(np.cumsum(evidence)[tops - 1] / tops - 3 * np.sqrt(3 / tops))))


def _white(excerpt: Excerpt) -> Array:
    """Return the strongest directions, with unit variance."""
    K = excerpt.whitening.matrix[:_DIRECTIONS] / excerpt.gains
    z = (K / abs(K).max(axis=1, keepdims=True)).astype(np.float32) @ excerpt.samples
    return z / z.std(axis=1, keepdims=True)


def _repetition(z: Array, size: int) -> Floats:
    """Return for each bin how many times over its frames show the same sound.

    A loop repeats its chance phases until they stand out as a delay would. Played m times, it
    has its power in one line of every m, which raises the mean square of the power m-fold.
    The harmonics of periodic sources are discounted alike.
    """
    finer = z.shape[1] // size
    X = np.fft.rfft(z[:, : finer * size])[:, 1:]
    power = (X.real**2 + X.imag**2).sum(axis=0, dtype=np.float64).reshape(-1, 2 * finer)
    unevenness = (power**2).mean(axis=1) / (power.mean(axis=1) ** 2 + 1e-60)  # up to 2 by chance
    return np.repeat(np.maximum(2 * unevenness - 3, 1), 2)


def _imaginary_parts(z: Array, size: int) -> Floats:
    """Return for each bin t² = (Σq)² / Σq², where q is a frame's imaginary cross-spectrum."""
    count = 2 * z.shape[1] // size - 1
    # Uneven steps keep a periodic signal from showing every frame the same phase.
    steps = np.arange(count)
    X = _spectra(z, size, (steps + steps**2 * 0.6180339887 % 1 / 2) / count)
    X = np.ascontiguousarray(X.transpose(2, 0, 1)[1:], np.complex64)  # [bin, channel, frame]

    # A real whitening of each bin and a unit length for each frame let quiet sources count too.
    parts = X.view(np.float32)
    variances, axes = np.linalg.eigh(parts @ parts.swapaxes(1, 2) / count)
    floor = _FLOOR * (variances.mean() + variances[:, -1:]) + 1e-30
    whitener = axes / np.sqrt(abs(variances) + floor)[:, None] @ axes.swapaxes(1, 2)
    U = (whitener @ parts).view(np.complex64)
    lengths = (U.real**2 + U.imag**2).sum(axis=1, keepdims=True) + np.float32(0.01)
    i, j = np.triu_indices(len(z), 1)
    q = (U[:, i] * U[:, j].conj()).imag / lengths
    q /= abs(q) + _SLIGHT  # nearly its sign, so that faint bleed counts as much as loud
    return (q.sum(axis=2) ** 2).sum(axis=1) / ((q**2).sum(axis=(1, 2)) + 1)


def _light_tailed(z: Array, size: int) -> bool:
    """Return whether white samples have clearly less kurtosis (Mardia's) than Gaussian ones.

    Test waves do, and their edges may keep in step as if one were a delayed copy of another.
    Sound in a room does not, and the room model could do nothing with it.
    """
    k = len(z)
    squares = (z**2).sum(axis=0)[: z.shape[1] // size * size].reshape(-1, size)
    sounding = squares[np.ptp(squares, axis=1) > 0]
    return (sounding**2).sum() * sounding.size * k <= _LIGHT * (k + 2) * sounding.sum() ** 2


def _spectra(z: Array, size: int, places: Floats) -> Array:
    return np.fft.rfft(frames(z, size, places) * np.hanning(size).astype(np.float32))


def _power_of_two(most: float) -> int:
    return 1 << int(np.log2(most))
