"""Whether a recording's channels differ by delays and echoes, or by gains alone.

Independent sources under a real mixing matrix have real cross-spectra, and a delay makes them
complex. So the test asks at each frequency whether the imaginary part keeps its sign from frame to
frame. An echo that is too late for a frame shows as a peak in the cross-correlation instead.

A room clip of two seconds or less may pass for instantaneous, and an instantaneous mixture that is
heavily clipped may pass for a room.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._base.types import Array, Floats
from ..recordings import Recording, as_recording
from .checks import check_rate
from .constants import TINY
from .excerpt import take_excerpt
from .unused import muted, unused_inputs

LOWEST_RATE = 6000  # of sound; a slower recording is a sensor's, whose channels may lag too

_ROOM_SCORE = 2.5  # an instantaneous mixture scores about 1 or less
_MAX_SCORE = 8.0  # also of one bin, so that a few bins cannot decide

# The excerpt that is tested.
_SECONDS = 8
_PIECES = 4
_CANDIDATES = 256
_MAX_VALUES = 1 << 22  # read from a recording, however many its channels
_BYTES_PER_VALUE = 16
_DIRECTIONS = 3  # the strongest; delays show in any of them
_MAX_RATE = 16_000  # a higher one is brought down to this, so that the verdict is the same

_FRAME_SECONDS = 0.128  # long enough for bleed that is all echo, as behind a cardioid
# With less sound than these, there is nothing to go by.
_MIN_FRAME = 128  # rows
_MIN_FRAMES = 16
_MIN_SECONDS = 0.25

_EARLIEST_ECHO = _FRAME_SECONDS / 4  # seconds: the frames show any earlier one
_LATEST_ECHO = 0.5  # seconds by which the echo in a call may be late
_PEAK_PER_SCORE = 5.0  # standard deviations; the highest of so many lags has about 4 by chance

_WHITENING_FLOOR = 1e-4  # of the mean power: below it lie rounding and the window's leakage
_QUIET_FRAME = 0.01  # of a white direction's power: a fainter frame is not raised to unit length
_SLIGHT_PART = 0.02  # of a frame's power: a larger imaginary part counts by its sign alone
_EVIDENCE_VARIANCE = 3  # allowed for one bin's t² by chance; that of χ² with one degree is 2
_STANDARD_ERRORS = 3  # by which a mean over the bins is marked down
_LIGHT_TAILS = 0.95  # of a Gaussian's fourth moment
_GOLDEN_RATIO = 0.6180339887  # less 1: its multiples fall into no period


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
    return any(score > _ROOM_SCORE for score in _scores(X, rate))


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
    z = _white_excerpt(as_recording(X), rate)
    if z is None or _is_light_tailed(z):
        return
    if rate > _MAX_RATE:
        z = _downsampled(z, rate)
        rate = _MAX_RATE
    # Differencing keeps rumble from drowning the rest, and leaves the cross-spectra's phases.
    z = np.diff(z, prepend=z[:, :1]).astype(np.float32)
    longest = min(_FRAME_SECONDS * rate, z.shape[1] / _MIN_FRAMES)
    size = 1 << int(np.log2(longest))
    repetition = _repetition(z, size)
    yield _short_delays(z, size, repetition)
    yield min(_late_echo(z, rate) / _PEAK_PER_SCORE / float(repetition.mean()), _MAX_SCORE)


def _white_excerpt(recording: Recording, rate: float) -> Array | None:
    """Return the strongest directions [direction, row], or None if there is too little to test."""
    n_rows, n_channels = recording.shape
    min_rows = max(_MIN_FRAMES * _MIN_FRAME, int(_MIN_SECONDS * rate))
    if n_rows < min_rows or n_channels < 2 or rate < LOWEST_RATE:
        return None
    recording = muted(recording, unused_inputs(recording, rate))
    n_values = min(_MAX_VALUES, recording.resources.count("block", _BYTES_PER_VALUE))
    max_rows = min(int(_SECONDS * rate), n_values // n_channels)
    max_rows = max(max_rows, 2 * min_rows)  # half may be pauses
    excerpt = take_excerpt(recording, rate, max_rows, max_rows // _PIECES, _CANDIDATES)
    if excerpt is None or excerpt.whitening.rank < 2 or excerpt.samples.shape[1] < min_rows:
        return None
    K = excerpt.whitening.matrix[:_DIRECTIONS] / excerpt.gains
    K /= abs(K).max(axis=1, keepdims=True)  # so that any units fit float32
    z = K.astype(np.float32) @ excerpt.samples
    return z / z.std(axis=1, keepdims=True)


def _is_light_tailed(z: Array) -> bool:
    """Return whether white samples have clearly less kurtosis (Mardia's) than Gaussian ones.

    Test waves do, and their edges may keep in step as if one were a delayed copy of another.
    Sound in a room does not, and the room model could do nothing with it.
    """
    k = len(z)
    squares = (_whole_frames(z) ** 2).sum(axis=0).reshape(-1, _MIN_FRAME)
    sounding = squares[np.ptp(squares, axis=1) > 0]
    # For Gaussian samples, E[|z|⁴] / E[|z|²]² = (k + 2) / k.
    fourth_moment = (sounding**2).sum() * sounding.size
    return bool(fourth_moment * k <= _LIGHT_TAILS * (k + 2) * sounding.sum() ** 2)


def _downsampled(z: Array, rate: float) -> Array:
    z = _whole_frames(z)
    n_rows = round(z.shape[1] * _MAX_RATE / rate)
    return np.fft.irfft(np.fft.rfft(z), n_rows) * (_MAX_RATE / rate)


def _whole_frames(z: Array) -> Array:
    return z[:, : z.shape[1] // _MIN_FRAME * _MIN_FRAME]


def _repetition(z: Array, size: int) -> Floats:
    """Return for each bin how many times over its frames show the same sound.

    A loop repeats its chance phases until they stand out as a delay would. Played m times, it
    has its power in one line of every m, which raises the mean square of the power m-fold.
    The harmonics of periodic sources are discounted alike.
    """
    lines_per_bin = z.shape[1] // size
    X = np.fft.rfft(z[:, : lines_per_bin * size])[:, 1:]
    power = (X.real**2 + X.imag**2).sum(axis=0, dtype=np.float64)
    power = power.reshape(-1, 2 * lines_per_bin)  # two bins at a time
    unevenness = (power**2).mean(axis=1) / (power.mean(axis=1) ** 2 + TINY**2)
    # Chance gives an unevenness of up to 2, which must count as once.
    repetition = np.maximum(2 * unevenness - 3, 1)
    return np.repeat(repetition, 2)


def _short_delays(z: Array, size: int, repetition: Floats) -> float:
    """Return the mean evidence of a delay in frames of ``size`` rows.

    Sound may fill only the lower part of the spectrum, so the lower half, quarter and so on are
    tried too. A mean over fewer bins is noisier, and is marked down by more.
    """
    evidence = np.minimum(_imaginary_parts(z, size) / repetition, _MAX_SCORE)
    n_halvings = int(np.log2(max(size // _MIN_FRAME, 1))) + 1
    n_bins = (size // 2) >> np.arange(n_halvings + 1)
    means = np.cumsum(evidence)[n_bins - 1] / n_bins
    errors = np.sqrt(_EVIDENCE_VARIANCE / n_bins)
    return max(float((means - _STANDARD_ERRORS * errors).max()), 0.0)


def _imaginary_parts(z: Array, size: int) -> Floats:
    """Return for each bin t² = (Σq)² / Σq², where q is a frame's imaginary cross-spectrum."""
    # A real whitening of each bin and a unit length for each frame let quiet sources count too.
    U = _whitened_by_real_matrices(_spectra(z, size))
    lengths = (U.real**2 + U.imag**2).sum(axis=1, keepdims=True) + np.float32(_QUIET_FRAME)
    i, j = np.triu_indices(len(z), 1)
    q = (U[:, i] * U[:, j].conj()).imag / lengths
    q /= abs(q) + _SLIGHT_PART  # nearly its sign, so that faint bleed counts as much as loud
    return (q.sum(axis=2) ** 2).sum(axis=1) / ((q**2).sum(axis=(1, 2)) + 1)


def _spectra(z: Array, size: int) -> Array:
    """Return [bin, direction, frame] without the bin at 0 Hz. Frames overlap by about half."""
    n_frames = 2 * z.shape[1] // size - 1
    # Uneven steps keep a periodic signal from showing every frame the same phase.
    steps = np.arange(n_frames)
    jitter = (steps**2 * _GOLDEN_RATIO) % 1 / 2
    windows = sliding_window_view(z, size, axis=1)
    starts = ((steps + jitter) / n_frames * windows.shape[1]).astype(np.intp)
    X = np.fft.rfft(windows[:, starts] * np.hanning(size).astype(np.float32))
    return np.ascontiguousarray(X.transpose(2, 0, 1)[1:], np.complex64)


def _whitened_by_real_matrices(X: Array) -> Array:
    """Whiten each bin of [bin, direction, frame] so that real cross-spectra stay real."""
    parts = X.view(np.float32)  # the real and imaginary parts count as frames of their own
    variances, axes = np.linalg.eigh(parts @ parts.swapaxes(1, 2) / X.shape[2])
    floor = _WHITENING_FLOOR * (variances.mean() + variances[:, -1:]) + TINY
    deviations = np.sqrt(abs(variances) + floor)
    whitener = (axes / deviations[:, None]) @ axes.swapaxes(1, 2)
    return (whitener @ parts).view(np.complex64)


def _late_echo(z: Array, rate: float) -> float:
    """Return how far one late arrival stands out in the cross-correlations, in deviations.

    The imaginary part of a cross-spectrum is the odd part of the correlation, which instantaneous
    mixing leaves at zero. Only signs count, or two clicks would pass for a sound and its echo.
    """
    Z = np.fft.rfft(np.sign(_whole_frames(z)))
    i, j = np.triu_indices(len(z), 1)
    odd = np.fft.irfft(1j * np.sign((Z[i] * Z[j].conj()).imag))
    late = odd[:, int(_EARLIEST_ECHO * rate) : int(_LATEST_ECHO * rate)]
    peaks = abs(late).max(axis=1) / (late.std(axis=1) + TINY)
    return float(peaks.max())
