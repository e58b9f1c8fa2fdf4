"""`fit_ica` and `stability`, with MNE's arguments."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np

from .._base.resources import resources
from .._base.threads import single_blas
from ..fitting import stability as repeating
from ..fitting.fit import fit, prepare_for
from ..preprocessing import Preprocessing
from . import methods
from .sensor_data import SensorData


def fit_ica(
    inst: Any,
    n_components: float | str | None = None,
    *,
    method: str | None = None,
    fit_params: Mapping[str, Any] | None = None,
    picks: Any = None,
    start: float | None = None,
    stop: float | None = None,
    decim: int | None = None,
    reject: Mapping[str, float] | None = None,
    flat: Mapping[str, float] | None = None,
    tstep: float = 2.0,
    reject_by_annotation: bool = True,
    noise_cov: Any = None,
    allow_ref_meg: bool = False,
    highpass: float | None = None,
    tol: float | None = None,
    max_iter: int | str | None = None,
    lags: int | Sequence[int] | None = None,
    clean: bool = True,
    random_state: Any = 0,
    rng: Any = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
    verbose: bool | str | int | None = None,
) -> Any:
    """Return a fitted ``mne.preprocessing.ICA``, in place of ``ICA(...).fit(inst, ...)``.

    Parameters
    ----------
    inst : mne.io.Raw or mne.Epochs
        Loaded or not. It is never changed; the samples to fit on are copied once, as float32.
    n_components : int, float or "auto", optional
        As for `fastica_ext.ica`: by default, the data's rank. With no more samples than channels,
        it must be given.
    method : str, optional
        Any of `fastica_ext.ica`'s, or ``"picard"``. The default is ``"adaptive"``, or
        ``"infomax"`` if ``fit_params`` has ``extended``. Infomax is the extended kind unless
        ``fit_params`` says otherwise.
    fit_params : dict, optional
        As for MNE's ``ICA``: ``extended``, ``ortho``, ``algorithm``, ``fun``, ``fun_args``,
        ``tol`` and ``max_iter``. Those that only steer another solver's steps have no effect.
    picks, start, stop, decim, reject, flat, tstep, reject_by_annotation
        As for MNE's ``ICA.fit``. Bad channels are left out unless picked by name or number.
        ``start``, ``stop``, ``reject`` and ``flat`` are for Raw only.
    noise_cov, allow_ref_meg, verbose
        As for MNE's ``ICA``.
    highpass : float, optional
        Fit on the samples as high-passed at this many hertz, with no further copy. Each epoch is
        filtered by itself.
    tol, max_iter, clean, n_threads, max_memory
        As for `fastica_ext.ica`; ``max_iter`` may also be ``"auto"``.
    lags : int or sequence of int, optional
        For ``"sobi"``, in samples after ``decim``. No lag reaches across a stretch that was left
        out, a boundary or an epoch's edge.
    random_state, rng : int, Generator, RandomState or None
        Two names for the seed; ``rng`` comes first.

    Returns
    -------
    mne.preprocessing.ICA
        With components in order of explained variance. All principal components are kept, so
        ``apply`` changes nothing but the components that are excluded.

    Warns
    -----
    IcaWarning
        As `fastica_ext.ica` does; if glitches were left out of the fit, since they stay in the
        cleaned recording; and with fewer than 20 k² samples for k components.
    """
    method = methods.asked_for(method, fit_params)
    settings = methods.settings_for(method, fit_params, tol, max_iter, lags)
    with _logging(verbose):
        data = SensorData(
            inst,
            n_components,
            resources(n_threads, max_memory),
            picks=picks,
            start=start,
            stop=stop,
            decim=decim,
            reject=reject,
            flat=flat,
            tstep=tstep,
            reject_by_annotation=reject_by_annotation,
            noise_cov=noise_cov,
            allow_ref_meg=allow_ref_meg,
            highpass=highpass,
        )
        options = Preprocessing(n_components, clean=bool(clean), highpass=data.highpass)
        result, prepared = fit(data.recording, options, settings, _generator(random_state, rng))
        return data.fitted_ica(result, prepared, method, settings)


@dataclass(frozen=True, eq=False, repr=False)
class Stability(repeating.Stability):
    """A `fastica_ext.Stability` whose ``fit`` acts on the pre-whitened channels.

    Attributes
    ----------
    ica : mne.preprocessing.ICA
        The same fit for MNE, with its components in the order of ``index``.
    """

    ica: Any


def stability(
    inst: Any,
    n_runs: int = 20,
    *,
    n_components: float | str | None = None,
    resample: bool | None = None,
    method: str | None = None,
    fit_params: Mapping[str, Any] | None = None,
    tol: float | None = None,
    max_iter: int | str | None = None,
    lags: int | Sequence[int] | None = None,
    clean: bool = True,
    random_state: Any = 0,
    rng: Any = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
    verbose: bool | str | int | None = None,
    **selection: Any,
) -> Stability:
    """Say which components of a Raw or Epochs can be trusted, by fitting many times.

    Parameters
    ----------
    inst : mne.io.Raw or mne.Epochs
    n_runs, resample
        As for `fastica_ext.stability`.
    n_components, method, fit_params, tol, max_iter, lags, random_state, rng, n_threads, max_memory
        As for `fit_ica`.
    clean, verbose, **selection
        The rest of `fit_ica`'s arguments, such as ``picks``, ``decim`` and ``reject``.

    Returns
    -------
    Stability
        ``index`` for each component of ``ica``; `fastica_ext.plot.stability` draws it.
    """
    method = methods.asked_for(method, fit_params)
    settings = methods.settings_for(method, fit_params, tol, max_iter, lags)
    repeating.check_runs(n_runs)
    generator = _generator(random_state, rng)
    with _logging(verbose):
        data = SensorData(inst, n_components, resources(n_threads, max_memory), **selection)
        options = Preprocessing(n_components, clean=bool(clean), highpass=data.highpass)
        with single_blas():
            prepared = prepare_for(settings, data.recording, options)
            found = repeating.repeat(prepared, settings, generator, n_runs, resample)
        return Stability(**vars(found), ica=data.fitted_ica(found.fit, prepared, method, settings))


def _generator(random_state: Any, rng: Any) -> np.random.Generator:
    seed = random_state if rng is None else rng
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    return np.random.default_rng(seed)


def _logging(verbose: bool | str | int | None) -> contextlib.AbstractContextManager[Any]:
    return contextlib.nullcontext() if verbose is None else mne.use_log_level(verbose)
