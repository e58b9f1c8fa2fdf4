"""Excel and OpenDocument workbooks.

A sheet has the titles, units and totals that a text table has. So it is copied to a temporary CSV
file, a line for each row, and read as one.
"""

from __future__ import annotations

import csv
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from ..._base.choices import one_of
from ..._base.extras import needing, require
from ...recordings.kinds import TABLES, ends_in
from ...recordings.storage import check_file
from .format import TableFormat

with needing("pyarrow", "tables", "a workbook"), needing("python_calamine", "tables", "a workbook"):
    from python_calamine import CalamineError, CalamineWorkbook

    from .text import TextSource

_WRITTEN = (".xlsx", ".xlsm")
_HEAD_ROWS = 200  # show whether a sheet holds a table
_LEAST_ROWS = 20  # with two numbers or more; a sheet with fewer holds notes or settings


class WorkbookFormat(TableFormat):
    """The one sheet with a table of numbers, or the one that the user names."""

    takes = ("columns", "variable")

    def table(self) -> TextSource:
        """Copy the sheet, and parse the copy."""
        (given,) = self.inputs
        self._path = check_file(given)
        folder = tempfile.mkdtemp()
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._copy = Path(folder, "sheet.csv")
        try:
            with CalamineWorkbook.from_path(self._path) as book:
                self._sheet = self._chosen_sheet(book)
                rows = _rows(book, self._sheet)
        except CalamineError as error:
            raise ValueError(
                f"{given} cannot be read as a workbook ({error}); save it again, with no password"
            ) from None
        if not rows:
            raise ValueError(f"sheet {self._sheet} of {given} is empty; choose with variable=")
        with open(self._copy, "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(map(_as_text, row) for row in rows)
        source = TextSource(self._copy, self.options.resources, f"{given} (sheet {self._sheet})")
        source.paths = (self._path, *source.paths)
        return source

    def _chosen_sheet(self, book: Any) -> str:
        names, wanted = book.sheet_names, self.options.variable
        if wanted is None and len(names) > 1:
            names = [name for name in names if _is_table(_rows(book, name, _HEAD_ROWS))]
        return one_of(names, wanted, self.inputs[0], "sheet of numbers", "--sheet")

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write the workbook with other numbers in the channels' cells, or the sheet as text."""
        if ends_in(path, TABLES):
            self.rewrite(self._copy, fit, sources, path)
            return
        ending = Path(self.inputs[0]).suffix.lower()
        if ending not in _WRITTEN or not ends_in(path, (ending,)):
            endings = f"{ending} or .csv" if ending in _WRITTEN else ".csv"
            raise ValueError(f"{path.name} cannot be written from a {ending}; end it in {endings}")
        openpyxl = require("openpyxl", "tables", "writing a workbook")
        cleaned = self._copy.with_name("cleaned.csv")
        self.rewrite(self._copy, fit, sources, cleaned)

        with open(self._path, "rb") as file:
            book = openpyxl.load_workbook(file, keep_vba=ending == ".xlsm", rich_text=True)
        sheet = book[self._sheet]
        with open(self._copy, encoding="utf-8") as old, open(cleaned, encoding="utf-8") as new:
            rows = zip(csv.reader(old), csv.reader(new), strict=True)
            for row, (before, after) in enumerate(rows, start=1):
                for column in self.recording.columns:
                    if after[column] != before[column]:
                        sheet.cell(row, column + 1).value = float(after[column].replace(",", "."))
        book.save(path)


def _rows(book: Any, name: str, count: int | None = None) -> list[list[Any]]:
    """Return a sheet's cells from A1 on, so that each keeps its place."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False, nrows=count)


def _is_table(rows: list[list[Any]]) -> bool:
    n_numbers = (sum(type(cell) in (int, float) for cell in row) for row in rows)
    return sum(count > 1 for count in n_numbers) >= _LEAST_ROWS


def _as_text(cell: Any) -> str:
    """Return a cell as one line, and a whole number without its point."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return " ".join(str(cell).splitlines())
