"""Which pieces of a long recording are fitted: those with sound, and a fair share of everyone's."""

from __future__ import annotations

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Recording
from .checks import check_finite

_PROBES = 64  # pairs of rows looked at in each piece
_GAP = 1 / 2000  # seconds between a pair, whose difference hears voices and not rumble
_AUDIBLE = 0.03  # of a loud piece's amplitude
_MAX_BOOST = 10.0  # of a quiet channel's amplitude; a fainter one may hold only hiss
_ROUNDS = 6
_RIDGE = 0.01  # of the mean variance: a direction weaker than this is nobody's


def choose_pieces(
    recording: Recording, rate: float, piece: int, count: int, candidates: int
) -> Array:
    """Return the first rows of ``count`` pieces, after probing up to ``candidates`` of them."""
    whole = recording.shape[0] // piece
    candidates = min(whole, max(candidates, count))
    starts = piece * ((2 * np.arange(candidates, dtype=np.int64) + 1) * whole // (2 * candidates))
    probes = _probe(recording, starts, piece, round(_GAP * rate))
    loudness = abs(probes).mean(axis=2)
    gains = equalising(np.sort(loudness, axis=0)[-1 - count // 4])
    probes *= gains[:, None]
    loudness = loudness @ gains

    # The loudest few may be all the sound there is, or only slammed doors: the next one sets the
    # standard for the others.
    ranked = np.argsort(-loudness, kind="stable")
    standard = loudness[ranked[count // 4]]
    audible = np.count_nonzero(loudness > _AUDIBLE * standard)
    if audible <= count:
        return np.sort(starts[ranked[:count]])
    pool = np.sort(ranked[:audible])
    # A loud piece has no more to tell than a usual one.
    usual = np.median(loudness[ranked[:audible]])
    chances = _fair_chances(probes[pool] / np.maximum(loudness[pool], usual)[:, None, None], count)
    return starts[pool[np.unique(np.cumsum(chances).searchsorted(np.arange(count) + 0.5))]]


def equalising(levels: Floats) -> Floats:
    """Return the gains that bring channels of these levels to within 6 dB of the loudest."""
    least = levels.max() / 2 or 1.0
    return least / levels.clip(least / _MAX_BOOST, least)


def _probe(recording: Recording, starts: Array, piece: int, gap: int) -> Floats:
    """Return differences between nearby rows, as [piece, channel, probe], of at most 1."""
    step = piece // _PROBES
    offsets = np.add.outer(step * np.arange(_PROBES), [0, np.clip(gap, 1, step - 1)])
    rows = np.add.outer(starts, offsets).ravel()
    samples = recording.take(rows)
    check_finite(samples, recording)
    probes = np.subtract(samples[1::2], samples[::2], dtype=np.float64)
    probes /= abs(probes).max() or 1.0
    return probes.reshape(len(starts), _PROBES, -1).swapaxes(1, 2)


def _fair_chances(probes: Floats, count: int) -> Floats:
    """Return each piece's chance of being among ``count`` that cover all directions evenly.

    This is the multiplicative step towards a D-optimal design, pᵢ ← pᵢ tr(M⁻¹Cᵢ) with M = Σ pᵢCᵢ.
    It gives each of k talkers a kth of the pieces, however seldom they speak.
    """
    C = probes @ probes.swapaxes(1, 2)
    k, chances = C.shape[1], np.ones(len(C))
    for _ in range(_ROUNDS):
        M = np.tensordot(chances, C, 1)
        M += _RIDGE * M.trace() / k * np.eye(k)
        chances = _capped(chances * np.tensordot(C, np.linalg.inv(M), 2), count)
    return chances


def _capped(weights: Floats, count: int) -> Floats:
    """Return min(c · weights, 1), with the c that makes the sum ``count``."""
    rests = np.cumsum(np.sort(weights))[::-1][:count]  # without the largest 0, 1, 2, …
    return np.minimum(weights * ((count - np.arange(count)) / rests).max(), 1)
