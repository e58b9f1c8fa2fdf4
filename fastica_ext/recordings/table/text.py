"""A table in a text file, parsed a piece at a time."""

from __future__ import annotations

import csv
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TextIO

import numpy as np

from ..._base.types import Floats
from ..kinds import READ
from ..storage import StrPath, Watch, check_file
from . import cells
from .dialect import COMMENTS, find_dialect
from .engine import Engine, Job
from .layout import find_layout
from .roles import Tally, label_column, roles

_HEAD_LINES, _HEAD_CHARACTERS, _HEAD_ROWS = 1000, 1 << 17, 12  # all, or the last two
_LONGEST = 2_000_000  # characters in a line: DuckDB's limit
_CELL_LINES = 100  # the most that a quoted cell is taken to span
MAX_COLUMNS = 65_536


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
        try:
            self.dialect = find_dialect(head, engine)
            self.layout = layout = find_layout(head, self.dialect, self.name)
        except csv.Error as error:
            raise ValueError(f"{self.name} cannot be read as a table ({error})") from None
        self.preamble = "".join(head[: layout.start])
        self.headings, self.width = layout.headings, layout.sample.shape[1]
        if self.width > MAX_COLUMNS:
            raise ValueError(
                f"{self.name} has {self.width:,} columns, past the limit of {MAX_COLUMNS:,}; "
                "if its rows are the channels, transpose it"
            )
        tally = Tally.of(layout.sample.T)
        self.label = label_column(roles(layout.sample, tally, self.headings), tally, self.headings)
        self.texts = set(np.flatnonzero(tally.words > tally.numbers + tally.garbled).tolist())
        self.extent = layout.extent + 2  # room to see that a row is too long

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

    def texts_in_pieces(self) -> Iterator[tuple[int, str]]:
        """Yield runs of whole rows, each with its first line's index."""
        size, line = self._engine.piece(self.width), self.layout.start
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

    def source_sql(self, job: Job, text: str) -> str:
        """Return the SQL for a piece's cells."""
        return self.dialect.source_sql(job.put(self.dialect.regular(text)), self.extent)

    def values_sql(self, columns: Sequence[int]) -> str:
        """Return the SQL that turns those cells into values."""
        return ", ".join(f"{cells.value_sql(f'c{i}', self.dialect.decimal)} v{i}" for i in columns)

    def remark_sql(self) -> str:
        """Return the SQL that tells a comment, a blank line or a footer from a row."""
        comment = f"(c0 ^@ '#' OR c0 ^@ '%') AND (c0 = '#' OR odd_value(c0) = '{cells.WORD!r}')"
        if 0 in self.texts and not self.dialect.aligned:  # a row's name may start with anything
            comment += " AND c1 IS NULL"
        alone = "NOT regexp_matches(c0, '[0-9]')"
        return f"CASE WHEN {comment} THEN true WHEN c1 IS NULL THEN {alone} ELSE false END"

    def pieces(self) -> Iterator[Piece]:
        """Yield all rows."""
        return self._engine.map(self._parse, self.texts_in_pieces())

    def _parse(self, job: Job, piece: tuple[int, str]) -> Piece:
        line, text = piece
        parsed = [i for i in range(self.extent) if i not in self.texts]
        label = "NULL"
        if self.label is not None:
            label = f"trim(replace(c{self.label}, '\n', ' '), ' ''\t')"
            if self.label not in self.texts:
                label = f"replace({label}, ',', '.')"
        found: dict[str, Any] = job.connection.execute(
            f"SELECT {self.values_sql(parsed)}, {self.remark_sql()} remark"
            + (f", coalesce({label}, '') \"label\"" if self.label is not None else "")
            + f" FROM {self.source_sql(job, text)}"
        ).fetchnumpy()
        kept = ~np.ma.filled(found["remark"], True)
        if '"' in text and len(kept) < text.count("\n"):
            self._check_quotes(line, text)
        columns = np.full((self.width, len(kept)), cells.WORD)
        for i in parsed:
            if i < self.width:
                columns[i] = found.pop(f"v{i}")
            elif ((np.abs(found[f"v{i}"]) < cells.WORD) & kept).any():
                self._refuse_long_row(line, text)
        tally, labels = Tally.of(columns), found.get("label", np.empty(0))
        if self.label is not None and (tally.numbers < len(kept)).all():
            kept &= (labels != "") | (np.abs(columns) < cells.WORD).any(axis=0)
        if not kept.all():
            columns, labels = columns[:, kept], labels[kept] if len(labels) else labels
            tally = Tally.of(columns)
        return Piece(np.ascontiguousarray(columns.T), tally, labels.tolist())

    def _check_quotes(self, line: int, text: str) -> None:
        """Refuse a quote that has swallowed rows."""
        first = 0
        try:
            for first, row in self.dialect.rows(text):  # noqa: B007
                spanning = (cell for cell in row if "\n" in cell)
                if any(cell.count(self.dialect.delimiter) >= self.width - 1 for cell in spanning):
                    break
            else:
                return
        except csv.Error:  # a cell too long to be one
            first += 1
        raise ValueError(
            f"line {line + first + 1:,} of {self.name} opens a quotation that runs on over the "
            'next rows; close it, or take the " out'
        )

    def _refuse_long_row(self, line: int, text: str) -> None:
        first = next(
            (
                first
                for first, row in self.dialect.rows(text)
                if any(abs(cells.value(cell, ",")) < cells.WORD for cell in row[self.width :])
                and not row[0].startswith(COMMENTS)
            ),
            0,
        )
        raise ValueError(
            f"line {line + first + 1:,} of {self.name} has numbers beyond the table's "
            f"{self.width} columns, so its cells may have shifted; mend or delete the line"
        )

    def locate(self, values: Floats, column: int) -> tuple[str, str]:
        """Return where the first row with these values is, and its cell in that column."""
        numbers = np.flatnonzero(np.abs(values) < cells.WORD)[:8].tolist()

        def value(row: list[str], i: int) -> float:
            return cells.value(row[i], self.dialect.decimal) if i < len(row) else np.nan

        for line, text in self.texts_in_pieces():
            for first, row in self.dialect.rows(text):
                if all(value(row, i) == values[i] for i in (column, *numbers)):
                    return f"line {line + first + 1:,}", row[column].strip()
        return "a line", "a cell"
