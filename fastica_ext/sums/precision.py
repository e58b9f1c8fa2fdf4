"""The cheapest arithmetic that will do for a pass, and the error that it gives the gradient."""

from __future__ import annotations

import math
from typing import Literal

from .. import _kernels
from .._base.types import Floats
from .moments import Moments

Arithmetic = Literal["int16", "float32", "float64"]

# Errors of a gradient on white data. Packing rounds W, which stays, and z, which averages out.
_FLOAT32_ERROR = 7e-8
_FLOAT64_ERROR = 1e-15
_PACKED_ERRORS = 1e-5, 4e-3  # the second over √n
_FIRST_ERROR = 1e-5  # a solver's first passes only aim its first steps
_CLEAR = 6  # times its error: a gradient that is good enough to step by
_COARSE = 1e-4  # an error that shows in the sources themselves
_SHARE_OF_ACCURACY = 1 / 3  # that the error may take up
_COPY_ERROR = 1.5 * _FLOAT32_ERROR  # on a white copy, which was itself rounded once
_COPY_MARGIN = 8  # times the least error: a copy cannot be undone, so it must do with room to spare


class Precision:
    """Keeps the error well under ``accuracy`` or the coming gradient, unless a dtype is forced."""

    def __init__(
        self, K: Floats, moments: Moments, accuracy: float, in_float64: bool | None
    ) -> None:
        self._accuracy, self._forced = accuracy, in_float64
        # Rounding W K moves y by more, the nearer the channels are to each other.
        spread = math.sqrt(abs(float((K * K).sum(axis=0) @ moments.covariance.diagonal())))
        self._float32_error = _FLOAT32_ERROR * (1 + spread / len(K) / 2)
        self._packed_error = _PACKED_ERRORS[0] + _PACKED_ERRORS[1] / math.sqrt(moments.n)
        # Integers have one step for all channels, so their sizes in standardized units count too.
        power = float((K * K).sum() * moments.covariance.trace())
        self._unevenness = math.sqrt(abs(power)) / len(K)
        self.steepness = 1.0  # how much the contrast magnifies an error in y
        self.passes = 0
        self._enough = _FIRST_ERROR
        self.error = self._float32_error  # of the last gradient
        self.rough = False  # whether that came from 16-bit products

    @property
    def coarse(self) -> bool:
        """Whether float32 would not do even for a look at the sources."""
        return self._float32_error > _COARSE

    def expect(self, gradient: float) -> None:
        """Note how large the next gradient will be, which says how exact it must be."""
        self._enough = gradient / _CLEAR

    def packs(self, rows: int) -> bool:
        """Return whether passes for so many ``rows`` of W may gain from 16-bit products."""
        return self._forced is None and _kernels.packs_quickly(rows)

    def next_pass(self, compiled: bool, packable: bool) -> Arithmetic:
        """Count a pass, and return its arithmetic."""
        self.passes += 1
        self.rough = False
        if not compiled or self.needs_float64(self._enough):
            self.error = _FLOAT64_ERROR
            return "float64"
        self.error = self._packed_error * self._unevenness
        if packable and self.error < self._enough:
            self.rough = True
            return "int16"
        self.error = self._float32_error * self.steepness
        return "float32"

    def needs_float64(self, enough: float = 0.0) -> bool:
        """Return whether the data need float64, unless an error of ``enough`` will do."""
        if self._forced is not None:
            return self._forced
        return self._float32_error * self.steepness > max(
            _SHARE_OF_ACCURACY * self._accuracy, enough
        )

    def copy_needs_float64(self) -> bool:
        """Return whether even a white copy would need float64."""
        if self._forced is not None:
            return self._forced
        return self._accuracy < _COPY_MARGIN * _FLOAT32_ERROR * self.steepness

    def on_white_copy(self) -> None:
        """Note that passes now read white data."""
        self._float32_error, self._unevenness = _COPY_ERROR, 1.0
