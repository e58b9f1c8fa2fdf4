"""Numbers that the delimiter has cut in two, as a comma does to 1,034.5 or 12,05 with no quotes.

A header would show it, as it has too few names. Without one, the sign is the zero that starts some
of the second halves. Any signal that passes a thousand, or has two decimal places, soon has one.
"""

from __future__ import annotations

import numpy as np

from ..._base.types import Array
from .cells import ALIGNED
from .head import Head

_FIRST_GROUP = "[-+]?[1-9][0-9]{0,2}"
_PADDED_GROUP = r"0[0-9]{2}(?:\.[0-9]*)?"
_WHOLE_PART = "[-+]?(?:0|[1-9][0-9]*)"
_PADDED_FRACTION = "0[0-9]+"
# Of the columns of numbers. Decimal commas give a half; a date such as 2024,01,05 gives one column.
_SHARE_OF_FRACTIONS = 0.3


def check_no_split_numbers(head: Head, rows: Array, numeric: Array, name: str) -> None:
    """Refuse a table with no header if neighbouring cells of these rows are parts of one number."""
    if head.delimiter not in (",", ALIGNED):
        return
    is_split = _split_at_thousands(head, rows)
    if not is_split.any() and head.delimiter == ",":
        is_split = _split_at_decimals(head, rows, int(numeric.sum()))
    if not is_split.any():
        return
    position, column = np.argwhere(is_split)[0]
    row = rows[position]
    number = head.delimiter.join(head.cells(row)[column : column + 2])
    raise ValueError(
        f"line {head.lines_above(row) + 1} of {name} has {number}, which may be one number or two "
        "cells; save the table with decimal points and no thousands separators or, if they are two "
        "cells, add a header that names the columns"
    )


def _split_at_thousands(head: Head, rows: Array) -> Array:
    """Return which cells are followed by three digits that start with a zero, ``[row, column]``."""
    is_padded = head.matches(_PADDED_GROUP)[rows]
    # A column with such zeros of its own is written to a fixed width, and starts no cut number.
    starts_number = head.matches(_FIRST_GROUP)[rows] & ~is_padded.any(axis=0)
    return starts_number[:, :-1] & is_padded[:, 1:]


def _split_at_decimals(head: Head, rows: Array, n_numeric: int) -> Array:
    """Return which cells are followed by their decimal places, if many columns are like that."""
    holds_whole_parts = head.matches(_WHOLE_PART)[rows, :-1].all(axis=0)
    is_split = holds_whole_parts & head.matches(_PADDED_FRACTION)[rows, 1:]
    n_fractions = np.count_nonzero(is_split.any(axis=0))
    if n_fractions < max(2, _SHARE_OF_FRACTIONS * n_numeric):
        return np.zeros_like(is_split)
    return is_split
