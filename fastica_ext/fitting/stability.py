"""`stability`: repeat a fit and cluster its components (Himberg, Hyvärinen and Esposito 2004)."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.linalg import inverse_root, orthonormal
from .._base.parallel import side_by_side
from .._base.resources import Resources, resources
from .._base.threads import single_blas
from .._base.types import Array, Floats
from ..contrasts import Contrast, Function
from ..preprocessing import screen
from ..preprocessing.preparation import Prepared, prepare
from ..preprocessing.survey import survey
from ..preprocessing.wide import feature_whitening
from ..recordings import ArrayRecording, as_recording
from ..solvers import METHODS, Problem, Settings, Solution
from ..sums.blocks import projected
from ..unmixing import Unmixing
from . import arguments, clusters
from .ica import finish, solve

MAX_ESTIMATES = 1 << 18  # runs × components: every pair of them is compared
# Samples × components². Below it, runs only wait for the GIL; above it, passes fill the cores.
_SMALL = range(1 << 20, 1 << 31)
_BLOCK_PAIRS = 100
_LEAST_VARIANCE = 1e-6  # of a direction in half the blocks: with less, its source is absent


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
    estimates : ndarray of shape (n_runs * n_components, n_components)
        One run after another, as unit rows that act on the whitened data.
    labels : ndarray of shape (n_runs * n_components,)
        The component that each estimate belongs to.
    """

    index: Floats
    fit: Unmixing
    estimates: Array
    labels: Array

    @cached_property
    def similarity(self) -> Array:
        """The absolute correlations between all estimates: a square matrix, made when asked for."""
        return clusters.similarity(self.estimates, self.estimates)

    def __repr__(self) -> str:
        runs = len(self.labels) // len(self.index)
        return f"<Stability over {runs} runs: {np.array2string(self.index, precision=2)}>"


def stability(
    X: Any,
    n_runs: int = 20,
    *,
    n_components: float | str | None = None,
    resample: bool = True,
    method: str = "fastica",
    contrast: str | Function | Contrast | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    lags: int | Sequence[int] | None = None,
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
        At least 2, and at most 262,144 / n_components.
    n_components : int, float or "auto", optional
        As for `ica`. All runs share the principal directions.
    resample : bool
        Whether each run sees a different half of the recording, in 100 blocks. With False only the
        start changes, and a chance pattern in noise that every run finds scores as a source does.
    method, contrast, tol, max_iter, lags, mask, clean, random_state, n_threads, max_memory
        As for `ica`.

    Returns
    -------
    Stability
        ``index`` for each component of ``fit``; `fastica_ext.plot.stability` draws it.
    """
    settings = arguments.checked_settings(method, contrast, tol, max_iter, None, lags)
    check_runs(n_runs)
    recording = as_recording(X, resources(n_threads, max_memory))
    rng = np.random.default_rng(random_state)
    with single_blas():
        prepared = prepare(recording, n_components, rng, mask, clean)
        return repeat(prepared, settings, rng, n_runs, resample)


def check_runs(n_runs: int) -> None:
    """Refuse a number of runs that leaves nothing to compare."""
    if not isinstance(n_runs, numbers.Integral) or n_runs < 2:
        raise ValueError(f"n_runs is {n_runs!r}; give a whole number from 2")


class _Run(NamedTuple):
    solution: Solution
    history: list[float]


def repeat(
    prepared: Prepared,
    settings: Settings,
    rng: np.random.Generator,
    n_runs: int,
    resample: bool = True,
) -> Stability:
    """Return the stability of a prepared recording's components."""
    data = prepared.white(settings.tol)
    if n_runs * data.k > MAX_ESTIMATES:
        raise ValueError(
            f"{n_runs:,} runs of {data.k:,} components are past the limit of "
            f"{MAX_ESTIMATES:,} estimates; lower n_runs or n_components"
        )
    shared, at_once = _shared(prepared, rng)

    def run(seed: int) -> _Run:
        own = np.random.default_rng(seed)
        problem, solution = (_solve_half if resample else solve)(shared, settings, own)
        # Without the solver's own arrays, which are many times the size of W.
        bare = Solution(solution.W, solution.method, solution.converged, alike=solution.alike)
        return _Run(bare, problem.driver.history)

    runs = list(side_by_side(run, rng.integers(1 << 63, size=n_runs), at_once))

    # The data are white, so the correlation of two sources is the cosine of their rows.
    estimates = clusters.unit(np.array([solution.W for solution, _ in runs]))
    labels, centres = clusters.cluster(estimates)
    if METHODS[settings.method].orthogonal:
        centres = orthonormal(centres)  # as each run's sources are uncorrelated
    worst = max(runs, key=lambda run: (not run.solution.converged, run.history[-1]))
    problem = settings.problem(data)
    problem.driver.history += worst.history
    fit = finish(prepared, problem, worst.solution._replace(W=centres), settings)

    ordered = clusters.unit(fit.unmixing @ feature_whitening(prepared).inverse)
    labels = clusters.pairing(centres, ordered)[labels]
    rows = estimates.reshape(-1, data.k).astype(np.float32)
    return Stability(clusters.index(rows, labels), fit, rows, labels)


def _shared(prepared: Prepared, rng: np.random.Generator) -> tuple[Prepared, int]:
    """Return what the runs work on, a white copy if it fits, and how many run at once."""
    recording, whitening = prepared.recording, prepared.whitening
    n, k, limits = recording.shape[0], len(whitening.scaled), recording.resources
    if not (recording.local and limits.holds("copy", 8 * n * k)):
        return prepared, 1
    Z, mask = np.empty((k, n)).T, prepared.selection.keep(0, n)  # with its gaps, for SOBI
    for block in recording.selected():
        projected(block, whitening.frame, whitening.scaled, Z[block.start :][: len(block.samples)])
    at_once = 1
    if n * k * k in _SMALL:  # each such run may make a copy of its own
        at_once = min(limits.threads, limits.count("copy", Z.nbytes))
    limits = Resources(limits.threads // at_once, limits.memory)
    return screen(ArrayRecording(Z, limits), rng, whiten=False, mask=mask, clean=False), at_once


def _solve_half(
    prepared: Prepared, settings: Settings, rng: np.random.Generator
) -> tuple[Problem, Solution]:
    """Fit on one block of each pair of neighbours; W acts on the shared whitening.

    Estimates from random halves scatter as widely as the bootstrap's, at half the cost.
    """
    recording, selection = prepared.recording, prepared.selection
    whole, whitening = prepared.moments, prepared.whitening
    pairs = min(_BLOCK_PAIRS, whole.n // 2)
    firsts = selection.locate(np.arange(2 * pairs) * whole.n // (2 * pairs))
    blocks = np.column_stack([firsts, np.r_[firsts[1:], selection.length]])
    half = selection.without(blocks[2 * np.arange(pairs) + rng.integers(2, size=pairs)])
    moments, _ = survey(recording, half, whole.frame)
    # The least turn that makes this half exactly white too, as the solvers assume.
    K = whitening.scaled * (whitening.frame.scale / moments.frame.scale)
    turn, _ = inverse_root(K @ moments.covariance @ K.T, _LEAST_VARIANCE)
    whitening = replace(whitening, frame=moments.frame, scaled=turn @ K)
    own = {"moments": moments, "subsample_moments": moments, "whitening": whitening}
    problem, solution = solve(prepared._replace(selection=half, **own), settings, rng)  # type: ignore[arg-type]
    return problem, solution._replace(W=solution.W @ turn)
