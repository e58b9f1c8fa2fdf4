"""What the command prints."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from .._base.types import Paragraph


def printable(text: object) -> str:
    """Return text as one line that the terminal can encode, and will not take as commands."""
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def table(rows: Sequence[Sequence[object]]) -> str:
    """Line up rows under the first: names to the left, and the other columns to the right."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip()
        for name, *others in cells
    )


def summary(paragraphs: Sequence[Paragraph], extras: Sequence[Path]) -> str:
    """Lay out a result's description of itself, and name the other files written."""
    parts = [
        table([list(part), *zip(*part.values(), strict=True)])
        if isinstance(part, dict)
        else "\n".join(map(printable, part))
        for part in [*paragraphs, [f"Also wrote {path}" for path in extras]]
    ]
    return "\n\n".join(filter(None, parts))
