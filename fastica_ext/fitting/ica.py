"""`ica`, and the way of every fit: prepare, solve, finish."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import linalg
from .._base.resources import resources
from .._base.threads import single_blas
from .._base.types import ConvergenceWarning, Floats, warn
from ..contrasts import LOGCOSH, Contrast, Function
from ..preprocessing.preparation import Prepared, prepare
from ..recordings import as_recording
from ..solvers import METHODS, Problem, Settings, Solution
from ..solvers.densities import Densities
from ..solvers.pairs import still_mixed
from ..unmixing import Unmixing
from . import arguments, diagnostics
from .canonical import Canonical, canonical


def ica(
    X: Any,
    n_components: float | str | None = None,
    *,
    method: str = "auto",
    contrast: str | Function | Contrast | None = None,
    whiten: bool = True,
    tol: float | None = None,
    max_iter: int | None = None,
    learning_rate: float | None = None,
    lags: int | Sequence[int] | None = None,
    w_init: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    clean: bool = True,
    random_state: int | np.random.Generator | None = 0,
    n_threads: int | None = None,
    max_memory: int | None = None,
    callback: Callable[[Floats], object] | None = None,
    progress: bool = False,
) -> Unmixing:
    """Find the independent sources that are mixed in a recording.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels), path or list of paths
        An array or memory map of any real dtype and order, a ``.npy`` file, audio files, an HDF5,
        Zarr or Dask array, or a SciPy sparse matrix. It is never changed. With more than 4,096
        channels, or no more samples than channels, it needs ``n_components``.
    n_components : int, float or "auto", optional
        The number of principal directions to keep, at most 4,096; or their share of the variance;
        or those that stand above white noise. By default, all that hold signal.
    method : str
        ``"auto"`` runs FastICA, checks its answer, and goes on with ``"adaptive"`` only if some
        pair of components is still mixed. ``"fastica"`` and ``"deflation"`` are symmetric and
        one-by-one FastICA. ``"infomax"`` and ``"natural-gradient"`` maximise the likelihood by
        L-BFGS and by MacKay's algorithm, and ``"adaptive"`` with a density learned for each
        source. ``"nonstationary"`` is FastICA sharpened by the way the sources' loudness changes.
        ``"sobi"`` tells sources apart by their spectra, even Gaussian ones.
    contrast : str, callable or Contrast, optional
        The activation φ; see `fastica_ext.contrasts`. By default ``"logcosh"`` for FastICA, and a
        heavy- or light-tailed model chosen for each source for the likelihood methods.
    whiten : bool
        False if X is already centred and white. X that is far from it is refused, unless
        ``tol=0`` or ``learning_rate`` asks for textbook steps; the likelihood methods need it only
        centred.
    tol : float, optional
        The bound on the largest entry of the relative gradient. By default it is 1e-6 while that
        is a few steps away, and otherwise 0.05 / √n_samples, below which the data have no more to
        tell. With 0, exactly ``max_iter`` textbook steps are taken, on all samples and in the
        input's precision.
    max_iter : int, optional
        2,000 by default (for each row in deflation), and 20,000 for the natural gradient.
    learning_rate : float, optional
        A fixed step for the natural gradient, which otherwise finds its own.
    lags : int or sequence of int, optional
        The delays, in samples, at which SOBI compares the signals; a number n means 1 to n. By
        default 18 of them, from 1 to 100.
    w_init : array-like of shape (n_components, n_components), optional
        The first W, acting on the whitened data. No subsample is used then.
    mask : array-like of bool of shape (n_samples,), optional
        The samples to fit on.
    clean : bool
        False keeps silence and glitches in the statistics.
    random_state : int, Generator or None
        Seeds the start and the subsample.
    n_threads : int, optional
        By default, as many as OpenMP, the CPU affinity and a container's quota allow. The result
        has the same bits for any number.
    max_memory : int, optional
        The bytes of working memory; 256 MiB by default.
    callback : callable, optional
        Called after each iteration with the solver's W, which acts on the whitened data.
    progress : bool
        Whether to show a progress bar on long fits.

    Returns
    -------
    Unmixing

    Raises
    ------
    ValueError
        For input that has no answer; the message gives the cause and the remedy.

    Warns
    -----
    IcaWarning
        If the fit did not converge, or the data cannot support it.
    """
    settings = arguments.checked_settings(method, contrast, tol, max_iter, learning_rate, lags)
    recording = as_recording(X, resources(n_threads, max_memory))
    rng = np.random.default_rng(random_state)
    tiny = recording.shape[0] * recording.shape[1] ** 2 < 1 << 16  # BLAS starts no threads for it
    with single_blas(not tiny), _observer(callback, progress) as observe:
        prepared = prepare(recording, n_components, rng, mask, clean, whiten)
        if not whiten:
            arguments.check_white(prepared.moments, prepared.whitening, settings)
        result = fit(prepared, settings._replace(observe=observe), rng, w_init)
    return replace(result, channels=recording.channels) if recording.channels else result


def fit(
    prepared: Prepared,
    settings: Settings,
    rng: np.random.Generator,
    w_init: ArrayLike | None = None,
) -> Unmixing:
    """Return the components of a prepared recording: the one recipe, for every door."""
    problem, solution = solve(prepared, settings, rng, w_init)
    result = finish(prepared, problem, solution, settings)
    checked = METHODS[settings.method].checked and result.converged
    if checked and still_mixed(problem, solution.W, beyond=10):  # a correlation of 0.985
        warn(
            f"{result.method} stopped at a mixture: some components would be clearly more "
            "independent at another angle, as its contrast is blind to their shapes; use "
            "method='auto' or 'adaptive'"
        )
    return result


def solve(
    prepared: Prepared,
    settings: Settings,
    rng: np.random.Generator,
    w_init: ArrayLike | None = None,
) -> tuple[Problem, Solution]:
    """Run the method from ``w_init``, or from a random start with the subsample's help."""
    wide = not prepared.recording.narrow if settings.exact_steps else None
    data = prepared.white(settings.tol, wide)
    if w_init is not None:
        W, subsample = arguments.checked_start(w_init, data.k), None
    else:
        W = linalg.orthonormal(rng.standard_normal((data.k, data.k)))
        subsample = None if settings.exact_steps else prepared.white_subsample()
    problem = settings.problem(data, subsample)
    return problem, METHODS[settings.method].solver(problem, Solution(W))


