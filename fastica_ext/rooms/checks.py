"""What the room functions ask of their input."""

from __future__ import annotations

import math
import numbers

import numpy as np

from .._base.types import Array
from ..preprocessing.survey import finite_peaks
from ..recordings import Recording

MAX_RATE = 768_000


def check_rate(rate: float) -> None:
    """Refuse what cannot be a sample rate of sound."""
    if not isinstance(rate, numbers.Real) or not math.isfinite(rate) or not 1 <= rate <= MAX_RATE:
        raise ValueError(f"rate is {rate!r}; give the samples per second, from 1 to {MAX_RATE:,}")


def check_finite(values: Array, recording: Recording) -> None:
    """Refuse a recording, by the place of the cause, if ``values`` made from it are not finite."""
    if recording.dtype.kind == "f" and not np.isfinite(values).all():
        finite_peaks(recording, None)
        raise ValueError(f"{recording.name} holds values too large to work with; scale it down")


def check_channels(recording: Recording, fitted: int) -> None:
    """Refuse a recording that a filter for ``fitted`` channels cannot take."""
    if recording.shape[1] != fitted:
        raise ValueError(
            f"{recording.name} has {recording.shape[1]} channels, and this filter was fitted "
            f"on {fitted}; give the same microphones in the same order"
        )
