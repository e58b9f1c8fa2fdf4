"""`mixture` for a Raw: several mixings that take turns, each also as MNE's ``ICA``."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
from numpy.typing import ArrayLike

from .. import mixtures
from .._base.linalg import log_volume
from .._base.resources import resources
from ..mixtures.fitting import check_counts, fit_mixture
from ..preprocessing import Prepared, Preprocessing
from ..solvers import Settings
from .matrices import Linear
from .sensor_data import SensorData


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mixture(mixtures.Mixture):
    """A `fastica_ext.Mixture` of the channels in volts and teslas, whose methods take a Raw.

    Attributes
    ----------
    icas : tuple of mne.preprocessing.ICA
        The models for MNE's plots, with their components in the same order.
    """

    icas: tuple[Any, ...]

    def annotations(self, raw: Any) -> Any:
        """Return which model holds when, as ``model_1``, ``model_2`` and so on.

        Parameters
        ----------
        raw : mne.io.Raw

        Returns
        -------
        mne.Annotations
            For ``raw.set_annotations``. ``model_1`` is ``models[0]``.
        """
        timeline = self.timeline(raw)
        seconds = timeline.edges / raw.info["sfreq"]
        # With a date, MNE counts from it and not from the first sample.
        start = raw.info["meas_date"]
        onsets = seconds[:-1] + (raw.first_time if start else 0)
        names = [f"model_{model + 1}" for model in timeline.models]
        return mne.Annotations(onsets, np.diff(seconds), names, start)

    def remove(self, X: Any, components: ArrayLike, out: Any = None) -> Any:
        """Subtract components, as `fastica_ext.Mixture.remove` does; a Raw gives a new Raw."""
        cleaned = super().remove(X, components, out)
        if out is not None or not isinstance(X, mne.io.BaseRaw):
            return cleaned
        raw = X.copy().load_data(verbose="error")
        raw[[raw.ch_names.index(name) for name in self.channels]] = cleaned.T
        return raw


def mixture(
    raw: Any,
    n_models: int = 2,
    block: int | None = None,
    *,
    n_components: float | str | None = None,
    picks: Any = None,
    start: float | None = None,
    stop: float | None = None,
    reject_by_annotation: bool = True,
    highpass: float | None = None,
    clean: bool = True,
    random_state: int | np.random.Generator | None = 0,
    n_threads: int | None = None,
    max_memory: int | None = None,
) -> Mixture:
    """Find several mixings that take turns in a Raw, as AMICA's models do.

    Parameters
    ----------
    raw : mne.io.Raw
        Loaded or not. It is never changed; the samples to fit on are copied as float32.
    n_models, block, random_state
        As for `fastica_ext.mixture`.
    n_components, picks, start, stop, reject_by_annotation, highpass, clean, n_threads, max_memory
        As for `fit_ica`.

    Returns
    -------
    Mixture
    """
    check_counts(n_models, block)
    if not isinstance(raw, mne.io.BaseRaw):
        raise ValueError(
            f"raw is a {type(raw).__name__}; give a Raw, or use fastica_ext.mixture on an array"
        )
    data = MixtureData(
        raw,
        n_components,
        resources(n_threads, max_memory),
        picks=picks,
        start=start,
        stop=stop,
        reject_by_annotation=reject_by_annotation,
        highpass=highpass,
    )
    options = Preprocessing(n_components, clean=bool(clean), highpass=data.highpass)
    rng = np.random.default_rng(random_state)
    found, prepared = fit_mixture(data.recording, options, n_models, block, rng)
    assert data.stretches is not None
    return data.in_own_units(found.within(data.stretches, raw.n_times), prepared)


class MixtureData(SensorData):
    """The samples to fit on, and the way back from a mixture of them."""

    def in_own_units(self, found: mixtures.Mixture, prepared: Prepared) -> Mixture:
        """Return a mixture of the pre-whitened channels as one of volts and teslas."""
        whitening = prepared.channel_whitening()
        level = self._kept.level * prepared.whitening.unit
        icas: list[Any] = []
        models, centres = [], []
        for model, centre in zip(found.models, found.centres, strict=True):
            # What was left out is the same for all models, and is told once.
            told = prepared._replace(left_out=type(prepared.left_out)()) if icas else prepared
            ica = copy.deepcopy(self.fitted_ica(model, told, found.method, Settings(found.method)))
            ica.pca_mean_ = ica.pca_mean_ + centre - whitening.mean
            linear, to_volts = Linear.of(ica), ica.pre_whitener_[:, 0]
            stretch = log_volume(linear.mixing) - log_volume(model.mixing)  # the same for all
            assert model.log_likelihood is not None
            in_volts = replace(
                model,
                unmixing=linear.unmixing,
                mixing=linear.mixing,
                mean=(model.mean + level) * to_volts,
                log_likelihood=model.log_likelihood - stretch,
            )
            icas.append(ica)
            models.append(in_volts)
            centres.append(linear.mean)
        converted = replace(
            found,
            models=tuple(models),
            log_likelihood=found.log_likelihood - stretch,
            centres=np.array(centres),
        )
        return Mixture(**vars(converted), icas=tuple(icas))
