"""The densities that a fit has learned."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.types import Floats
from ..sums.cells import PIECES, piecewise


class Densities(NamedTuple):
    """The density of each source of an adaptive fit.

    Attributes
    ----------
    table : ndarray of shape (n_components, 4, 32)
        −log p of ``scale * source``, in cubic pieces; the page on saved fits describes them.
    scale : ndarray of shape (n_components,)
    """

    table: Floats
    scale: Floats

    @classmethod
    def checked(cls, table: Floats, scale: Floats, k: int) -> Densities:
        """Return the densities of ``k`` sources from a saved fit; ValueError if they cannot be."""
        if (table.shape, scale.shape) != ((k, 4, PIECES), (k,)):
            raise ValueError("the densities' shapes do not agree")
        if not (np.isfinite(table).all() and np.isfinite(scale).all() and scale.all()):
            raise ValueError("the densities are not finite")
        return cls(table, scale)

    def log_pdf(self, S: ArrayLike) -> Floats:
        """Return log p of each value of sources of shape (n_samples, n_components)."""
        Y = np.atleast_2d(np.asarray(S, float) * self.scale)
        return np.log(np.abs(self.scale)) - piecewise(self.table, Y.T).T

    def pdf(self, S: ArrayLike) -> Floats:
        """Return p of each value of sources of shape (n_samples, n_components)."""
        return np.exp(self.log_pdf(S))
