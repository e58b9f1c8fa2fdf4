"""Which mark divides a table's cells: the one that explains the most digits as numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from . import spelling, strings
from .cells import ALIGNED, split
from .textfile import COMMENT_MARKS

_DELIMITERS = (",", ";", "\t", "|", ALIGNED)  # of two that explain as much, the first is taken
_ALIGNED_WEIGHT = 2 / 3  # blanks also occur within cells, where they cut numbers out of text

# This much of the text is enough to tell, and takes no time to try five ways.
_LINES = 24
_LINE_BYTES = 1000
_CANDIDATE_LINES = 4 * _LINES  # from which the longest are taken


def find_delimiter(head: Sequence[bytes]) -> str:
    """Return the delimiter of a table that starts with these lines."""
    sample = b"".join(_shortened(line) for line in _typical_rows(head))
    return max(_DELIMITERS, key=lambda delimiter: _digits_explained(sample, delimiter))


def _typical_rows(head: Sequence[bytes]) -> list[bytes]:
    """Return long lines from far down, which are neither titles nor events."""
    lines = [line for line in head if re.search(rb"[0-9]", line)]
    uncommented = [line for line in lines if line[0] not in COMMENT_MARKS.encode()]
    if len(uncommented) > 1:  # or else the rows have names such as #1, below at most a header
        lines = uncommented
    lower_half = lines[len(lines) // 2 :]
    return sorted(lower_half[-_CANDIDATE_LINES:], key=len)[-_LINES:]


def _shortened(line: bytes) -> bytes:
    line = line[:_LINE_BYTES].rstrip(b"\r\n")
    if line.count(b'"') % 2:
        line = line.replace(b'"', b"")
    return line + b"\n"


def _digits_explained(sample: bytes, delimiter: str) -> float:
    """Return how many digits are in numbers, in the rows that this delimiter divides."""
    if delimiter.encode() not in sample:
        return 0
    cells = split(sample, delimiter)
    is_divided = np.repeat(cells.row_lengths > 1, cells.row_lengths)
    most = 0
    for decimal in spelling.POINT, spelling.COMMA:
        is_number = spelling.is_number(cells.strings, decimal)
        numbers = strings.take(cells.strings, np.flatnonzero(is_number & is_divided))
        codes = strings.characters(numbers)
        most = max(most, int(np.count_nonzero((codes >= ord("0")) & (codes <= ord("9")))))
    return most * _ALIGNED_WEIGHT if delimiter == ALIGNED else most
