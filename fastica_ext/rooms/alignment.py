"""Put the sources in the same order in every bin, by when they sound and where they are.

An order is [bin, place] → source. A table of scores is [bin, source, place].
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._base.types import Array
from .._room_kernels import assign, sum_nearby
from . import places
from .spectra import Spectra

_SEARCH_BINS = 400  # the search for a first order looks at about this many
_STARTS = 8  # bands that each seed one search
_ROUNDS = 3
_ROUNDING = 1e-5  # in float32, of the square of a sum of a few activities
_NEARBY = 150.0  # Hz either side
_DELAY_WEIGHT, _NEARBY_WEIGHT = 1.5, 3.0  # against 1 for the activity over all bins


@dataclass(frozen=True, eq=False)
class _Cues:
    """What tells the sources apart, in evenly spaced bins from 0 Hz up."""

    activity: Array  # [bin, source, frame]: its share of the power, centred, with unit norm
    phase: Array  # [bin, source, pair]: exp(i·phase difference) between neighbouring microphones
    level: Array  # [bin, source, microphone]: log amplitude, less its mean over either
    vote: Array  # [bin, 1, 1]
    spacing: float  # Hz

    def part(self, stop: int, step: int) -> _Cues:
        arrays = (self.activity, self.phase, self.level, self.vote)
        activity, phase, level, vote = (values[:stop:step].copy() for values in arrays)
        return _Cues(activity, phase, level, vote, self.spacing * step)

    def scores(self, order: Array, band: slice) -> tuple[Array, Array]:
        """Return how well each source fits each place, by activity and level, and by delay.

        A place is described by the sources that ``order``, of the bins in ``band``, puts in it.
        """
        bins, k, frames = self.activity.shape
        members = np.eye(k, dtype=np.float32)[order] * self.vote[band]  # [bin, place, source]
        typical = members.swapaxes(0, 1).reshape(k, -1) @ self.activity[band].reshape(-1, frames)
        by_activity = self.activity.reshape(-1, frames) @ _unit(typical).T

        # Only a microphone that is near a source hears it louder at every frequency.
        usual = (members @ self.level[band]).sum(axis=0) / self.vote[band].sum()
        by_level = self.level @ (usual - usual.clip(-places.CLEARLY / 2, places.CLEARLY / 2)).T

        weighted = np.zeros((band.stop, *self.phase.shape[1:]), np.complex64)
        weighted[band] = members @ self.phase[band]
        by_delay = places.agreement(self.phase, places.best_delays(weighted, self.spacing))
        return by_activity.reshape(bins, k, k) + by_level, by_delay


def align(spectra: Spectra, W: Array, search: bool) -> None:
    """Reorder each bin's rows of ``W``. Without ``search``, most must be in order already."""
    cues = _find_cues(spectra, W)
    vote = cues.vote.ravel()
    top = int(np.flatnonzero(vote >= vote.max() / 2)[-1]) + 1
    order = np.tile(np.arange(W.shape[1]), (len(W), 1))
    if search:
        step = max(top // _SEARCH_BINS, 1)
        found = _search(cues.part(top, step))
        order = assign(np.add(*cues.scores(found, slice(0, top, step))))

    reach = spectra.within(_NEARBY)
    overlaps = cues.activity @ cues.activity.swapaxes(1, 2)
    for _ in range(_ROUNDS):
        by_activity, by_delay = cues.scores(order[:top], slice(0, top))
        by_delay = _sharpened(by_delay, reach)
        by_nearby = _match_nearby(cues.activity, overlaps, order, reach)
        before = order
        order = assign(by_activity + _DELAY_WEIGHT * by_delay + _NEARBY_WEIGHT * by_nearby)
        if np.array_equal(order, before):
            break
    W[:] = _ordered(W, order)


def _find_cues(spectra: Spectra, W: Array) -> _Cues:
    A = spectra.mixing(W)
    loudness = np.linalg.norm(A, axis=2, keepdims=True)
    total = (loudness**2).sum(axis=1, keepdims=True)
    share = spectra.bins.power(W * (loudness / np.sqrt(total + 1e-100)), 1)
    share += 1e-12  # in digital silence the shares are equal
    share /= share.sum(axis=1, keepdims=True)
    share -= (share @ spectra.presence / spectra.presence.sum())[:, :, None]
    share *= spectra.presence
    level = places.levels(A)
    level -= level.mean(axis=1, keepdims=True)  # and with that, each microphone's own gain
    return _Cues(_unit(share), places.phases(A), level, places.votes(spectra.L), spectra.spacing)


def _search(cues: _Cues) -> Array:
    """Return the best of the orders that grow from several bands, as in k-means."""
    bins, k, _ = cues.activity.shape
    everything, unchanged = slice(0, bins), np.tile(np.arange(k), (bins, 1))

    def settle(band: slice) -> tuple[float, Array]:
        order = assign(np.add(*cues.scores(unchanged[band], band)))
        for _ in range(_ROUNDS):
            scores = np.add(*cues.scores(order, everything))
            order, before = assign(scores), order
            if np.array_equal(order, before):
                break
        return float(_achieved(scores * cues.vote, order).sum()), order

    width = -(-bins // _STARTS)
    bands = [slice(first, min(first + width, bins)) for first in range(0, bins, width)]
    return max(map(settle, [everything, *bands]), key=lambda run: run[0])[1]


def _match_nearby(activity: Array, overlaps: Array, order: Array, reach: int) -> Array:
    """Return how well each source's activity fits each place in the other bins within reach.

    That is a · (s − o) / |s − o|, where s sums a place's activities and o is the bin's own part in
    s. With the ``overlaps`` a · o known, the large array s is only read.
    """
    sums = sum_nearby(_ordered(activity, order), reach)
    with_sums = activity @ sums.swapaxes(1, 2)
    with_own = _ordered(overlaps, order).swapaxes(1, 2)
    # |s − o|² = |s|² − o · (2s − o)
    own_part = _ordered(2 * with_sums - with_own, order).diagonal(axis1=1, axis2=2)
    squares = np.einsum("...t,...t", sums, sums) - own_part
    return (with_sums - with_own) / np.sqrt(np.maximum(squares, _ROUNDING))[:, None]


def _sharpened(cosines: Array, reach: int) -> Array:
    """Judge a phase against the misfit that is usual near its frequency.

    Without echoes even the tiny phase differences of low notes are then decisive.
    """
    misfit = np.maximum(1 - cosines, 1e-6)
    least = np.log(_achieved(misfit, assign(cosines)))[:, None, None]
    usual = np.exp(sum_nearby(least, reach) / sum_nearby(np.ones_like(least), reach))
    return -np.log(misfit + usual)


def _achieved(scores: Array, order: Array) -> Array:
    """Return each bin's mean score under ``order``."""
    return np.take_along_axis(scores, order[:, None], axis=1).mean(axis=(1, 2))


def _ordered(values: Array, order: Array) -> Array:
    return values[np.arange(len(order))[:, None], order]


def _unit(rows: Array) -> Array:
    """Scale ``rows`` to unit norm along the last axis, in place."""
    rows *= 1 / np.sqrt(np.einsum("...t,...t", rows, rows)[..., None] + 1e-20)
    return rows
