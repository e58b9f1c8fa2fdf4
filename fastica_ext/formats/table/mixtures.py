"""A mixture of models, as the writers of tables need it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._base.types import Array, Floats
from ...mixtures import Mixture
from ...recordings import Recording


def mixing_columns(fit: Any, names: list[str]) -> tuple[list[str], Floats]:
    """Return the headings and the mixing matrix of a fit, or of all models side by side."""
    if not isinstance(fit, Mixture):
        return names, fit.mixing
    headings = [f"model_{i + 1}_{name}" for i in range(fit.n_models) for name in names]
    return headings, np.hstack(list(fit.mixing))


class RowsInOrder:
    """Stands in for an `Unmixing` while a table's complete rows are rewritten, first to last.

    A row's model depends on its neighbours, so the pieces cannot be judged one by one.
    """

    def __init__(self, fit: Mixture, table: Recording) -> None:
        self._fit, self._table = fit, table
        self.unmixing, self.mixing = np.vstack(list(fit.unmixing)), fit.models[0].mixing
        self._pieces: Iterator[Array] | None = None
        self._waiting: Array = np.empty((0, fit.n_channels))

    def remove(self, samples: Array, sources: Sequence[int]) -> Array:
        """Return the next complete rows, which are ``samples``, less these sources."""
        if self._pieces is None:
            self._pieces = self._complete_rows(sources)
        while len(self._waiting) < len(samples):
            self._waiting = np.vstack([self._waiting, next(self._pieces)])
        cleaned, self._waiting = np.split(self._waiting, [len(samples)])
        return cleaned

    def _complete_rows(self, sources: Sequence[int]) -> Iterator[Array]:
        complete = self._table.complete
        for start, block in self._fit.blocks_without(self._table, sources):
            yield block if complete is None else block[complete[start : start + len(block)]]
