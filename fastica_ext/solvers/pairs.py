"""Check an answer for pairs of sources that would be clearly more independent at another angle.

A contrast sees one property of a source, and may stop at a mixture of counts or switches. Entropy
sees all of it, but takes a sort for each angle. So two matrix products first rank the pairs by
their dependence, and only the worst are turned.
"""

from __future__ import annotations

import math

import numpy as np

from .._base.information import entropies, fixed_noise, pair_dependence
from .._base.types import Array, Floats
from .problem import Problem

_ROWS = 4096  # in which a mixture's gain in entropy stands well clear of chance
_GLIMPSE = 768  # of those, which say whether a pair is worth sorting them all
_ANGLES = np.arange(12) * (np.pi / 24)  # a quarter turn holds every pair of directions
_TURNS = np.array([[np.cos(_ANGLES), np.sin(_ANGLES)], [-np.sin(_ANGLES), np.cos(_ANGLES)]])
_TURNS = _TURNS.transpose(2, 0, 1)
_DIRECTIONS = _TURNS.reshape(-1, 2).astype(np.float32)
_BLUR = 0.03  # of a source's size, so that a repeated value has a finite entropy
_CHANCE = 30  # over the number of rows: the nats that the best angle seldom gains by luck
_CLEAR = 0.02  # nats: the mutual information of a correlation of 0.2
_DECISIVE = 0.4  # that of a correlation of 0.75, and twice the most seen in real recordings
_APART, _LOOSER = 0.2, 0.8  # shares of a pair's dependence that a turn leaves
_LIGHT = 0.76  # E|y|: 0.80 for a Gaussian, and 0.71 for Laplace's density
_SWEEPS = 6  # over the worst pairs; a mixture that is not apart by then is taken for none
_CHI_SQUARE, _PER_LOG = 12, 4  # one pair passes the first by chance in 1%; the rest is for k² pairs
_SEARCHED, _ONE_MORE_IN, _MOST_FOR_LIGHT = 6, 8, 12  # pairs that the check turns
_ALL_PAIRS = 32  # a search tries this many at the least


def still_mixed(problem: Problem, W: Floats, beyond: float = 0) -> bool:
    """Return whether a clear turn of more than ``beyond`` degrees takes some pair apart.

    It must remove most of their dependence, or gain beyond doubt. Real sources rise and fall
    together at every angle, and no method would part them further.
    """
    Y = _sources(problem, W)
    k, n = Y.shape
    D = pair_dependence(Y)
    # n D is χ² with three degrees of freedom for independent sources, and there are k² / 2 of them.
    chance = (_CHI_SQUARE + _PER_LOG * math.log(k)) / n
    for _ in range(_SWEEPS):
        if D.max() <= chance:
            break
        # Contrasts go wrong where tails are not heavy, so each such source earns a longer search.
        light = np.count_nonzero(np.abs(Y[:, :_GLIMPSE]).mean(axis=1) > _LIGHT)
        pairs = _worst(D, _SEARCHED + k // _ONE_MORE_IN + min(light, _MOST_FOR_LIGHT), chance)
        _, glimpsed_gains = _best_turns(Y[:, :: math.ceil(n / _GLIMPSE)][pairs])
        before = D
        for pair in pairs[glimpsed_gains > _CLEAR]:
            turn, gain = _best_turns(Y[pair])
            left = pair_dependence(turn @ Y[pair])[0, 1] / pair_dependence(Y[pair])[0, 1]
            is_far_enough = np.abs(turn).min() > math.sin(math.radians(beyond))
            if is_far_enough and (gain > _DECISIVE or (gain > _CLEAR and left < _APART)):
                return True
            if gain > _CLEAR and left < _LOOSER:  # a mixture of many comes apart a little at a time
                Y[pair] = turn @ Y[pair]
                D = pair_dependence(Y)
        if D is before:
            break
    return False


def turned(problem: Problem, W: Floats) -> Floats:
    """Return W with each pair at its least dependent angle, where that gains more than luck."""
    W, Y = W.copy(), _sources(problem, W)
    moved = np.ones(len(W), bool)
    for _ in range(_SWEEPS):
        if not moved.any():
            break
        pairs = _worst(pair_dependence(Y), max(len(W), _ALL_PAIRS))
        pairs, moved = pairs[moved[pairs].any(axis=1)], np.zeros(len(W), bool)
        for pair in pairs:
            turn, gain = _best_turns(Y[pair])
            if gain > 0:
                Y[pair], W[pair], moved[pair] = turn @ Y[pair], turn @ W[pair], True
    return W


def _sources(problem: Problem, W: Floats) -> Array:
    return (problem.subsample or problem.data).sample(W, 1, _ROWS)


def _worst(D: Array, most: int, above: float = -1) -> Array:
    """Return the ``most`` dependent pairs, as rows of two indices."""
    rows = np.arange(len(D))
    first, second = np.nonzero((rows[:, None] < rows) & np.greater(D, above))
    worst = (-D[first, second]).argsort(kind="stable")[:most]
    return np.array([first[worst], second[worst]]).T


def _best_turns(pairs: Array) -> tuple[Array, Array]:
    """Return the turns of ``[..., 2, row]`` with least entropy, and their gain beyond luck."""
    n = pairs.shape[-1]
    H = entropies(_DIRECTIONS @ (pairs + np.float32(_BLUR) * fixed_noise(2, n)))
    H = H[..., 0::2] + H[..., 1::2]
    return _TURNS[H.argmin(axis=-1)], H[..., 0] - H.min(axis=-1) - _CHANCE / n
