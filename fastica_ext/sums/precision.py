"""Whether a pass may be summed in float32, and the error that it then has."""

from __future__ import annotations

import math

from .._base.types import Floats
from .moments import Moments

_NARROW_ERROR = 7e-8  # of a gradient from float32 arithmetic on white data
_WIDE_ERROR = 1e-15
_FIRST_ERROR = 1e-5  # a solver's first passes only aim its first steps
_CLEAR = 8  # times its error: a gradient that is good enough to step by


class Precision:
    """Chooses float32 wherever its error is well under ``accuracy``, unless ``wide`` is given."""

    def __init__(self, K: Floats, moments: Moments, accuracy: float, wide: bool | None) -> None:
        self._accuracy, self._forced = accuracy, wide
        # Rounding W K to float32 moves y by more, the nearer the channels are to each other.
        spread = float((K * K).sum(axis=0) @ moments.covariance.diagonal())
        self._narrow_error = _NARROW_ERROR * (1 + math.sqrt(abs(spread)) / len(K) / 2)
        self.steepness = 1.0  # how much the contrast magnifies an error in y
        self.passes = 0
        self._enough = _FIRST_ERROR
        self.error = self._narrow_error  # of the last gradient

    @property
    def coarse(self) -> bool:
        """Whether float32 would not do even for a look at the sources."""
        return self._narrow_error > 1e-4

    def expect(self, gradient: float) -> None:
        """Note how large the next gradient will be, which says how exact it must be."""
        self._enough = gradient / _CLEAR

    def next_pass(self, compiled: bool = True) -> bool:
        """Count a pass, and return whether it needs float64."""
        self.passes += 1
        wide = not compiled or self.wide(self._enough)
        self.error = _WIDE_ERROR if wide else self._narrow_error * self.steepness
        return wide

    def wide(self, enough: float = 0.0) -> bool:
        """Return whether the data need float64, unless an error of ``enough`` will do."""
        if self._forced is not None:
            return self._forced
        return self._narrow_error * self.steepness > max(self._accuracy / 3, enough)

    def wide_copy(self) -> bool:
        """Return whether even a white copy would need float64."""
        if self._forced is not None:
            return self._forced
        return self._accuracy < 8 * _NARROW_ERROR * self.steepness

    def on_white_copy(self) -> None:
        """Note that passes now read white data, which were themselves rounded once."""
        self._narrow_error = 1.5 * _NARROW_ERROR
