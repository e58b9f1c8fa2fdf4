"""A bounded part of a recording, for what needs neighbouring rows or the values themselves."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._base.types import Array
from ..recordings import Recording, Selection


def even_starts(n: int, length: int, most: int) -> Array:
    """Return the first rows of at most ``most`` runs of ``length``, spread evenly over ``n``."""
    count = min(n // length, most)
    return np.arange(count) * (n // length) // count * length


def runs_from(starts: Array, length: int) -> Array:
    """Return the rows of the runs that begin at ``starts``."""
    return (starts[:, None] + np.arange(length)).ravel()


class Stretches(Recording):
    """At most ``most`` runs of ``length`` of the ``n`` selected rows, spread evenly."""

    def __init__(
        self, parent: Recording, selection: Selection, n: int, length: int, most: int
    ) -> None:
        self._parent, self._selection, self._length = parent, selection, length
        self._starts = even_starts(n, length, most)
        self.shape = len(self._starts) * length, parent.shape[1]
        self.dtype, self.resources = parent.dtype, parent.resources

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield a whole number of runs at a time."""
        step = self.resources.count("block", 8 * self._length * (self.shape[1] + 3))
        for first in range(0, len(self._starts), step):
            ranks = runs_from(self._starts[first : first + step], self._length)
            yield first * self._length, self._parent.take(self._selection.locate(ranks))
