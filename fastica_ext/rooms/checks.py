"""What the room functions ask of their input."""

from __future__ import annotations

import numbers

import numpy as np

from .._base.types import Array
from ..preprocessing.survey import finite_peaks
from ..recordings import Recording

_MAX_RATE = 768_000  # the highest of any sound interface


def check_rate(rate: float) -> None:
    """Refuse what cannot be a sample rate of sound."""
    if not isinstance(rate, numbers.Real) or not 1 <= rate <= _MAX_RATE:
        raise ValueError(f"rate={rate!r} is no sample rate; give from 1 to {_MAX_RATE:,} Hz")


def check_finite(values: Array, recording: Recording) -> None:
    """Refuse a recording, by the place of the cause, if ``values`` made from it are not finite."""
    if recording.dtype.kind == "f" and not np.isfinite(values).all():
        finite_peaks(recording, None)  # raises at a NaN or an infinity in the recording itself
        raise ValueError(f"{recording.name} holds values too large to work with; scale it down")


def check_memory(recording: Recording, n_bytes: int, job: str) -> None:
    """Refuse a ``job`` that needs more bytes than the recording's budget has."""
    if not recording.resources.holds("stage", n_bytes):
        raise ValueError(
            f"{job} needs {n_bytes / 1e6:,.0f} MB; give a larger max_memory=, or resample to a "
            "lower rate"
        )


def check_channels(recording: Recording, fitted: int) -> None:
    """Refuse a recording that a filter for ``fitted`` channels cannot take."""
    if recording.shape[1] != fitted:
        raise ValueError(
            f"{recording.name} has {recording.shape[1]} channels, and this filter was fitted "
            f"on {fitted}; give the same microphones in the same order"
        )
