"""`ica`: the independent components of anything that can be opened as a recording."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.resources import resources
from .._base.types import Floats
from ..contrasts import Contrast, Function
from ..preprocessing import Preprocessing
from ..preprocessing.highpass import Highpass
from ..recordings import as_recording
from ..unmixing import Unmixing
from . import arguments
from .fit import fit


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
    highpass: float | None = None,
    rate: float | None = None,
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
        An array or memory map of any real or complex dtype, a ``.npy`` file, audio files, a table
        or DataFrame, an HDF5, Zarr or Dask array, or a SciPy sparse matrix. It is never changed.
        With no more samples than channels, ``n_components`` is ``"auto"`` by default, and must be
        given if there are at most 512 samples. With over 4,096 channels it is otherwise needed.
    n_components : int, float or "auto", optional
        How many components to find, at most 4,096; by default, the rank of X. A float between 0
        and 1 keeps that share of the variance. ``"auto"`` keeps the principal components that
        stand above white or coloured noise.
    method : str
        ``"auto"`` runs FastICA, checks its answer, and goes on with ``"adaptive"`` only if some
        pair of components is still mixed. ``"fastica"`` and ``"deflation"`` are symmetric and
        one-by-one FastICA. ``"infomax"`` and ``"natural-gradient"`` maximise the likelihood by
        L-BFGS and by MacKay's algorithm, and ``"adaptive"`` with a density learned for each
        source. ``"nonstationary"`` refines FastICA by the changes in the sources' variance.
        ``"sobi"`` tells sources apart by their spectra, even Gaussian ones.
        Complex X takes only ``"auto"`` and ``"fastica"``, and no ``contrast``.
    contrast : str, callable or Contrast, optional
        The activation φ; see `fastica_ext.contrasts`. By default ``"logcosh"`` for FastICA, and a
        heavy- or light-tailed model chosen for each source for the likelihood methods.
    whiten : bool
        False if X is already centred and white. X that is far from it is refused, unless
        ``tol=0`` or a ``learning_rate`` runs the published algorithm on X as it is. The likelihood
        methods need it only centred.
    tol : float, optional
        The bound on the largest entry of the relative gradient. By default a fit goes on to 1e-6
        if it converges quickly. Otherwise it stops once the gradient is well below its own
        sampling error, or the objective no longer rises. With 0, exactly ``max_iter`` steps of the
        published algorithm are taken, on all samples and in the input's precision.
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
        Whether to leave silence and outliers out of the fit, and to filter out harmful drift.
    highpass : float, optional
        The cutoff, in hertz, of a filter for the copy that is fitted. The fit applies to the
        unfiltered X, so the sources keep their share of the drift. By default X is filtered only if
        its rate is known and drift keeps sources mixed. 0 is no filter.
    rate : float, optional
        The sample rate in hertz. Sound files and tables with a column of times bring their own.
    random_state : int, Generator or None
        Seeds the start.
    n_threads : int, optional
        By default, as many as OpenMP, the CPU affinity and a container's quota allow. The result
        is exactly the same for any number.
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
        For input that cannot be separated; the message gives the cause and the remedy.

    Warns
    -----
    IcaWarning
        If the fit did not converge, or the data cannot support it.
    """
    settings = arguments.checked_settings(method, contrast, tol, max_iter, learning_rate, lags)
    recording = as_recording(X, resources(n_threads, max_memory), complex_too=True)
    rate = recording.checked_rate(rate)
    drift_filter = Highpass.checked(highpass, rate)
    options = Preprocessing(n_components, mask, bool(clean), drift_filter, whiten)
    mend_at_rate = rate if highpass is None else None
    rng = np.random.default_rng(random_state)
    with observer(callback, progress) as observe:
        result, _ = fit(
            recording, options, settings._replace(observe=observe), rng, w_init, mend_at_rate
        )
    return result


@contextlib.contextmanager
def observer(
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
