"""`stability`: repeat a fit and cluster its components (Himberg, Hyvärinen and Esposito 2004)."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from .._base.linalg import eigh, inverse_root, orthonormal
from .._base.resources import resources
from .._base.threads import single_blas
from .._base.types import Array, Floats
from ..contrasts import Contrast, Function
from ..recordings import as_recording
from ..screening.survey import survey
from ..solvers import METHODS, Problem, Settings, Solution
from ..unmixing import Unmixing
from . import arguments
from .ica import finish, solve
from .preparation import Prepared, prepare
from .reduction import feature_whitening

MAX_ESTIMATES = 16_384  # runs × components: their similarities then take 1 GiB
_BLOCK_PAIRS = 100
_LEAST_VARIANCE = 1e-6  # of a direction in half the blocks: with less, its source is absent
_MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """How well each component comes back when the fit is repeated.

    Attributes
    ----------
    index : ndarray of shape (n_components,)
        For each component of ``fit``, the mean similarity among its estimates less their mean
        similarity to all other estimates. It is near 1 if every run finds the same component.
    fit : Unmixing
        Made from the clusters' centres. ``converged`` is true if every run met ``tol``, and
        ``history`` is that of the run that ended farthest from it.
    similarity : ndarray of shape (n_runs * n_components, n_runs * n_components)
        The absolute correlations between all estimates, one run after another.
    labels : ndarray of shape (n_runs * n_components,)
        The component that each estimate belongs to.
    """

    index: Floats
    fit: Unmixing
    similarity: Array
    labels: Array

    def __repr__(self) -> str:
        runs = len(self.labels) // len(self.index)
        return f"<Stability over {runs} runs: {np.array2string(self.index, precision=2)}>"


def stability(
    X: Any,
    n_runs: int = 20,
    *,
    n_components: float | None = None,
    resample: bool = True,
    method: str = "fastica",
    contrast: str | Function | Contrast | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    mask: ArrayLike | None = None,
    clean: bool = True,
    random_state: int | np.random.Generator | None = 0,
    n_threads: int | None = None,
    max_memory: int | None = None,
) -> Stability:
    """Say which components can be trusted, by fitting many times from different starts.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels)
        Or anything else that `ica` takes.
    n_runs : int
        At least 2, and at most 16,384 / n_components.
    n_components : int or float, optional
        As for `ica`. All runs share the principal directions.
    resample : bool
        Whether each run sees a different half of the recording, in 100 blocks. With False only the
        start changes, and a chance pattern in noise that every run finds scores as a source does.
    method, contrast, tol, max_iter, mask, clean, random_state, n_threads, max_memory
        As for `ica`.

    Returns
    -------
    Stability
        ``index`` for each component of ``fit``; `fastica_ext.plot.stability` draws it.
    """
    settings = arguments.checked_settings(method, contrast, tol, max_iter, None)
    if not isinstance(n_runs, numbers.Integral) or n_runs < 2:
        raise ValueError(f"n_runs is {n_runs!r}; give a whole number from 2")
    recording = as_recording(X, resources(n_threads, max_memory))
    rng = np.random.default_rng(random_state)

    with single_blas():
        prepared = prepare(recording, n_components, rng, mask, clean)
        data = prepared.white(settings.tol)
        if n_runs * data.k > MAX_ESTIMATES:
            raise ValueError(
                f"{n_runs:,} runs of {data.k:,} components are past the limit of "
                f"{MAX_ESTIMATES:,} estimates; lower n_runs or n_components"
            )
        runs = [
            (_solve_half if resample else solve)(prepared, settings, rng) for _ in range(n_runs)
        ]

        # The data are white, so the correlation of two sources is the cosine of their rows.
        estimates = _unit(np.array([solution.W for _, solution in runs]))
        rows = estimates.reshape(-1, data.k).astype(np.float32)
        similarity = rows @ rows.T
        np.minimum(np.abs(similarity, out=similarity), 1, out=similarity)
        labels, centres = _cluster(estimates, similarity)
        if METHODS[method].orthogonal:
            centres = orthonormal(centres)  # as each run's sources are uncorrelated
        problem, worst = max(
            runs, key=lambda run: (not run[1].converged, run[0].driver.history[-1])
        )
        solution = worst._replace(W=centres, sums=None)
        fit = finish(prepared, problem._replace(data=data), solution, settings)

    labels = _pairing(centres, _unit(fit.unmixing @ feature_whitening(prepared).inverse))[labels]
    return Stability(_index(similarity, labels, data.k), fit, similarity, labels)


def _solve_half(
    prepared: Prepared, settings: Settings, rng: np.random.Generator
) -> tuple[Problem, Solution]:
    """Fit on one block of each pair of neighbours; W acts on the shared whitening.

    Estimates from random halves scatter as widely as the bootstrap's, at half the cost.
    """
    recording, selection, whole, whitening, *_ = prepared
    pairs = min(_BLOCK_PAIRS, whole.n // 2)
    firsts = selection.locate(np.arange(2 * pairs) * whole.n // (2 * pairs))
    blocks = np.column_stack([firsts, np.r_[firsts[1:], selection.length]])
    half = selection.without(blocks[2 * np.arange(pairs) + rng.integers(2, size=pairs)])
    moments, _ = survey(recording, half, whole.frame)
    # The least turn that makes this half exactly white too, as the solvers assume.
    C = whitening.scaled @ moments.covariance @ whitening.scaled.T
    turn, _ = inverse_root(C, _LEAST_VARIANCE)
    whitening = replace(whitening, frame=moments.frame, scaled=turn @ whitening.scaled)
    own = {"moments": moments, "subsample_moments": moments, "whitening": whitening}
    problem, solution = solve(prepared._replace(selection=half, **own), settings, rng)  # type: ignore[arg-type]
    return problem, solution._replace(W=solution.W @ turn)


def _unit(W: Floats) -> Floats:
    return W / np.linalg.norm(W, axis=-1, keepdims=True)


def _pairing(W: Floats, others: Floats) -> Array:
    """Return a different row of ``others`` for each row of W, as alike as they can be."""
    return linear_sum_assignment(np.abs(W @ others.T), maximize=True)[1]


def _cluster(estimates: Floats, similarity: Array) -> tuple[Array, Floats]:
    """Return each estimate's cluster and the centres, from ``[run, estimate, direction]``.

    Average linkage can leave a stray estimate in a cluster of its own, which would score near 1.
    So each run then gives exactly one estimate to each cluster, until none moves.
    """
    k = estimates.shape[1]
    rows = estimates.reshape(-1, k)
    tree = linkage(1 - squareform(similarity, checks=False), "average")
    tree[:, 2] = np.arange(len(tree))  # equal heights would not cut into exactly k clusters
    labels = fcluster(tree, len(tree) - k + 0.5, "distance") - 1
    for _ in range(_MOST_ROUNDS):
        centres = np.array([_centre(rows[labels == cluster]) for cluster in range(k)])
        before, labels = labels, np.concatenate([_pairing(W, centres) for W in estimates])
        if np.array_equal(labels, before):
            break
    return labels, centres


def _centre(rows: Floats) -> Floats:
    """Return the direction with the largest squared correlation with rows of either sign."""
    return _unit(eigh(rows @ rows.T)[1][:, -1] @ rows)


def _index(similarity: Array, labels: Array, k: int) -> Floats:
    """Return the paper's Iq, leaving out each estimate's similarity to itself."""
    members = np.eye(k, dtype=similarity.dtype)[labels]
    totals = (members.T @ similarity @ members).astype(float)
    runs, inside = len(labels) // k, totals.diagonal()
    outside = (totals.sum(axis=1) - inside) / (runs * runs * max(k - 1, 1))
    return np.minimum((inside - runs) / (runs * (runs - 1)), 1) - outside
