"""A DataFrame, offered as a table in a file is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._base.resources import Resources
from ..._base.types import Floats
from .cells import WORD
from .roles import Tally, label_column, roles
from .text import Piece

_HEAD_ROWS = 1000


class FrameTable:
    """A DataFrame's rows. An index that is more than the rows' numbers gives their labels."""

    name = "the DataFrame"

    def __init__(self, frame: Any, resources: Resources) -> None:
        self._frame, self.width = frame, frame.shape[1]
        if not frame.size:
            raise ValueError(f"{self.name} is empty; give a table with rows and columns")
        self._step = resources.count("block", 32 * (self.width + 8))
        numbered = list(frame.columns) == list(range(self.width))
        self.headings = None if numbered else [str(name) for name in frame.columns]
        self.dtypes = list(frame.dtypes)
        self.texts = {i for i, dtype in enumerate(self.dtypes) if dtype.kind not in "biuf"}
        columns = self._columns(frame.iloc[:_HEAD_ROWS])
        tally = Tally.of(columns)
        self.label = label_column(roles(columns.T, tally, self.headings), tally, self.headings)
        index = frame.index
        counts = index.dtype.kind in "iu" and not index.name
        self.index_name = None
        if not counts or (self.label is None and (index != np.arange(len(index))).any()):
            self.label, self.index_name = None, str(index.name or "label")

    def pieces(self) -> Iterator[Piece]:
        """Yield all rows."""
        for start in range(0, len(self._frame), self._step):
            part = self._frame.iloc[start : start + self._step]
            columns, labels = self._columns(part), []
            if self.index_name or self.label is not None:
                cells = part.index if self.index_name else part.iloc[:, self.label]
                labels = [" ".join(str(cell).splitlines()) for cell in cells]
            yield Piece(np.ascontiguousarray(columns.T), Tally.of(columns), labels)

    def locate(self, values: Floats, column: int) -> tuple[str, str]:
        """Return where a cell that is no number is; the types say that there is none."""
        return "a row", str(values[column])

    def _columns(self, part: Any) -> Floats:
        columns = np.empty(part.shape[::-1])
        for i, target in enumerate(columns):
            cells = part.iloc[:, i]
            if i in self.texts:
                target[:] = np.where(cells.isna(), np.nan, WORD)
            else:
                target[:] = cells.to_numpy(float, na_value=np.nan)
        return columns
