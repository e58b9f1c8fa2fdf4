"""Parquet files, read and written by PyArrow a batch at a time."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.extras import needing
from ..._base.resources import Resources
from ..._base.types import Floats
from ...recordings.kinds import PARQUET, ends_in
from ...recordings.storage import StrPath, Watch, check_file
from .format import TableFormat
from .grid import WORD, only_numbers
from .typed import TypedSource

with needing("pyarrow", "tables", "a Parquet table"):
    import pyarrow as pa
    from pyarrow import parquet

pq: Any = parquet

_COPIES = 4  # of a batch that are in hand at once


class ParquetSource(TypedSource):
    """A file's columns. Those that are not of numbers count as text."""

    def __init__(self, path: StrPath, resources: Resources) -> None:
        self.name, self.paths = str(path), (check_file(path),)
        self._watch = Watch(path)
        try:
            self.schema = pq.read_schema(self.paths[0])
        except pa.ArrowInvalid as error:
            raise self._damaged(error) from None
        self._batch_rows = resources.count("block", 8 * _COPIES * len(self.schema))
        # pandas stores an index that is more than the rows' numbers as a column.
        index = (self.schema.pandas_metadata or {}).get("index_columns", [])
        is_text = np.array([not _is_number(f.type) or f.name in index for f in self.schema])
        blocks = (_values(batch, is_text) for batch in self.batches())
        super().__init__(self.name, blocks, is_text, self.schema.names, resources)

    def batches(self, columns: list[str] | None = None) -> Iterator[Any]:
        """Yield the rows of these columns, or of all."""
        try:
            with self._watch.unchanged(), pq.ParquetFile(self.paths[0]) as file:
                yield from file.iter_batches(self._batch_rows, columns=columns)
        except (pa.ArrowInvalid, OSError) as error:
            raise self._damaged(error) from None

    def cells(self, column: int) -> Iterator[list[object]]:
        """Yield a column's cells as their own type spells them."""
        for batch in self.batches([self.schema.names[column]]):
            cells = batch.column(0)
            yield (cells.cast(pa.string()) if pa.types.is_temporal(cells.type) else cells).tolist()

    def _damaged(self, error: Exception) -> ValueError:
        return ValueError(f"{self.name} is not a whole Parquet file ({error}); use another copy")


class ParquetFormat(TableFormat):
    """A table in a Parquet file."""

    def table(self) -> ParquetSource:
        """Return the file's columns."""
        self._source = ParquetSource(self.inputs[0], self.options.resources)
        return self._source

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write the file with other numbers in its channels; whole numbers become floats."""
        if not ends_in(path, PARQUET):
            raise ValueError(f"{path.name} does not name a Parquet table; end it in .parquet")
        columns = self.recording.columns
        schema = _with_floats(self._source.schema, columns)
        types = schema.types  # a new list each time that it is read

        with open(path, "wb") as file, pq.ParquetWriter(file, schema) as writer:
            for batch in self._source.batches():
                arrays = batch.columns
                before = np.column_stack([_floats(arrays[column]) for column in columns])
                after = self.rows_without(fit, sources, before)
                for column, values in zip(columns, after.T, strict=True):
                    is_null = arrays[column].is_null().to_numpy(zero_copy_only=False)
                    arrays[column] = pa.array(values, mask=is_null).cast(types[column])
                writer.write_batch(pa.record_batch(arrays, schema=schema))
        self.warn_of_incomplete_rows()


def _with_floats(schema: Any, columns: list[int]) -> Any:
    """Return the schema with a type of floats for each of these columns."""
    fields = list(schema)
    retyped = set()
    for column in columns:
        if not pa.types.is_floating(fields[column].type):
            fields[column] = fields[column].with_type(pa.float64())
            retyped.add(fields[column].name)
    schema = pa.schema(fields, schema.metadata)

    # pandas would round them to the types in its own notes.
    notes = schema.pandas_metadata
    if not notes:
        return schema
    for column in notes["columns"]:
        if column.get("field_name") in retyped:
            column.update(pandas_type="float64", numpy_type="float64", metadata=None)
    return schema.with_metadata({**schema.metadata, b"pandas": json.dumps(notes)})


def _is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _floats(cells: Any) -> Floats:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _values(batch: Any, is_text: Any) -> Floats:
    """Return a batch as a `Grid` holds it."""
    values = np.empty((batch.num_rows, batch.num_columns))
    for column, cells in enumerate(batch.columns):
        if is_text[column]:
            is_null = cells.is_null().to_numpy(zero_copy_only=False)
            values[:, column] = np.where(is_null, np.nan, WORD)
        else:
            values[:, column] = only_numbers(_floats(cells))
    return values
