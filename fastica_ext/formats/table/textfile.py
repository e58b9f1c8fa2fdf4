"""A text file as pieces of UTF-8, from which its own bytes can be had again."""

from __future__ import annotations

import codecs
import itertools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TextIO

import numpy as np

from ..._base.types import Array
from ...recordings.kinds import READ
from ...recordings.storage import StrPath, Watch, check_file

COMMENT_MARKS = "#%!"

# The head shows the layout. Comments are not counted in it, as some files have thousands.
_HEAD_LINES = 1000
_HEAD_CHARACTERS = 1 << 17
_LEAST_HEAD_LINES = 12  # however long they are: enough for a title, headings, units and some rows
_MOST_COMMENT_CHARACTERS = 1 << 22  # beyond this they count, or row names such as #1 never would

_LONGEST_LINE = 2_000_000  # characters, or 200,000 numbers: a longer line is a channel's samples
_MOST_CELL_LINES = 100  # that a quoted cell is taken to span

_BYTE_ORDER_MARKS = {  # UTF-32's begins with UTF-16's, so it comes first
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


class Piece(NamedTuple):
    """Whole lines of a file, with their line ends as they are."""

    text: bytes  # UTF-8, but for any bytes that were not valid in the file either
    lines_above: int

    def line_at(self, offset: int) -> int:
        """Return the number of the file's line that holds a byte of the text, counting from 1."""
        return self.lines_above + count_lines(self.text[:offset]) + 1


class TextFile:
    """A file's encoding, its first lines, and its text a piece at a time."""

    def __init__(self, path: StrPath) -> None:
        self.name = os.fspath(path)
        self.path = check_file(path)
        self.watch = Watch(path)
        with open(self.path, "rb") as file:
            start = file.read(_HEAD_CHARACTERS)
        self.byte_order_mark, self._encoding = _find_encoding(start)
        # Either handler lets invalid text through, and gives the same bytes back.
        is_bytewise = self._encoding in ("utf-8", "cp1252")
        self._errors = "surrogateescape" if is_bytewise else "surrogatepass"

    def head(self) -> list[bytes]:
        """Return the first lines."""
        lines: list[bytes] = []
        n_counted = counted_size = comment_size = 0
        with self._open() as file:
            while line := file.readline(_LONGEST_LINE):
                if "\0" in line and n_counted <= _LEAST_HEAD_LINES:
                    raise ValueError(f"{self.name} is not text; {READ}")
                if len(line) == _LONGEST_LINE:
                    raise ValueError(
                        f"line {len(lines) + 1} of {self.name} is longer than {_LONGEST_LINE:,} "
                        "characters; if its rows are the channels, transpose it"
                    )
                lines.append(self._as_utf8(line))
                if line[0] in COMMENT_MARKS and comment_size < _MOST_COMMENT_CHARACTERS:
                    comment_size += len(line)
                    continue
                n_counted += 1
                counted_size += len(line)
                is_long = counted_size >= _HEAD_CHARACTERS and n_counted >= _LEAST_HEAD_LINES
                if is_long or n_counted >= _HEAD_LINES:
                    break
        return lines

    def first_lines(self, count: int) -> bytes:
        """Return the text of the first lines."""
        with self._open() as file:
            return self._as_utf8("".join(itertools.islice(file, count)))

    def pieces(self, size: int, lines_above: int) -> Iterator[Piece]:
        """Yield the text below the first lines, in whole rows of about ``size`` characters."""
        with self._open() as file:
            for _ in range(lines_above):
                file.readline()
            while text := file.read(size) + file.readline():
                if '"' in text and text.count('"') % 2:
                    text += _up_to_closing_quote(file)
                piece = Piece(self._as_utf8(text), lines_above)
                yield piece
                lines_above += count_lines(piece.text)

    def encode(self, text: bytes) -> bytes:
        """Return the text of a piece in the file's own encoding."""
        return text.decode("utf-8", self._errors).encode(self._encoding, self._errors)

    def _as_utf8(self, text: str) -> bytes:
        return text.encode("utf-8", self._errors)

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        with (
            self.watch.unchanged(),
            open(self.path, encoding=self._encoding, errors=self._errors, newline="") as file,
        ):
            try:
                if self.byte_order_mark:
                    file.read(1)
                yield file
            except UnicodeDecodeError:
                raise ValueError(f"{self.name} is cut short, or is not text; {READ}") from None


def line_ends(text: bytes) -> Array:
    """Return which bytes end a line: a line feed, or a carriage return that has none after it."""
    codes = np.frombuffer(text, np.uint8)
    is_line_end = codes == ord("\n")
    if b"\r" in text:
        returns = np.flatnonzero(codes == ord("\r"))
        is_line_end[returns] = codes.take(returns + 1, mode="clip") != ord("\n")
    return is_line_end


def count_lines(text: bytes) -> int:
    """Return how many lines end in the text."""
    return int(np.count_nonzero(line_ends(text)))


def _find_encoding(start: bytes) -> tuple[bytes, str]:
    """Return the byte order mark that a file starts with, if any, and its encoding."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return mark, encoding
    encoding = json.detect_encoding(start)  # UTF-8, -16 or -32
    # The last character may have been cut in two.
    if encoding == "utf-8" and "\ufffd" in start.decode(errors="replace")[:-1]:
        return b"", "cp1252"  # as Excel saves
    return b"", encoding


def _up_to_closing_quote(file: TextIO) -> str:
    """Read the lines that a quoted cell runs on over."""
    lines = []
    for line in itertools.islice(file, _MOST_CELL_LINES):
        lines.append(line)
        if line.count('"') % 2:
            break
    return "".join(lines)
