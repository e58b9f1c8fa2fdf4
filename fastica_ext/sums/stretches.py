"""A bounded part of a recording, for what needs neighbouring rows or the values themselves."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._base.types import Array
from ..recordings import Recording, Selection


class Stretches(Recording):
    """At most ``most`` runs of ``length`` of the ``n`` selected rows, spread evenly."""

    def __init__(
        self, parent: Recording, selection: Selection, n: int, length: int, most: int
    ) -> None:
        count, k = min(n // length, most), parent.shape[1]
        self._parent, self._selection, self._length = parent, selection, length
        self._starts = np.arange(count) * (n // length) // count * length
        self.shape, self.dtype, self.resources = (count * length, k), parent.dtype, parent.resources

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield a whole number of runs at a time."""
        step = self.resources.count("block", 8 * self._length * (self.shape[1] + 3))
        for first in range(0, len(self._starts), step):
            ranks = (self._starts[first : first + step, None] + np.arange(self._length)).ravel()
            yield first * self._length, self._parent.take(self._selection.locate(ranks))
