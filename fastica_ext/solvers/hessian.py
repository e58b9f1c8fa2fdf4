"""The Hessian of a loss as far as it concerns one pair of sources at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.types import Floats

MIN_CURVATURE = 1e-2
_REFRESH = 10  # steps for which one measurement serves, as it costs half a pass
_GRACE = 3  # steps before the first: from near independent sources, they are all it takes


class Curvature(NamedTuple):
    """hᵢⱼ as it was last measured, if it was, and the steps until it is due again.

    For independent sources it follows from each source's own sums. Real sources rise and fall
    together, and then only E[φ′(yᵢ) yⱼ²] tells how flat the loss is along a pair.
    """

    h: Floats | None = None
    wait: int = _GRACE

    @property
    def due(self) -> bool:
        """Whether the pass at this point is to measure it."""
        return self.wait <= 0

    def aged(self) -> Curvature:
        """Return it as it stands a step later."""
        return Curvature(self.h, self.wait - 1)

    @staticmethod
    def measured(h: Floats) -> Curvature:
        """Return a new measurement."""
        return Curvature(h, _REFRESH)


DUE = Curvature(wait=0)


class Blocks:
    """A Hessian of blocks [[hᵢⱼ, 1], [1, hⱼᵢ]], made positive, with hᵢᵢ + 1 on its diagonal."""

    def __init__(self, h: Floats) -> None:
        least = (h + h.T - np.sqrt((h - h.T) ** 2 + 4)) / 2  # each block's smaller eigenvalue
        diagonal = 1 / np.maximum(h.diagonal() + 1, MIN_CURVATURE)
        h = h + np.maximum(MIN_CURVATURE - least, 0)
        self._other = 1 / (h * h.T - 1)
        self._own = h.T * self._other
        self._own.flat[:: len(h) + 1], self._other.flat[:: len(h) + 1] = diagonal, 0

    def solve(self, G: Floats) -> Floats:
        """Return H⁻¹G."""
        return self._own * G - self._other * G.T
