"""What users pick by name, or by number counting from 1."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from numbers import Integral

from .phrases import listed

Choice = str | Iterable[str | int]
PLACEHOLDER = re.compile(r"column_[0-9]+")


def placeholder(column: int) -> str:
    """Return the name of a column that has none, from its index."""
    return f"column_{column + 1}"


def are_real_names(names: Sequence[str]) -> bool:
    """Whether names say more than the columns' positions, as column_1 and 0, 1, 2, … do not."""
    given = {name for name in names if not PLACEHOLDER.fullmatch(name)}
    return given != set(map(str, range(len(given))))


def chosen(columns: Choice, names: Sequence[str]) -> list[int]:
    """Return the indices of columns given as names, numbers from 1 and ranges of either.

    A string is split at its commas. A column's name comes before any other meaning of the same
    text, and an integer is always a number.
    """
    if isinstance(columns, str):
        columns = [columns] if columns in names else columns.split(",")
    elif isinstance(columns, Integral):
        columns = [int(columns)]
    indices: list[int] = []
    for item in columns:
        if found := _one(item, names) or _range(str(item), names):
            indices += found
            continue
        known = listed([name for name in names if name])
        raise ValueError(
            f"there is no column {item!r}; give numbers from 1 to {len(names)}, "
            f"ranges such as 2-5, or names{f' ({known})' if known else ''}"
        )
    return list(dict.fromkeys(indices))


def _one(item: str | int, names: Sequence[str]) -> list[int]:
    text = str(item).strip()
    if isinstance(item, str) and text:
        for spelling in str, str.casefold:
            if found := [i for i, name in enumerate(names) if spelling(name) == spelling(text)]:
                return found
    return [int(text) - 1] if text.isdecimal() and 1 <= int(text) <= len(names) else []


def _range(text: str, names: Sequence[str]) -> list[int]:
    for dash in re.finditer("[-:]", text):  # a name may have dashes of its own
        left, right = text[: dash.start()], text[dash.end() :]
        first, last = _one(left, names), _one(right, names) if right else [len(names) - 1]
        if first and last and first[0] <= last[-1]:
            return list(range(first[0], last[-1] + 1))
    return []


def one_of(names: Sequence[str], wanted: str | None, file: object, noun: str, option: str) -> str:
    """Return the part of a file that the user named, or else its only one."""
    if wanted in names:
        return str(wanted)
    if not names:
        raise ValueError(f"{file} has no {noun}; check that it is the file you meant")
    if wanted is None and len(names) == 1:
        return names[0]
    cause = f"more than one {noun}" if wanted is None else f"no {noun} called {wanted}"
    raise ValueError(
        f"{file} has {cause}; choose from {listed(names)} with {option} (variable= in Python)"
    )
