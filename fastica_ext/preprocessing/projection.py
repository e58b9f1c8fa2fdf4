"""A linear map of rows, as for their Mahalanobis distances or their sources."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Block
from ..sums.blocks import projected, square_norms
from ..sums.moments import Standardizer

LARGEST = 2.0**40  # results are cut here, so that their squares add up safely even in float32


class Projection(NamedTuple):
    """y = matrix @ z, where z is a row in the units of ``standardizer``."""

    standardizer: Standardizer
    matrix: Floats

    def __call__(self, X: Array) -> Floats:
        """Return ``[y, row]``."""
        Y = projected(Block(X, 0, None, 1), self.standardizer, self.matrix).T
        np.fmin(Y, LARGEST, out=Y)  # which also replaces the NaN of an overflow
        return np.fmax(Y, -LARGEST, out=Y)

    def squares(self, X: Array, in_float64: bool = True) -> Array:
        """Return |y|² of each row: its squared Mahalanobis distance, if the matrix whitens."""
        squares = square_norms(Block(X, 0, None, 1), self.standardizer, self.matrix, in_float64)
        return np.fmin(squares, LARGEST**2, out=squares)

    def about(self, centre: Floats) -> Projection:
        """Return the same map, about another centre."""
        return Projection(Standardizer(centre, self.standardizer.scale), self.matrix)

    def then(self, matrix: Floats) -> Projection:
        """Return this map followed by another."""
        return Projection(self.standardizer, matrix @ self.matrix)
