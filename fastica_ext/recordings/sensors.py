"""What a file's header tells about its sensors that the values do not."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._base.types import Array, Floats


class SensorInfo(NamedTuple):
    """Facts about the channels, in the user's units, for the rank and the whitening."""

    rank: int | None = None  # at most this many directions hold signal
    noise: Floats | None = None  # each channel's rounding error; infinite for a dead channel
    step: Floats | float = 0.0  # a grid that values may have been rounded to, before a filter
    types: Array | None = None  # channels of one type share a unit, and are scaled together
    offsets: Floats | float = 0.0  # what was subtracted from each channel before it was stored
    highpassed: bool = False  # whether drift has been filtered out, by the standard of the field
    outlier_margin: float = math.inf  # the most proof that far rows need; see the judge
    samples_per_weight: int = 0  # that each entry of W needs, where the field has a rule for it
