"""How a table's lines divide into cells.

DuckDB finds the delimiter. It knows neither decimal commas nor columns aligned by spaces, so those
readings are set beside its own, and the one that explains the most digits as numbers is kept.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .cells import COMMENTS, is_number, literal
from .engine import Engine

_LINES, _CHARACTERS = 24, 1000  # what DuckDB is shown
_DECIMAL_COMMA = re.compile(r"(?<=[0-9]),(?=[0-9])")
_ALIGNED = " "


class Dialect(NamedTuple):
    """The mark between cells, where a space means any run of blanks, and the decimal mark."""

    delimiter: str
    decimal: str

    @property
    def aligned(self) -> bool:
        """Whether blanks divide the cells."""
        return self.delimiter == _ALIGNED

    def regular(self, text: str) -> str:
        """Return whole lines with a single delimiter between cells."""
        if not self.aligned:
            return text
        codes = np.frombuffer(f"\n{text}".replace("\t", " ").encode(), np.uint8)
        blank = codes == ord(" ")
        spare = blank[1:] & (blank[:-1] | (codes[:-1] == ord("\n")))
        return codes[1:][~spare].tobytes().decode()

    def rows(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """Yield each row of a short text as cells, with its first line's index."""
        lines = io.StringIO(self.regular(text))
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=not self.aligned)
        first = 0
        try:
            for cells in reader:
                yield first, cells
                first = reader.line_num
        except csv.Error as error:
            raise ValueError(f"the table has a cell that cannot be read ({error})") from None

    def source_sql(self, file: str, width: int) -> str:
        """Return SQL for the cells c0, c1, … of regular text; those that a row lacks are NULL."""
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(width))
        return f"""read_csv({file}, columns = {{{columns}}}, delim = {literal(self.delimiter)},
            auto_detect = false, header = false, quote = '"', escape = '"', new_line = '\\n',
            nullstr = '\x01', null_padding = true, strict_mode = false, parallel = false,
            hive_partitioning = false)"""


def find_dialect(lines: Sequence[str], engine: Engine) -> Dialect:
    """Return the dialect of a table's first lines, from the last of them, below any title."""
    rows = [line for line in lines if not line.startswith(COMMENTS) and re.search("[0-9]", line)]
    rows = sorted(rows[len(rows) // 2 :][-4 * _LINES :], key=len)[-_LINES:]
    # Long lines cost DuckDB dear, and cut ones are ragged: of those it sees one's end.
    whole = "".join(line.rstrip("\n") + "\n" for line in rows if len(line) < _CHARACTERS)
    samples = [whole, rows[-1].rstrip("\n")[-_CHARACTERS // 4 :] + "\n"] if rows else []
    samples += [_DECIMAL_COMMA.sub(".", text) for text in samples]
    delimiters = [","]
    with engine.job() as job:
        for text in dict.fromkeys(filter(None, samples)):
            file = job.put(text.replace('"', ""))
            found = job.connection.execute(
                f"SELECT Delimiter FROM sniff_csv({file}, all_varchar = true, "
                "null_padding = true, quote = '', escape = '', comment = '', skip = 0)"
            )
            delimiters.append(found.fetchone()[0])

    def explained(dialect: Dialect) -> float:
        cells = (
            cell for line in rows for _, row in dialect.rows(line[:_CHARACTERS]) for cell in row
        )
        numbers = (cell for cell in cells if is_number(cell.replace(dialect.decimal, ".")))
        digits = sum(map(str.isdecimal, "".join(numbers)))
        return digits * 2 / 3 if dialect.aligned else digits  # blanks also occur within cells

    marks = dict.fromkeys([*delimiters, _ALIGNED])
    return max((Dialect(mark, decimal) for mark in marks for decimal in ".,"), key=explained)
