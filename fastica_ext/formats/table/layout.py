"""What the first lines of a table show: where its rows start, and its columns' names."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from .cells import COMMENTS, GARBLED, WORD, is_comment, value
from .dialect import Dialect

_RUN = 4  # rows in which no heading may follow, for a row of numbers to be the first of the data
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")


class Layout(NamedTuple):
    """The shape of a table. Cells to the right of its named columns may hold only notes."""

    start: int  # the lines above the data
    headings: list[str] | None
    sample: Floats  # the first rows' values, [row, column]
    extent: int  # the most cells that a row was seen to have


class _Row(NamedTuple):
    line: int  # from 0
    cells: list[str]
    comment: bool


def find_layout(lines: Sequence[str], dialect: Dialect, name: str) -> Layout:
    """Find the data below any titles, comments, headings and units."""
    # A comment's quotes need not pair up.
    text = "".join(line.replace('"', "") if line.startswith(COMMENTS) else line for line in lines)
    rows = [
        _Row(line, cells, is_comment(cells[0]))
        for line, cells in dialect.rows(text)
        if len(cells) > 1 or "".join(cells).strip()
    ]
    values = np.full((len(rows), max((len(row.cells) for row in rows), default=0)), np.nan)
    for row, target in zip(rows, values, strict=True):
        target[: len(row.cells)] = [value(cell, dialect.decimal) for cell in row.cells]
    comment = np.array([row.comment for row in rows], bool)
    words = values == WORD
    numbers = ~np.isnan(values) & ~words & ~comment[:, None]
    if not (counts := numbers.sum(axis=1)).any():
        raise ValueError(f"{name} holds no table of numbers; check that it is the file you meant")

    # The data are the rows that are about as rich in numbers as most numbers' rows.
    body = counts > np.median(np.repeat(counts, counts)) / 2
    numeric = numbers[body].sum(axis=0) > np.maximum(words[body].sum(axis=0), body.sum() / 4)
    heading = (words[:, numeric].sum(axis=1) > numeric.sum() / 2) & ~comment
    heading &= ~numbers[:, numeric].any(axis=1)
    first = next((i for i in np.flatnonzero(body) if not heading[i : i + _RUN].any()), None)
    if first is None or not numeric.any():
        raise ValueError(f"{name} holds no table of numbers; check that it is the file you meant")

    body[:first] = False
    reach = int(np.flatnonzero(numeric)[-1]) + 1
    top = _header(rows[:first], lines, values[body], numeric, dialect)
    if top is None and _names_as_numbers(values[body], numeric, rows[first].cells):
        top, body[first], first = rows[first], False, first + 1
    headings = top and _headings(top, values[body], reach, rows[first], dialect, name)
    # Rows above that lack numbers, such as events, are rows all the same.
    while first and not comment[first - 1] and (top is None or rows[first - 1].line > top.line):
        above = first - 1
        dated = top is not None and re.match(" *'?[0-9]", rows[above].cells[0])
        whole = len(rows[above].cells) >= reach and not words[above, numeric].any()
        if not (dated or (whole and counts[above])):
            break
        first = above

    filled = np.flatnonzero((~np.isnan(values[body])).mean(axis=0) >= 0.05)
    width = max(reach, len(headings)) if headings else int(filled[-1]) + 1
    _check_thousands([rows[i] for i in np.flatnonzero(body)], numeric, dialect, name)
    sample = np.full((len(rows) - first, width), np.nan)
    sample[:, : values.shape[1]] = values[first:, :width]
    extent = max(width, *(len(row.cells) for row in rows[first:]))
    return Layout(rows[first].line, headings, sample[body[first:]], extent)


def _header(
    above: list[_Row], lines: Sequence[str], values: Floats, numeric: Array, dialect: Dialect
) -> _Row | None:
    """Return the row that tells the most columns apart; units and groups repeat themselves."""
    reach = np.flatnonzero(numeric)[-1] + 1
    rows = [row for row in above if not row.comment]
    if above and above[-1].comment:  # as NumPy writes a header
        ((_, cells),) = dialect.rows(lines[above[-1].line].lstrip("#%! \t").replace('"', "") or " ")
        if len(cells) >= max(reach, 2):
            rows.append(_Row(above[-1].line, cells, True))
    if dialect.aligned:  # names may have spaces of their own, and a title may have any
        wide = [row._replace(cells=re.split(r"\s\s+|\t", lines[row.line].strip())) for row in rows]
        plain = [row._replace(cells=list(filter(None, row.cells))) for row in rows]
        width = np.flatnonzero(~np.isnan(values).all(axis=0))[-1] + 1
        rows = [row for row in wide + plain if reach - 1 <= len(row.cells) <= width]
    # Commas within numbers leave whole numbers, under a header that is too short.
    values = np.where(np.abs(values) < WORD, values, 0.5)[:, numeric]
    split = dialect.delimiter == "," and np.mean(np.round(values) == np.abs(values)) > 0.3

    def distinct(row: _Row) -> int:
        names = {cell.strip() for cell, used in zip(row.cells, numeric, strict=False) if used}
        worded = any(value(cell, dialect.decimal) == WORD for cell in row.cells)
        return len(names - {""}) if worded else 0

    def spans(row: _Row) -> bool:
        named = sum(bool(cell.strip()) for cell in row.cells)
        close = split and row.line == above[-1].line and named == len(row.cells)
        return named > 1 and (close or (named > numeric.sum() / 2 and len(row.cells) >= reach - 1))

    return max((row for row in rows if spans(row) and distinct(row)), key=distinct, default=None)


def _names_as_numbers(values: Floats, numeric: Array, cells: list[str]) -> bool:
    """Whether the first row is unlike those below it, as 0, 1, 2, … and wavelengths are."""
    values = values[:, numeric]
    first, below = values[0], values[1:]
    if not len(below):
        return False
    if (first == GARBLED).all():
        return bool((below != GARBLED).any())
    corner = numeric[0] and (first[0] == WORD or not cells[0].strip())
    first, below = first[int(corner) :], below[:, int(corner) :]
    if len(first) < 2 or len(set(first)) < len(first) or not (np.abs(first) < WORD).all():
        return False
    traits: list[Callable[[Floats], Any]] = [
        lambda X: (np.round(X) == X).all(axis=-1),
        lambda X: (np.diff(X) == 1).all(axis=-1) & (len(first) > 2) & (X[..., 0] <= 1),
        lambda X: (np.diff(X) > 0).all(axis=-1) & (len(first) > 9),
        lambda X: (np.diff(X) < 0).all(axis=-1) & (len(first) > 9),
    ]
    with np.errstate(all="ignore"):
        return any(trait(first) and trait(below).mean() < 0.01 for trait in traits)


def _headings(
    top: _Row, values: Floats, reach: int, first: _Row, dialect: Dialect, name: str
) -> list[str] | None:
    """Return a name for each column; R leaves out that of the rows' names."""
    names = [" ".join(cell.split()).strip("'") for cell in top.cells]
    while len(names) > reach and not names[-1]:
        names.pop()
    if len(names) >= reach:
        return names
    named = values[0, 0] == WORD and ":" not in first.cells[0]  # and not timed
    labelled = named or (values[0, 0] == 1 and (values[1:, 0] > values[:-1, 0]).all())
    if len(names) == reach - 1 and labelled:
        return ["", *names]
    if dialect.aligned:  # it was a title
        return None
    hint = ", and use no comma within a number" if dialect.delimiter == "," else ""
    raise ValueError(
        f"line {top.line + 1} of {name} names {len(names)} columns, but line {first.line + 1} has "
        f"{reach}; name them all{hint}"
    )


def _check_thousands(rows: list[_Row], numeric: Array, dialect: Dialect, name: str) -> None:
    """Refuse numbers such as 1,234 where nothing shows whether the mark is a decimal one."""
    doubtful, decimals = [], False
    for column in np.flatnonzero(numeric):
        cells = [(row.line, row.cells[column].strip()) for row in rows if column < len(row.cells)]
        marked = [(line, cell) for line, cell in cells if dialect.decimal in cell or "." in cell]
        if marked and all(_GROUPED.fullmatch(cell) for _, cell in marked):
            bare = {cell for _, cell in cells if re.fullmatch("-?[0-9]{1,3}", cell)}
            doubtful.append((len(bare) > 2, *marked[0]))
        else:
            decimals |= bool(marked)
    unusual = dialect.decimal == "," and dialect.delimiter != ";" and not decimals
    for mixed, line, cell in doubtful:
        if mixed or unusual:
            raise ValueError(
                f"line {line + 1} of {name} has {cell}, whose mark may part thousands or "
                "decimals; save the table with decimal points and no thousands separators"
            )
