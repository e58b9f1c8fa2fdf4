"""Estimates of many runs, grouped into components without the matrix of all their similarities."""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from .._base.types import Array, Floats

_AT_ONCE = 2048  # estimates whose similarities are held together
_MOST_ROUNDS = 100
_POWER_STEPS = 4


def unit(W: Floats) -> Floats:
    """Return the rows at length one."""
    return W / np.linalg.norm(W, axis=-1, keepdims=True)


def similarity(rows: Array, others: Array) -> Array:
    """Return the absolute cosines between unit rows."""
    cosines = rows @ others.T
    return np.minimum(np.abs(cosines, out=cosines), 1, out=cosines)


def pairing(W: Floats, others: Floats) -> Array:
    """Return a different row of ``others`` for each row of W, as alike as they can be."""
    return linear_sum_assignment(np.square(W @ others.T), maximize=True)[1]


def cluster(estimates: Floats) -> tuple[Array, Floats]:
    """Return each estimate's cluster and the centres, from ``[run, estimate, direction]``.

    Average linkage can leave a stray estimate in a cluster of its own, which would score near 1.
    So each run then gives exactly one estimate to each cluster, until none moves.
    """
    centres, labels = _linked_centres(estimates), np.empty(0, int)
    for _ in range(_MOST_ROUNDS):
        before, labels = labels, np.array([pairing(W, centres) for W in estimates])
        members = np.stack(
            [W[own.argsort()] for W, own in zip(estimates, labels, strict=True)], axis=1
        )
        centres = _centres(members, centres)
        if np.array_equal(labels, before):
            break
    return labels.ravel(), centres


def _linked_centres(estimates: Floats) -> Floats:
    """Return the centres that average linkage finds among the first runs."""
    k = estimates.shape[1]
    rows = estimates[: _AT_ONCE // k].reshape(-1, k)
    if len(rows) <= k:
        return estimates[0]
    tree = linkage(1 - squareform(similarity(rows, rows), checks=False), "average")
    tree[:, 2] = np.arange(len(tree))  # equal heights would not cut into exactly k clusters
    labels = fcluster(tree, len(tree) - k + 0.5, "distance") - 1
    groups = (rows[labels == label] for label in range(k))
    return np.concatenate([_centres(group[None], group[:1]) for group in groups])


def _centres(members: Floats, centres: Floats) -> Floats:
    """Move each centre towards the largest squared correlation with ``[cluster, member, :]``."""
    for _ in range(_POWER_STEPS):
        cosines = members @ centres[:, :, None]
        centres = unit((cosines.transpose(0, 2, 1) @ members)[:, 0] + 1e-12 * centres)
    return centres


def index(rows: Array, labels: Array) -> Floats:
    """Return the Iq of Himberg and others, less each estimate's similarity to itself."""
    k = rows.shape[1]
    runs, grouped = len(rows) // k, rows[labels.argsort(kind="stable")]
    inside = np.array([_row_sums(group).sum() for group in np.split(grouped, k)])
    outside = _row_sums(grouped).reshape(k, runs).sum(axis=1) - inside
    within = np.minimum((inside - runs) / (runs * (runs - 1)), 1)
    return within - outside / (runs * runs * max(k - 1, 1))


def _row_sums(rows: Array) -> Floats:
    """Return each row's summed similarity to all rows, from the tiles of one triangle."""
    sums = np.zeros(len(rows))
    tiles = [slice(first, first + _AT_ONCE // 4) for first in range(0, len(rows), _AT_ONCE // 4)]
    for number, a in enumerate(tiles):
        for b in tiles[: number + 1]:
            tile = similarity(rows[a], rows[b])
            sums[a] += tile.sum(axis=1)
            if b != a:
                sums[b] += tile.sum(axis=0)
    return sums
