"""What a cell may hold. The patterns are read by both Python and DuckDB."""

from __future__ import annotations

import re
import sys

# In place of a number: text, and a number in a spelling that is not read.
WORD, GARBLED = sys.float_info.max, -sys.float_info.max

COMMENTS = ("#", "%", "!")
MINUS = "\N{MINUS SIGN}"
MISSING = (
    r"(?i)\s*(?:|[-+]?(?:nan|inf|infinity)|n/?a|<na>|null|none|[-.?]+|#n/[av]|#[a-z/0]{3,7}[!?])\s*"
)
NUMBER = rf"\s*[-+{MINUS}]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\s*"
# (1.5), 1.5-, 1.234,5, 1 234, $12, 12%, 1.5 mV
NUMBERLIKE = (
    rf"\s*[($€£]?[-+–{MINUS}]?[$€£]?[0-9]"
    "(?:[-+0-9.,' \xa0\u202f]*[0-9])?"
    r"(?:[)%€-]|[.,][0-9]+ ?[a-zA-Zµ°%€]{1,3}|[.,][0-9]+[dD][-+][0-9]+)?\s*"
)
DATE = r"\s*[0-9]{1,4}(?:[-.][0-9]{1,2}[-.][0-9]{1,4}(?: .*)?|-[0-9]+)\s*"

is_missing, is_number = re.compile(MISSING).fullmatch, re.compile(NUMBER).fullmatch
_is_numberlike, _is_date = re.compile(NUMBERLIKE).fullmatch, re.compile(DATE).fullmatch


def is_comment(cell: str) -> bool:
    """Whether a line that starts with this cell is a comment; #N/A is none."""
    return cell.startswith(COMMENTS) and not is_missing(cell)


def value(cell: str, decimal: str) -> float:
    """Return a cell's number, NaN if it is empty, or else `WORD` or `GARBLED`."""
    if is_number(plain := cell.replace(decimal, ".")):
        return float(plain.replace(MINUS, "-"))
    if is_missing(cell):
        return float("nan")
    return GARBLED if _is_numberlike(cell) and not _is_date(cell) else WORD


def value_sql(column: int, decimal: str, odd: bool) -> str:
    """Return `value` as SQL, from c0 to v0; without ``odd``, NULL for all but plain numbers."""
    cell = f"coalesce(c{column}, 'nan')"
    plain = cell if decimal == "." else f"replace({cell}, ',', '.')"
    number = f"try_cast({plain} AS DOUBLE)"
    return (f"coalesce({number}, odd_value({plain}))" if odd else number) + f" AS v{column}"


def literal(text: object) -> str:
    """Return text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


MACROS = f"""
CREATE MACRO odd_value(cell) AS CASE
    WHEN regexp_full_match(cell, {literal(MISSING)}) THEN 'nan'::DOUBLE
    WHEN regexp_full_match(cell, {literal(NUMBER)}) THEN replace(cell, '{MINUS}', '-')::DOUBLE
    WHEN regexp_full_match(cell, {literal(NUMBERLIKE)})
        AND NOT regexp_full_match(cell, {literal(DATE)}) THEN '{GARBLED!r}'::DOUBLE
    ELSE '{WORD!r}'::DOUBLE END
"""
