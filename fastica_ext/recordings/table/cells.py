"""What a cell may hold. The patterns are read by both Python and DuckDB."""

from __future__ import annotations

import re
import sys

# In place of a number: text, and a number in a spelling that is not read.
WORD, GARBLED = sys.float_info.max, -sys.float_info.max

MINUS = "\N{MINUS SIGN}"
MISSING = r"(?i)\s*(?:|[-+]?(?:nan|inf|infinity)|n/?a|<na>|null|none|[-.?]+|#[a-z/0]{3,7}[!?]?)\s*"
NUMBER = rf"\s*[-+{MINUS}]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?\s*"
# (1.5), 1.5-, 1.234,5, 1 234, $12, 12%, 1.5 mV
NUMBERLIKE = (
    rf"\s*[($€£]?[-+–{MINUS}]?[$€£]?[0-9]"
    "(?:[-+0-9.,;' \xa0\u202f]*[0-9])?"
    r"(?:[)%€-]|[.,][0-9]+ ?[a-zA-Zµ°%€]{1,3}|[.,][0-9]+[dD][-+][0-9]+)?\s*"
)
DATE = r"\s*[0-9]{1,4}(?:[-.][0-9]{1,2}[-.][0-9]{1,4}(?: .*)?|-[0-9]+)\s*"

is_missing, is_number = re.compile(MISSING).fullmatch, re.compile(NUMBER).fullmatch
_is_numberlike, _is_date = re.compile(NUMBERLIKE).fullmatch, re.compile(DATE).fullmatch


def value(cell: str, decimal: str) -> float:
    """Return a cell's number, NaN if it is empty, or else `WORD` or `GARBLED`."""
    if is_number(plain := cell.replace(decimal, ".")):
        return float(plain.replace(MINUS, "-"))
    if is_missing(cell):
        return float("nan")
    return GARBLED if _is_numberlike(cell) and not _is_date(cell) else WORD


def value_sql(cell: str, decimal: str) -> str:
    """Return `value` as an SQL expression."""
    plain = cell if decimal == "." else f"replace({cell}, ',', '.')"
    return f"coalesce(try_cast({plain} AS DOUBLE), odd_value({plain}))"


def literal(text: object) -> str:
    """Return text as an SQL string."""
    return "'" + str(text).replace("'", "''") + "'"


MACROS = f"""
CREATE MACRO odd_value(cell) AS CASE
    WHEN cell IS NULL OR regexp_full_match(cell, {literal(MISSING)}) THEN 'nan'::DOUBLE
    WHEN regexp_full_match(cell, {literal(NUMBER)}) THEN replace(cell, '{MINUS}', '-')::DOUBLE
    WHEN regexp_full_match(cell, {literal(NUMBERLIKE)})
        AND NOT regexp_full_match(cell, {literal(DATE)}) THEN '{GARBLED!r}'::DOUBLE
    ELSE '{WORD!r}'::DOUBLE END
"""
