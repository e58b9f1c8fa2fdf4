"""A table's signals in, and tables out."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..._base.types import Array, Paragraph, warn
from ...mixtures import Mixture
from ...preprocessing import Prepared
from ...recordings.kinds import TABLES, ends_in, is_frame
from ...recordings.storage import StrPath
from ...unmixing import Unmixing
from ..base import Findings, Format
from ..sources import Deferred, Sources
from .mixtures import RowsInOrder
from .reading import Table, read_table
from .rewriting import rewrite
from .writing import source_names, write_mixing, write_sources

_SOURCES, _MIXING = "sources.csv", "mixing.csv"
_DIGITS = 6  # kept below the first digit of a channel's standard deviation


class TableFormat(Format):
    """A table with a row for each sample. The columns that hold signals are its channels."""

    takes: ClassVar[tuple[str, ...]] = ("columns",)
    takes_mixtures = True
    outputs = re.compile(r"sources\.csv|mixing\.csv")

    recording: Table

    def table(self) -> Any:
        """Return what `read_table` takes."""
        return self.inputs[0]

    def open(self) -> Table:
        """Parse the table. An earlier fit chooses the columns that it was made on."""
        options, table = self.options, self.table()
        if not isinstance(options.fit, Unmixing | Mixture):
            return read_table(table, options.resources, options.columns)
        fit = options.fit
        return read_table(table, options.resources, options.columns, fit.channels, fit.n_channels)

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Write ``sources.csv`` and ``mixing.csv``."""
        table = self.recording
        if folder is not None:
            write_sources(folder / _SOURCES, fit, table, self.options.progress)
            write_mixing(folder / _MIXING, fit, table)

        def opened(paths: Sequence[Path]) -> Any:
            sources = Deferred(lambda: Sources(fit, table, progress=False).values())
            # The owner of a DataFrame may change it before the sources are read.
            return sources if table.paths else sources.values

        return Findings(
            files=[] if folder is None else [_SOURCES, _MIXING],
            sources=opened,
            notes={"source": source_names(fit)},
        )

    def describe_input(self) -> list[Paragraph]:
        """Say how many rows there are, and which of them are no samples."""
        table = self.recording
        left_out = [f"Left out: {phrase}" for phrase in table.rows_left_out()]
        return [[f"Read {table.name}: {self.describe_size()}", *left_out]]

    def describe_size(self) -> str:
        """Return the table's length, as the summary gives it."""
        return f"{self.recording.shape[0]:,} rows"

    def without(self, fit: Any, sources: list[int]) -> Any:
        """Return a DataFrame with its other columns as they were, or else the channels alone."""
        table, (frame,) = self.recording, self.inputs
        cleaned = super().without(fit, sources)
        if not is_frame(frame):
            return cleaned
        frame = frame.copy()
        for column, values in zip(table.columns, cleaned.T, strict=True):
            if table.complete is not None:
                before = frame.iloc[:, column].to_numpy(values.dtype, na_value=np.nan)
                values = np.where(table.complete, values, before)
            frame.isetitem(column, values)
        self.warn_of_incomplete_rows()
        return frame

    def for_writing(self, fit: Any) -> Any:
        """Let a mixture judge the whole table, which is then rewritten a piece at a time."""
        return RowsInOrder(fit, self.recording) if isinstance(fit, Mixture) else fit

    def rows_without(self, fit: Any, sources: list[int], samples: Array) -> Array:
        """Return rows of the channels less these sources; one that lacks a number is unchanged."""
        cleaned = samples.copy()
        is_complete = np.isfinite(samples).all(axis=1)
        if is_complete.any():
            cleaned[is_complete] = fit.remove(samples[is_complete], sources)
        return cleaned

    def warn_of_incomplete_rows(self) -> None:
        """Say how many rows the sources could not be taken out of."""
        if self.recording.complete is not None:
            _warn_of_rows_left(int(np.count_nonzero(~self.recording.complete)))

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write the table with these sources taken out of its channels, and all else as it was."""
        (original,) = self.inputs
        if is_frame(original):
            raise ValueError("remove returns a DataFrame; leave output out, and use its to_csv")
        if not ends_in(path, TABLES):
            raise ValueError(
                f"{path.name} does not name a table; end it in {Path(original).suffix}"
            )
        self.rewrite(original, fit, sources, path)

    def rewrite(self, original: StrPath, fit: Any, sources: list[int], path: Path) -> None:
        """Copy the text that the table was read from, less these sources."""
        deviations = np.linalg.norm(fit.mixing, axis=1)
        places = {}  # the decimal places of each channel that the fit uses
        for channel in np.flatnonzero(fit.unmixing.any(axis=0) & (deviations > 0)).tolist():
            first_digit = math.floor(math.log10(deviations[channel]))
            places[channel] = max(_DIGITS - first_digit, 1)

        def cleaned(X: Any) -> Any:
            return fit.remove(X, sources)

        resources = self.options.resources
        _warn_of_rows_left(rewrite(original, path, self.recording, cleaned, places, resources))


def _warn_of_rows_left(count: int) -> None:
    if count:
        warn(f"{count:,} of the rows lack a number in some channel, and are left as they were")
