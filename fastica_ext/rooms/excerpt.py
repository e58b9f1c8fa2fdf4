"""A bounded part of a recording in which something sounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Recording
from .checks import check_finite

_CANDIDATES = 2048  # pieces whose loudness is probed
_PROBES = 64  # rows looked at in each
_AUDIBLE = 0.03  # of a loud piece's amplitude
_PAUSE = 0.02  # of a loud moment's amplitude
_BANG = 4.0  # times a loud moment's amplitude
_BACKGROUND = 1.3  # times the amplitude of a quiet moment
_MOMENTS = 32  # in a piece
_DEAD = 1e-4  # of the loudest channel's amplitude
_COPY = 1e-6  # a direction with this variance, among channels of variance 1, is rounding


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Stretches of a recording joined into one."""

    samples: Array  # [channel, row], float32, centred and scaled to a peak of 1
    mean: Floats  # of each channel, in the user's units

    def directions(self) -> tuple[Floats, Floats]:
        """Return each channel's amplitude, and a whitener without dead or copied channels."""
        x = self.samples.astype(np.float64)
        C = x @ x.T / x.shape[1]
        levels = np.sqrt(C.diagonal())
        gains = np.divide(1, levels, np.zeros_like(levels), where=levels > _DEAD * levels.max())
        variances, axes = np.linalg.eigh(gains[:, None] * C * gains)
        live = variances > _COPY
        return levels, (axes[:, live] / np.sqrt(variances[live])).T[::-1] * gains


def take_excerpt(recording: Recording, most: int, piece: int) -> Excerpt:
    """Return up to ``most`` rows without long pauses: of a longer recording, in pieces."""
    n, k = recording.shape
    moment = max(piece // _MOMENTS, 16)
    if n <= most:
        starts, piece = np.zeros(1, np.int64), n
    else:
        piece = min(piece, most)
        starts = _audible_pieces(recording, piece, most // piece)
    x = _read(recording, starts, np.arange(piece)).reshape(k, -1)
    # Subtracting a sample first leaves a constant channel at exactly zero.
    origin = x[:, :1].copy()
    x -= origin
    x /= (scale := max(x.max(), -x.min()) or 1.0)
    sounding = _sounding(x, moment)
    x -= (mean := x.mean(axis=1, keepdims=True, where=sounding))

    # A cut would be a click, which comes from nowhere in the room.
    cuts = [
        *(piece * (np.flatnonzero(np.diff(starts) > piece) + 1)),
        *(np.flatnonzero(np.diff(sounding)) + 1),
    ]
    ramp = np.sin(np.linspace(0, np.pi / 2, moment)) ** 2
    for cut in cuts:
        before, after = x[:, :cut][:, ::-1][:, :moment], x[:, cut : cut + moment]
        before *= ramp[: before.shape[1]]
        after *= ramp[: after.shape[1]]
    offset = (origin + scale * mean)[:, 0] * recording.unit
    x = x.compress(sounding, axis=1)
    x /= max(x.max(), -x.min()) or 1.0  # again, now that any bang is gone
    return Excerpt(x.astype(np.float32), offset)


def _audible_pieces(recording: Recording, piece: int, count: int) -> Array:
    """Return the first rows of ``count`` pieces, spread over those that are not quiet."""
    whole = recording.shape[0] // piece
    candidates = min(whole, _CANDIDATES, count * piece // _PROBES)  # no dearer than the pieces
    starts = piece * _spread(whole, max(candidates, count))
    probes = _read(recording, starts, np.arange(_PROBES) * piece // _PROBES)
    loudness = abs(probes - probes[:, :, :1]).mean(axis=(0, 2))
    ranked = np.argsort(-loudness, kind="stable")
    # The loudest few may be all the sound there is, or only slammed doors: they are always taken,
    # and the next one sets the standard for the others.
    loudest, rest = np.split(ranked, [count // 4])
    audible = np.count_nonzero(loudness[rest] > _AUDIBLE * loudness[rest[0]])
    wanted = count - len(loudest)
    pool = np.sort(rest[: max(audible, wanted)])
    return np.sort(starts[np.r_[loudest, pool[_spread(len(pool), wanted)]]])


def _sounding(x: Floats, moment: int) -> Array:
    """Return which rows are worth fitting: not silence, a bang or endless background."""
    firsts = np.arange(0, x.shape[1], moment)
    swing = (np.maximum.reduceat(x, firsts, axis=1) - np.minimum.reduceat(x, firsts, axis=1)).sum(0)
    # Here too, a few loud moments do not set the standard.
    loud = np.sort(swing)[-min(_MOMENTS // 2, len(swing) // 4 + 1)] or swing.max()
    keep = _distances(swing >= _PAUSE * loud) <= 1
    background = _BACKGROUND * np.sort(swing[keep])[np.count_nonzero(keep) // 4]
    if loud > 2 * background:
        # Steady sound may be noise or a source, so the part next to the events is kept.
        distances = _distances(swing > background)
        most = min(int(np.count_nonzero(distances == 0)) * 4 // 3, len(swing) - 1)
        keep &= distances <= max(np.sort(distances)[most], 2)
    if loud > background:  # or else the loud few are all that there is to separate
        keep &= swing <= _BANG * loud
    return np.repeat(keep, moment)[: x.shape[1]]


def _distances(marked: Array) -> Array:
    """Return how far each entry is from the nearest that is marked."""
    return abs(np.arange(len(marked))[:, None] - np.flatnonzero(marked)).min(axis=1)


def _spread(total: int, count: int) -> Array:
    """Return ``count`` evenly spaced numbers below ``total``."""
    return (2 * np.arange(count, dtype=np.int64) + 1) * total // (2 * count)


def _read(recording: Recording, starts: Array, offsets: Array) -> Floats:
    """Return [channel, start, offset]."""
    rows = (starts[:, None] + offsets).ravel()
    samples = recording.take(rows)
    check_finite(samples, rows, recording.name)
    return samples.T.astype(np.float64, order="C").reshape(-1, len(starts), len(offsets))


def frames(x: Array, size: int, places: Floats) -> Array:
    """Return copies [channel, frame, row] of ``size`` rows of x, at ``places`` from 0 up to 1."""
    windows = np.lib.stride_tricks.sliding_window_view(x, size, axis=1)
    return windows[:, (places * windows.shape[1]).astype(np.intp)]
