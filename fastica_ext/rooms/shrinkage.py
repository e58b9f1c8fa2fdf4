"""Filter a microphone only where that is seen to help.

A track with a microphone of its own is y = x − b, where b is the filters' estimate of the bleed.
They were fitted on long frames. Where there is little bleed, or it always comes with the owner's
sound as in a drum kit, b is mostly error: the owner's sound, smeared over the length of a frame.
Short frames show this, since they can tell the owner's pauses, in which x is the bleed itself.
The track becomes x − g b, with a gain g from 0 to 1 at each frequency.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .._base.types import Array, Floats
from .convolution import Convolution
from .stft import short_frame, stft

_STRETCHES = 8  # that are judged, spread evenly, to bound the time
_STRETCH_SECONDS = 4
_MIN_FRAMES = 16  # with fewer, nothing can be judged

# The share of the microphone's power in the owner's pauses that b explains.
_CHANCE = 0.05  # up to this it is no evidence, and the microphone stays as it is
# From some share on, b is bleed beyond doubt. That depends on the mean slope of x on b: for talkers
# it is 1, and what b leaves is noise or sway; for drums it is under 0.8, as b is partly error.
_MEAN_SLOPES = (0.8, 0.95)
_PROVEN = (0.75, 0.15)  # the shares at those slopes
# Noise and chance leave the slope a little under 1 where b is right. A gain of 0.9 would leave a
# tenth of the bleed's amplitude, so from here on all of b is taken.
_NEARLY_ALL = 0.9

# Bleed is a faint copy of the other tracks. In rooms, its strength at one frequency was at most
# 15 dB above the usual. What is stronger is the owner's, such as the ringing of a tom.
_IMPLAUSIBLE = 30.0

_VOTE_POWER = 0.25  # of a bin's power: low, so that only empty bins lose their say in the usual

_TINY = 1e-20  # keeps silence from dividing by zero; its inverse, times a power, fits float32


def unfiltered(microphones: Array, channels: int, length: int) -> Floats:
    """Return the taps [track, channel, lag] whose tracks are just these microphones."""
    taps = np.zeros((len(microphones), channels, length))
    taps[np.arange(len(microphones)), microphones, length // 2] = 1
    return taps


def shrink(taps: Floats, microphones: Array, x: Array, rate: float) -> None:
    """Shrink, in place, what each track's ``taps`` take from its microphone in ``x``."""
    x = _stretches(x, round(_STRETCH_SECONDS * rate))
    size, length = short_frame(rate), taps.shape[2]
    if x.shape[1] < _MIN_FRAMES * size:
        return
    every_few = x[:, :: size // 8]  # enough rows for a median, and far quicker than all
    x = x - np.median(every_few, axis=1, keepdims=True)  # so that pauses are at zero
    tracks = [stft(track, size) for track in _filtered(taps, x)]
    all_power = np.sum([np.abs(Y) ** 2 for Y in tracks], axis=0)

    for filters, microphone, Y in zip(taps, microphones, tracks, strict=True):
        gains = _gains(stft(x[microphone], size), Y, all_power)
        finer = np.interp(fft.rfftfreq(length), fft.rfftfreq(size), gains)
        # Without the microphone itself the filters give −b, which is what the gains act on.
        filters[microphone, length // 2] -= 1
        filters[:] = fft.irfft(finer * fft.rfft(filters), length)
        filters[microphone, length // 2] += 1


def _stretches(x: Array, rows: int) -> Array:
    """Return evenly spread stretches of so many ``rows``, joined, or all of a short ``x``."""
    if x.shape[1] <= _STRETCHES * rows:
        return x
    starts = np.linspace(0, x.shape[1] - rows, _STRETCHES).astype(int)
    return np.hstack([x[:, start : start + rows] for start in starts])


def _filtered(taps: Floats, x: Array) -> Array:
    """Return the tracks [track, row]."""
    size = fft.next_fast_len(3 * taps.shape[2], real=True)
    convolution = Convolution(taps, np.zeros(len(x), x.dtype), size, x.dtype)
    return np.hstack([part.T for part in [*convolution.push(x.T), *convolution.flush()]])


def _gains(X: Array, Y: Array, all_power: Array) -> Floats:
    """Return each bin's g, from [frame, bin] of a microphone, its track and all tracks' power."""
    B = X - Y
    bleed, own = np.abs(B) ** 2, np.abs(Y) ** 2
    # A frame counts less once the track is louder than the bleed usually is. Neighbouring bins
    # share in that, or else the frames in which b cancels by chance would count the most.
    nearby = own.copy()
    nearby[:, 1:] += own[:, :-1]
    nearby[:, :-1] += own[:, 1:]
    weights = 1 / (nearby / 3 + bleed.mean(axis=0) + _TINY)

    # Weighted least squares of x on b.
    cross = (weights * (X * B.conj()).real).sum(axis=0, dtype=float)
    slope = cross / ((weights * bleed).sum(axis=0, dtype=float) + _TINY)
    explained = slope * cross / ((weights * np.abs(X) ** 2).sum(axis=0, dtype=float) + _TINY)
    amplitudes = np.sqrt(bleed.sum(axis=0, dtype=float)) + _TINY
    proven = np.interp(np.average(slope, weights=amplitudes), _MEAN_SLOPES, _PROVEN)
    sureness = np.clip((explained - _CHANCE) / (proven - _CHANCE), 0, 1)
    gains = np.clip(slope * sureness / _NEARLY_ALL, 0, 1)
    # A single bin that departs from both of its neighbours does so by chance.
    gains = np.median(sliding_window_view(np.pad(gains, 1, "reflect"), 3), axis=1)
    return gains * _plausibility(bleed, np.maximum(all_power - own, 0))


def _plausibility(bleed: Array, others: Array) -> Floats:
    """Return a gain for each bin, which is under 1 if the others cannot account for the bleed."""
    others_power = others.sum(axis=0, dtype=float) + _TINY
    # The strength in the frames that hold the estimate's power.
    weights = bleed / (bleed.max(axis=0) + _TINY)
    strength = (weights * bleed).sum(axis=0, dtype=float) + _TINY
    strength /= (weights * others).sum(axis=0, dtype=float) + _TINY
    # Empty bins, as above the band of a telephone, say nothing of the usual strength.
    order = np.argsort(strength)
    votes = np.cumsum(others_power[order] ** _VOTE_POWER)
    usual = strength[order[votes.searchsorted(votes[-1] / 2)]]
    return np.minimum(_IMPLAUSIBLE * usual / strength, 1) ** 2
