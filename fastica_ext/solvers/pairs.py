"""Check an answer for pairs of sources that would be clearly more independent at another angle.

A contrast sees one property of a source, and may stop at a mixture of counts or switches. Entropy
sees all of it, but takes a sort for each angle. So two matrix products first rank the pairs by
their dependence, and only the worst are turned.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from .._base.entropy import entropies
from .._base.types import Array, Floats
from .problem import Problem

_ROWS = 4096
_ANGLES = np.arange(12) * (np.pi / 24)  # a quarter turn holds every pair of directions
_TURNS = np.array([[np.cos(_ANGLES), np.sin(_ANGLES)], [-np.sin(_ANGLES), np.cos(_ANGLES)]])
_TURNS = _TURNS.transpose(2, 0, 1)
_DIRECTIONS = _TURNS.reshape(-1, 2).astype(np.float32)
_BLUR = 0.03  # of a source's size, so that a repeated value has a finite entropy
_CHANCE = 30  # over the number of rows: the nats that the best angle seldom gains by luck
_CLEAR = 0.02  # nats: the mutual information of a correlation of 0.2
_SWEEPS = 6
_ALL_PAIRS = 32  # a search tries this many at the least


def still_mixed(problem: Problem, W: Floats) -> bool:
    """Return whether a turn of some pair gains clearly, and takes most of its dependence away.

    Real sources rise and fall together at every angle, and no method would part them further.
    """
    Y = _sources(problem, W)
    (k, n), D = Y.shape, _dependence(Y)
    # n D is χ² with three degrees of freedom for independent sources, and there are k² / 2 of them.
    for pair in _worst(D, 4 + k // 4, above=(12 + 4 * math.log(k)) / n):
        turn = _better_turn(Y[pair], _CLEAR)
        if turn is not None and _dependence(turn @ Y[pair])[0, 1] < D[pair[0], pair[1]] / 2:
            return True
    return False


def turned(problem: Problem, W: Floats) -> Floats:
    """Return W with each pair at its least dependent angle, where that gains more than luck."""
    W = W.copy()
    Y = _sources(problem, W)
    for _ in range(_SWEEPS):
        before = W.copy()
        for pair in _worst(_dependence(Y), max(len(W), _ALL_PAIRS)):
            if (turn := _better_turn(Y[pair])) is not None:
                Y[pair], W[pair] = turn @ Y[pair], turn @ W[pair]
        if np.array_equal(W, before):
            break
    return W


def _sources(problem: Problem, W: Floats) -> Array:
    return (problem.subsample or problem.data).sample(W, 1, _ROWS)


def _dependence(Y: Array) -> Array:
    """Return how much each source's size says of another's size or sign, as a sum of r²."""
    k, n = Y.shape
    features = np.empty((2 * k, n), np.float32)
    np.abs(Y.clip(-2.5, 2.5, out=features[k:]), out=features[:k])  # so that no few rows decide
    means = features.dot(np.full(n, 1 / n, np.float32))
    C = features[:k].dot(features.T) / n - means[:k, None] * means
    C *= C
    spread = np.sqrt(C.diagonal()) + 1e-3
    D = C[:, k:] / spread[:, None]
    D += D.T + C[:, :k] / spread / spread[:, None]
    D.flat[:: k + 1] = 0
    return D


def _worst(D: Array, most: int, above: float = -1) -> list[list[int]]:
    if D.max() <= above:
        return []
    pairs = np.argwhere(np.triu(np.greater(D, above), 1))
    return pairs[(-D[pairs[:, 0], pairs[:, 1]]).argsort(kind="stable")[:most]].tolist()


def _better_turn(pair: Array, least: float = 0) -> Floats | None:
    """Return the turn that leaves least entropy, if it gains ``least`` nats more than by luck."""
    n = pair.shape[1]
    H = entropies(_DIRECTIONS @ (pair + _noise()[:, :n])).reshape(-1, 2).sum(axis=1)
    return _TURNS[H.argmin()] if H[0] - H.min() > least + _CHANCE / n else None


@functools.cache
def _noise() -> Array:
    return _BLUR * np.random.default_rng(0).standard_normal((2, _ROWS), np.float32)
