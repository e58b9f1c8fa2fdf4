"""A bounded part of a recording in which something sounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Floats
from ..left_out import LeftOut
from ..preprocessing import Preprocessing, prepare
from ..preprocessing.whitening import Whitening
from ..recordings import ArrayRecording, Recording
from ..sums.stretches import runs_from
from .checks import check_finite
from .pieces import choose_pieces, equalising

_MOMENT = 0.125  # seconds
_FEW = 16  # moments
_PAUSE = 0.02  # of a loud moment's amplitude
_BANG = 4.0  # times a loud moment's amplitude
_BACKGROUND = 1.3  # times the amplitude of a quiet moment


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Stretches of a recording joined into one."""

    samples: Array  # [channel, row], float32, centred and scaled to a peak of 1
    gains: Floats  # by which quiet channels were brought up to the others
    scale: float  # samples · scale / gains + mean is in the user's units
    mean: Floats  # of each channel, in the user's units
    whitening: Whitening  # of the rows as they were read
    left_out: LeftOut


def take_excerpt(
    recording: Recording, rate: float, most: int, piece: int, candidates: int
) -> Excerpt | None:
    """Return up to ``most`` rows without long pauses, or None if nothing sounds.

    Of a longer recording they are pieces, chosen from up to ``candidates``.
    """
    n = recording.shape[0]
    moment = max(round(_MOMENT * rate), 16)
    if n <= most:
        starts, piece = np.zeros(1, np.int64), n
    else:
        piece = min(piece, most)
        starts = choose_pieces(recording, rate, piece, most // piece, candidates)
    read = ArrayRecording(recording.take(runs_from(starts, piece)), recording.resources)
    read.name = recording.name
    check_finite(read.samples, recording)
    x, origin, scale = _normalised(read.samples)
    firsts = np.arange(0, x.shape[1], moment)
    swings = np.maximum.reduceat(x, firsts, axis=1) - np.minimum.reduceat(x, firsts, axis=1)
    few = min(_FEW, len(firsts) // 4 + 1)  # loud moments, which do not set the standard
    gains = equalising(np.sort(swings)[:, -few].astype(np.float64))
    keep = _sounding(gains @ swings, few)
    if not swings[:, keep].any():
        return None
    sounding = np.repeat(keep, moment)[: x.shape[1]]
    options = Preprocessing(mask=sounding, clean=False, least_channels=1, any_shape=True)
    prepared = prepare(read, options)
    whitening, left_out = prepared.whitening, prepared.left_out._replace(masked=0)
    del read, prepared
    x -= ((whitening.mean - origin) / scale).astype(np.float32)[:, None]

    # A cut would be a click, which comes from nowhere in the room.
    cuts = [
        *(piece * (np.flatnonzero(np.diff(starts) > piece) + 1)),
        *(moment * (np.flatnonzero(np.diff(keep)) + 1)),
    ]
    ramp = np.sin(np.linspace(0, np.pi / 2, moment)) ** 2
    for cut in cuts:
        before, after = x[:, :cut][:, ::-1][:, :moment], x[:, cut : cut + moment]
        before *= ramp[: before.shape[1]]
        after *= ramp[: after.shape[1]]
    x = x.compress(sounding, axis=1)
    x *= gains[:, None].astype(np.float32)
    x /= (peak := float(max(x.max(), -x.min())))  # again, now that any bang is gone
    unit = recording.unit
    return Excerpt(x, gains, peak * scale * unit, whitening.mean * unit, whitening, left_out)


def _normalised(samples: Array) -> tuple[Array, Floats, float]:
    """Return float32 [channel, row] within ±1, and the origins and the scale that put it there."""
    # Subtracting a sample first leaves a constant channel at exactly zero.
    origin = samples[0].astype(np.float64)
    scale = max(float(column.max()) - float(column.min()) for column in samples.T) or 1.0
    x = np.empty(samples.shape[::-1], np.float32)
    for channel, column, first in zip(x, samples.T, origin, strict=True):
        np.divide(np.subtract(column, first, dtype=np.float64), scale, channel)
    return x, origin, scale


def _sounding(swing: Floats, few: int) -> Array:
    """Return which moments are worth fitting: not silence, a bang or endless background."""
    loud = np.sort(swing)[-few] or swing.max()
    keep = _distances(swing >= _PAUSE * loud) <= 1
    background = _BACKGROUND * np.sort(swing[keep])[np.count_nonzero(keep) // 4]
    if loud > 2 * background:
        # Steady sound may be noise or a source, so the part next to the events is kept.
        distances = _distances(swing > background)
        most = min(int(np.count_nonzero(distances == 0)) * 4 // 3, len(swing) - 1)
        keep &= distances <= max(np.sort(distances)[most], 2)
    if loud > background:  # or else the loud few are all that there is to separate
        keep &= swing <= _BANG * loud
    return keep


def _distances(marked: Array) -> Array:
    """Return how far each entry is from the nearest that is marked."""
    places, index = np.flatnonzero(marked), np.arange(len(marked))
    after = np.minimum(places.searchsorted(index), len(places) - 1)
    return np.minimum(abs(places[after] - index), abs(places[after - 1] - index))


def frames(x: Array, size: int, places: Floats) -> Array:
    """Return copies [channel, frame, row] of ``size`` rows of x, at ``places`` from 0 up to 1."""
    windows = np.lib.stride_tricks.sliding_window_view(x, size, axis=1)
    return windows[:, (places * windows.shape[1]).astype(np.intp)]
