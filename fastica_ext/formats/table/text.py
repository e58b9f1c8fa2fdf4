"""A table in a text file, parsed a piece at a time into a temporary file of numbers."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple, TypeVar

import numpy as np

from ..._base.parallel import side_by_side
from ..._base.resources import Resources
from ..._base.types import Floats, warn
from ...recordings.base import Recording
from ...recordings.spool import Spool
from ...recordings.storage import StrPath
from . import strings
from .footer import LABELS_NEEDED, find_footer
from .grid import Grid
from .layout import find_layout
from .notation import Evidence, read_marks
from .rows import Rows
from .source import SpooledSource
from .spelling import POINT
from .textfile import Piece, TextFile

T = TypeVar("T")

_EXPANSION = 48  # bytes held for each byte of text in hand, at worst: when each cell is one digit
_LARGEST_PIECE = 1 << 20  # characters; larger pieces are no quicker
_SMALLEST_PIECE = 1 << 14  # smaller ones cost more in calls than in parsing
_PIECE_FOR_A_THREAD = 1 << 17  # with smaller ones, threads mostly wait for Python's lock
_LABEL_BYTES = 1 << 16  # read at a time


class _Parsed(NamedTuple):
    values: Floats
    labels: bytes
    evidence: Evidence | None  # only while the notation is in doubt


class TextSource(SpooledSource):
    """A file's layout, and the values of all its rows."""

    def __init__(self, path: StrPath, resources: Resources, name: str | None = None) -> None:
        self.file = TextFile(path)
        self.name = name or self.file.name
        self.paths = (self.file.path,)
        self._resources = resources
        self.layout = find_layout(self.file.head(), self.name)
        self.width = self.layout.width
        self.headings = self.layout.headings
        self.is_text = self.layout.is_text
        self.label_column = self.layout.label

        self._evidence = self._parse()
        if not self.layout.decimal_is_proven and self._evidence.decimal() != self.layout.decimal:
            # Only rows below the first ones showed the notation.
            self.layout = self.layout._replace(decimal=self._evidence.decimal())
            self._parse()
        strings.release_memory()

        grid = Grid(self._values.rows, (self._values.frames, self.width))
        footer = find_footer(grid, self.layout.roles, self._last_labels)
        self.n_footer_rows = footer.n_summaries
        self._values.frames = footer.start
        self.grid = grid.first_rows(footer.start)

    def samples(self, columns: Sequence[int]) -> Recording:
        """Return these columns as a recording, unless the notation of their numbers is in doubt."""
        self._check_notation(columns)
        return super().samples(columns)

    def labels(self) -> Iterator[bytes]:
        """Yield the rows' labels, many at a time, as lines of UTF-8."""
        rest = b""
        for start in range(0, self._labels.frames, _LABEL_BYTES):
            text = rest + self._labels.rows(start, start + _LABEL_BYTES).tobytes()
            lines, line_end, rest = text.rpartition(b"\n")
            if line_end:
                yield lines

    def locate(self, row: int, column: int) -> tuple[str, str]:
        """Return a row's line, and its cell in that column. The file is parsed again to tell."""
        for rows in self.read_rows(self._resources.memory):
            if row < len(rows):
                break
            row -= len(rows)
        return rows.locate(row, column)

    def read_rows(self, memory: int) -> Generator[Rows, None, None]:
        """Parse the file again, on this thread, and yield each piece's rows."""
        return self._map_rows(lambda rows: rows, Resources(1, memory))

    def _map_rows(
        self, function: Callable[[Rows], T], resources: Resources
    ) -> Generator[T, None, None]:
        """Parse the file, and yield ``function`` of each piece's rows in order."""
        budget = resources.count("stage", _EXPANSION)
        threads = max(min(resources.threads, budget // _PIECE_FOR_A_THREAD - 1), 1)
        size = max(min(budget // (threads + 1), _LARGEST_PIECE), _SMALLEST_PIECE)

        def work(piece: Piece) -> T:
            return function(Rows(piece, self.layout, self.name))

        return side_by_side(work, self.file.pieces(size, self.layout.lines_above), threads)

    def _parse(self) -> Evidence:
        """Keep the values and labels of all rows, and return what they show about the notation."""
        self._values = Spool(self.name, self.width, np.dtype(float))
        self._labels = Spool(self.name, 1, np.dtype(np.uint8))
        self._last_labels: list[str] = []
        evidence = Evidence(self.width)
        with closing(self._map_rows(self._extract, self._resources)) as pieces:
            for parsed in pieces:
                self._values.append(parsed.values)
                self._labels.append(np.frombuffer(parsed.labels, np.uint8))
                newest = parsed.labels.rsplit(b"\n", LABELS_NEEDED + 1)[:-1][-LABELS_NEEDED:]
                self._last_labels += [label.decode() for label in newest]
                del self._last_labels[:-LABELS_NEEDED]
                if parsed.evidence is not None:
                    evidence.add(parsed.evidence)
        return evidence

    def _extract(self, rows: Rows) -> _Parsed:
        evidence = None if self.layout.decimal_is_proven else rows.evidence()
        return _Parsed(rows.values, rows.labels(), evidence)

    def _check_notation(self, channels: Sequence[int]) -> None:
        """Refuse numbers such as 1.234 where the table suggests that the mark is no decimal one."""
        doubtful = self._evidence.doubtful_columns(channels)
        if not doubtful:
            return
        if self._evidence.suggests_thousands(channels, self.layout.delimiter):
            place, cell = self._first_doubtful_cell(doubtful[0])
            raise ValueError(
                f"{place} of {self.name} has {cell}, whose mark may separate thousands or "
                "decimals; save the table with no thousands separators, and with more than three "
                "decimal places if it has any"
            )
        # Semicolons mostly go with decimal commas, but loggers write them with points too.
        if self.layout.delimiter == ";" and self.layout.decimal == POINT:
            place, cell = self._first_doubtful_cell(doubtful[0])
            warn(
                f"{place} of {self.name} has {cell}, whose point was read as a decimal point; if "
                "it separates thousands, save the table with no thousands separators"
            )

    def _first_doubtful_cell(self, column: int) -> tuple[str, str]:
        """Return the line and the text of a column's first number that can be read both ways."""
        for rows in self.read_rows(self._resources.memory):
            marks = read_marks(rows.column(column))
            is_doubtful = marks.doubtful_point | marks.doubtful_comma
            if is_doubtful.any():
                break
        return rows.locate(int(is_doubtful.argmax()), column)
