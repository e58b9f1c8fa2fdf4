"""A bounded part of a recording in which something sounds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._types import Array, Floats
from ..recordings import Recording
from .checks import check_finite

_CANDIDATES = 2048  # pieces whose loudness is probed
_PROBES = 64  # rows looked at in each
_AUDIBLE = 0.1  # of a loud piece's amplitude
_DEAD = 1e-4  # of the loudest channel's amplitude
_COPY = 1e-6  # a direction with this variance, among channels of variance 1, is rounding


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Pieces of equal length, centred and scaled to a peak near 1."""

    samples: Array  # [channel, piece, row], float32
    mean: Floats  # of each channel, in the user's units

    @property
    def length(self) -> int:
        """The rows in all pieces."""
        return int(self.samples[0].size)

    def frames(self, size: int, places: Floats) -> Array:
        """Return [channel, frame, row]: frames inside the pieces, at ``places`` from 0 up to 1."""
        windows = sliding_window_view(self.samples, size, axis=2)
        _, pieces, starts, _ = windows.shape
        piece, start = np.divmod((places * (pieces * starts)).astype(np.intp), starts)
        return windows[:, piece, start]

    def directions(self) -> tuple[Floats, Floats]:
        """Return each channel's amplitude, and a whitener without dead or copied channels."""
        x = self.samples.reshape(len(self.samples), -1).astype(np.float64)
        C = x @ x.T / self.length
        levels = np.sqrt(C.diagonal())
        gains = np.divide(1, levels, np.zeros_like(levels), where=levels > _DEAD * levels.max())
        variances, axes = np.linalg.eigh(gains[:, None] * C * gains)
        live = variances > _COPY
        return levels, (axes[:, live] / np.sqrt(variances[live])).T[::-1] * gains


def take_excerpt(recording: Recording, most: int, piece: int) -> Excerpt:
    """Return all of a recording of up to ``most`` rows, or else that many in pieces."""
    n, k = recording.shape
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
    x -= (mean := x.mean(axis=1, keepdims=True))
    offset = (origin + scale * mean)[:, 0] * recording.unit
    return Excerpt(x.astype(np.float32).reshape(k, -1, piece), offset)


def _audible_pieces(recording: Recording, piece: int, count: int) -> Array:
    """Return the first rows of ``count`` pieces, spread over those that are not quiet."""
    n = recording.shape[0]
    starts = np.linspace(0, n - piece, min(n // piece, _CANDIDATES)).astype(np.int64)
    probes = _read(recording, starts, np.arange(_PROBES) * piece // _PROBES)
    loudness = abs(probes - probes[:, :, :1]).mean(axis=(0, 2))
    ranked = np.argsort(-loudness, kind="stable")
    # Not the loudest piece, which may be a slammed door.
    audible = np.count_nonzero(loudness > _AUDIBLE * loudness[ranked[count // 4]])
    pool = np.sort(ranked[: max(audible, count)])
    return starts[pool[np.linspace(0, len(pool) - 1, count).round().astype(np.intp)]]


def _read(recording: Recording, starts: Array, offsets: Array) -> Floats:
    """Return [channel, start, offset]."""
    rows = (starts[:, None] + offsets).ravel()
    samples = recording.take(rows)
    check_finite(samples, rows, recording.name)
    return samples.T.astype(np.float64, order="C").reshape(-1, len(starts), len(offsets))
