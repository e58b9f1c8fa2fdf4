"""Densities from histograms: −log p is a cubic spline, penalised as by Silverman (1982)."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats
from ..sums.cells import BINS, PIECES, edges, piecewise

MEAN_SIZE = 4 / 3  # E|y| in a table's units: its pieces are then 0.15σ wide at a Gaussian's middle
_KNEE = 5 / 3  # about σ; beyond it, a density is expected to change ever more slowly
_SMOOTHING = 0.003, 0.3, 1e3  # the least, the first and the most
_NEWTON_STEPS = 30  # only a bound, on the steps and on the halvings of one
_SETTLED = 0.3  # twice the nats that a further step would gain, over all of a source's samples
_RIDGE = 1e-9  # keeps the Hessian regular where a spline has no samples and no roughness
_ROUNDING = 1e-9  # of the loss, for each sample
_EXPONENTS = -50, 200  # of −log p, within which a wild trial step cannot overflow
_TAIL_RATIO, _TAIL_NODES = 1.3, 23  # they reach 400 times beyond the last bin


class _Basis(NamedTuple):
    table: Floats  # [spline, power, piece]
    values: Floats  # [spline, node]
    products: Floats  # [node, pair] of the pairs of splines that overlap
    pairs: Array  # their places in a flattened matrix
    widths: Floats  # of the nodes
    roughness: Floats  # θᵀRθ = ∫ f‴² (1 + y² / knee²)^(5/2) dy, which is zero for a Gaussian
    bends: Floats  # [spline, bin]: second derivatives
    first: Floats  # θ of a density between Gauss's and Laplace's


@functools.cache
def _basis() -> _Basis:
    from scipy.interpolate import BSpline

    inner = edges(PIECES)[:-1]
    knots = np.pad(np.r_[-inner[:0:-1], inner], 3, "edge")
    splines = BSpline(knots, np.eye(len(knots) - 4), 3)
    table: Floats = np.zeros((len(knots) - 4, 4, 2, len(inner)))
    for side, sign in enumerate((1, -1)):
        for power, factorial in enumerate((1, 1, 2, 6)):
            table[:, power, side] = (
                splines(sign * (inner + 1e-12), power).T * sign**power / factorial
            )
    table[:, 2:, :, -1] = 0  # the tails are exponential
    middles = (inner[1:] + inner[:-1]) / 2
    weights = np.sqrt(np.diff(inner) * (1 + (middles / _KNEE) ** 2) ** 2.5)
    third = (6 * table[:, 3, :, :-1] * weights).reshape(len(table), -1)
    table = table.reshape(-1, 4, PIECES)

    # The nodes are the ends of the bins, and some more for the integral of the tails.
    half = np.r_[edges(BINS), edges(BINS)[-1] * _TAIL_RATIO ** np.arange(1, _TAIL_NODES + 1)]
    nodes, widths = np.r_[half, -half], np.tile(np.convolve(np.diff(half), [0.5, 0.5]), 2)
    values = piecewise(table, np.tile(nodes, (len(table), 1)))
    i, j = np.nonzero(np.tril(np.triu(np.ones((len(table),) * 2), -3), 3))
    products, pairs = (values[i] * values[j]).T.copy(), i * len(table) + j
    second = np.roll(table * [[0], [0], [2], [6]], -2, axis=1)
    centres = (edges(BINS)[1:] + edges(BINS)[:-1]) / 2
    bends = piecewise(second, np.tile(np.r_[centres, -centres], (len(table), 1)))
    first = np.linalg.lstsq(values.T, np.hypot(nodes, 1) + 1, rcond=None)[0]
    return _Basis(table, values, products, pairs, widths, third @ third.T, bends, first)


def _spline_sums(histograms: Floats) -> Floats:
    """Return Σ over samples of each spline, taken to be straight within a bin."""
    values, ends = _basis().values, edges(BINS)
    counts, sizes = np.moveaxis(histograms.reshape(len(histograms), 2, -1, 2), 3, 0)
    outer = (sizes - counts * ends[:-1]) / np.diff(ends)
    at_nodes = np.zeros((len(histograms), 2, values.shape[1] // 2))
    at_nodes[..., : len(ends) - 1] = counts - outer
    at_nodes[..., 1 : len(ends)] += outer
    return at_nodes.reshape(len(histograms), -1) @ values.T


class Splines(NamedTuple):
    """−log p of each source, and the weight λ of its roughness."""

    theta: Floats  # [source, spline]
    smoothing: Floats

    @classmethod
    def first(cls, k: int) -> Splines:
        """Return a guess to start from."""
        return cls(np.tile(_basis().first, (k, 1)), np.full(k, _SMOOTHING[1]))

    def table(self) -> Floats:
        """Return the pieces of −log p, as the kernels take them."""
        table = _basis().table
        return (self.theta @ table.reshape(len(table), -1)).reshape(-1, *table.shape[1:])

    def sharpness(self, histograms: Floats) -> Floats:
        """Return the mean second derivative of each −log p over the samples."""
        counts = histograms[:, :, 0]
        return (self.theta @ _basis().bends * counts).sum(axis=1) / counts.sum(axis=1)

    def fitted(self, histograms: Floats, worth: Floats, choose: int = 0) -> Splines:
        """Return the most likely densities, where a sample is ``worth`` so many independent ones.

        The smoothing takes ``choose`` steps towards the most likely (Wood and Fasiolo 2017).
        """
        R, (theta, smoothing) = _basis().roughness, self
        n = histograms[:, :, 0].sum(axis=1) * worth
        sums = _spline_sums(histograms) * worth[:, None]
        theta, H = _newton(theta, sums, n, smoothing)
        for _ in range(choose):
            # λ ← (the degrees of freedom beyond a Gaussian's three) / θᵀRθ
            freedom = len(R) - 3 - smoothing * (np.linalg.inv(H) * R).sum(axis=(1, 2))
            smoothing = freedom / np.maximum((theta @ R * theta).sum(axis=1), 1e-30)
            smoothing = smoothing.clip(_SMOOTHING[0], _SMOOTHING[2])
            theta, H = _newton(theta, sums, n, smoothing)
        return Splines(theta, smoothing)


def _newton(theta: Floats, sums: Floats, n: Floats, smoothing: Floats) -> tuple[Floats, Floats]:
    """Minimise Σ f(y) + n ∫ exp(−f) + λ θᵀRθ / 2 for all sources at once; return θ and the Hessian.

    At the minimum exp(−f) integrates to 1.
    """
    _, B, products, pairs, widths, R, *_ = _basis()
    ridge = smoothing[:, None, None] * R + _RIDGE * np.eye(len(R))

    def evaluate(theta: Floats) -> tuple[Floats, Floats, Floats]:
        expected = n[:, None] * widths * np.exp(-(theta @ B).clip(*_EXPONENTS))
        pull = smoothing[:, None] * (theta @ R)
        return ((sums + pull / 2) * theta).sum(axis=1) + expected.sum(axis=1), expected, pull

    loss, expected, pull = evaluate(theta)
    for _ in range(_NEWTON_STEPS):
        gradient = sums - expected @ B.T + pull
        H = ridge.copy()
        H.reshape(len(H), -1)[:, pairs] += expected @ products
        step = np.linalg.solve(H, gradient[..., None])[..., 0]
        for _ in range(_NEWTON_STEPS):
            new = evaluate(theta - step)
            worse = ~(new[0] <= loss + _ROUNDING * n)
            if not worse.any():
                break
            step[worse] /= 2
        theta = theta - step
        loss, expected, pull = new
        if (gradient * step).sum(axis=1).max() < _SETTLED:
            break
    return theta, H
