"""Where the kernels' tables and histograms cut y: into equal parts of each octave of 1 + |y|."""

from __future__ import annotations

import numpy as np

from .._base.types import Array, Floats
from .._kernels import BINS, PIECES

__all__ = ["BINS", "PIECES", "edges", "piecewise"]


def edges(cells: int) -> Floats:
    """Return the ends of the cells on one side, from 0 to 15; the last cell goes on from there."""
    octave, part = np.divmod(np.arange(cells // 2 + 1), cells // 8)
    return 2.0**octave * (1 + part / (cells // 8)) - 1


def piecewise(table: Floats, Y: Array) -> Floats:
    """Return the cubics of ``table[row, power, piece]`` at ``Y[row, sample]``."""
    inner, size = edges(PIECES)[:-1], np.abs(Y)
    piece = inner.searchsorted(size, side="right") - 1
    c = np.take_along_axis(table, (piece + PIECES // 2 * (Y < 0))[:, None], axis=2)
    d = size - inner[piece]
    return c[:, 0] + d * (c[:, 1] + d * (c[:, 2] + d * c[:, 3]))
