"""Which mixing model an input needs, and its fit."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..fitting.arguments import checked_settings
from ..fitting.fit import fit
from ..fitting.ica import observer
from ..formats import Format, Options, Part
from ..mixtures import Mixture
from ..mixtures.fitting import check_counts, fit_mixture
from ..preprocessing import Prepared, Preprocessing
from ..preprocessing.highpass import Highpass
from ..preprocessing.options import check_long_enough, check_not_empty
from ..rooms.detection import LOWEST_RATE, needs_room
from ..rooms.unused import muted, unused_throughout

MODELS = ("auto", "instant", "room")


class Fitted(NamedTuple):
    """A fit, and how it came about."""

    fit: Any
    reason: str  # why it has its model, as the summary says it
    prepared: Prepared | None = None  # the data of a new instantaneous fit
    unused: tuple[int, ...] = ()  # the inputs that hold only hiss, which the fit took for flat


def check_choices(options: Options, default_method: str) -> None:
    """Refuse, before anything is read, options that cannot make a fit."""
    for_fitting = options.given_for_fitting()
    if options.fit is not None:
        if for_fitting:
            raise ValueError(f"a saved fit is applied as it is; leave out {for_fitting[0]}")
        return
    if options.model not in MODELS:
        raise ValueError(
            f"model is {options.model!r}; choose from {', '.join(MODELS)}, or pass a fit"
        )
    if options.model == "room" and for_fitting:
        raise ValueError(f"{for_fitting[0]} is for fitting the instant model; leave it out")
    n_sources = options.n_sources
    is_count = isinstance(n_sources, numbers.Integral) and int(n_sources) >= 1
    is_share = isinstance(n_sources, float) and 0 < n_sources < 1
    if not (is_count or is_share or n_sources in (None, "auto")):
        raise ValueError(
            f"n_sources={n_sources} is no number of sources; give a whole number from 1, or auto"
        )
    checked_settings(options.method or default_method, lags=options.lags)
    if options.n_models is not None:
        check_counts(options.n_models, options.block)
        if options.method not in (None, Mixture.method):
            raise ValueError(
                f"a mixture is fitted by the {Mixture.method} method; leave out method="
            )
    elif options.block is not None:
        raise ValueError("block= is for a mixture of models; give n_models= too")


def fit_model(opened: Format) -> Fitted:
    """Fit the model that was asked for or, by default, the one that the data need."""
    options, rate = opened.options, opened.rate
    highpass = opened.highpass()
    part = opened.part_to_fit()
    unused = _unused(opened, part)
    part = part._replace(recording=muted(part.recording, unused))
    model, reason = _choose_model(opened, part, unused)
    if model == "instant":
        return _fit_instant(opened, part, highpass, reason)._replace(unused=unused)

    from ..rooms import fit_room

    assert rate is not None
    # The room model always finds out how many sources there are.
    n_sources = None if options.n_sources == "auto" else options.n_sources
    room = fit_room(part.recording, rate, n_sources, options.progress)  # type: ignore[arg-type]
    return Fitted(room, reason, unused=unused)


def _unused(opened: Format, part: Part) -> tuple[int, ...]:
    """Return the unused inputs of a recording of sound."""
    if not (opened.defaults.may_echo and opened.options.clean and opened.rate):
        return ()
    return unused_throughout(part.recording, opened.rate) if opened.rate >= LOWEST_RATE else ()


def _choose_model(opened: Format, part: Part, unused: tuple[int, ...]) -> tuple[str, str]:
    """Return "instant" or "room", and the reason."""
    options, rate = opened.options, opened.rate
    if options.model == "room" and rate is None:
        raise ValueError("the room model needs the sample rate; give rate=")
    if options.model != "auto":
        return options.model, "as asked"
    if not opened.defaults.may_echo:
        return "instant", "as for all such input"
    if options.given_for_fitting():
        return "instant", "as the other options imply"
    if rate is None:
        return "instant", "since there is no sample rate"
    if rate < LOWEST_RATE:
        return "instant", "since this sample rate is not that of sound"
    check_not_empty(part.recording)
    check_long_enough(part.recording)
    if len(unused) == part.recording.shape[1] - 1:  # only this model leaves its level alone
        return "room", "since only one input is in use"
    return "room" if needs_room(part.recording, rate) else "instant", "chosen from the data"


def _fit_instant(opened: Format, part: Part, highpass: Highpass | None, reason: str) -> Fitted:
    """Fit as `ica` or `mixture` does, with the format's defaults."""
    options = opened.options
    settings = checked_settings(options.method or opened.defaults.method, lags=options.lags)
    preprocessing = Preprocessing(options.n_sources, clean=bool(options.clean), highpass=highpass)
    # A format with a filter of its own has already decided on it.
    is_left_to_us = options.highpass is None and not opened.defaults.highpass
    mend_at_rate = opened.rate if is_left_to_us else None
    rng = np.random.default_rng(options.random_state)
    n_rows = opened.recording.shape[0]
    with observer(None, options.progress) as observe:
        if options.n_models is not None:
            mix, prepared = fit_mixture(
                part.recording,
                preprocessing,
                options.n_models,
                options.block,
                rng,
                mend_at_rate,
                observe,
            )
            mix = mix if part.stretches is None else mix.within(part.stretches, n_rows)
            return Fitted(mix, reason, prepared)
        settings = settings._replace(observe=observe)
        unmixing, prepared = fit(part.recording, preprocessing, settings, rng, None, mend_at_rate)
    if part.stretches is not None:
        unmixing = replace(unmixing, left_out=unmixing.left_out.within(part.stretches, n_rows))
    return Fitted(unmixing, reason, prepared)
