"""Check an answer for pairs of sources that would be clearly more independent at another angle.

A contrast sees one property of a source, and may stop at a mixture of counts or switches. Entropy
sees all of it, but takes a sort for each angle. So two matrix products first rank the pairs by
their dependence, and only the worst are turned.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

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
_DECISIVE = 0.4  # that of a correlation of 0.75, and twice the most seen in real recordings
_LIGHT = 0.76  # E|y|: 0.80 for a Gaussian, and 0.71 for Laplace's density
_SWEEPS = 6
_ALL_PAIRS = 32  # a search tries this many at the least


def still_mixed(problem: Problem, W: Floats, beyond: float = 0) -> bool:
    """Return whether a clear turn of more than ``beyond`` degrees takes some pair apart.

    It must halve their dependence, or gain beyond doubt. Real sources rise and fall together at
    every angle, and no method would part them further.
    """
    Y = _sources(problem, W)
    k, n = Y.shape
    # n D is χ² with three degrees of freedom for independent sources, and there are k² / 2 of them.
    chance = (12 + 4 * math.log(k)) / n
    # Contrasts go wrong where tails are not heavy, so each such source earns a longer search.
    light = np.count_nonzero(np.abs(Y[:, :512]).mean(axis=1) > _LIGHT)
    for pair, turn, gain, before in _turns(Y, 6 + k // 8 + min(light, 12), chance, _CLEAR):
        wide = abs(turn).min() > math.sin(math.radians(beyond))
        if wide and (gain > _DECISIVE or _dependence(Y[pair])[0, 1] < before / 2):
            return True
    return False


def turned(problem: Problem, W: Floats) -> Floats:
    """Return W with each pair at its least dependent angle, where that gains more than luck."""
    W = W.copy()
    for pair, turn, *_ in _turns(_sources(problem, W), max(len(W), _ALL_PAIRS), -1, 0):
        W[pair] = turn @ W[pair]
    return W


def _turns(
    Y: Array, most: int, above: float, least: float
) -> Iterator[tuple[list[int], Floats, float, float]]:
    """Sweep over the ``most`` dependent pairs, and turn those that gain ``least`` nats, in place.

    Yield each with its turn, its gain and its dependence before. Pairs that are not ``above`` a
    dependence are passed over, and so are those that have not changed since they were tried.
    """
    tried = np.zeros((len(Y), len(Y)), bool)
    for _ in range(_SWEEPS):
        D = _dependence(Y)
        if D.max() <= above:
            return
        pairs, settled = np.argwhere(np.triu(np.greater(D, above), 1)), True
        for i, j in pairs[(-D[tuple(pairs.T)]).argsort(kind="stable")[:most]].tolist():
            pair = [i, j]
            turn, gain = (_TURNS[0], 0.0) if tried[i, j] else _best_turn(Y[pair])
            if gain > least + _CHANCE / Y.shape[1]:
                before = _dependence(Y[pair])[0, 1]
                Y[pair], settled = turn @ Y[pair], False
                tried[pair] = tried[:, pair] = False
                yield pair, turn, gain, before
            tried[i, j] = True
        if settled:
            return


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


def _best_turn(pair: Array) -> tuple[Floats, float]:
    """Return the turn that leaves least entropy, and the nats that it gains."""
    H = entropies(_DIRECTIONS @ (pair + _noise()[:, : pair.shape[1]])).reshape(-1, 2).sum(axis=1)
    return _TURNS[H.argmin()], H[0] - H.min()


@functools.cache
def _noise() -> Array:
    return _BLUR * np.random.default_rng(0).standard_normal((2, _ROWS), np.float32)
