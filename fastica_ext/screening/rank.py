"""Which directions of a recording hold signal."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.linalg import eigh
from .._base.types import Floats


def _shared_noise(k: Floats | int) -> Floats:
    """Return the noise variance along the sum of k channels whose average was subtracted.

    The average's error is the same in every channel, so it adds up in amplitude; and it comes
    from log₂ k rounded additions.
    """
    return np.asarray(k * np.log2(k) / 2)


class Directions(NamedTuple):
    """The principal directions of channels that were each divided by their noise floor."""

    strength: Floats  # rising variances, where 1 is that of the noise
    axes: Floats  # [direction, channel], acting on a frame's units

    @classmethod
    def of(cls, covariance: Floats, floors: Floats) -> Directions:
        """Find them; ``floors`` are the channels' noise amplitudes in the covariance's units."""
        strength, E = eigh(covariance / floors / floors[:, None])
        if strength[0] < _shared_noise(len(E)):
            shared = E.sum(axis=0) ** 2  # the number of channels, for a direction that is their sum
            is_sum = shared > np.maximum(0.9 * np.abs(E).sum(axis=0) ** 2, 2)
            noise = _shared_noise(np.where(is_sum, shared, 2))
            noise = np.where(strength < noise, noise, 1)
            order = (strength / noise).argsort(kind="stable")
            strength, E = (strength / noise)[order], (E / np.sqrt(noise))[:, order]
        return cls(strength, E.T / floors)

    def whitener(self) -> Floats:
        """Return K with K C Kᵀ = I, for the directions that stand above the noise."""
        dead = self.strength.searchsorted(1.0, side="right")
        return self.axes[dead:] / np.sqrt(self.strength[dead:, None])
