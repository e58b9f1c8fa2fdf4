"""The two mixing models: which one a recording needs, its fit, and the sources that it gives."""

from __future__ import annotations

from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .._base.types import Array
from ..fitting.arguments import check_samples
from ..fitting.ica import ica
from ..recordings import Block, Recording
from ..sums.blocks import project
from ..unmixing import Unmixing

if TYPE_CHECKING:
    from ..rooms import RoomFilter

Fit: TypeAlias = "Unmixing | RoomFilter"

MODELS = ("auto", "instant", "room")


def fit_model(
    recording: Recording, rate: int | None, model: str | Fit, n_sources: int | None, progress: bool
) -> Fit:
    """Fit the model of that name, or check that an earlier fit suits the recording."""
    if not isinstance(model, str):
        _check_suits(model, recording, rate, n_sources)
        return model
    if model not in MODELS:
        raise ValueError(f"model is {model!r}; choose from {', '.join(MODELS)}, or pass a fit")
    if n_sources is not None and not (isinstance(n_sources, Integral) and n_sources >= 1):
        raise ValueError(f"the number of sources is {n_sources}; it must be a whole number from 1")
    check_samples(recording)
    if model == "room" and rate is None:
        raise ValueError("the room model needs the sample rate; give --rate (rate= in Python)")
    if model != "instant" and rate is not None:
        from .. import rooms

        if model == "room" or rooms.needs_room(recording, rate):
            return rooms.fit_room(recording, rate, n_sources, progress=progress)
    return ica(recording, n_sources, method="nonstationary", progress=progress)


def _check_suits(fit: Fit, recording: Recording, rate: int | None, n_sources: int | None) -> None:
    if not isinstance(fit, Unmixing):
        from ..rooms import RoomFilter

        if not isinstance(fit, RoomFilter):
            raise ValueError(f"model is a {type(fit).__name__}; give a model's name, or a fit")
        if rate not in (None, fit.rate):
            raise ValueError(
                f"{recording.name} is at {rate} Hz and the fit at {fit.rate} Hz; "
                "resample it, or fit again"
            )
    sources, channels = dimensions(fit)
    if not recording.shape[0]:
        raise ValueError(f"{recording.name} is empty; give a recording with samples")
    if channels != recording.shape[1]:
        raise ValueError(
            f"{recording.name} has {recording.shape[1]} channels and the fit {channels}; "
            "give the channels that it was fitted on, in the same order"
        )
    if n_sources not in (None, sources):
        raise ValueError(f"n_sources is {n_sources}, but the fit has {sources}; leave it out")


def dimensions(fit: Fit) -> tuple[int, int]:
    """Return a fit's numbers of sources and of channels."""
    return fit.unmixing.shape if isinstance(fit, Unmixing) else (fit.n_sources, fit.n_channels)


def source_blocks(
    fit: Fit, recording: Recording, dtype: np.dtype[Any]
) -> Iterator[tuple[int, Array]]:
    """Yield ``(first row, sources)`` in new arrays, in which each source is contiguous."""
    unit = recording.unit
    if not isinstance(fit, Unmixing):
        blocks = fit.blocks(recording)
        return ((start, np.array(y, dtype, order="F")) for start, y in blocks)

    def unmix(block: Block, target: Array) -> None:
        project(block, fit.unmixing * unit, fit.mean / unit, target)

    return recording.mapped(unmix, len(fit.unmixing), dtype, "F")
