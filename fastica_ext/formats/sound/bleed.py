"""How much of the other tracks is left in each, estimated from the tracks alone.

Each of two measures overstates the bleed where the other does not, so their harmonic mean is
taken, which follows the lesser:

- Where one track is loud and the owner of another pauses, that one holds only bleed. The low ratios
  of their powers thus show the leak. Sounds that never pause look like a leak too.
- A sound that is in two tracks makes their spectrograms rise and fall together. So do two sounds
  that start together, as drums do, and a little bleed is lost in the chance correlation.

The estimate is good to 5 or 10 dB; bench/room_quality.py compares it with the truth.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from ...rooms.constants import TINY

BAND_BINS = 4  # about 60 Hz, which share one leak

_LOUD_SHARE = 1 / 8  # of a band's cells: these hold nearly all of a track's power
_LOW_RATIOS = 0.25  # of that power lies in cells with a lower ratio than the one that is taken
# In a band where the other holds only the track's own bleed, the ratio is high and is no leak.
_MOST_OVER_USUAL = 5.0  # times the median over the bands
_TILE_FRAMES = 4  # about a syllable, within which rises and falls are compared
_TILE_BINS = 16  # about 250 Hz, which holds a harmonic of most voices

_LEAST_SHOWN = 0.005  # so little bleed may leave no correlation
_CHANCE_CORRELATION = 0.03  # well separated talkers and drums reached about this


class _Scale(NamedTuple):
    """The bleed that each measure stands for, fitted to scenes whose true bleed is known."""

    per_ratio: float
    per_correlation: float


# In a room the low ratios miss the echoes that follow a sound, and only a part of the bleed follows
# its source's fine detail.
_ROOM_SCALE = _Scale(per_ratio=26.0, per_correlation=9.0)
# A third sound in both of two instantaneous tracks has a little more power than their correlation.
_INSTANT_SCALE = _Scale(per_ratio=1.0, per_correlation=1.3)

# A track whose power varies by less than this share of its mean is steady, as a machine is.
_STEADY_VARIATION = 0.25
_VARIATION_BANDS = 8  # few, so that each averages out the chance variation of single bins


class Bleed(NamedTuple):
    """What the tracks hold of one another."""

    shares: Floats  # [track, other]: the other's power in the track, as a share of the track's
    leaks: Floats  # [track, other, band]: the same as a share of the other's power in that band

    def decibels(self) -> Floats:
        """Return each track's bleed against its power; NaN if it is silent or the only one."""
        total = np.minimum(self.shares.sum(axis=1), 1)
        return 10 * np.log10(np.where(total > 0, total, np.nan))


def estimate_bleed(power: Array, in_room: bool) -> Bleed:
    """Estimate it from the spectrograms [track, frame, bin] of either model's tracks."""
    scale = _ROOM_SCALE if in_room else _INSTANT_SCALE
    n_tracks, _, n_bins = power.shape
    power = power[:, :, : n_bins // BAND_BINS * BAND_BINS]
    by_band = power.swapaxes(1, 2).reshape(n_tracks, n_bins // BAND_BINS, -1)
    band_power = by_band.sum(axis=2, dtype=float)
    total = band_power.sum(axis=1) + TINY
    leaks = scale.per_ratio * _low_ratios(by_band)
    by_pauses = (leaks * band_power).sum(axis=2) / total[:, None]

    correlations = _correlations(power).clip(min=0)
    by_detail = scale.per_correlation * correlations + _LEAST_SHOWN
    if in_room:  # steady sounds cannot have been separated, but show no correlation
        steady = is_steady(power)
        by_detail[np.ix_(steady, steady)] = 1
    shares = 2 * by_pauses * by_detail / (by_pauses + by_detail)
    leaks *= (shares / (by_pauses + TINY))[:, :, None]

    # A sound without a track of its own is in several, and need not be in their owners' pauses.
    # It cannot be more of a loud track than the whole of a faint one.
    proven = scale.per_correlation * (correlations - _CHANCE_CORRELATION)
    shared = np.minimum(proven, 1) * np.minimum(total / total[:, None], 1)
    np.fill_diagonal(shared, 0)
    return Bleed(np.maximum(shares, shared), leaks)


def is_steady(power: Array) -> Array:
    """Return whether each spectrogram [track, frame, bin] hardly varies over time."""
    # The spectrum is whitened halfway, so that a few loud bins do not decide.
    power = power / np.sqrt(power.mean(axis=1, keepdims=True) + TINY)
    band_starts = np.arange(_VARIATION_BANDS) * power.shape[2] // _VARIATION_BANDS
    bands = np.add.reduceat(power, band_starts, axis=2)
    return bands.std(axis=1).sum(axis=1) < _STEADY_VARIATION * bands.mean(axis=1).sum(axis=1)


def _low_ratios(power: Array) -> Floats:
    """Return [track, other, band]: a low quantile of track / other where the other is loud."""
    n_tracks, n_bands, n_cells = power.shape
    n_loud = max(int(_LOUD_SHARE * n_cells), 1)
    bands = np.arange(n_bands)[:, None]
    low = np.zeros((n_tracks, n_tracks, n_bands))
    for other, cells in enumerate(power):
        loudest = np.argpartition(cells, -n_loud)[:, -n_loud:]
        loud = cells[bands, loudest]
        ratios = power[:, bands, loudest] / (loud.astype(float) + TINY)
        order = np.argsort(ratios)
        weight_below = loud[bands, order].cumsum(axis=2)
        rank = (weight_below < _LOW_RATIOS * weight_below[:, :, -1:]).sum(axis=2, keepdims=True)
        chosen = np.take_along_axis(order, rank, axis=2)
        low[:, other] = np.take_along_axis(ratios, chosen, axis=2)[:, :, 0] * loud.any(axis=1)
        low[other, other] = 0
    return np.minimum(low, _MOST_OVER_USUAL * np.median(low, axis=2, keepdims=True))


def _correlations(power: Array) -> Floats:
    """Return how the fine detail of each two tracks' magnitudes correlates.

    The coarse shape is taken out of each tile first. Over time, talkers who take turns would
    correlate negatively, and hide a shared sound. Over frequency, any two sounds that start
    together would correlate across the band, and pass for one.
    """
    n_tracks, n_frames, n_bins = power.shape
    power = power / (power.mean(axis=(1, 2), keepdims=True) + TINY)
    # The spectrum is whitened halfway, so that a few loud bins do not decide.
    power /= np.sqrt(power.sum(axis=(0, 1)) + TINY)
    n_stretches, n_bands = n_frames // _TILE_FRAMES, n_bins // _TILE_BINS
    magnitudes = np.sqrt(power[:, : n_stretches * _TILE_FRAMES, : n_bands * _TILE_BINS])
    tiles = magnitudes.reshape(n_tracks, n_stretches, _TILE_FRAMES, n_bands, _TILE_BINS)
    tiles -= tiles.mean(axis=2, keepdims=True)  # each bin's mean over the tile's frames
    tiles -= tiles.mean(axis=4, keepdims=True)  # each frame's mean over the tile's bins
    detail = tiles.reshape(n_tracks, -1)
    products = (detail @ detail.T).astype(float)
    norms = np.sqrt(products.diagonal() + TINY)
    return products / norms / norms[:, None]
