"""What the room functions ask of their input."""

from __future__ import annotations

import math
import numbers

import numpy as np

from .._base.types import Array

MAX_RATE = 768_000


def check_rate(rate: float) -> None:
    """Refuse what cannot be a sample rate of sound."""
    if not isinstance(rate, numbers.Real) or not math.isfinite(rate) or not 1 <= rate <= MAX_RATE:
        raise ValueError(f"rate is {rate!r}; give the samples per second, from 1 to {MAX_RATE:,}")


def check_finite(samples: Array, rows: Array | range, name: str) -> None:
    """Refuse NaN and infinity in ``samples``, which are the given ``rows`` of a recording."""
    if samples.dtype.kind == "f" and not np.isfinite(samples).all():
        row, channel = np.argwhere(~np.isfinite(samples))[0]
        raise ValueError(
            f"{name} holds {samples[row, channel]} at row {rows[row]}, channel {channel}; "
            "replace NaN and infinite samples, with zeros for instance"
        )
