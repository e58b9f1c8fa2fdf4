"""A pandas DataFrame, offered as a table in a file is, but read where it lies in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._base.choices import placeholder
from ..._base.resources import Resources
from ..._base.types import Array, Floats
from ...recordings.arrays import ArrayRecording
from ...recordings.base import Recording
from ...recordings.checks import check_layout
from .grid import WORD, Grid, only_numbers
from .roles import find_roles, label_column
from .source import Source, label_lines

_NUMERIC_KINDS = "biufc"  # of dtypes; complex numbers are taken so as to be refused by name
_HEAD_ROWS = 1000  # show whether a column of objects holds numbers, as a file's first rows do
_LABELS_AT_ONCE = 1 << 10


class _Matrix(NamedTuple):
    """The values of some columns of a frame, as a `Grid` holds them."""

    values: Array
    all_numbers: bool


class FrameSource(Source):
    """A DataFrame's columns. An index that is more than the rows' numbers gives their labels.

    Nothing is read until it is asked for, so a fit that knows its columns costs no analysis.
    """

    name = "the DataFrame"

    def __init__(self, frame: Any, resources: Resources) -> None:
        if not frame.size:
            raise ValueError(f"{self.name} is empty; give a table with rows and columns")
        self._frame = frame
        self._resources = resources
        self._dtypes = frame.dtypes.tolist()
        self._whole: _Matrix | None = None  # all columns, once they have been read
        self.width = frame.shape[1]

        keys = frame.columns.tolist()
        self.headings = list(map(str, keys))
        if frame.columns.dtype.kind in "iu" and sorted(keys) == list(range(self.width)):
            # pandas numbers the columns that have no names, and each keeps its number when moved.
            self.headings = None
            self.names = list(map(placeholder, keys))

    @cached_property
    def is_text(self) -> Array:  # type: ignore[override]
        """For each column, whether it holds no numbers."""
        is_text = np.zeros(self.width, bool)
        for column, dtype in enumerate(self._dtypes):
            if dtype.kind not in _NUMERIC_KINDS:
                head = _as_values(self._frame.iloc[:_HEAD_ROWS, column])
                is_text[column] = np.sum(head == WORD) > np.sum(np.isfinite(head))
        return is_text

    @cached_property
    def grid(self) -> Grid:  # type: ignore[override]
        """The values of all columns."""
        self._whole = self._read(range(self.width))
        return Grid.of(*self._whole)

    @cached_property
    def roles(self) -> list[str]:
        """What each column is. True and False are words, as they are in a file."""
        booleans = [column for column, dtype in enumerate(self._dtypes) if dtype.kind == "b"]
        return find_roles(self.grid, self.headings, booleans)

    @cached_property
    def label_column(self) -> int | None:  # type: ignore[override]
        """The column that says which row is which, unless the index does."""
        index = self._frame.index
        if index.name or index.dtype.kind not in "iu":
            return None
        return label_column(self.grid, self.roles, self.headings)

    def label_name(self) -> str | None:
        """Return a heading for the labels, if there are any."""
        if self.label_column is not None:
            return super().label_name()
        index = self._frame.index
        is_row_numbers = index.dtype.kind in "iu" and (index == np.arange(len(index))).all()
        if is_row_numbers and not index.name:
            return None
        return str(index.name or "label")

    def labels(self) -> Iterator[bytes]:
        """Yield the rows' labels, many at a time, as lines of UTF-8."""
        if self.label_name() is None:
            return
        for start in range(0, len(self._frame), _LABELS_AT_ONCE):
            part = self._frame.iloc[start : start + _LABELS_AT_ONCE]
            cells = part.index if self.label_column is None else part.iloc[:, self.label_column]
            yield label_lines(cells)

    def samples(self, columns: Sequence[int]) -> Recording:
        """Return these columns as a recording, which is a view of the frame if it can be."""
        if self._whole is None:
            values, all_numbers = self._read(columns)
        else:
            values = self._whole.values[:, _as_index(columns)]
            all_numbers = self.grid.select(columns).is_full
        complete = self.find_complete(Grid.of(values, all_numbers), columns)
        values = values.astype(self._common_dtype(columns), copy=False)
        if complete is not None:
            values = np.where(complete[:, None], values, np.nan)
        samples = ArrayRecording(values, self._resources)
        samples.complete = complete
        return samples

    def locate(self, row: int, column: int) -> tuple[str, str]:
        """Return a row's entry in the index, and its cell in that column."""
        return f"row {self._frame.index[row]}", str(self._frame.iloc[row, column])

    def _common_dtype(self, columns: Sequence[int]) -> np.dtype[Any]:
        """Return the type that holds these columns' numbers, and NaN if they may have any."""
        dtypes = {self._dtypes[column] for column in columns}
        return np.result_type(*map(_numpy_dtype, dtypes))

    def _read(self, columns: Sequence[int]) -> _Matrix:
        part = self._frame
        if list(columns) != list(range(self.width)):
            part = part.iloc[:, _as_index(columns)]
        dtypes = {self._dtypes[column] for column in columns}
        if any(dtype.kind not in _NUMERIC_KINDS for dtype in dtypes):
            return _Matrix(self._read_mixed(columns), all_numbers=False)

        dtype = self._common_dtype(columns)
        check_layout(part.shape, dtype, self.name)
        if all(isinstance(own, np.dtype) for own in dtypes):
            values = part.to_numpy(dtype)
        else:
            values = part.to_numpy(dtype, na_value=np.nan)
        with np.errstate(all="ignore"):
            if dtype.kind != "f" or np.isfinite(values.sum()):
                return _Matrix(values, all_numbers=True)
        # An infinity is an empty cell, as in a file, and must not pass for a word.
        return _Matrix(only_numbers(values), all_numbers=False)

    def _read_mixed(self, columns: Sequence[int]) -> Floats:
        """Return the values of columns of which some hold objects, strings or dates."""
        values = np.empty((len(self._frame), len(columns)), order="F")
        kinds = [self._dtypes[column].kind for column in columns]
        numeric = [place for place, kind in enumerate(kinds) if kind in _NUMERIC_KINDS]
        if numeric:
            values[:, numeric] = self._read([columns[place] for place in numeric]).values
        for place, column in enumerate(columns):
            if kinds[place] in _NUMERIC_KINDS:
                continue
            cells = self._frame.iloc[:, column]
            values[:, place] = _as_words(cells) if self.is_text[column] else _as_values(cells)
        return values


def _numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """Return the NumPy type for a column's numbers; pandas' own types need room for NaN."""
    if isinstance(dtype, np.dtype) and dtype.kind in _NUMERIC_KINDS:
        return dtype
    if getattr(dtype, "numpy_dtype", None) == np.float32:
        return np.dtype(np.float32)
    return np.dtype(np.float64)


def _as_values(cells: Any) -> Floats:
    """Return the values of a column that is not of a numeric type, but may hold numbers."""
    from pandas import to_numeric

    if cells.dtype.kind != "O" or cells.dtype.name == "category":
        return _as_words(cells)
    numbers = to_numeric(cells.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(numbers), _as_words(cells), only_numbers(numbers))


def _as_words(cells: Any) -> Floats:
    return np.where(cells.isna(), np.nan, WORD)


def _as_index(columns: Sequence[int]) -> slice | list[int]:
    """Return a slice for neighbouring columns, since that copies nothing."""
    columns = list(columns)
    if columns == list(range(columns[0], columns[-1] + 1)):
        return slice(columns[0], columns[-1] + 1)
    return columns
