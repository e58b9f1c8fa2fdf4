"""A table's file with other numbers in its channels, and every other byte as it was."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from ..._base.resources import Resources
from ..._base.types import Array, Floats
from ...recordings.storage import StrPath, is_among
from .reading import Table

if TYPE_CHECKING:  # these need the parser, which a DataFrame does not
    from .layout import Layout
    from .rows import Rows
    from .text import TextSource

_OBJECT_SHARE = 4  # Python's strings take this many times the room that the parser's cells do
_QUOTE = ord('"')

_IS_AROUND_NUMBER = np.zeros(256, bool)
_IS_AROUND_NUMBER[list(b' \t\r\n"')] = True


def rewrite(
    path: StrPath,
    out: Path,
    table: Table,
    change: Callable[[Floats], Array],
    places: Mapping[int, int],
    resources: Resources,
) -> int:
    """Copy the file of a table, with ``change`` applied to the rows that are complete.

    ``places`` gives the channels to write anew, and their decimal places. Returns the number of
    rows that have numbers in only some channels, and so stay as they were.
    """
    if not is_among(path, table.paths):
        raise ValueError(f"{table.name} was not read from {path}")
    source = cast("TextSource", table.source)
    layout = source.layout
    # The channels may be in another order than their cells.
    channels = sorted(places, key=table.columns.__getitem__)
    columns = np.array([table.columns[channel] for channel in channels], int)
    decimal_places = [places[channel] for channel in channels]
    memory = resources.memory // _OBJECT_SHARE

    rows_to_come = table.shape[0]  # the rest are a footer
    n_partial = 0
    with open(out, "wb") as file, closing(source.read_rows(memory)) as pieces:
        file.write(source.file.byte_order_mark)
        file.write(source.file.encode(source.file.first_lines(layout.lines_above)))
        for rows in pieces:
            samples = rows.values[:rows_to_come, table.columns]
            rows_to_come -= len(samples)
            is_number = np.isfinite(samples)
            is_complete = is_number.all(axis=1)
            n_partial += int(np.count_nonzero(is_number.any(axis=1) & ~is_complete))

            text = rows.piece.text
            if is_complete.any() and channels:
                changed = change(samples[is_complete])[:, channels]
                numbers = _as_text(changed, decimal_places, layout.decimal)
                cells = rows.cell_indices(np.flatnonzero(is_complete), columns).ravel()
                text = _with_numbers(rows, cells, numbers, layout)
            file.write(source.file.encode(text))
    return n_partial


def _as_text(values: Array, decimal_places: Sequence[int], decimal: str) -> list[bytes]:
    """Return the values, row by row, with each column's decimal places."""
    row_format = "".join(f"%.{count}f " for count in decimal_places)
    text = (row_format * len(values)) % tuple(values.ravel().tolist())
    return text.replace(".", decimal).encode().split()


def _with_numbers(rows: Rows, cells: Array, numbers: list[bytes], layout: Layout) -> bytes:
    """Return the rows' text with a new number in each of these cells, which are in order."""
    text = rows.piece.text
    codes = np.frombuffer(text, np.uint8)
    cell_starts = rows.cells.edges[cells]
    starts = _skip_padding(codes, cell_starts, step=1)
    stops = _skip_padding(codes, rows.cells.edges[cells + 1] - 2, step=-1) + 1

    if layout.decimal == layout.delimiter:  # a whole number needed no quotes, but the new one does
        quotes_before = np.concatenate([[0], np.cumsum(codes == _QUOTE)])
        for index in np.flatnonzero(quotes_before[starts] == quotes_before[cell_starts]):
            numbers[index] = b'"' + numbers[index] + b'"'

    gaps = zip([0, *stops.tolist()], [*starts.tolist(), len(text)], strict=True)
    parts = [b""] * (2 * len(numbers) + 1)
    parts[0::2] = [text[start:stop] for start, stop in gaps]
    parts[1::2] = numbers
    return b"".join(parts)


def _skip_padding(codes: Array, offsets: Array, step: int) -> Array:
    """Move each offset past the blanks and quotes at one end of a number."""
    offsets = offsets.copy()
    moving = np.flatnonzero(_IS_AROUND_NUMBER[codes[offsets]])
    while len(moving):
        offsets[moving] += step
        moving = moving[_IS_AROUND_NUMBER[codes[offsets[moving]]]]
    return offsets
