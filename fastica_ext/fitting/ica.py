"""`ica`: check, whiten, solve, put in canonical form, diagnose."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import linalg
from .._base.resources import resources
from .._base.threads import single_blas
from .._base.types import ConvergenceWarning, Floats, warn
from ..contrasts import LOGCOSH, Contrast, Function
from ..recordings import as_recording
from ..screening import Screened, screen
from ..screening.whitening import check_components
from ..solvers import METHODS, Settings, Solution, solve
from ..sums.white import WhiteData
from ..unmixing import Unmixing
from . import arguments, diagnostics


def ica(
    X: Any,
    n_components: float | None = None,
    *,
    method: str = "fastica",
    contrast: str | Function | Contrast | None = None,
    whiten: bool = True,
    tol: float | None = None,
    max_iter: int | None = None,
    learning_rate: float | None = None,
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
        Zarr or Dask array. It is never changed. At most 4,096 channels.
    n_components : int or float, optional
        The number of principal directions to keep, or their share of the variance. By default,
        all that hold signal.
    method : {"fastica", "deflation", "infomax", "natural-gradient", "nonstationary"}
        Symmetric or one-by-one FastICA; maximum likelihood by L-BFGS or by MacKay's algorithm; or
        FastICA sharpened by the way the sources' loudness changes.
    contrast : str, callable or Contrast, optional
        The activation φ; see `fastica_ext.contrasts`. By default ``"logcosh"`` for FastICA, and a
        heavy- or light-tailed model chosen for each source for the likelihood methods.
    whiten : bool
        False if X is already centred and white. X that is far from it is refused, unless
        ``tol=0`` or ``learning_rate`` asks for textbook steps; the likelihood methods need it only
        centred.
    tol : float, optional
        The bound on the largest entry of the relative gradient; 1e-6 by default. With 0, exactly
        ``max_iter`` textbook steps are taken, on all samples and in the input's precision.
    max_iter : int, optional
        2,000 by default (for each row in deflation), and 20,000 for the natural gradient.
    learning_rate : float, optional
        A fixed step for the natural gradient, which otherwise finds its own.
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
    settings = arguments.checked_settings(method, contrast, tol, max_iter, learning_rate)
    check_components(n_components)
    recording = as_recording(X, resources(n_threads, max_memory))
    arguments.check_samples(recording)
    if not whiten and n_components not in (None, recording.shape[1]):
        raise ValueError("n_components needs whiten=True; pick the columns of X instead")
    rng = np.random.default_rng(random_state)

    tiny = recording.shape[0] * recording.shape[1] ** 2 < 1 << 16  # BLAS starts no threads for it
    with single_blas(not tiny), _observer(callback, progress) as observe:
        screened = screen(
            recording,
            rng,
            n_components,
            whiten=whiten,
            mask=arguments.checked_mask(mask, recording),
            silence=clean,
            glitch="drop" if clean else "ignore",
        )
        arguments.warn_of_missing_components(n_components, screened.whitening.rank)
        if not whiten:
            arguments.check_white(screened.moments, screened.whitening, settings)
        data = screened.white(settings.tol, not recording.narrow if settings.exact_steps else None)
        if w_init is None:
            W, subsample = random_start(data.k, rng), screened.white_subsample()
        else:
            W, subsample = arguments.checked_start(w_init, data.k), None
        solution = solve(data, W, settings._replace(observe=observe), subsample)
        return finish(screened, data, solution, settings)


def random_start(k: int, rng: np.random.Generator) -> Floats:
    """Return a random orthogonal matrix."""
    return linalg.orthonormal(rng.standard_normal((k, k)))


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


def finish(screened: Screened, data: WhiteData, solution: Solution, settings: Settings) -> Unmixing:
    """Put a solution in canonical form, and warn of what is doubtful in it."""
    moments, whitening = screened.moments, screened.whitening
    scale = moments.frame.scale / whitening.unit
    U = solution.W @ whitening.scaled
    A = moments.covariance @ U.T
    R = U @ A
    std = np.sqrt(np.abs(R.diagonal()))
    if not std.min() > 0:
        raise ValueError("X is not white: a direction has no variance; leave whiten=True")
    sums = solution.sums
    if sums is None or np.abs(std - 1).max() > 1e-5:
        sums = data.sums(solution.W / std[:, None], LOGCOSH)

    # C Uᵀ, corrected for the slight correlation that the likelihood methods leave in the sources.
    A = linalg.solve(R, A.T).T * std / scale[:, None]
    share = ((A / whitening.total_std) ** 2).sum(axis=0)
    order = (-share).argsort(kind="stable")
    signs = np.copysign(1.0, A.max(axis=0) + A.min(axis=0))
    with np.errstate(over="ignore"):
        U = U * (signs / std)[:, None] * scale
    if not np.isfinite(U).all():
        raise ValueError("the values of X are too small to invert; scale it up")
    fit = Unmixing(
        unmixing=U[order],
        mixing=(A * signs)[:, order],
        mean=whitening.mean,
        converged=solution.converged,
        history=np.array(solution.history),
        explained_variance_ratio=share[order],
        kurtosis=sums.fourth[order] - 3,
        method=solution.method or settings.method,
        n_samples=moments.n,
        left_out=screened.left_out,
    )

    if not fit.converged and settings.tol > 0:
        warn(
            f"{fit.method} did not converge: at iteration {fit.n_iter:,} the gradient is "
            f"{fit.history[-1]:.1e}, against tol={settings.tol:g}; raise max_iter or tol, or ask "
            "for fewer components",
            ConvergenceWarning,
        )
    prior = settings.contrast if METHODS[fit.method].likelihood else None
    for message in diagnostics.doubts(sums, moments.n, prior):
        warn(message)
    return fit
