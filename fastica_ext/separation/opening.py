"""Find the format of an input and open it, so that no output of the run can replace it."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.files import together
from .._models import load
from ..formats import Format, Options
from ..recordings import kinds
from ..recordings.same_store import same_store
from ..recordings.storage import is_path
from .result import Separation


def given_fit(given: Any) -> Any:
    """Return the fit in a `Separation` or in a file, which the run must then not replace."""
    if isinstance(given, Separation):
        return given.fit
    if not is_path(given):
        return given
    protect_named(given)
    return load(given)


def format_for(inputs: Any, options: Options) -> type[Format]:
    """Return the format of the inputs, or refuse an option that is not for them."""
    listed = kinds.as_list(inputs)
    kind = kinds.kind_of(listed)
    # A real array is sound if it is given a rate, unless that is there only for the filter.
    has_rate = options.rate is not None or _rate_of(options.fit) is not None
    is_real_array = kind is kinds.ARRAY and not (is_path(listed[0]) or np.iscomplexobj(listed[0]))
    if is_real_array and has_rate and not options.highpass:
        kind = kinds.SOUND

    format: type[Format] = kind.format()
    for option in options.given_for_formats():
        if option.partition("=")[0] not in format.takes:
            raise ValueError(f"the option {option} does not apply to {kind.name}; leave it out")
    is_room = options.model == "room" or _rate_of(options.fit) is not None
    if is_room and not format.defaults.may_echo:
        raise ValueError(
            f"the model is a room, but the sources of {kind.name} mix at once; a room is for sound"
        )
    if options.is_mixture and not format.takes_mixtures:
        raise ValueError(
            f"a mixture of models is for a signal in time, and not for {kind.name}; use one model"
        )
    return format.for_mixtures() if options.is_mixture else format


def protect_named(inputs: Any) -> None:
    """Keep the run's outputs off the inputs, as far as they are known before they are opened."""
    with together() as run:
        run.protect(lambda path: same_store(inputs, path))


def open_input(format: type[Format], inputs: Any, options: Options) -> Format:
    """Open the inputs, and keep the run's outputs off every file that they lead to."""
    opened = format(kinds.as_list(inputs), options)
    opened.rate = opened.rate or _rate_of(options.fit)
    with together() as run:
        run.protect(opened.recording.stored_in)
    return opened


def _rate_of(fit: Any) -> float | None:
    """Return the sample rate that a room's fit is tied to."""
    return getattr(fit, "rate", None)
