"""Put the sources of all models in one order and with one sign, so that a number means a source.

Three things tell that two models' components are one source: they have the same pattern over the
channels, they have the same shape and rhythm, and the one goes on where the other stops. Each gives
a rough log of the odds, and the assignment with the largest sum is taken.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats
from .timeline import Timeline

_MOST_ROWS = 1 << 13  # of a model, for its sources' traits
_QUANTILES = (np.arange(16) + 0.5) / 16
_LAGS = (1, 2, 4, 8, 16, 32)
_SAME_TRAITS = 0.03  # a root mean square difference that one source shows between its stays
_BY_CHANCE = 4  # over the root of the rows: a difference that sampling alone seldom exceeds
_FREE_TRAITS = 4  # about so many of them vary independently
_SAME_PATTERN = 1e-3  # 1 − cos², under which two patterns differ only by the error of the fits
_MOST_CHANGES = 64  # between two models, that are looked at
_SMOOTHEST = 0.999  # the correlation of neighbouring samples, at the most


class Traits(NamedTuple):
    """What a model's sources are like."""

    n_rows: int
    patterns: Floats  # [source, channel], of unit length
    quantiles: Floats  # [source, quantile]
    autocorrelations: Floats  # [source, lag]
    before: Floats  # [source, change]: the last sample before each change of the timeline
    after: Floats

    @classmethod
    def of(
        cls, Z: Array, timeline: Timeline, model: int, W: Floats, mean: Floats, patterns: Floats
    ) -> Traits:
        """Measure the sources ``W @ (z - mean)``, of unit variance, in the model's rows of Z."""
        rows = np.flatnonzero(timeline.labels() == model)
        Y = W @ (Z[rows[:_MOST_ROWS]] - mean).T
        Y /= Y.std(axis=1, keepdims=True)
        autocorrelations = [(Y[:, lag:] * Y[:, :-lag]).mean(axis=1) for lag in _LAGS]
        Y.sort()
        return cls(
            n_rows=Y.shape[1],
            patterns=patterns / np.linalg.norm(patterns, axis=1, keepdims=True),
            quantiles=Y[:, (_QUANTILES * Y.shape[1]).astype(int)],
            autocorrelations=np.column_stack(autocorrelations),
            before=W @ (Z[timeline.changes - 1] - mean).T,
            after=W @ (Z[timeline.changes] - mean).T,
        )

    def arranged(self, order: Array, signs: Floats) -> Traits:
        """Return the traits of the sources ``signs * sources[order]``."""
        column, quantiles = signs[:, None], self.quantiles[order]
        return self._replace(
            patterns=column * self.patterns[order],
            quantiles=np.where(column > 0, quantiles, -quantiles[:, ::-1]),
            autocorrelations=self.autocorrelations[order],
            before=column * self.before[order],
            after=column * self.after[order],
        )


def matched(
    model: int, traits: Traits, settled: dict[int, Traits], timeline: Timeline
) -> tuple[Array, Floats]:
    """Return the order and the signs that make a model's sources those of the ``settled`` ones."""
    from scipy.optimize import linear_sum_assignment

    k = len(traits.patterns)
    odds = np.zeros((2, k, k))  # [sign, settled source, own source]
    left, right = timeline.models[:-1], timeline.models[1:]
    for by_sign, sign in zip(odds, (1.0, -1.0), strict=True):
        own = traits.arranged(np.arange(k), np.full(k, sign))
        for other, theirs in settled.items():
            by_sign += _by_pattern(theirs, own) + _by_traits(theirs, own)
            smoothness = theirs.autocorrelations[:, :1].clip(-_SMOOTHEST, _SMOOTHEST)
            for change in np.flatnonzero((left == other) & (right == model))[:_MOST_CHANGES]:
                by_sign += _by_step(theirs.before[:, change], own.after[:, change], smoothness)
            for change in np.flatnonzero((left == model) & (right == other))[:_MOST_CHANGES]:
                by_sign += _by_step(theirs.after[:, change], own.before[:, change], smoothness)
    places, order = linear_sum_assignment(odds.max(axis=0), maximize=True)
    return order, np.where(odds[0, places, order] >= odds[1, places, order], 1.0, -1.0)


def _by_pattern(theirs: Traits, own: Traits) -> Floats:
    """Unrelated patterns in k dimensions come this close with a chance of (1 − cos²)^(k/2)."""
    cosines = np.maximum(theirs.patterns @ own.patterns.T, 0)
    return -(len(cosines) - 1) / 2 * np.log(1 + _SAME_PATTERN - cosines**2)


def _by_traits(theirs: Traits, own: Traits) -> Floats:
    """Likewise, the chance of coming within a distance falls as a power of it."""
    from scipy.spatial.distance import cdist

    odds = np.zeros((len(own.patterns),) * 2)
    least = _SAME_TRAITS**2 + _BY_CHANCE**2 / min(theirs.n_rows, own.n_rows)
    for A, B in (theirs.quantiles, own.quantiles), (theirs.autocorrelations, own.autocorrelations):
        distances = cdist(A, B, "sqeuclidean") / A.shape[1]
        odds -= _FREE_TRAITS / 2 * np.log(distances + least)
    return odds


def _by_step(theirs: Floats, own: Floats, smoothness: Floats) -> Floats:
    """Compare Gaussian neighbours of that correlation with unrelated ones.

    A source may jump by itself, or the change be a row off, so half of the belief stays with those.
    """
    variance = 1 - smoothness**2
    surprise = (own - smoothness * theirs[:, None]) ** 2 / variance + np.log(variance)
    return np.logaddexp(0, (np.minimum(own**2, 1 / variance) - surprise) / 2)
