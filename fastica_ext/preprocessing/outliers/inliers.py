"""The Mahalanobis distance by the standard of the ordinary rows, which outliers cannot stretch."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._base.linalg import eigh, whitener
from ..._base.types import Floats
from ...recordings import Block
from ...sums.moments import Moments, MomentSums, Standardizer, moment_sums
from ..judge import EMPTY
from ..projection import LARGEST, Projection
from ..statistics import Statistics
from .sample import Sample, radius_squared

INLIER_SHARE = 0.85  # at least this share of the rows is ordinary

_STEPS = 3  # more would close in on the quiet core of real data
_LEAST_ROWS, _ROWS_PER_DIRECTION = 768, 16  # for a covariance that is good to a few tenths
_FEWEST_PER_DIRECTION = 2  # rows: with fewer, any that are set aside look far from the rest
_NO_WIDTH = 1e-3  # of its peak: the width that a channel is given if most of its values are equal


class Inliers(NamedTuple):
    """The ordinary rows of a sample."""

    metric: Projection  # whitens them; its last rows are the directions in which they do not vary
    n_live: int  # the other directions
    ordinary_square: float  # the squared distance within which the ordinary rows lie

    @classmethod
    def of(cls, stats: Statistics, sample: Sample) -> Inliers | None:
        """Find them by concentration steps (Rousseeuw and Van Driessen 1999); None if all equal."""
        space = _space(stats)
        even = np.flatnonzero(sample.weights == 1)
        enough = max(_LEAST_ROWS, _ROWS_PER_DIRECTION * len(space.matrix))
        X = sample.rows[even[:: max(len(even) // enough, 1)]]
        if len(X) < _FEWEST_PER_DIRECTION * len(space.matrix):
            return None

        # The first distances take each direction by itself, in units of its own width.
        V = space(X)
        sizes = np.abs(V)
        widths = _quantile(sizes)
        widths = np.where(widths > 0, widths, _NO_WIDTH * sizes.max(axis=1))
        scale = 1 / np.where(widths > 1 / LARGEST**2, widths, 1)
        V = (V * scale[:, None]).clip(-LARGEST, LARGEST)
        squares = np.einsum("ij,ij->j", V, V)

        radius = 0.0
        for step in range(_STEPS):
            near = squares <= max(radius, _quantile(squares))
            moments = _moments(Block(V.T, 0, near, space.threads))
            K, n_live = _whitener(moments.covariance)
            if not n_live:
                return None
            squares = Projection(moments.standardizer, K, space.threads).squares(V.T)
            if step:  # the outliers no longer count, so all rows that are not far may
                radius = radius_squared(n_live)
        # Averaged about a row, so that a constant channel's centre is exactly its value.
        centre = sample.centre + (near / np.count_nonzero(near)) @ (X - sample.centre.astype(float))
        metric = space.about(centre).then(K * scale)
        return cls(metric, n_live, max(float(_quantile(squares)), n_live))


def _moments(block: Block) -> Moments:
    k = block.samples.shape[1]
    as_it_is = Standardizer.identity(k)
    sums = moment_sums(block, as_it_is)
    return Moments.of(MomentSums.from_buffer(sums, k), as_it_is)


def _whitener(covariance: Floats) -> tuple[Floats, int]:
    """Return a whitener whose last rows are the empty directions, and the number of the others."""
    total = covariance.trace()
    if not total > EMPTY:  # in units of the widths, so the rows are all equal
        return covariance, 0
    K = whitener(covariance, least=EMPTY * total)
    if K is not None:
        return K, len(K)
    variances, axes = eigh(covariance)
    floor = EMPTY * variances[-1]
    K = (axes / np.sqrt(np.maximum(variances, floor))).T[::-1]
    return K, int(np.count_nonzero(variances > floor))


def _space(stats: Statistics) -> Projection:
    """Return the components that are kept or, if all are, the channels.

    Beside a huge outlier the whitening of all rows resolves nothing else, and the channels do.
    """
    centre, scale = stats.summary.typical_row, stats.summary.standardizer.scale
    if stats.drops_components:
        return stats.white.about(centre)
    return Projection(Standardizer(centre, scale), np.eye(len(scale)), stats.white.threads)


def _quantile(values: Floats) -> Floats:
    rank = int(INLIER_SHARE * (values.shape[-1] - 1))
    return np.partition(values, rank)[..., rank]