def finish(
    prepared: Prepared, problem: Problem, solution: Solution, settings: Settings
) -> Unmixing:
    """Put a solution in canonical form, and warn of what is doubtful in it."""
    form = canonical(prepared, solution.W)
    W, sums = solution.W / form.std[:, None], solution.sums
    if sums is None or np.abs(form.std - 1).max() > 1e-5:
        sums = problem.data.sums(W, LOGCOSH)
    densities, log_likelihood = _learned(solution, form)
    result = Unmixing(
        unmixing=form.unmixing,
        mixing=form.mixing,
        mean=form.mean,
        converged=solution.converged,
        history=np.array(problem.driver.history),
        explained_variance_ratio=form.share,
        kurtosis=sums.fourth[form.order] - 3,
        method=solution.method or settings.method,
        n_samples=prepared.moments.n,
        left_out=prepared.left_out,
        at_noise=solution.converged and problem.driver.history[-1] >= settings.tol,
        densities=densities,
        log_likelihood=log_likelihood,
    )
    if not result.converged and settings.tol > 0:
        warn(
            f"{result.method} did not converge: at iteration {result.n_iter:,} the gradient is "
            f"{result.history[-1]:.1e}, against tol={settings.tol:g}; raise max_iter or tol, or "
            "ask for fewer components",
            ConvergenceWarning,
        )
    prior = settings.contrast if METHODS[result.method].likelihood else None
    for message in diagnostics.doubts(prepared, solution._replace(W=W, sums=sums), prior):
        warn(message)
    return result


def _learned(solution: Solution, form: Canonical) -> tuple[Densities | None, float | None]:
    """Return the densities of the canonical sources, and the likelihood in the user's units."""
    if solution.table is None or solution.log_density is None:
        return None, None
    densities = Densities(solution.table[form.order], (form.signs * form.std)[form.order])
    # A density of the sources is one of the samples divided by the volume of the mixing matrix.
    total = (solution.log_density + np.log(form.std)).sum() - linalg.log_volume(form.mixing)
    return densities, float(total)


@contextlib.contextmanager
def _observer(
    callback: Callable[[Floats], object] | None, progress: bool
) -> Iterator[Callable[[Floats, float], None] | None]:
    """Yield what the driver should call after each iteration."""
    with contextlib.ExitStack() as stack:
        bar = None
        if progress:
            from tqdm import tqdm

            bar = stack.enter_context(tqdm(desc="separating", unit=" steps", delay=1, leave=False))

        def observe(W: Floats, gradient: float) -> None:
            if bar is not None:
                bar.set_postfix_str(f"gradient {gradient:.0e}", refresh=False)
                bar.update()
            if callback is not None:
                callback(W.copy())

        yield observe if progress or callback is not None else None
