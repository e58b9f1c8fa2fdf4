"""Whether a wild row is a source's own peak."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from .._base.linalg import eigh
from .._base.types import Array, Floats
from ..contrasts import LOGCOSH
from ..recordings import Recording
from ..solvers import METHODS, Settings, Solution
from ..sums.white import WhiteData
from .ordinary import WILD, Ordinary, reach
from .tails import gaussian

_REFERENCES = 64  # rows that each row is compared with


def _faults(ordinary: Ordinary) -> Iterator[tuple[Floats, float]]:
    """Yield F and its relative error; column j is a fault in channel j, seen in the metric."""
    _, moments, K, metric, flat = ordinary
    yield metric, 1e-9
    if len(K) + flat.sum() < len(flat):
        # A fault from before a re-reference has been spread over the channels, by the projection
        # (in the user's units) that emptied the redundant directions.
        scale = moments.frame.scale / moments.frame.scale[~flat].max()
        empty = metric[len(K) : len(flat)] * np.where(flat, 0, scale)
        Q, _ = np.linalg.qr(empty[np.abs(empty).max(axis=1) > 0].T)
        yield (metric * scale) @ (np.eye(len(flat)) - Q @ Q.T), 3 / math.sqrt(moments.n)


def from_a_fault(X: Array, ordinary: Ordinary) -> Array:
    """Mark the rows that hold one code in all channels, or that one channel explains."""
    Z = ordinary.framed(X)
    Y = Z @ ordinary.metric.T
    found = (X[:, :1] == X).all(axis=1)
    # A channel that is flat but for several pulses carries them as its signal, like a trigger.
    pulsed = ordinary.flat & ((np.abs(Z) > 1e-6).sum(axis=0) > 2)
    for F, error in _faults(ordinary):
        allowed = reach(len(ordinary.K)) + error * np.linalg.norm(Y, axis=1)
        lengths = np.maximum((F * F).sum(axis=0), 1e-300)
        pull = Y @ F / lengths  # the fault in each channel alone that best explains a row
        for channel in (np.argmax(pull**2 * lengths, axis=1), np.abs(Z).argmax(axis=1)):
            rest = Y - pull[np.arange(len(Y)), channel, None] * F.T[channel]
            found |= (np.linalg.norm(rest, axis=1) < allowed) & ~pulsed[channel]
    return found


def _recurring(X: Array, Z: Floats, ordinary: Ordinary) -> Array:
    """Mark the rows that lie on one line with several others of their size, as a source's do."""
    Y, matches = Z @ ordinary.metric.T, np.zeros(len(X), int)
    for other in range(0, len(X), -(-len(X) // _REFERENCES)):
        ratio = Y @ Y[other] / (Y[other] @ Y[other])
        rest = np.linalg.norm(Y - ratio[:, None] * Y[other], axis=1)
        # Rows at the same rail agree exactly on the wild channels, and on no others.
        wildest = np.abs(Z[other]).argmax()
        railed = (X[:, wildest] == X[other, wildest]) & (X[other] != X).any(axis=1)
        matches += (rest < WILD * reach(len(ordinary.K))) & (np.abs(ratio) > 0.5) & ~railed
    return matches > 3


def from_a_source(X: Array, electrical: Array, subsample: Recording, ordinary: Ordinary) -> Array:
    """Mark the rows that a source explains, by separating the ordinary rows.

    ``electrical`` marks those that a fault explains.
    """
    selection, moments, K, metric, _ = ordinary
    data = WhiteData(subsample, selection, moments, moments.frame, K, accuracy=1e-4)
    start = np.random.default_rng(0).standard_normal((len(K), len(K)))
    problem = Settings(tol=0.1 / math.sqrt(data.n), max_iter=100).problem(data)
    W = METHODS["fastica"].solver(problem, Solution(start)).W
    spare = np.r_[gaussian(data.sums(W, LOGCOSH), data.n), np.ones(len(metric) - len(K), bool)]

    Z = ordinary.framed(X)
    energy = (Z @ np.concatenate([W @ K, metric[len(K) :]]).T) ** 2
    total, noise = energy.sum(axis=1), (WILD * reach(len(K))) ** 2 / 2

    # A peak of one component, as a source with very heavy tails has. Where a single channel
    # explains it as well, the component must have other such peaks.
    component = energy[:, : len(K)].argmax(axis=1)
    rest = total - energy[:, : len(K)].max(axis=1)
    error = 0.01 + 2.5 * math.sqrt(len(K) / data.n)  # of a component's direction
    exact = rest < noise
    peaky = np.bincount(component[exact], minlength=len(K)) > 2
    peak = exact | ((rest < noise + error**2 * total) & (~electrical | peaky[component]))
    peak |= _recurring(X, Z, ordinary) & ~electrical

    # A source that is otherwise silent, or lost in noise: its rows recur in no more directions
    # than the other sources leave free, or else leave the other sources as they were.
    others = energy[:, ~spare].sum(axis=1)
    free = others < 0.1 * total
    hidden = free & ~electrical
    if hidden.sum() > 2:
        lines = Z / np.linalg.norm(Z, axis=1, keepdims=True)
        shares, E = eigh(lines[hidden].T @ lines[hidden] / hidden.sum())
        count = min(hidden.sum() // 3, spare[: len(K)].sum() + Z.shape[1] - len(K))
        if count and shares[-count:].sum() > 0.9:
            count = (shares[::-1].cumsum() <= 0.9).sum() + 1
            along = ((lines @ E[:, -count:]) ** 2).sum(axis=1) > 0.9
            return peak | hidden | (free & (along | (others < 4 * noise)))
    return peak | (hidden & (others < noise))
