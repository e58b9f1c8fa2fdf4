"""Put the sources in the same order in every bin, by when they sound and where they are."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import fft

from .._room_kernels import assign, sum_nearby
from .._types import Array
from .spectra import Spectra

_TOP = 8000.0  # Hz; the bins above it follow those below, and have no say
_SEARCH_BINS = 400  # the search for a first order looks at about this many
_STARTS = 8  # bands that each seed one search
_ROUNDS = 3
_MAX_DELAY = 0.004  # seconds between neighbouring microphones
_FINER = 4  # delays are tried at this many per sample at the top frequency's rate
_NEIGHBOURS = 150.0  # Hz either side
_NEIGHBOUR_WEIGHT = 3.0
_DELAY_WEIGHT = 1.5


@dataclass(frozen=True, eq=False)
class _Cues:
    """What tells the sources apart in evenly spaced bins. An order is [bin, place] → source."""

    activity: Array  # [bin, source, frame]: its share of the power, centred, with unit norm
    phase: Array  # [bin, source, pair]: exp(i·phase difference) between neighbouring microphones
    spacing: float  # Hz

    def part(self, stop: int, step: int = 1) -> _Cues:
        activity, phase = self.activity[:stop:step], self.phase[:stop:step]
        return _Cues(np.ascontiguousarray(activity), phase.copy(), self.spacing * step)

    def agreement(self, order: Array, band: slice) -> tuple[Array, Array]:
        """Return how well each source fits each place, by activity and by delay: [bin, k, k].

        A place is described by the sources that ``order``, of the bins in ``band``, puts in it.
        """
        bins, k, frames = self.activity.shape
        chosen = np.eye(k, dtype=np.float32)[order]  # [bin, place, source]
        members = chosen.swapaxes(0, 1).reshape(k, -1)
        typical = _unit(members @ self.activity[band].reshape(-1, frames))
        by_activity = self.activity.reshape(-1, frames) @ typical.T

        # The delay that explains most of the phases is the peak of their Fourier transform.
        phases = np.zeros((k, self.phase.shape[2], band.stop), np.complex64)
        phases[:, :, band] = _ordered(self.phase[band], order).transpose(1, 2, 0)
        period = fft.next_fast_len(2 * _FINER * min(bins, int(_TOP / self.spacing) + 1), real=True)
        reach = min(int(_MAX_DELAY * self.spacing * period), period // 2)
        lags = np.arange(-reach, reach + 1)
        delays = lags[fft.irfft(phases, period)[:, :, lags].argmax(axis=2)] / period
        angles = (2 * np.pi * np.multiply.outer(np.arange(bins), delays)).astype(np.float32)
        cosines = self.phase.real[:, :, None] * np.cos(angles)[:, None]
        cosines -= self.phase.imag[:, :, None] * np.sin(angles)[:, None]
        return by_activity.reshape(bins, k, k), cosines.mean(axis=3)


def align(spectra: Spectra, W: Array, search: bool) -> Array:
    """Return ``W`` with each bin's rows reordered. Without ``search``, most must be in order."""
    cues = _find_cues(spectra, W)
    voters = slice(0, spectra.within(_TOP))
    order = np.tile(np.arange(W.shape[1]), (len(W), 1))
    if search:
        step = max(voters.stop // _SEARCH_BINS, 1)
        found = _search(cues.part(voters.stop, step))
        order = assign(np.add(*cues.agreement(found, slice(0, voters.stop, step))))

    reach = spectra.within(_NEIGHBOURS)
    for _ in range(_ROUNDS):
        by_activity, by_delay = cues.agreement(order[voters], voters)
        own = _ordered(cues.activity, order)
        nearby = sum_nearby(own, reach)
        nearby -= own
        by_neighbours = cues.activity @ _unit(nearby).swapaxes(1, 2)
        by_delay = _sharpened(by_delay, reach)
        order = assign(by_activity + _DELAY_WEIGHT * by_delay + _NEIGHBOUR_WEIGHT * by_neighbours)
    return _ordered(W, order)


def _find_cues(spectra: Spectra, W: Array) -> _Cues:
    A = spectra.mixing(W)
    loudness = np.linalg.norm(A, axis=2, keepdims=True)
    power = spectra.bins.power(W * loudness / (loudness.max(axis=1, keepdims=True) + 1e-100), 1)
    power += 1e-12  # in digital silence the shares are equal
    power /= power.sum(axis=1, keepdims=True)
    power -= (power @ spectra.presence / spectra.presence.sum())[:, :, None]
    power *= spectra.presence
    cross = A[:, :, 1:] * A[:, :, :-1].conj()
    phase = (cross / (abs(cross) + 1e-100)).astype(np.complex64)
    return _Cues(_unit(power), phase, spectra.spacing)


def _search(cues: _Cues) -> Array:
    """Return the best of the orders that grow from several bands, as in k-means."""
    bins, k, _ = cues.activity.shape
    everything, unchanged = slice(0, bins), np.tile(np.arange(k), (bins, 1))

    def settle(band: slice) -> tuple[float, Array]:
        order = assign(np.add(*cues.agreement(unchanged[band], band)))
        for _ in range(_ROUNDS):
            scores = np.add(*cues.agreement(order, everything))
            order, before = assign(scores), order
            if np.array_equal(order, before):
                break
        return float(np.trace(_ordered(scores, order), axis1=1, axis2=2).sum()), order

    width = -(-bins // _STARTS)
    bands = [slice(first, min(first + width, bins)) for first in range(0, bins, width)]
    return max(map(settle, [everything, *bands]), key=lambda run: run[0])[1]


def _sharpened(cosines: Array, reach: int) -> Array:
    """Judge a phase against the misfit that is usual near its frequency.

    Without echoes even the tiny phase differences of low notes are then decisive.
    """
    misfit = np.maximum(1 - cosines, 1e-6)
    best = np.log(np.trace(_ordered(misfit, assign(cosines)), axis1=1, axis2=2) / misfit.shape[1])
    best = best[:, None, None]
    usual = np.exp(sum_nearby(best, reach) / sum_nearby(np.ones_like(best), reach))
    return -np.log(misfit + usual)


def _ordered(values: Array, order: Array) -> Array:
    return values[np.arange(len(order))[:, None], order]


def _unit(rows: Array) -> Array:
    """Scale ``rows`` to unit norm along the last axis, in place."""
    rows *= 1 / np.sqrt(np.einsum("...t,...t", rows, rows)[..., None] + 1e-20)
    return rows
