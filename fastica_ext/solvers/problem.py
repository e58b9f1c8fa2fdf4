"""What a solver is given."""

from __future__ import annotations

from typing import NamedTuple

from ..contrasts import Contrast
from ..sums.white import WhiteData
from .driver import Driver


class Problem(NamedTuple):
    """The data, the user's choices, and the driver that takes the solver's iterates."""

    data: WhiteData
    driver: Driver
    contrast: Contrast | None = None  # None: the method's best
    learning_rate: float | None = None
    textbook: bool = False  # take the published steps and no others
    warm: bool = False  # W is already the answer on a subsample
