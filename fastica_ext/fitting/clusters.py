"""Clustering the estimates of many ICA runs, as in ICASSO (Himberg, Hyvärinen and Esposito 2004).

An estimate is a unit row of an unmixing matrix for whitened data. So the cosine of two estimates is
the correlation of their sources, and its sign or phase means nothing. The matrix of all these
similarities grows with the square of the number of runs, and is never formed whole.
"""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from .._base.types import Array, Floats

_MAX_LINKED = 2048  # estimates in the hierarchical clustering, whose similarities take 32 MiB
_TILE_ROWS = 512  # estimates along each side of a tile of similarities
_MAX_ROUNDS = 100  # of reassignment: only a bound, as the rounds end once nothing moves
_POWER_STEPS = 4  # few, since each round goes on from the centres of the last
_INERTIA = 1e-12  # keeps a centre in place, and not zero, if it is orthogonal to all its members


def unit(W: Floats) -> Floats:
    """Return the rows scaled to unit length."""
    return W / np.linalg.norm(W, axis=-1, keepdims=True)


def similarity(rows: Array, others: Array) -> Array:
    """Return the absolute cosines between two sets of unit rows."""
    cosines = np.abs(rows @ others.conj().T)
    np.minimum(cosines, 1, out=cosines)  # rounding can give a little more
    return cosines


def pairing(W: Floats, others: Floats) -> Array:
    """Return the index of a different row of ``others`` for each row of W.

    The pairs are those with the largest sum of squared cosines.
    """
    _, partners = linear_sum_assignment(np.square(similarity(W, others)), maximize=True)
    return partners


def cluster(estimates: Floats) -> tuple[Array, Floats]:
    """Group estimates ``[run, component, :]`` so that each run gives one to each cluster.

    Average linkage alone can leave a stray estimate in a cluster of its own, which would then seem
    perfectly stable. So it gives only the first centres. As in k-means, the estimates of each run
    are then paired with the centres and the centres are moved, until no estimate changes cluster.

    Returns
    -------
    labels : array of shape (n_runs * n_components,)
        The cluster of each estimate, run after run.
    centres : array of shape (n_components, n_components)
        A unit row for each cluster.
    """
    centres = _initial_centres(estimates)
    previous_labels = np.empty(0, int)
    for _ in range(_MAX_ROUNDS):
        labels = np.array([pairing(W, centres) for W in estimates])
        centres = _moved_centres(_members(estimates, labels), centres)
        if np.array_equal(labels, previous_labels):
            break
        previous_labels = labels
    return labels.ravel(), centres


def _initial_centres(estimates: Floats) -> Floats:
    """Return the centres of the clusters that average linkage finds among the first runs."""
    k = estimates.shape[1]
    n_runs = min(_MAX_LINKED // k, len(estimates))
    if n_runs <= 1:  # a single run has nothing to be linked with
        return estimates[0]
    rows = estimates[:n_runs].reshape(-1, k)
    distances = 1 - squareform(similarity(rows, rows), checks=False)
    tree = linkage(distances, "average")

    # Merges of equal height could not be cut into exactly k clusters. So each merge's height is
    # replaced by its rank, and the tree is cut below the last k − 1 of them.
    tree[:, 2] = np.arange(len(tree))
    cut_height = len(tree) - k + 0.5
    labels = fcluster(tree, cut_height, "distance") - 1

    centres = []
    for label in range(k):
        members = rows[labels == label]
        centres.append(_moved_centres(members[None], centres=members[:1]))
    return np.concatenate(centres)


def _members(estimates: Floats, labels: Array) -> Floats:
    """Rearrange estimates ``[run, component, :]`` by their labels into ``[cluster, run, :]``."""
    in_cluster_order = [W[own.argsort()] for W, own in zip(estimates, labels, strict=True)]
    return np.stack(in_cluster_order, axis=1)


def _moved_centres(members: Floats, centres: Floats) -> Floats:
    """Move each centre towards the principal axis of its ``[cluster, member, :]``.

    That axis has the largest sum of squared cosines with the members, so unlike their mean it does
    not depend on their signs. It is approached by power iteration.
    """
    for _ in range(_POWER_STEPS):
        cosines = members.conj() @ centres[:, :, None]
        weighted_sums = (cosines.transpose(0, 2, 1) @ members)[:, 0]
        centres = unit(weighted_sums + _INERTIA * centres)
    return centres


def index(rows: Array, labels: Array) -> Floats:
    """Return ICASSO's quality index Iq for each cluster, from the estimates of all runs as rows.

    It is the mean similarity within the cluster, less the mean similarity of its members to all
    other estimates. Unlike in the paper, an estimate's similarity to itself is left out.
    """
    k = rows.shape[1]
    n_runs = len(rows) // k
    grouped = rows[labels.argsort(kind="stable")]
    sums_within = np.array([_similarity_sums(members).sum() for members in np.split(grouped, k)])
    sums_to_all = _similarity_sums(grouped).reshape(k, n_runs).sum(axis=1)

    pairs_within = n_runs * (n_runs - 1)
    pairs_between = n_runs * n_runs * max(k - 1, 1)
    self_similarity = n_runs  # 1 for each member
    mean_within = np.minimum((sums_within - self_similarity) / pairs_within, 1)
    mean_between = (sums_to_all - sums_within) / pairs_between
    return mean_within - mean_between


def _similarity_sums(rows: Array) -> Floats:
    """Return each row's summed similarity to all rows, itself included.

    The matrix is symmetric, so only the tiles of its lower triangle are computed.
    """
    sums = np.zeros(len(rows))
    spans = [slice(start, start + _TILE_ROWS) for start in range(0, len(rows), _TILE_ROWS)]
    for number, row_span in enumerate(spans):
        for column_span in spans[: number + 1]:
            tile = similarity(rows[row_span], rows[column_span])
            sums[row_span] += tile.sum(axis=1)
            if column_span != row_span:
                sums[column_span] += tile.sum(axis=0)
    return sums
