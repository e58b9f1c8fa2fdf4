"""The log-likelihood of each row under a model.

The kernels only give sums over rows. So each density is tabulated on an even grid, where a value
is looked up ten times sooner than its cubic piece is found and evaluated.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Block, Recording, Selection
from ..solvers.densities import Densities
from ..sums.blocks import project
from ..sums.cells import PIECES, edges, piecewise

_REACH = edges(PIECES)[-1]  # from here on, −log p is a straight line
_CELLS = 2048  # each is 0.01 deviations wide, and a fifteenth of the narrowest piece
_CELLS_PER_UNIT = _CELLS / (2 * _REACH)
_VALUES_AT_ONCE = 1 << 16  # which stay in the processor's cache


@functools.cache
def _to_grid() -> Floats:
    """Return the matrix that takes a flat table of cubics to its values amid the cells."""
    middles = (np.arange(_CELLS) + 0.5) / _CELLS_PER_UNIT - _REACH
    tables = np.eye(4 * PIECES).reshape(-1, 4, PIECES)
    return piecewise(tables, np.tile(middles, (len(tables), 1)))


class Scorer:
    """log p(x) = Σᵢ log pᵢ(sᵢ) − log_volume, for the sources s = unmixing @ (x − mean)."""

    def __init__(
        self, unmixing: Floats, mean: Floats, densities: Densities, log_volume: float
    ) -> None:
        table, scale = densities
        self._to_cells = unmixing * (scale * _CELLS_PER_UNIT)[:, None]
        self._mean = mean
        self._constant = float(np.log(np.abs(scale)).sum()) - log_volume
        grid = table.reshape(len(table), -1) @ _to_grid()
        self._grid = grid.astype(np.float32).ravel()
        self._first_cells = np.arange(len(table))[:, None] * _CELLS
        # For each cell beyond the grid. A tail that does not fall is taken to be level.
        self._left_slope = np.maximum(grid[:, 0] - grid[:, 1], 0)
        self._right_slope = np.maximum(grid[:, -1] - grid[:, -2], 0)

    def __call__(self, samples: Array) -> Floats:
        """Return the log-likelihood of each row; NaN for one that is not finite."""
        scores = np.empty(len(samples))
        step = max(_VALUES_AT_ONCE // len(self._to_cells), 256)
        with np.errstate(all="ignore"):
            for start in range(0, len(samples), step):
                scores[start : start + step] = self._surprise(samples[start : start + step])
        return self._constant - scores

    def _surprise(self, samples: Array) -> Floats:
        dtype = np.float32 if samples.dtype == np.float32 else np.float64
        places = np.empty((len(self._to_cells), len(samples)), dtype)
        project(Block(samples, 0, None, 1), self._to_cells, self._mean, places.T)
        places += _CELLS // 2
        tails = np.zeros(len(samples))
        beyond = np.flatnonzero(~((places.min(axis=0) >= 0) & (places.max(axis=0) < _CELLS)))
        if len(beyond):
            far = places[:, beyond]
            left, right = np.maximum(-far, 0), np.maximum(far - _CELLS, 0)
            tails[beyond] = self._left_slope @ left + self._right_slope @ right
            places[:, beyond] = np.nan_to_num(far).clip(0, _CELLS - 1)
        cells = places.astype(np.intp)
        cells += self._first_cells
        return self._grid.take(cells, mode="wrap").sum(axis=0) + tails


def scores_of(
    recording: Recording, selection: Selection | None, scorers: Sequence[Scorer]
) -> Iterator[Floats]:
    """Yield ``[model, row]`` for each block of a recording.

    A row that tells nothing scores 0 under all models: one that is not selected, has a gap, or
    repeats the row before it, as in a dropout.
    """
    last = np.full(recording.shape[1], np.nan)
    for block in recording.selected(selection):
        X = block.samples
        scores = np.array([scorer(X) for scorer in scorers])
        tells = np.append((X[0] != last).any(), (X[1:] != X[:-1]).any(axis=1))
        tells &= np.isfinite(scores).all(axis=0)
        if block.keep is not None:
            tells &= block.keep
        scores[:, ~tells] = 0
        last = X[-1].copy()
        yield scores
