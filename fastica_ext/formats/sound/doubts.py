"""Whether a separation of sound has worked, as far as its inputs and outputs show."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from ..._models import Model
from ...recordings import ArrayRecording, Recording
from ...rooms.detection import LOWEST_RATE
from ...rooms.excerpt import take_excerpt

_SECONDS, _CANDIDATES = 16, 256  # looked at, in pieces of a second, chosen from so many
_FRAME_SECONDS = 0.128
_FRAMES = 8  # to a stretch, in which one talker at a time may be expected
_BINS = 16  # to a band, which spans a few harmonics
_TOP = 8000.0  # Hz
_FAINT = 0.02  # of the loudest source's power: what is fainter is a leftover, and not judged
_SHARED = 0.11  # sources that were separated well stay below this
_LINKED = 0.06  # below this, channels have no sound in common to speak of
_STEADY = 0.25  # of its mean: a source whose loudness varies less is a machine's


class Hearing(NamedTuple):
    """What a bounded part of a recording shows of its separation."""

    nearest: tuple[int, ...]  # the channel at which each source is loudest
    doubt: str | None


def hear(fit: Model, recording: Recording, rate: int) -> Hearing | None:
    """Compare some seconds of the inputs with their sources, if there is that much sound."""
    (n, k), budget = recording.shape, recording.resources
    size = 1 << max(round(np.log2(_FRAME_SECONDS * rate)), 0)
    most = min(_SECONDS * rate, budget.count("stage", 64 * k))
    if rate < LOWEST_RATE or min(n, most) < 2 * _FRAMES * size:
        return None
    excerpt = take_excerpt(recording, rate, most, rate, _CANDIDATES)
    if excerpt is None or excerpt.samples.shape[1] < 2 * _FRAMES * size:
        return None
    x = excerpt.samples.T * (excerpt.scale / excerpt.gains)
    blocks = fit.blocks(ArrayRecording(x + excerpt.mean, budget), recording.exact_dtype)
    y = np.concatenate([block for _, block in blocks])
    bins = int(_TOP / rate * size)
    X, Y = _spectra(x, size, bins), _spectra(y, size, bins)

    # The power at each channel that a filter of each source accounts for.
    power = (abs(Y) ** 2).sum(axis=2) + 1e-30
    heard = (abs(Y @ X.conj().swapaxes(1, 2)) ** 2 / power[:, :, None]).sum(axis=0)
    loudness = power.sum(axis=0) if fit.has_levels else heard.sum(axis=1)
    judged = np.flatnonzero(loudness > _FAINT * loudness.max())
    return Hearing(tuple(heard.argmax(axis=1).tolist()), _doubt(fit, X, Y, judged))


def _doubt(fit: Model, X: Array, Y: Array, judged: Array) -> str | None:
    if len(judged) < 2:
        return None
    steady = judged[_swell(Y[:, judged]) < _STEADY] + 1
    if fit.by_loudness and len(steady) > 1:
        return (
            f"sources {', '.join(map(str, steady))} are steady, as machines are, and are probably "
            "still mixed: in a room, sounds are told apart by when they are loud"
        )
    before, after = _sharing(X).max(), _sharing(Y[:, judged])
    if after.max() > max(0.9 * before, _LINKED):
        finding = "the sources are no more independent than the inputs"
    elif after.max() > _SHARED:
        i, j = judged[list(np.unravel_index(after.argmax(), after.shape))] + 1
        finding = f"sources {i} and {j} still share some of their sound"
    else:
        return None
    return (
        f"{finding}; there may be more sounds than microphones, as in a stereo song, or they may "
        "move. Each sound needs a microphone, and must stay in its place"
    )


def _spectra(samples: Array, size: int, bins: int) -> Array:
    """Return [bin, channel, frame], of frames that do not overlap, in whole stretches."""
    count = len(samples) // (size * _FRAMES) * _FRAMES
    frames = samples[: count * size].T.reshape(-1, count, size)
    frames = (frames / (abs(frames).max() or 1.0)).astype(np.float32)
    frames *= np.sin(np.pi * (np.arange(size) + 0.5) / size)
    return np.array([np.fft.rfft(f)[:, 1:bins] for f in frames], np.complex64).transpose(2, 0, 1)


def _sharing(Z: Array) -> Floats:
    """Return, above the diagonal, how the channels' magnitudes correlate within each bin.

    A sound that is in two channels makes them rise and fall together, whatever its phases. Only
    the fine detail counts: talkers who take turns would hide it, and a band would feign it.
    """
    M = abs(Z) / np.sqrt((abs(Z) ** 2).sum(axis=(0, 2), keepdims=True) + 1e-30)
    M /= ((M**2).sum(axis=(1, 2), keepdims=True) + 1e-30) ** 0.25  # no few bins may decide
    bins, k, frames = M.shape
    M = M[: bins // _BINS * _BINS].swapaxes(0, 1).reshape(k, -1, _BINS, frames // _FRAMES, _FRAMES)
    M = M - M.mean(axis=4, keepdims=True)
    M = (M - M.mean(axis=2, keepdims=True)).reshape(k, -1)
    norms = np.linalg.norm(M, axis=1) + 1e-15
    return np.triu(M @ M.T / norms / norms[:, None], 1)


def _swell(Z: Array) -> Floats:
    """Return how much each channel's power varies from frame to frame, in eight bands."""
    power = abs(Z) ** 2
    power /= np.sqrt(power.mean(axis=2, keepdims=True) + 1e-30)
    bands = np.add.reduceat(power, np.arange(8) * len(power) // 8)
    return bands.std(axis=2).sum(axis=0) / (bands.mean(axis=2).sum(axis=0) + 1e-30)
