"""A table's file with other numbers in its channels."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..._base.resources import Resources
from ..._base.types import Array, Floats
from ..storage import StrPath
from .cells import WORD, literal
from .engine import Job, engine
from .reading import Table
from .text import TextTable


def rewrite(
    path: StrPath, out: Path, table: Table, change: Callable[[Floats], Array], resources: Resources
) -> int:
    """Copy a table in its own dialect, with ``change`` applied to the rows that are complete.

    Returns the number of rows that have numbers in only some channels, and so stay as they were.
    """

    def work(job: Job, piece: tuple[int, str]) -> tuple[str, int]:
        sql = job.connection.execute
        sql(f"CREATE TEMP TABLE cells AS FROM {source.source_sql(job, piece[1])}")
        found = sql(f"SELECT {source.values_sql(table.columns)} FROM cells").fetchnumpy()
        X = np.column_stack(list(found.values()))
        good = np.abs(X) < WORD
        rows = good.all(axis=1)
        partial = int((good.any(axis=1) & ~rows).sum())
        if table.totals is not None:
            rows &= (table.totals != X).any(axis=1)
        Y = np.full(X.shape, np.nan, order="F")
        if rows.any():
            Y[rows] = change(X[rows])
        job.connection.register("new", {f"n{i}": Y[:, j] for j, i in enumerate(table.columns)})
        lines = sql(f"SELECT {line} line FROM cells POSITIONAL JOIN new").fetchnumpy()["line"]
        return "".join(lines + "\n"), partial

    with engine(resources, table.name) as running:
        source, left = TextTable(path, running), 0
        line = _line_sql(source, set(table.columns))
        with open(out, "w", encoding=source.encoding, newline=source.newline) as file:
            file.write(source.preamble)
            for text, partial in running.map(work, source.texts_in_pieces()):
                file.write(text)
                left += partial
    return left


def _line_sql(source: TextTable, channels: set[int]) -> str:
    """Return the SQL for a line. The cells that a short row lacks are NULL, and are skipped."""
    delimiter, decimal = source.dialect
    special = literal(f'[{delimiter}\n]|^ ?"')

    def cell(i: int) -> str:
        quoted = f"""'"' || replace(c{i}, '"', '""') || '"'"""
        old = f"CASE WHEN regexp_matches(c{i}, {special}) THEN {quoted} ELSE c{i} END"
        new = f"n{i}::VARCHAR" if decimal == "." else f"replace(n{i}::VARCHAR, '.', ',')"
        new = f"""'"' || {new} || '"'""" if decimal == delimiter else new
        return f"coalesce({new}, {old})" if i in channels else old

    return f"concat_ws({literal(delimiter)}, {', '.join(map(cell, range(source.extent)))})"
