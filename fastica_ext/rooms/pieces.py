"""Which pieces of a long recording are fitted: those with sound, and a fair share of everyone's."""

from __future__ import annotations

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Recording
from .checks import check_finite

_PROBES = 64  # pairs of rows looked at in each piece
PROBE_BYTES = 48 * _PROBES  # held for each channel of a piece: six float64 copies of its probes
_PAIR_SECONDS = 1 / 2000  # between a pair's rows, whose difference holds voices and not rumble

_LOUDEST_FEW = 4  # one chosen piece in so many may hold only a bang, and sets no standard
_AUDIBLE = 0.03  # of a loud piece's amplitude
_MAX_BOOST = 10.0  # of a quiet channel's amplitude; a fainter one may hold only hiss
_DESIGN_STEPS = 6  # towards the D-optimal design, which need not be exact
_RIDGE = 0.01  # of the mean variance: a direction weaker than this is no talker's


def choose_pieces(
    recording: Recording, rate: float, piece: int, count: int, candidates: int
) -> Array:
    """Return the first rows of ``count`` pieces, after probing up to ``candidates`` of them."""
    n_whole = recording.shape[0] // piece
    candidates = min(n_whole, max(candidates, count))
    # The middle piece of each of so many equal stretches.
    indices = (2 * np.arange(candidates, dtype=np.int64) + 1) * n_whole // (2 * candidates)
    starts = piece * indices
    probes = _probe(recording, starts, piece, round(_PAIR_SECONDS * rate))

    # The loudest few may be all the sound there is, or only slammed doors: the next one sets the
    # standard for the others.
    n_loudest = count // _LOUDEST_FEW
    by_channel = abs(probes).mean(axis=2)
    gains = equalising_gains(np.sort(by_channel, axis=0)[-1 - n_loudest])
    probes *= gains[:, None]
    loudness = by_channel @ gains
    ranked = np.argsort(-loudness, kind="stable")
    n_audible = np.count_nonzero(loudness > _AUDIBLE * loudness[ranked[n_loudest]])
    if n_audible <= count:
        return np.sort(starts[ranked[:count]])

    audible = np.sort(ranked[:n_audible])
    # A loud piece has no more to tell than a usual one.
    scales = np.maximum(loudness[audible], np.median(loudness[audible]))
    chances = _fair_chances(probes[audible] / scales[:, None, None], count)
    # Systematic sampling: a piece is drawn wherever the summed chances pass a half.
    drawn = np.cumsum(chances).searchsorted(np.arange(count) + 0.5)
    return starts[audible[np.unique(drawn)]]


def equalising_gains(levels: Floats) -> Floats:
    """Return the gains that bring channels of these levels to within 6 dB of the loudest."""
    least = levels.max() / 2 or 1.0
    return least / levels.clip(least / _MAX_BOOST, least)


def _probe(recording: Recording, starts: Array, piece: int, gap: int) -> Floats:
    """Return differences between rows ``gap`` apart, as [piece, channel, probe], of at most 1."""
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
    n_pieces, k, _ = C.shape
    chances = np.ones(n_pieces)
    for _ in range(_DESIGN_STEPS):
        M = np.tensordot(chances, C, 1)
        M += _RIDGE * M.trace() / k * np.eye(k)
        chances = _capped(chances * np.tensordot(C, np.linalg.inv(M), 2), count)
    return chances


def _capped(weights: Floats, count: int) -> Floats:
    """Return min(c · weights, 1), with the c that makes the sum ``count``."""
    rests = np.cumsum(np.sort(weights))[::-1][:count]  # without the largest 0, 1, 2, …
    factors = (count - np.arange(count)) / rests  # if so many are capped at 1
    return np.minimum(weights * factors.max(), 1)
