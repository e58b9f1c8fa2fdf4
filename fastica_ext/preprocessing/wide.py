"""A wide table, as seen in the space of its leading principal directions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator

import numpy as np

from .._base.types import Array, Floats
from ..recordings import MAX_CHANNELS, ArrayRecording, Block, Recording, Selection
from ..recordings.base import T
from ..recordings.sensors import SensorInfo
from ..sums.affine import affine_step, apply
from ..sums.moments import Standardizer
from .subspace import Subspace
from .whitening import Whitening

_MANY = 512  # features: with fewer, their whole covariance costs little and tells the rank
_FEATURES_PER_COMPONENT = 3  # with fewer, finding only the leading directions saves nothing
_FEW = 9  # rows, whose median is an ordinary row even if some of them are glitches


def is_wide(shape: tuple[int, int], n_components: float | str | None) -> bool:
    """Return whether the components are better found without the features' covariance."""
    n, p = shape
    if n_components is None:
        return False
    few = isinstance(n_components, str) or _FEATURES_PER_COMPONENT * n_components <= p
    return n <= p or p > MAX_CHANNELS or (p > _MANY and few)


class Reduced(Recording):
    """The coordinates (x − origin) @ basis of a table's rows; kept, if they fit the budget."""

    def __init__(self, table: Recording, selection: Selection, subspace: Subspace) -> None:
        self.table, self.subspace = table, subspace
        self.shape = n, k = table.shape[0], subspace.basis.shape[1]
        self.dtype, self.resources, self.name = np.dtype(float), table.resources, table.name
        # Not the mean, which a huge glitch would move so far that all other rows came out equal.
        self.origin = np.median(few_rows(table, selection), axis=0) * table.unit
        self.in_memory = table.resources.holds("copy", 8 * n * k)
        self.local = self.in_memory or table.local
        self.channels, self.skipped = table.channels, table.skipped
        self.sensors = SensorInfo(
            highpassed=table.sensors.highpassed,
            outlier_margin=table.sensors.outlier_margin,
            samples_per_weight=table.sensors.samples_per_weight,
        )
        self._step = affine_step(table, subspace.basis.T, self.origin)
        if self.in_memory:
            kept = apply(table, subspace.basis.T, self.origin, out=np.empty((n, k)))
            self._kept = ArrayRecording(kept, table.resources)

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield the coordinates."""
        if self.in_memory:
            return self._kept.blocks()
        return self.table.mapped(self._step, self.shape[1], self.dtype)

    def reduce(
        self,
        function: Callable[[Block], T],
        selection: Selection | None = None,
        combine: Callable[[T, T], T] = operator.add,
    ) -> T:
        """Apply ``function`` to the coordinates, where the table's blocks lie."""
        if self.in_memory:
            return self._kept.reduce(function, selection, combine)
        step, k = self._step, self.shape[1]

        def one(block: Block) -> T:
            step(block, target := np.empty((len(block.samples), k)))
            return function(block._replace(samples=target))

        return self.table.reduce(one, selection, combine)

    def take(self, rows: Array) -> Array:
        """Return the coordinates of the given rows."""
        if self.in_memory:
            return self._kept.take(rows)
        taken = np.empty((len(rows), self.shape[1]))
        step = self.resources.count("block", 8 * self.table.shape[1])
        for first in range(0, len(rows), step):
            samples = self.table.take(rows[first : first + step])
            self._step(Block(samples, 0, None, self.resources.threads), taken[first:][:step])
        return taken

    def lift(self, whitening: Whitening) -> Whitening:
        """Return a whitening of the coordinates as one of the table's features."""
        basis, mean, total_std, _ = self.subspace
        mean = mean * self.table.unit
        mean = mean + basis @ (whitening.mean - (mean - self.origin) @ basis)
        standardizer, matrix = Standardizer(mean, np.ones(len(mean))), whitening.matrix @ basis.T
        total_std *= self.table.unit
        return Whitening(
            standardizer, matrix, basis @ whitening.inverse, total_std, whitening.rank, 1.0
        )


def few_rows(table: Recording, selection: Selection) -> Floats:
    """Return a few of the selected rows, spread evenly."""
    ranks = np.unique(np.arange(_FEW) * selection.count() // _FEW)
    return table.take(selection.locate(ranks)).astype(float)
