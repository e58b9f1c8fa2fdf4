"""A table whose file holds numbers and not their text, as Parquet and MATLAB files do."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ..._base.resources import Resources
from ..._base.types import Array
from ...recordings.spool import Spool
from .grid import Grid
from .roles import find_roles, label_column
from .source import SpooledSource, label_lines


class TypedSource(SpooledSource):
    """Blocks of values as a `Grid` holds them, which are read once into a temporary file."""

    def __init__(
        self,
        name: str,
        blocks: Iterable[Array],
        is_text: Array,
        headings: list[str] | None,
        resources: Resources,
    ) -> None:
        self.name, self.headings, self.is_text = name, headings, is_text
        self.width = len(is_text)
        self._resources = resources
        self._values = Spool(name, self.width, np.dtype(float))
        for block in blocks:
            self._values.append(block)
        if not self._values.frames:
            raise ValueError(f"{name} is empty; give a table with rows and columns")
        self.grid = Grid(self._values.rows, (self._values.frames, self.width))
        self.roles = find_roles(self.grid, headings, np.flatnonzero(is_text).tolist())
        self.label_column = label_column(self.grid, self.roles, headings)

    def labels(self) -> Iterator[bytes]:
        """Yield the rows' labels, many at a time, as lines of UTF-8."""
        if self.label_column is None:
            return
        for cells in self.cells(self.label_column):
            yield label_lines(cells)

    def cells(self, column: int) -> Iterator[list[object]]:
        """Yield a column's cells, many at a time."""
        for _, values in self.grid.blocks():
            yield values[:, column].tolist()

    def locate(self, row: int, column: int) -> tuple[str, str]:
        """Return a row's number, and its cell in that column."""
        return f"row {row + 1}", str(self.grid.rows(row, row + 1)[0, column])
