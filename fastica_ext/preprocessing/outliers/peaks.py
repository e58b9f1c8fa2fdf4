"""The rule that tells far rows from the peaks of the inliers' sources."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._base.types import Array, Floats
from ..judge import negentropies
from ..projection import Projection
from .sample import radius_squared

_LEAKAGE = 3  # times its expected square: a bound on the error in a source's direction
_ORDINARY_REST = 0.5  # of the squared radius: with all of it, faults near a source pass for peaks
_TRAIL = 3.5  # deviations along a fault's direction, which few ordinary rows reach
_CLEAR_SHAPE = 0.1  # nats from Gaussian: a uniform density has 0.18, and a Laplacian 0.07
_TAIL = 4.5  # deviations: a source with values beyond has a tail that leads on to the far rows


def may_peak(Y: Floats) -> Array:
    """Mark the white sources ``[source, row]`` that may have peaks in other rows.

    A tone or a switch has a clear shape and no tail. Mere noise may be a source at rest.
    """
    has_a_tail = np.abs(Y - Y.mean(axis=1, keepdims=True)).max(axis=1) > _TAIL
    return has_a_tail | (negentropies(Y) < _CLEAR_SHAPE)


@dataclass(frozen=True)
class FarRule:
    """Marks the far rows that are no peak of one source. Its last three fields refine that."""

    sources: Projection  # the inliers'
    n_fitted: int  # the rows from which those were found
    may_peak: Array  # which of them
    least_square: float = 0.0  # of the distance
    # The directions of faults that fade away, as an electrode's pop does. All rows along them are
    # marked, even those that are not far.
    fading: Floats | None = None
    spared: Floats | None = None  # a direction along which no row is marked

    def __call__(self, X: Array) -> Array:
        """Mark rows of the recording."""
        nearest = radius_squared(len(self.sources.matrix)) if self.fading is None else _TRAIL**2
        marked = self.sources.squares(X) > nearest
        if marked.any():
            marked[marked] = self.marks(self.sources(X[marked]))
        return marked

    def marks(self, Y: Floats) -> Array:
        """Mark rows that are given as ``[source, row]``."""
        squares = Y * Y
        total = squares.sum(axis=0)
        is_far = total > max(radius_squared(len(Y)), self.least_square)
        marked = is_far & ~self._explains(squares[self.may_peak].max(axis=0, initial=0), total)
        if self.fading is not None:
            marked |= self.lie_along(self.fading, Y)
        if self.spared is not None:
            marked &= ~self.lie_along(self.spared, Y)
        return marked

    def lie_along(self, directions: Floats, Y: Floats) -> Array:
        """Mark the rows that one of ``[source, direction]`` explains better than any source."""
        squares = Y * Y
        along = np.square(directions.T @ Y).max(axis=0)
        stands_out = along > np.maximum(squares.max(axis=0), _TRAIL**2)
        return stands_out & self._explains(along, squares.sum(axis=0))

    def _explains(self, part: Floats, total: Floats) -> Array:
        """Mark the rows whose square, less a ``part`` along one direction, is an ordinary one."""
        k = len(self.sources.matrix)
        leakage = _LEAKAGE * (k + 1) / self.n_fitted * total
        return total - part <= _ORDINARY_REST * radius_squared(k - 1) + leakage
