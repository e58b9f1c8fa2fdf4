"""How far out rows are, by the standard of the ordinary ones."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._base.linalg import eigh, inverse_root
from ..._base.types import Array, Floats
from ...recordings import Block, Recording, Selection
from ...sums.blocks import projected, square_norms
from ...sums.moments import Standardizer
from ..statistics import Statistics
from ..subsample import spread

HARMLESS = 0.1  # of one direction's variance: rows that hold less do not bend a fit
OCTAVES = 40  # distances are cut at 2⁴⁰, so that their squares add up safely
_DRAWN = 256  # far rows that stand for the others


def reach(k: int) -> float:
    """Return the distance within which over 99% of the rows of k Laplacian sources lie."""
    return math.sqrt(2 * k + 30)


def norms(Z: Floats) -> Floats:
    """Return the rows' squared lengths."""
    return np.einsum("ij,ij->i", Z, Z)


@dataclass(frozen=True)
class Metric:
    """A row's distance is the length of ``matrix`` times the row in ``standardizer``."""

    standardizer: Standardizer
    matrix: Floats

    def __call__(self, X: Array, wide: bool = True) -> Array:
        """Return the squared distances of rows."""
        squares = square_norms(Block(X, 0, None, 1), self.standardizer, self.matrix, wide)
        return np.fmin(squares, 4.0**OCTAVES, out=squares)

    def vectors(self, X: Array) -> Floats:
        """Return the vectors whose lengths the distances are."""
        Z = projected(Block(X, 0, None, 1), self.standardizer, self.matrix)
        return np.fmax(np.fmin(Z, 2.0**OCTAVES, out=Z), -(2.0**OCTAVES), out=Z)

    def in_one_channel(self, X: Array) -> Floats:
        """Return the most of each row's squared distance that a fault in one channel explains."""
        faults = self.matrix / np.maximum(np.linalg.norm(self.matrix, axis=0), 1e-300)
        return np.square(self.vectors(X) @ faults).max(axis=1)

    @classmethod
    def white(cls, look: Statistics, centre: Floats | None = None) -> Metric:
        """Return the metric that whitens all rows, about their mean or another ``centre``."""
        standardizer = look.moments.standardizer
        return cls(
            standardizer if centre is None else Standardizer(centre, standardizer.scale), look.K
        )

    @classmethod
    def ordinary(cls, look: Statistics) -> tuple[Metric, Floats]:
        """Return the metric that whitens the nearer rows of a sample, and those rows' vectors."""
        X, K = spread(look.summary.subsample, max(512, 16 * len(look.K))), look.K
        white = cls.white(look, look.summary.standardizer.centre)
        by_channel, Z = look.summary.scores(X), white.vectors(X)
        squares = np.maximum(*(norms(A) / reach(A.shape[1]) ** 2 for A in (by_channel, Z)))
        for _ in range(2):  # further rounds would close in on the quiet core of real data
            near = squares <= max(1, np.median(squares))
            T = Z[near]
            C = T.T @ T / len(T) - np.outer(mean := T.mean(axis=0), mean)
            root = inverse_root(C, 1e-12 * max(C.trace(), 1e-280))[0]  # as far as C resolves
            metric = cls(
                Standardizer((X[near] / len(T)).sum(axis=0), white.standardizer.scale), root @ K
            )
            squares = metric(X) / reach(len(K)) ** 2
        return metric, T @ root


class Extremes(NamedTuple):
    """The rows beyond the reach: how many lie how far, and a sample that favours the farthest."""

    counts: Floats  # by half octaves of distance, from the reach on
    energies: Floats
    rows: Array
    squares: Floats
    priorities: Floats

    @classmethod
    def of(cls, recording: Recording, selection: Selection | None, metric: Metric) -> Extremes:
        """Find them in one pass, by priority sampling (Duffield, Lund and Thorup 2007)."""
        least = reach(len(metric.matrix)) ** 2

        def one(block: Block) -> Extremes:
            squares = metric(block.samples)
            rows = np.flatnonzero((squares > least) & (block.keep is None or block.keep))
            squares, rows = squares[rows], rows + block.start
            step = np.log2(squares / least).astype(int)
            counts, energies = (
                np.bincount(step, w, 2 * OCTAVES).astype(float) for w in (None, squares)
            )
            chance = 1 - rows * 0.6180339887498949 % 1  # evenly spread, however blocks are cut
            return cls(counts, energies, rows, squares, squares / chance)._cut()

        def join(a: Extremes, b: Extremes) -> Extremes:
            samples = map(np.concatenate, zip(a[2:], b[2:], strict=True))
            return cls(a.counts + b.counts, a.energies + b.energies, *samples)._cut()

        return recording.reduce(one, selection, join)

    def _cut(self) -> Extremes:
        top = np.sort(np.argsort(self.priorities)[-_DRAWN:])
        return Extremes(self.counts, self.energies, *(a[top] for a in self[2:]))

    def threshold(self) -> float:
        """Return τ: a row of squared distance d² was drawn with the chance min(1, d²/τ)."""
        return float(self.priorities.min()) if len(self.rows) == _DRAWN else 0.0


def missed(look: Statistics) -> bool:
    """Return whether the subsample lacks rows that matter: it then has too little variance."""
    own, whole = look.subsample_moments, look.moments
    if own is whole:
        return False
    K = look.K * (whole.standardizer.scale / own.standardizer.scale)
    by_chance = (1 - math.sqrt(len(K) / own.n)) ** 2  # the Marchenko–Pastur edge
    return bool(eigh(K @ own.covariance @ K.T)[0][0] < by_chance * (1 - HARMLESS))


def heavy(look: Statistics) -> bool:
    """Return whether far rows of the subsample hold enough variance to bend a fit."""
    summary, moments, K = look.summary, look.moments, look.K
    # Many equal glitches hide each other from the distance, but not from the channel's width.
    if (moments.covariance.diagonal() > (summary.width * moments.standardizer.scale) ** 2).any():
        return True
    white, limit = Metric.white(look), HARMLESS * summary.subsample.shape[0]
    squares = np.concatenate([white(b.samples, wide=False) for b in summary.subsample.selected()])
    far = np.flatnonzero(squares > reach(len(K)) ** 2)
    if squares[far].sum() < limit:
        return False
    step = -(-len(far) // summary.subsample.resources.count("block", 16 * K.shape[1]))
    Z = white.vectors(summary.subsample.take(far[::step]))
    return bool(eigh(Z.T @ Z)[0][-1] * step >= limit)


def dependence(Y: Floats) -> float:
    """Return the nats that white columns share by swelling together, which no unmixing removes."""
    A = np.abs(Y - Y.mean(axis=0))
    A -= A.mean(axis=0)
    A /= np.maximum(np.linalg.norm(A, axis=0), 1e-300)
    R = np.triu(A.T @ A, 1)
    return max(float((R * R).sum()) - math.comb(len(R), 2) / len(A), 0) / 2  # less chance's part


def entangled(Z: Floats) -> bool:
    """Return whether white rows swell together so much that no trial could prove anything."""
    return dependence(Z) > 4 + Z.shape[1] / 8  # mixtures of independent sources stay near 1
