"""The two mixing models: which one a recording needs, and its fit."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from ..._models import Model
from ...fitting.ica import ica
from ...preprocessing.preparation import check_samples
from ...recordings import Recording

MODELS = ("auto", "instant", "room")


def fit_model(
    recording: Recording,
    rate: int | None,
    model: str | Model,
    n_sources: int | None,
    progress: bool,
    method: str | None = None,
    lags: Any = None,
) -> Model:
    """Fit the model of that name, or check that an earlier fit suits the recording."""
    if not isinstance(model, str):
        check_suits(model, recording, rate, n_sources)
        return model
    if model not in MODELS:
        raise ValueError(f"model is {model!r}; choose from {', '.join(MODELS)}, or pass a fit")
    if n_sources is not None and not (isinstance(n_sources, Integral) and n_sources >= 1):
        raise ValueError(f"the number of sources is {n_sources}; it must be a whole number from 1")
    check_samples(recording)
    if model == "room" and rate is None:
        raise ValueError("the room model needs the sample rate; give --rate (rate= in Python)")
    if model != "instant" and rate is not None:
        from ... import rooms

        if model == "room" or rooms.needs_room(recording, rate):
            return rooms.fit_room(recording, rate, n_sources, progress=progress)
    return ica(recording, n_sources, method=method or "nonstationary", lags=lags, progress=progress)


def check_suits(fit: Model, recording: Recording, rate: int | None, n_sources: int | None) -> None:
    """Refuse an earlier fit that is not for such a recording."""
    if not isinstance(fit, Model):
        raise ValueError(f"model is a {type(fit).__name__}; give a model's name, or a fit")
    if fit.rate is not None and rate not in (None, fit.rate):
        raise ValueError(
            f"{recording.name} is at {rate} Hz and the fit at {fit.rate} Hz; "
            "resample it, or fit again"
        )
    sources, channels = fit.n_sources, fit.n_channels
    if not recording.shape[0]:
        raise ValueError(f"{recording.name} is empty; give a recording with samples")
    if channels != recording.shape[1]:
        raise ValueError(
            f"{recording.name} has {recording.shape[1]} channels and the fit {channels}; "
            "give the channels that it was fitted on, in the same order"
        )
    if n_sources not in (None, sources):
        raise ValueError(f"n_sources is {n_sources}, but the fit has {sources}; leave it out")
