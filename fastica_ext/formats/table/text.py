"""A table in a text file, parsed a piece at a time."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

import numpy as np

from ..._base.types import Floats
from ...recordings.kinds import READ
from ...recordings.storage import StrPath, Watch, check_file
from . import cells
from .cells import COMMENTS
from .dialect import find_dialect
from .engine import Engine, Job
from .layout import find_layout
from .roles import Tally, label_column, roles

_HEAD_LINES, _HEAD_CHARACTERS, _HEAD_ROWS = 1000, 1 << 17, 12  # all, or the last two
_LONGEST = 2_000_000  # characters in a line: DuckDB's limit
_CELL_LINES = 100  # the most that a quoted cell is taken to span
_AS_ROWS = 4  # how much more room text takes as Python's cells than as DuckDB's
_WIDE = 200  # columns; beyond, DuckDB spends more time and memory on columns than on cells


class Piece(NamedTuple):
    """Some rows of a table."""

    values: Floats  # [row, column], with `WORD` and `GARBLED` for what is no number
    tally: Tally
    labels: Sequence[str]


class TextTable:
    """A file's dialect and layout, and its rows."""

    def __init__(self, path: StrPath, engine: Engine) -> None:
        self.name, self.path, self._engine = os.fspath(path), check_file(path), engine
        self._watch = Watch(path)
        with open(self.path, "rb") as file:
            start = file.read(_HEAD_CHARACTERS)
        self.encoding: str = json.detect_encoding(start)  # UTF-8, -16 or -32, with or without a BOM
        if self.encoding == "utf-8" and "\ufffd" in start.decode(errors="replace")[:-1]:
            self.encoding = "latin-1"  # as Excel saves; it also gives any other bytes back
        with self._open() as file:
            head, newlines = self._head(file), file.newlines
        self.newline = newlines if isinstance(newlines, str) else "\n"
        self.dialect = find_dialect(head, engine)
        self.layout = layout = find_layout(head, self.dialect, self.name)
        self.preamble = "".join(head[: layout.start])
        self.headings, self.width = layout.headings, layout.sample.shape[1]
        tally = Tally.of(layout.sample.T)
        self.label = label_column(roles(layout.sample, tally, self.headings), tally, self.headings)
        self.texts = set(np.flatnonzero(tally.words > tally.numbers + tally.garbled).tolist())
        self.extent = layout.extent + 2  # room to see that a row is too long
        self._odd: set[int] = set()
        self._named_rows = 0 in self.texts and not self.dialect.aligned  # a name may start with #

    def _open(self) -> TextIO:
        return open(self.path, encoding=self.encoding, errors="backslashreplace")

    def _head(self, file: TextIO) -> list[str]:
        lines: list[str] = []
        size = rows = 0
        while line := file.readline(_LONGEST):
            if "\0" in line and not rows > _HEAD_ROWS:
                raise ValueError(f"{self.name} is not text; {READ}")
            if len(line) == _LONGEST:
                raise ValueError(
                    f"line {len(lines) + 1} of {self.name} is longer than {_LONGEST:,} "
                    "characters; if its rows are the channels, transpose it"
                )
            lines.append(line)
            if not line.startswith(COMMENTS):
                size, rows = size + len(line), rows + 1
            if rows >= _HEAD_LINES or (size >= _HEAD_CHARACTERS and rows >= _HEAD_ROWS):
                break
        return lines

    def texts_in_pieces(self, as_rows: bool = False) -> Iterator[tuple[int, str]]:
        """Yield runs of whole rows, each with its first line's index; shorter, to hold as rows."""
        size, line = self._engine.piece // (_AS_ROWS if as_rows else 1), self.layout.start
        with self._watch.unchanged(), self._open() as file:
            for _ in range(line):
                file.readline()
            while text := file.read(size) + file.readline():
                open_quote = '"' in text and text.count('"') % 2
                for more in itertools.islice(file, _CELL_LINES if open_quote else 0):
                    text += more
                    if more.count('"') % 2:
                        break
                yield line, text
                line += text.count("\n")

    def pieces(self) -> Iterator[Piece]:
        """Yield all rows."""
        if self.width <= _WIDE:
            return self._engine.map(self._by_columns, self.texts_in_pieces())
        return map(self._by_rows, self.texts_in_pieces(as_rows=True))

    def is_remark(self, row: list[str]) -> bool:
        """Whether cells are a comment, a blank line or a footer, and no row of the table."""
        first = row[0] if row else ""
        comment = cells.is_comment(first)
        if len(row) > 1:
            return comment and not self._named_rows
        return comment or not re.search("[0-9]", first)

    def values(self, rows: Sequence[list[str]]) -> Floats:
        """Return the values of rows of cells, ``[row, column]``, with NaN in columns of text."""
        values, decimal = np.full((len(rows), self.extent), np.nan), self.dialect.decimal
        for row, target in zip(rows, values, strict=True):
            plain = row[: self.extent]
            for i in self.texts:
                plain[i : i + 1] = ["nan"] * (i < len(plain))
            if decimal != ".":
                plain = [cell.replace(decimal, ".") for cell in plain]
            try:
                target[: len(plain)] = list(
                    map(float, plain if all(plain) else (c or "nan" for c in plain))
                )
            except ValueError:
                target[: len(plain)] = [cells.value(cell, ".") for cell in plain]
        return values

    def _by_rows(self, piece: tuple[int, str]) -> Piece:
        self._check_quotes(*piece)
        rows = [row for _, row in self.dialect.rows(piece[1]) if not self.is_remark(row)]
        at = self.label
        labels = [] if at is None else ["".join(row[at : at + 1]) for row in rows]
        return self._piece(piece, self.values(rows).T, labels)

    def _by_columns(self, job: Job, piece: tuple[int, str]) -> Piece:
        parsed = [i for i in range(self.extent) if i not in self.texts]
        missing = f"regexp_full_match(c0, {cells.literal(cells.MISSING)})"
        comment = f"CASE WHEN c0[1] IN {COMMENTS} THEN NOT {missing} ELSE false END"
        remark = f"""CASE WHEN c1 IS NULL THEN {comment} OR NOT regexp_matches(c0, '[0-9]')
            ELSE {"false" if self._named_rows else comment} END"""  # as `is_remark`
        source = self.dialect.source_sql(job.put(self.dialect.regular(piece[1])), self.extent)
        # Telling odd cells apart doubles the time, so a column gets that once it has had one.
        while True:
            asked = [cells.value_sql(i, self.dialect.decimal, i in self._odd) for i in parsed]
            asked += [] if self.label is None else [f"coalesce(c{self.label}, '') AS tag"]
            query = f"SELECT {', '.join(asked)} FROM {source} WHERE NOT {remark}"
            found: dict[str, Any] = job.connection.execute(query).fetchnumpy()
            if not (odd := [i for i in parsed if np.ma.is_masked(found[f"v{i}"])]):
                break
            self._odd.update(odd)
        columns = np.empty((self.extent, len(found[f"v{parsed[0]}"])))
        for i in parsed:
            columns[i] = found.pop(f"v{i}")
        if columns.shape[1] < piece[1].count("\n"):
            self._check_quotes(*piece)
        return self._piece(piece, columns, found["tag"].tolist() if found else [])

    def _piece(self, piece: tuple[int, str], columns: Floats, labels: list[str]) -> Piece:
        """Check and tidy the values, ``[column, row]``, and the labels of a piece."""
        columns[list(self.texts)] = cells.WORD
        for row in np.flatnonzero((np.abs(columns[self.width :]) < cells.WORD).any(axis=0)):
            values = columns[:, row]
            if (np.abs(values[: self.width]) < cells.WORD).sum() > 1:  # not an event's own number
                column = self.width + int(np.argmax(np.abs(values[self.width :]) < cells.WORD))
                raise ValueError(
                    f"{self.locate(values, column, [piece])[0]} of {self.name} has numbers beyond "
                    f"the table's {self.width} columns, so its cells may have shifted; mend it"
                )
        columns = columns[: self.width]
        labels = [label.strip(" '\t").replace("\n", " ") for label in labels]
        if self.label not in self.texts and self.dialect.decimal == ",":
            labels = [label.replace(",", ".") for label in labels]
        if "" in labels:  # where rows have labels, a blank one holds no row's place
            kept = np.array(list(map(bool, labels))) | (np.abs(columns) < cells.WORD).any(axis=0)
            columns, labels = columns[:, kept], list(itertools.compress(labels, kept))
        return Piece(np.ascontiguousarray(columns.T), Tally.of(columns), labels)

    def _check_quotes(self, line: int, text: str) -> None:
        """Refuse a quote that has swallowed rows."""
        if '"' not in text:
            return
        first = 0
        try:
            for first, row in self.dialect.rows(text):  # noqa: B007
                spanning = (cell for cell in row if "\n" in cell)
                if any(cell.count(self.dialect.delimiter) >= self.width - 1 for cell in spanning):
                    break
            else:
                return
        except ValueError:  # a cell too long to be one
            first += 1
        raise ValueError(
            f"line {line + first + 1:,} of {self.name} opens a quotation that runs on over the "
            'next rows; close it, or take the " out'
        )

    def locate(
        self, values: Floats, column: int, pieces: Iterable[tuple[int, str]] = ()
    ) -> tuple[str, str]:
        """Return where the first row with these values is, and its cell in that column."""
        numbers = np.flatnonzero(np.abs(values) < cells.WORD)[:8].tolist()

        def value(row: list[str], i: int) -> float:
            return cells.value(row[i], self.dialect.decimal) if i < len(row) else np.nan

        for line, text in pieces or self.texts_in_pieces():
            for first, row in self.dialect.rows(text):
                if all(value(row, i) == values[i] for i in (column, *numbers)):
                    return f"line {line + first + 1:,}", row[column].strip()
        return "a line", "a cell"
