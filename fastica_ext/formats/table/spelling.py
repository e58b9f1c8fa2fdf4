"""What a cell may hold: a number, nothing, a number in a spelling that is not read, or a word.

The patterns are for a decimal point. Cells with a decimal comma have their points and commas
swapped first, so that each rule is written once.
"""

from __future__ import annotations

import numpy as np

from ..._base.types import Array, Floats
from . import strings
from .grid import GARBLED, WORD
from .strings import Strings
from .textfile import COMMENT_MARKS

POINT, COMMA = ".", ","
WITH_A_DIGIT = "(?s).*[0-9].*"

_MINUS = "\N{MINUS SIGN}"
_THOUSANDS_MARKS = ",' \N{RIGHT SINGLE QUOTATION MARK}\xa0\u2009\u202f"  # the last three are blanks

_SIGN = f"[-+{_MINUS}]?"
_GROUPED = "|".join(f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+" for mark in _THOUSANDS_MARKS)
_NUMBER = rf"{_SIGN}(?:(?:[0-9]+|{_GROUPED})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"

# A spreadsheet's error is in capitals in every language: #N/A, #NV, #Н/Д, #DIV/0!, #¡VALOR!.
_SPREADSHEET_ERROR = r"#[¡¿]?\p{Lu}[\p{Lu}/0_. ]*[!?]?|(?i:#n/a)|#{2,}"
_MISSING = rf'(?i:[-+]?(?:nan|inf|infinity)|n/?a|<na>|null|none)|[-.,?]*|""|{_SPREADSHEET_ERROR}'

# (1.5), 1.5-, 12,34.5, $12, 12%, 1.5 mV, 1.5D+03
_LIKE_A_NUMBER = (
    f"[($€£]?[-+–{_MINUS}]?[$€£]?[0-9](?:[-+0-9.{_THOUSANDS_MARKS}]*[0-9])?"
    "(?:[)%€-]|[.,][0-9]+ ?[a-zA-Zµ°%€]{1,3}|[.,][0-9]+[dD][-+][0-9]+)?"
)
_DATE = "[0-9]{1,4}(?:[-.,][0-9]{1,2}[-.,][0-9]{1,4}(?: .*)?|-[0-9]+)"

_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_SAME_DIGITS = bytes.maketrans(b"23456789", b"11111111")


def read_values(cells: Strings, decimal: str, wanted: Array | None = None) -> Floats:
    """Return each cell's number, NaN if it is empty or not wanted, or else `WORD` or `GARBLED`."""
    cells = _with_decimal_point(cells, decimal)
    if wanted is None:
        wanted = np.ones(len(cells), bool)
    last = strings.last_characters(cells)
    # The patterns take longer than the conversion, so the likely cells skip them.
    likely = wanted & (last >= ord("0")) & (last <= ord("9"))
    try:
        values = strings.to_floats(cells, likely)
        others = np.flatnonzero(wanted & ~likely)
    except ValueError:
        values = np.full(len(cells), np.nan)
        others = np.flatnonzero(wanted)
    if len(others):
        values[others] = _values_by_pattern(strings.take(cells, others))
    return values


def is_number(cells: Strings, decimal: str) -> Array:
    """Return which cells are numbers, if this is the decimal mark."""
    return strings.matches(_with_decimal_point(cells, decimal), _NUMBER)


def is_missing(cells: Strings) -> Array:
    """Return which cells are empty, or say that there is no value."""
    return strings.matches(cells, _MISSING)


def has_digit(cells: Strings) -> Array:
    """Return which cells hold a digit."""
    return strings.matches(cells, WITH_A_DIGIT)


def has_comment_mark(cells: Strings) -> Array:
    """Return which cells start as a comment does."""
    return np.isin(strings.first_characters(cells), list(COMMENT_MARKS.encode()))


def shapes(cells: Strings) -> tuple[Strings, Array]:
    """Return the cells' different shapes, such as -11.01, and the index of each cell's.

    The patterns tell no digits apart but zero, so they need only be tried on these few.
    """
    return strings.distinct(strings.translate(cells, _SAME_DIGITS))


def _values_by_pattern(cells: Strings) -> Floats:
    forms, form_of = shapes(cells)
    is_garbled = strings.matches(forms, _LIKE_A_NUMBER) & ~strings.matches(forms, _DATE)
    stand_ins = np.select([is_missing(forms), is_garbled], [np.nan, GARBLED], WORD)
    are_numbers = strings.matches(forms, _NUMBER)[form_of]
    numbers = strings.to_floats(_as_plain_numbers(cells), are_numbers)
    return np.where(are_numbers, numbers, stand_ins[form_of])


def _as_plain_numbers(cells: Strings) -> Strings:
    """Return the cells with a hyphen for a minus sign, and no thousands marks."""
    text = strings.characters(cells).tobytes()
    for old, new in [(_MINUS, "-"), *((mark, "") for mark in _THOUSANDS_MARKS)]:
        if old.encode() in text:
            cells = strings.replace(cells, old, new)
    return cells


def _with_decimal_point(cells: Strings, decimal: str) -> Strings:
    if decimal == POINT:
        return cells
    return strings.translate(cells, _SWAP_MARKS)
