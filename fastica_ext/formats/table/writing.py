"""``sources.csv`` and ``mixing.csv``."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from ..._base.parallel import side_by_side
from ..._base.types import Array
from ...recordings.saving import shown
from ...unmixing import Unmixing
from .decimals import as_csv
from .mixtures import mixing_columns
from .reading import Table
from .source import label_lines

_AT_ONCE = 1 << 16  # values, which stay in the processor's cache
_BYTES_A_VALUE = 256  # with the temporaries of its text, in each of the pieces in hand
_VALUES_A_LABEL = 4  # a label takes about the room of so many
# A spreadsheet runs a cell that starts so, unless it is a number or follows an apostrophe.
_FORMULA = re.compile(rb"^(?=[ \t]*[-+=@])(?![-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?$)", re.MULTILINE)
_SPECIAL = re.compile(rb'[,;"\t]')


def source_names(fit: Unmixing) -> list[str]:
    """Return the headings of the sources' columns."""
    return [f"source_{number}" for number in range(1, fit.n_sources + 1)]


def write_sources(path: Path, fit: Unmixing, table: Table, progress: bool) -> None:
    """Write each row's label and sources, to a millionth of their standard deviation."""
    blocks = fit.blocks(table, float)
    labels = itertools.chain.from_iterable(map(_as_text, table.labels()))
    threads = min(table.resources.threads, 2)  # half of the work holds Python's lock
    n_values = min(_AT_ONCE, table.resources.count("block", _BYTES_A_VALUE))
    step = n_values // (fit.n_sources + _VALUES_A_LABEL) + 1

    def pieces() -> Iterator[tuple[Array, list[bytes]]]:
        for _, block in shown(blocks, table.shape[0], "writing") if progress else blocks:
            for start in range(0, len(block), step):
                part = block[start : start + step]
                yield part, list(itertools.islice(labels, len(part)))

    with open(path, "wb") as file:
        file.write(_line([*([table.label] if table.label else []), *source_names(fit)]))
        for text in side_by_side(lambda piece: as_csv(*piece), pieces(), threads):
            if fit.n_sources == 1:  # readers skip a blank line
                text = re.sub(rb"(?m)^\n", b'""\n', text)
            file.write(text)


def write_mixing(path: Path, fit: Unmixing, table: Table) -> None:
    """Write how much of each source each channel holds, in the channel's units."""
    headings, mixing = mixing_columns(fit, source_names(fit))
    with open(path, "wb") as file:
        file.write(_line(["channel", *headings]))
        for name, row in zip(table.channels, mixing, strict=True):
            weights = "".join(f",{weight:.9g}" for weight in row)
            file.write(_line([name]).removesuffix(b"\n") + weights.encode() + b"\n")


def _line(cells: list[str]) -> bytes:
    return b",".join(_as_text(label_lines(cells))) + b"\n"


def _as_text(lines: bytes) -> list[bytes]:
    """Return each line as a cell that a spreadsheet will show, and not run or divide."""
    if not lines.translate(None, b"0123456789.:\n"):  # times, mostly
        return lines.split(b"\n")
    cells = _FORMULA.sub(b"'", lines).split(b"\n")
    if not _SPECIAL.search(lines):
        return cells
    return [b'"%b"' % c.replace(b'"', b'""') if _SPECIAL.search(c) else c for c in cells]
