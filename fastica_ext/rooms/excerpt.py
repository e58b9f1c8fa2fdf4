"""A bounded part of a recording in which something sounds.

Silence, isolated bangs and most of any long stretch of steady background are cut out. That is
judged moment by moment, by the swing from the lowest sample to the highest.
"""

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
from .pieces import choose_pieces, equalising_gains

_MOMENT_SECONDS = 0.125  # about a syllable
_MIN_MOMENT = 16  # rows, however low the rate

# The very loudest moments may be bangs. So a loud moment is that of this rank, or in a short clip
# the one a quarter of the way down.
_LOUD_RANK = 16
_PAUSE = 0.02  # of a loud moment's swing
_BANG = 4.0  # times a loud moment's swing
_BACKGROUND = 1.3  # times the swing of a quiet moment, which is the lower quartile
_EVENT = 2.0  # times the background: with loud moments above this, sounds come and go

# Steady sound may be noise or a source, so the part of it that is next to the events is kept.
_BACKGROUND_KEPT = 3  # one moment for so many of the events'
_MIN_MARGIN = 2  # moments either side of an event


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
    recording: Recording, rate: float, max_rows: int, piece: int, candidates: int
) -> Excerpt | None:
    """Return up to ``max_rows`` without long pauses, or None if nothing sounds.

    Of a longer recording they are pieces of ``piece`` rows, chosen from up to ``candidates``.
    """
    if recording.shape[0] <= max_rows:
        piece = recording.shape[0]
        starts = np.zeros(1, np.int64)
    else:
        piece = min(piece, max_rows)
        starts = choose_pieces(recording, rate, piece, max_rows // piece, candidates)
    read = ArrayRecording(recording.take(runs_from(starts, piece)), recording.resources)
    read.name = recording.name
    check_finite(read.samples, recording)
    x, origin, scale = _normalised(read.samples)

    moment = max(round(_MOMENT_SECONDS * rate), _MIN_MOMENT)
    edges = np.arange(0, x.shape[1], moment)
    swings = np.maximum.reduceat(x, edges, axis=1) - np.minimum.reduceat(x, edges, axis=1)
    loud_rank = min(_LOUD_RANK, len(edges) // 4 + 1)
    gains = equalising_gains(np.sort(swings)[:, -loud_rank].astype(np.float64))
    kept_moments = _worth_fitting(gains @ swings, loud_rank)
    if not swings[:, kept_moments].any():
        return None
    kept_rows = np.repeat(kept_moments, moment)[: x.shape[1]]

    options = Preprocessing(mask=kept_rows, clean=False, least_channels=1, any_shape=True)
    prepared = prepare(read, options)
    whitening = prepared.whitening
    left_out = prepared.left_out._replace(masked=0)
    del read, prepared
    x -= ((whitening.mean - origin) / scale).astype(np.float32)[:, None]

    between_pieces = piece * (np.flatnonzero(np.diff(starts) > piece) + 1)
    between_moments = moment * (np.flatnonzero(np.diff(kept_moments)) + 1)
    _fade(x, np.concatenate([between_pieces, between_moments]), moment)
    x = x.compress(kept_rows, axis=1)
    x *= gains[:, None].astype(np.float32)
    peak = float(max(x.max(), -x.min()))  # anew, now that any bang is gone
    x /= peak
    unit = recording.unit
    return Excerpt(x, gains, peak * scale * unit, whitening.mean * unit, whitening, left_out)


def _normalised(samples: Array) -> tuple[Array, Floats, float]:
    """Return float32 [channel, row] within ±1, and the origins and the scale that put it there."""
    # Subtracting a sample first leaves a constant channel at exactly zero.
    origin = samples[0].astype(np.float64)
    scale = max(float(column.max()) - float(column.min()) for column in samples.T) or 1.0
    x = np.empty(samples.shape[::-1], np.float32)
    for channel, column, first in zip(x, samples.T, origin, strict=True):
        np.divide(np.subtract(column, first, dtype=np.float64), scale, out=channel)
    return x, origin, scale


def _fade(x: Array, cuts: Array, n_rows: int) -> None:
    """Fade out before each cut and in after it. A click would come from nowhere in the room."""
    ramp = np.sin(np.linspace(0, np.pi / 2, n_rows)) ** 2
    for cut in cuts:
        before = x[:, :cut][:, ::-1][:, :n_rows]
        after = x[:, cut : cut + n_rows]
        before *= ramp[: before.shape[1]]
        after *= ramp[: after.shape[1]]


def _worth_fitting(swing: Floats, loud_rank: int) -> Array:
    """Return which moments are neither silence, nor a bang, nor endless background."""
    loud = np.sort(swing)[-loud_rank] or swing.max()
    keep = _distances(swing >= _PAUSE * loud) <= 1  # a sound's echoes last into the next moment
    background = _BACKGROUND * np.sort(swing[keep])[np.count_nonzero(keep) // 4]
    if loud > _EVENT * background:
        distances = _distances(swing > background)
        n_events = int(np.count_nonzero(distances == 0))
        n_kept = min(n_events + n_events // _BACKGROUND_KEPT, len(swing) - 1)
        keep &= distances <= max(np.sort(distances)[n_kept], _MIN_MARGIN)
    if loud > background:  # or else the loud few are all that there is to separate
        keep &= swing <= _BANG * loud
    return keep


def _distances(is_marked: Array) -> Array:
    """Return how far each entry is from the nearest that is marked."""
    marked = np.flatnonzero(is_marked)
    index = np.arange(len(is_marked))
    after = np.minimum(marked.searchsorted(index), len(marked) - 1)
    return np.minimum(abs(marked[after] - index), abs(marked[after - 1] - index))
