"""`stability`: repeat a fit and cluster its components (Himberg, Hyvärinen and Esposito 2004)."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.linalg import orthonormal
from .._base.parallel import side_by_side
from .._base.parts import from_parts
from .._base.resources import Resources, resources
from .._base.threads import single_blas
from .._base.types import Array, Floats
from ..contrasts import Contrast, Function
from ..preprocessing import Prepared, Preprocessing, prepare
from ..preprocessing.highpass import Highpass
from ..preprocessing.survey import survey
from ..recordings import ArrayRecording, Selection, as_recording
from ..solvers import METHODS, Problem, Settings, Solution
from ..sums.blocks import projected
from ..unmixing import Unmixing
from . import arguments, clusters
from .diagnostics import SAMPLES_PER_COMPONENT
from .drift import drifting_channel, with_filter
from .fit import finish, prepare_for, solve

MAX_ESTIMATES = 1 << 18  # runs × components: every pair of them is compared
# Samples × components². Below it, runs only wait for the GIL; above it, passes fill the cores.
_SMALL = range(1 << 20, 1 << 31)
_BLOCK_PAIRS = 100  # so that blocks are long beside a source's memory, and halves still differ
# Runs on the same rows that stop at the sampling noise differ merely by where they stop. At this
# gradient they agree as well as at any smaller one.
_TOL_ON_ALL_ROWS = 1e-4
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
        ``history`` is that of the run that ended with the largest gradient.
    estimates : ndarray of shape (n_runs * n_components, n_components)
        The unmixing rows of all runs, run by run. They have unit length, and act on whitened data.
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
    resample: bool | None = None,
    method: str = "fastica",
    contrast: str | Function | Contrast | None = None,
    tol: float | None = None,
    max_iter: int | None = None,
    lags: int | Sequence[int] | None = None,
    mask: ArrayLike | None = None,
    clean: bool = True,
    highpass: float | None = None,
    rate: float | None = None,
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
    resample : bool, optional
        Whether each run sees a different half of the recording, in 100 blocks. With False only the
        start changes, and a chance pattern that every run finds scores as high as a true source.
        By default halves are used if a half has 50 samples for each component. Fewer, as in a
        table of genes, would lose the sources that rest on a few rows.
    method, contrast, tol, max_iter, lags, mask, clean, highpass, rate
        As for `ica`.
    random_state, n_threads, max_memory
        As for `ica`.

    Returns
    -------
    Stability
        ``index`` for each component of ``fit``; `fastica_ext.plot.stability` draws it.
    """
    settings = arguments.checked_settings(method, contrast, tol, max_iter, None, lags)
    check_runs(n_runs)
    recording = as_recording(X, resources(n_threads, max_memory), complex_too=True)
    rng = np.random.default_rng(random_state)
    rate = recording.checked_rate(rate)
    options = Preprocessing(n_components, mask, bool(clean), Highpass.checked(highpass, rate))
    filtered = with_filter(options, rate if highpass is None else None)
    with single_blas():
        prepared = prepare_for(settings, recording, options)
        if filtered and _drifts(prepared, settings):
            prepared = prepare_for(settings, recording, filtered)
        return repeat(prepared, settings, rng, n_runs, resample)


def _drifts(prepared: Prepared, settings: Settings) -> bool:
    """Return whether drift keeps the sources of one fit mixed."""
    _, solution = solve(prepared, settings, np.random.default_rng(0))
    return drifting_channel(prepared, solution.W) is not None


def check_runs(n_runs: int) -> None:
    """Refuse a number of runs that leaves nothing to compare."""
    if not isinstance(n_runs, numbers.Integral) or n_runs < 2:
        raise ValueError(f"n_runs is {n_runs!r}; give a whole number, 2 or more")


class _Run(NamedTuple):
    solution: Solution
    history: list[float]


def repeat(
    prepared: Prepared,
    settings: Settings,
    rng: np.random.Generator,
    n_runs: int,
    resample: bool | None = None,
) -> Stability:
    """Return the stability of a prepared recording's components."""
    data = prepared.white(settings.tol)
    if n_runs * data.k > MAX_ESTIMATES:
        raise ValueError(
            f"{n_runs:,} runs of {data.k:,} components are past the limit of "
            f"{MAX_ESTIMATES:,} estimates; lower n_runs or n_components"
        )
    if resample is None:
        resample = prepared.moments.n // 2 >= SAMPLES_PER_COMPONENT * data.k
    if settings.to_noise and not resample:
        settings = settings._replace(tol=_TOL_ON_ALL_ROWS, to_noise=False)
    shared, at_once = _shared(prepared)

    def run(seed: int) -> _Run:
        solver = _solve_half if resample else solve
        problem, solution = solver(shared, settings, np.random.default_rng(seed))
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
    drifting = drifting_channel(prepared, centres)
    fit = finish(prepared, problem, worst.solution._replace(W=centres), settings, drifting)

    ordered = clusters.unit(fit.unmixing @ prepared.channel_whitening().inverse)
    labels = clusters.pairing(centres, ordered)[labels]
    rows = estimates.reshape(-1, data.k).astype(np.complex64 if prepared.is_complex else np.float32)
    return Stability(clusters.index(rows, labels), fit, rows, labels)


def _shared(prepared: Prepared) -> tuple[Prepared, int]:
    """Return what the runs work on, a white copy if it fits, and how many run at once."""
    recording = prepared.recording
    standardizer, K, _ = prepared.projection
    n, k, limits = recording.shape[0], len(K), recording.resources
    if not (recording.local and limits.holds("copy", 8 * n * k)):
        return prepared, 1
    Z = np.empty((n, k), order="F")  # all rows, since SOBI needs the gaps in their places
    for block in recording.selected():
        target = Z[block.start : block.start + len(block.samples)]
        projected(block, standardizer, K, target)
    if prepared.is_complex:
        Z = np.ascontiguousarray(from_parts(Z) / np.sqrt(2))
    at_once = 1
    if n * k * k in _SMALL:  # each such run may make a copy of its own
        at_once = min(limits.threads, limits.count("copy", Z.nbytes))
    copy = ArrayRecording(Z, Resources(limits.threads // at_once, limits.memory))
    options = Preprocessing(
        mask=prepared.selection.keep(0, n), clean=False, whiten=False, least_channels=1
    )
    return prepare(copy, options), at_once


def _solve_half(
    prepared: Prepared, settings: Settings, rng: np.random.Generator
) -> tuple[Problem, Solution]:
    """Fit on one block of each pair of neighbours; W acts on the shared whitening.

    Estimates from random halves scatter as widely as the bootstrap's, at half the cost.
    """
    half = _random_half(prepared.selection, prepared.moments.n, rng)
    moments, _ = survey(prepared.recording, half, prepared.moments.standardizer)
    whitening, _, correction = prepared.rewhitened(moments, _LEAST_VARIANCE)
    prepared = prepared._replace(
        selection=half, moments=moments, subsample_moments=moments, whitening=whitening
    )
    problem, solution = solve(prepared, settings, rng)
    return problem, solution._replace(W=solution.W @ correction)


def _random_half(selection: Selection, n_selected: int, rng: np.random.Generator) -> Selection:
    n_pairs = min(_BLOCK_PAIRS, n_selected // 2)
    starts = selection.locate(np.arange(2 * n_pairs) * n_selected // (2 * n_pairs))
    blocks = np.column_stack([starts, np.r_[starts[1:], selection.length]])
    dropped = 2 * np.arange(n_pairs) + rng.integers(2, size=n_pairs)
    return selection.without(blocks[dropped])
