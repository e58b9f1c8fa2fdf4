"""One matrix among the variables of a file, as a table without headings.

Cell arrays are not searched. MATLAB's format 7.3 is read a block at a time; any other file is
loaded whole, and so is the matrix that `remove` writes again.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..._base.choices import one_of
from ..._base.phrases import listed
from ..._base.types import Array
from ...preprocessing import Prepared
from ...recordings import check_layout
from ...recordings.kinds import ends_in
from ...recordings.storage import check_file
from ..base import Findings, Format
from ..options import Options
from ..table import TableFormat
from ..table.grid import only_numbers
from ..table.typed import TypedSource

_RATE_NAMES = ("fs", "srate", "sfreq", "fsample", "samplerate", "sample_rate", "sampling_rate")
_BYTES_A_VALUE = 32  # a block as it is stored, in float64, without infinities, and in row order


class MatrixFormat(TableFormat):
    """The samples lie along the matrix's longer side."""

    takes = ("columns", "variable")
    outputs = Format.outputs
    ending: ClassVar[str]

    @abstractmethod
    def variables(self) -> AbstractContextManager[Mapping[str, Any]]:
        """Open the file, and yield its arrays by name; they need be read only when sliced."""

    @abstractmethod
    def write_with(self, matrix: Array, path: Path) -> None:
        """Write the file again with this in place of the variable."""

    def __init__(self, inputs: list[Any], options: Options) -> None:
        super().__init__(inputs, options)
        self.rate = options.rate or self._stated_rate or self.rate

    def table(self) -> TypedSource:
        """Choose the matrix, and read it."""
        (given,) = self.inputs
        self.path = check_file(given)
        with self.variables() as variables:
            self.variable = self._chosen(variables)
            matrix, name = variables[self.variable], f"{self.variable} in {given}"
            check_layout(matrix.shape, matrix.dtype, name)
            self.channels_in_rows = matrix.shape[0] < matrix.shape[1]
            self._dtype = np.dtype(np.float32 if matrix.dtype == np.float32 else np.float64)
            self._stated_rate = _stated_rate(variables)
            is_text = np.zeros(min(matrix.shape), bool)
            source = TypedSource(name, self._blocks(matrix), is_text, None, self.options.resources)
        source.paths = (self.path,)
        return source

    def _chosen(self, variables: Mapping[str, Any]) -> str:
        wanted = self.options.variable
        if wanted in variables:
            return str(wanted)
        numeric = {name: each for name, each in variables.items() if each.dtype.kind in "iufc"}
        sides = {name: each.shape for name, each in numeric.items()}
        names = [name for name, shape in sides.items() if len(shape) == 2 and min(shape) > 1]
        if not names and sides:
            shapes = [f"{name} ({' x '.join(map(str, shape))})" for name, shape in sides.items()]
            raise ValueError(
                f"{self.inputs[0]} has no matrix, but only {listed(shapes)}; save the channels "
                "side by side in one 2-D variable"
            )
        return one_of(names, wanted, self.inputs[0], "matrix", "--variable")

    def _blocks(self, matrix: Any) -> Iterator[Array]:
        step = self.options.resources.count("block", _BYTES_A_VALUE * min(matrix.shape))
        for start in range(0, max(matrix.shape), step):
            samples = slice(start, start + step)
            block = matrix[:, samples].T if self.channels_in_rows else matrix[samples, :]
            yield only_numbers(np.asarray(block, float))

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Write the sources as numbers, and not as text."""
        return Format.write_sources(self, fit, prepared, folder)

    def describe_size(self) -> str:
        """Also say which way round the matrix was taken."""
        side = "row" if self.channels_in_rows else "column"
        at_rate = f" at {self.rate:g} Hz" if self.rate else ""
        return f"{self.recording.shape[0]:,} samples{at_rate}, a channel in each {side}"

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write the file with other numbers in the matrix's channels; whole ones become floats."""
        if not ends_in(path, (self.ending,)):
            raise ValueError(f"{path.name} is another kind of file; end it in {self.ending}")
        with self.variables() as variables:
            matrix = np.array(variables[self.variable][:, :], self._dtype)
        samples = matrix.T if self.channels_in_rows else matrix
        columns, step = self.recording.columns, self.recording.source.grid.block_rows
        for start in range(0, len(samples), step):
            block = samples[start : start + step]
            block[:, columns] = self.rows_without(fit, sources, block[:, columns])
        self.write_with(matrix, path)
        self.warn_of_incomplete_rows()


def _stated_rate(variables: Mapping[str, Any]) -> float | None:
    """Return the one positive number with a name that is usual for a sample rate."""
    rates = set()
    for name, each in variables.items():
        is_number = math.prod(each.shape) == 1 and each.dtype.kind in "iuf"
        if is_number and name.rpartition(".")[2].lower() in _RATE_NAMES:
            rates.add(float(np.asarray(each[...]).item()))
    return rates.pop() if len(rates) == 1 and 0 < min(rates) < math.inf else None
