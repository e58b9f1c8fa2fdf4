"""The three steps of every fit: prepare, solve, finish."""

from __future__ import annotations

import numbers

import numpy as np
from numpy.typing import ArrayLike

from .._base import linalg
from .._base.threads import single_blas
from .._base.types import ConvergenceWarning, Floats, warn
from ..contrasts import LOGCOSH
from ..preprocessing import Prepared, Preprocessing, prepare
from ..recordings import Recording
from ..solvers import METHODS, Problem, Settings, Solution
from ..solvers.complex import complex_fastica
from ..solvers.densities import Densities
from ..solvers.fastica import decorrelation
from ..solvers.pairs import still_mixed
from ..unmixing import Unmixing
from . import arguments, diagnostics, drift
from .canonical import Canonical, canonical

_TINY = 1 << 16  # samples × channels², for which BLAS starts no threads
_MOST_SENSORS = 512  # of EEG, MEG or an array of microphones
_UNIT_VARIANCE = 1e-5  # a source's deviation is within this of 1, unless a likelihood set it
_STILL_MIXED = 10  # degrees from the right angle, which is a correlation of 0.985


def fit(
    recording: Recording,
    options: Preprocessing,
    settings: Settings,
    rng: np.random.Generator,
    w_init: ArrayLike | None = None,
    mend_at_rate: float | None = None,
) -> tuple[Unmixing, Prepared]:
    """Return the components of a recording, and the prepared data in which they were found.

    ``mend_at_rate`` says that the rows are a signal in time, and that the user has left the filter
    to us. If drift then bends the fit, it is made again on a high-passed copy.
    """
    n_samples, n_channels = recording.shape
    with single_blas(n_samples * n_channels**2 >= _TINY):
        prepared = prepare_for(settings, recording, options)
        problem, solution = solve(prepared, settings, rng, w_init)
        drifting = drift.drifting_channel(prepared, solution.W)
        if drifting is not None and (filtered := drift.with_filter(options, mend_at_rate)):
            return fit(recording, filtered, settings, rng, w_init)
        result = finish(prepared, problem, solution, settings, drifting)
        may_be_blind = METHODS[settings.method].checked and not prepared.is_complex
        if (
            may_be_blind
            and result.converged
            and still_mixed(problem, solution.W, beyond=_STILL_MIXED)
        ):
            warn(
                f"{result.method} stopped at a mixture of some sources, because its contrast does "
                "not suit their distributions; use method='auto' or method='adaptive'"
            )
    return result, prepared


def prepare_for(settings: Settings, recording: Recording, options: Preprocessing) -> Prepared:
    """Prepare a recording for a method, and say if it does not hold what was asked for."""
    if recording.is_complex:
        arguments.check_complex(settings)
    method = METHODS[settings.method]
    options = options._replace(ordered=method.ordered, keep_gaussian=method.by_spectra)
    if options.n_components is None and _needs_reducing(recording, options):
        options = options._replace(n_components="auto")
    prepared = prepare(recording, options)
    if not options.whiten:
        arguments.check_white(prepared.of_channels(prepared.moments), prepared.whitening, settings)
    warn_of_fewer_components(prepared, options)
    return prepared


def _needs_reducing(recording: Recording, options: Preprocessing) -> bool:
    """Return whether this is a wide table, and too long to be a recording that is transposed."""
    if options.any_shape or not options.whiten:
        return False
    n_samples, n_channels = recording.shape
    return _MOST_SENSORS < n_samples <= n_channels


def warn_of_fewer_components(prepared: Prepared, options: Preprocessing) -> None:
    """Warn if a number of components was asked for that is above the rank."""
    wanted, rank = options.n_components, prepared.whitening.rank
    if isinstance(wanted, numbers.Integral) and int(wanted) > rank:
        warn(f"{wanted} components were asked for, but the data hold only {rank}")


def solve(
    prepared: Prepared,
    settings: Settings,
    rng: np.random.Generator | None = None,
    w_init: ArrayLike | None = None,
) -> tuple[Problem, Solution]:
    """Run the method from ``w_init``, or from a random start with the subsample's help."""
    in_float64 = not prepared.recording.in_float32 if settings.exact_steps else None
    data = prepared.white(settings.tol, in_float64)
    if w_init is None:
        W = np.random.default_rng(rng).standard_normal((data.k, data.k))
        W = decorrelation(data.k, settings.textbook)(W, data.threads)
        subsample = None if settings.exact_steps else prepared.white_subsample()
    else:
        W = arguments.checked_start(w_init, data.k, prepared.is_complex)
        subsample = None
    problem = settings.problem(data, subsample)
    solver = complex_fastica if prepared.is_complex else METHODS[settings.method].solver
    return problem, solver(problem, Solution(W))


def finish(
    prepared: Prepared,
    problem: Problem,
    solution: Solution,
    settings: Settings,
    drifting: int | None,
) -> Unmixing:
    """Return the result of a solution, and warn of what is doubtful in it."""
    result, solution = as_result(prepared, problem, solution, settings)
    if not result.converged and settings.tol > 0:
        warn(
            f"{result.method} did not converge: at iteration {result.n_iter:,} the gradient is "
            f"still {result.history[-1]:.1e}; ask for fewer components or, in Python, raise "
            "max_iter or tol",
            ConvergenceWarning,
        )
    prior = settings.contrast if METHODS[result.method].likelihood else None
    for message in diagnostics.warnings_for(prepared, solution, prior, drifting):
        warn(message)
    return result


def as_result(
    prepared: Prepared, problem: Problem, solution: Solution, settings: Settings
) -> tuple[Unmixing, Solution]:
    """Return the result, and the solution in its order, at unit variance and with its sums."""
    form = canonical(prepared, solution.W)
    W, sums = solution.W / form.std[:, None], solution.sums
    if sums is None or np.abs(form.std - 1).max() > _UNIT_VARIANCE:
        sums = problem.data.sums(W, LOGCOSH)
    sums = sums.reordered(form.order)
    densities, log_likelihood = _learned_densities(solution, form)
    history: Floats = np.array(problem.driver.history)
    result = Unmixing(
        unmixing=form.unmixing,
        mixing=form.mixing,
        mean=form.mean,
        channels=prepared.recording.channels,
        skipped={reason: list(names) for reason, names in prepared.recording.skipped.items()},
        converged=solution.converged,
        history=history,
        explained_variance_ratio=form.share,
        kurtosis=sums.fourth - 3,
        method=solution.method or settings.method,
        n_samples=prepared.moments.n,
        left_out=prepared.left_out,
        highpass=prepared.highpass.hertz if prepared.highpass else None,
        at_noise=solution.converged and bool(history[-1] >= settings.tol),
        densities=densities,
        log_likelihood=log_likelihood,
    )
    return result, solution._replace(W=W[form.order], sums=sums)


def _learned_densities(
    solution: Solution, form: Canonical
) -> tuple[Densities | None, float | None]:
    """Return the densities of the canonical sources, and the likelihood in the user's units."""
    if solution.table is None or solution.log_density is None:
        return None, None
    densities = Densities(solution.table[form.order], (form.signs * form.std)[form.order])
    # A density of the sources is one of the samples divided by the volume of the mixing matrix.
    total = (solution.log_density + np.log(form.std)).sum() - linalg.log_volume(form.mixing)
    return densities, float(total)
