"""Inputs to which nothing is connected. They hold only hiss or hum, which is no source.

Such an input takes no part in the choice of model, the fit, the search for clocks or the warnings.
Among tracks with a microphone each, or beside a single microphone, it passes as it is. An array or
an instantaneous mixture gives no source for it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Recording
from ..sums.stretches import runs_from
from .checks import check_finite
from .constants import TINY
from .stft import short_frame, stft

MOMENTS = 128  # short frames, spread over the recording, in which the channels are compared
_MIN_MOMENTS = 16  # with fewer, steady noise cannot be told from a sound
_BYTES_PER_SAMPLE = 48  # for a moment's float64 copies and its spectra

_FAINT = 0.01  # of the loudest channel's power, in the loud moments of each
# Loud moments are at most this much above quiet ones in hiss or hum. In speech, or in the bleed of
# speech, they are a hundred times above.
_STEADY = 3.0
_QUIET_SHARE = 0.25  # of the moments, which leaves room for some silence at the ends
_CLICKS = 2  # the loudest moments, which may hold a click of the recorder
_RELATED = 0.2  # of a channel's power: if another explains more, the two hear the same sound
_SOUNDING = 10.0  # times the noise's usual swing; that of hours of hiss stays within 2


class Muted(Recording):
    """``parent`` with zeros in some ``channels``, which every fit then leaves out as flat."""

    def __init__(self, parent: Recording, channels: tuple[int, ...]) -> None:
        self._parent, self._muted = parent, channels
        self.shape, self.dtype, self.unit = parent.shape, parent.dtype, parent.unit
        self.resources, self.name, self.in_memory = parent.resources, parent.name, parent.in_memory

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield copies of the parent's blocks."""
        for start, samples in self._parent.blocks():
            yield start, self._mute(samples.copy(order="K"))

    def take(self, rows: Array) -> Array:
        """Return a readable copy of the given rows."""
        return self._mute(self._parent.take(rows))

    def _mute(self, samples: Array) -> Array:
        samples[:, self._muted] = 0
        return samples


def muted(recording: Recording, channels: tuple[int, ...]) -> Recording:
    """Return the recording with zeros in these channels, if there are any."""
    return Muted(recording, channels) if channels else recording


def unused_inputs(recording: Recording, rate: float) -> tuple[int, ...]:
    """Return the channels that are faint and steady, and have no sound in common with another.

    This goes by some moments of the recording, and so may miss a rare sound.
    """
    x = _moments(recording, rate)
    return () if x is None else _unused_in(x)


def unused_throughout(recording: Recording, rate: float) -> tuple[int, ...]:
    """Return those of the `unused_inputs` in which nothing ever sounds. This may read it all."""
    x = _moments(recording, rate)
    if x is None:
        return ()
    usual_swings = np.median(np.ptp(x, axis=2), axis=1)
    suspects = _unused_in(x)
    del x
    if not suspects:
        return ()

    def is_quiet(block: Array, channel: int) -> bool:
        samples = np.ascontiguousarray(block[:, channel])  # far quicker to search
        swing = float(samples.max()) - float(samples.min())
        return bool(swing < _SOUNDING * usual_swings[channel])

    for _, block in recording.blocks():
        suspects = tuple(channel for channel in suspects if is_quiet(block, channel))
        if not suspects:
            break
    return suspects


def _unused_in(x: Array) -> tuple[int, ...]:
    """Return the unused inputs among frames [channel, moment, row], which are overwritten."""
    x /= np.abs(x).max() or 1.0
    x -= x.mean(axis=2, keepdims=True)
    suspects = np.flatnonzero(only_noise(x.var(axis=2)))
    if not len(suspects):
        return ()
    X = stft(x, x.shape[2])[:, :, 0]  # [channel, moment, bin]
    X /= np.abs(X).max(axis=(1, 2), keepdims=True) + TINY
    power = (np.abs(X) ** 2).sum(axis=1)
    others = np.delete(np.arange(len(X)), suspects)

    def is_related(channel: int) -> bool:
        # A filter of channel y explains |Σ x y*|² / Σ |y|² of x in each bin.
        cross = np.abs((X[others] * X[channel].conj()).sum(axis=1)) ** 2
        explained = (cross / (power[others] + TINY)).sum(axis=1)
        return bool(explained.max() > _RELATED * power[channel].sum())

    return tuple(channel for channel in suspects.tolist() if not is_related(channel))


def _moments(recording: Recording, rate: float) -> Array | None:
    """Return frames [channel, moment, row], or None if there are too few."""
    n_rows, channels = recording.shape
    size = short_frame(rate)
    affordable = recording.resources.count("stage", _BYTES_PER_SAMPLE * channels * size)
    count = min(MOMENTS, n_rows // size, affordable)
    if count < _MIN_MOMENTS:
        return None
    starts = np.linspace(0, n_rows - size, count).astype(np.int64)
    x = recording.take(runs_from(starts, size)).T.astype(float, order="C")
    check_finite(x, recording)
    return x.reshape(channels, count, size)


def only_noise(powers: Floats) -> Array:
    """Return which channels are faint and steady, given their powers [channel, moment].

    Steady noise is suspect only beside a sound that comes and goes. Silence is not noise.
    """
    loud = np.sort(powers)[:, -1 - _CLICKS]
    quiet = np.quantile(powers, _QUIET_SHARE, axis=1)
    steady = loud < _STEADY * quiet
    return steady & (loud < _FAINT * loud[~steady].max(initial=0))
