"""A table's file with other numbers in its channels."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..._base.resources import Resources
from ..._base.types import Array, Floats
from ...recordings.storage import StrPath
from .cells import WORD
from .engine import engine
from .reading import Table
from .text import TextTable


def rewrite(
    path: StrPath,
    out: Path,
    table: Table,
    change: Callable[[Floats], Array],
    places: Mapping[int, int],
    resources: Resources,
) -> int:
    """Copy a table in its own dialect, with ``change`` applied to the rows that are complete.

    ``places`` gives the channels to write anew, and their decimal places. Returns the number of
    rows that have numbers in only some channels, and so stay as they were.
    """
    columns = [table.columns[channel] for channel in places]
    form = " ".join(f"%.{count}f" for count in places.values())
    left = 0
    with engine(resources, table.name) as running:
        source = TextTable(path, running)
        delimiter, decimal = source.dialect
        with open(out, "w", encoding=source.encoding, newline=source.newline) as file:
            writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
            file.write(source.preamble)
            for _, text in source.texts_in_pieces(as_rows=True):
                starts, rows = zip(*source.dialect.rows(text), strict=True)
                X, whole, partial = _complete(source, rows, table)
                left += partial
                new = iter(change(X)[:, list(places)].tolist() if len(X) else ())
                lines, plain = io.StringIO(text).readlines(), '"' not in text
                for row, use, *span in zip(rows, whole, starts, [*starts[1:], None], strict=True):
                    if not use:
                        file.writelines(lines[slice(*span)])
                        continue
                    numbers = (form % tuple(next(new))).replace(".", decimal).split()
                    for column, number in zip(columns, numbers, strict=True):
                        row[column] = number
                    file.write(delimiter.join(row) + "\n") if plain else writer.writerow(row)
    return left


def _complete(
    source: TextTable, rows: Sequence[list[str]], table: Table
) -> tuple[Floats, list[bool], int]:
    """Return the complete rows' channels, which rows they are, and how many are partly so."""
    X = source.values(rows)[:, table.columns]
    good = (np.abs(X) < WORD) & ~np.array([[source.is_remark(row)] for row in rows])
    complete = good.all(axis=1)
    partial = int((good.any(axis=1) & ~complete).sum())
    if table.totals is not None:
        complete &= (table.totals != X).any(axis=1)
    return X[complete], complete.tolist(), partial
