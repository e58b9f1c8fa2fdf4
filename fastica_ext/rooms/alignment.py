"""Solve the permutation problem: put the sources in the same order in every frequency bin.

Each bin is separated by itself, so its sources come out in any order. They are sorted into slots,
one for each true source, by three cues: when they sound, their delays between neighbouring
microphones, and their level at each. As in k-means, a slot is described by the sources that are in
it, and each bin's sources are then assigned to the slots that they fit best.

An order is [bin, slot] → source. A table of scores is [bin, source, slot].
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.types import Array
from .._room_kernels import assign, sum_nearby
from . import places
from .constants import TINY_FLOAT64
from .spectra import Spectra

_SEARCH_BINS = 400  # the search for a first order looks at about this many, to bound its time
_SEED_BANDS = 8  # each seeds one search, as a narrow band is likelier to be in one order already
_ROUNDS = 3  # of describing the slots and assigning the sources, at the most
_NEARBY_HZ = 150.0  # either side: bins this close are loud at much the same times

# The weights of the cues, against 1 for the activity and level over all bins.
_DELAY_WEIGHT = 1.5
_NEARBY_WEIGHT = 3.0

_ROUNDING = 1e-5  # in float32, of the square of a sum of a few activities
_LEAST_MISFIT = 1e-6  # of a cosine from 1: float32 resolves no less
_SILENT_POWER = 1e-12  # added to each source's, so that in digital silence their shares are equal
_SILENT_NORM = 1e-20  # a squared norm that leaves the activity of a silent source at zero


class _Scores(NamedTuple):
    """How well each source fits each slot."""

    by_loudness: Array  # by its activity and its level
    by_delay: Array

    def total(self) -> Array:
        return self.by_loudness + self.by_delay


@dataclass(frozen=True, eq=False)
class _Cues:
    """What tells the sources apart, in evenly spaced bins from 0 Hz up."""

    activity: Array  # [bin, source, frame]: its share of the power, centred, with unit norm
    phases: Array  # [bin, source, pair]: exp(i·phase difference) between neighbouring microphones
    levels: Array  # [bin, source, microphone]: log amplitude, less its mean over either
    weights: Array  # [bin, 1, 1]
    spacing: float  # Hz

    def in_bins(self, bins: slice) -> _Cues:
        """Return a copy with only these bins, which start at 0 Hz."""
        return _Cues(
            self.activity[bins].copy(),
            self.phases[bins].copy(),
            self.levels[bins].copy(),
            self.weights[bins].copy(),
            self.spacing * bins.step,
        )

    def scores(self, order: Array, band: slice) -> _Scores:
        """Score all bins against the slots that ``order``, of the bins in ``band``, describes."""
        n_bins, k, n_frames = self.activity.shape
        members = np.eye(k, dtype=np.float32)[order] * self.weights[band]  # [bin, slot, source]
        by_slot = members.swapaxes(0, 1).reshape(k, -1)
        slot_activity = _normalised(by_slot @ self.activity[band].reshape(-1, n_frames))
        by_activity = self.activity.reshape(-1, n_frames) @ slot_activity.T

        # Only a microphone that is near a source hears it louder at every frequency. So small
        # differences of level do not count.
        slot_levels = (members @ self.levels[band]).sum(axis=0) / self.weights[band].sum()
        slight = places.CLEARLY_LOUDER / 2
        by_level = self.levels @ (slot_levels - slot_levels.clip(-slight, slight)).T

        slot_phases = np.zeros((band.stop, *self.phases.shape[1:]), np.complex64)
        slot_phases[band] = members @ self.phases[band]
        by_delay = places.agreement(self.phases, places.best_delays(slot_phases, self.spacing))
        return _Scores(by_activity.reshape(n_bins, k, k) + by_level, by_delay)


def align(spectra: Spectra, W: Array, search: bool) -> None:
    """Reorder each bin's rows of ``W``. Without ``search``, most must be in order already."""
    cues = _find_cues(spectra, W)
    weights = cues.weights.ravel()
    n_sounding = int(np.flatnonzero(weights >= weights.max() / 2)[-1]) + 1  # the rest are empty
    if search:
        searched = slice(0, n_sounding, max(n_sounding // _SEARCH_BINS, 1))
        found = _search(cues.in_bins(searched))
        order = assign(cues.scores(found, searched).total())
    else:
        order = _unchanged_order(cues)

    sounding = slice(0, n_sounding)
    radius = spectra.bins_in(_NEARBY_HZ)
    overlaps = cues.activity @ cues.activity.swapaxes(1, 2)
    for _ in range(_ROUNDS):
        scores = cues.scores(order[sounding], sounding)
        by_delay = _sharpened(scores.by_delay, radius)
        by_nearby = _match_nearby(cues.activity, overlaps, order, radius)
        before = order
        order = assign(scores.by_loudness + _DELAY_WEIGHT * by_delay + _NEARBY_WEIGHT * by_nearby)
        if np.array_equal(order, before):
            break
    W[:] = _ordered(W, order)


def _find_cues(spectra: Spectra, W: Array) -> _Cues:
    A = spectra.mixing(W)
    loudness = np.linalg.norm(A, axis=2, keepdims=True)
    total = (loudness**2).sum(axis=1, keepdims=True)
    share = spectra.bins.power(W * (loudness / np.sqrt(total + TINY_FLOAT64)), 1)
    share += _SILENT_POWER
    share /= share.sum(axis=1, keepdims=True)
    frame_weights = spectra.frame_weights
    share -= (share @ frame_weights / frame_weights.sum())[:, :, None]
    share *= frame_weights

    levels = places.levels(A)
    levels -= levels.mean(axis=1, keepdims=True)  # and with that, each microphone's own gain
    phases = places.phase_differences(A)
    return _Cues(_normalised(share), phases, levels, spectra.bin_weights(), spectra.spacing)


def _search(cues: _Cues) -> Array:
    """Return the best of the orders that grow from all bins, and from each of several bands."""
    n_bins = len(cues.activity)
    width = math.ceil(n_bins / _SEED_BANDS)
    seeds = [slice(0, n_bins)]
    seeds += [slice(first, min(first + width, n_bins)) for first in range(0, n_bins, width)]
    runs = (_grown_from(seed, cues) for seed in seeds)
    _, best_order = max(runs, key=lambda run: run[0])
    return best_order


def _grown_from(seed: slice, cues: _Cues) -> tuple[float, Array]:
    """Return the score and the order that result if the bins in ``seed`` are taken as they are."""
    all_bins = slice(0, len(cues.activity))
    order = assign(cues.scores(_unchanged_order(cues)[seed], seed).total())
    for _ in range(_ROUNDS):
        scores = cues.scores(order, all_bins).total()
        before = order
        order = assign(scores)
        if np.array_equal(order, before):
            break
    return float(_achieved(scores * cues.weights, order).sum()), order


def _match_nearby(activity: Array, overlaps: Array, order: Array, radius: int) -> Array:
    """Return how well each source's activity fits each slot in the other bins within ``radius``.

    That is a · (s − o) / |s − o|, where s sums a slot's activities and o is the bin's own part in
    s. With the ``overlaps`` a · o known, the large array s is only read.
    """
    sums = sum_nearby(_ordered(activity, order), radius)
    with_sums = activity @ sums.swapaxes(1, 2)
    with_own = _ordered(overlaps, order).swapaxes(1, 2)
    # |s − o|² = |s|² − o · (2s − o)
    own_part = _ordered(2 * with_sums - with_own, order).diagonal(axis1=1, axis2=2)
    squares = np.einsum("...t,...t", sums, sums) - own_part
    return (with_sums - with_own) / np.sqrt(np.maximum(squares, _ROUNDING))[:, None]


def _sharpened(cosines: Array, radius: int) -> Array:
    """Judge a phase against the misfit that is usual in the bins within ``radius``.

    Without echoes even the tiny phase differences of low notes are then decisive.
    """
    misfit = np.maximum(1 - cosines, _LEAST_MISFIT)
    log_least = np.log(_achieved(misfit, assign(cosines)))[:, None, None]
    n_nearby = sum_nearby(np.ones_like(log_least), radius)
    usual = np.exp(sum_nearby(log_least, radius) / n_nearby)  # the geometric mean
    return -np.log(misfit + usual)


def _achieved(scores: Array, order: Array) -> Array:
    """Return each bin's mean score under ``order``."""
    return np.take_along_axis(scores, order[:, None], axis=1).mean(axis=(1, 2))


def _unchanged_order(cues: _Cues) -> Array:
    n_bins, k, _ = cues.activity.shape
    return np.tile(np.arange(k), (n_bins, 1))


def _ordered(values: Array, order: Array) -> Array:
    return values[np.arange(len(order))[:, None], order]


def _normalised(rows: Array) -> Array:
    """Scale ``rows`` to unit norm along the last axis, in place."""
    rows *= 1 / np.sqrt(np.einsum("...t,...t", rows, rows)[..., None] + _SILENT_NORM)
    return rows
