"""MATLAB files. A field of a structure is a variable too, with a name such as ``EEG.data``."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import savemat
from scipy.io.matlab import MatReadError, matfile_version

from ..._base.extras import needing
from ..._base.types import Array
from ...preprocessing import Prepared
from ..base import Findings
from ..sources import Sources
from . import matlab_5
from .format import MatrixFormat

_SOURCES = "sources.mat"
_HDF5 = 2  # the major version of the format that MATLAB calls 7.3
_LARGEST_VARIABLE = 1 << 31  # bytes, in any earlier format


class MatlabFormat(MatrixFormat):
    """A file of any version, whose sources go to ``sources.mat``."""

    ending = ".mat"
    outputs = re.compile(r"sources\.mat")

    def _version(self) -> Any:
        """Return the module that reads and writes this file."""
        try:
            with open(self.path, "rb") as file:
                major, _ = matfile_version(file)
        except (MatReadError, ValueError, IndexError):
            raise matlab_5.unreadable(self.inputs[0], "it has no such header") from None
        return self._hdf5() if major == _HDF5 else matlab_5

    def _hdf5(self) -> Any:
        with needing("h5py", "matlab", "MATLAB's format 7.3"):
            from . import matlab_73
        return matlab_73

    @contextmanager
    def variables(self) -> Iterator[Mapping[str, Any]]:
        """Yield the numeric variables."""
        with self._version().variables(self.inputs[0]) as variables:
            yield variables

    def write_with(self, matrix: Array, path: Path) -> None:
        """Write a file of the same version."""
        self._version().write_with(self.inputs[0], self.variable, matrix, path)

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Write the sources the way round that the input was, with the fit's matrices."""
        values = Sources(fit, self.recording, self.options.progress).values()
        if folder is None:
            return Findings([], lambda _: values)
        variables = {
            "sources": values.T if self.channels_in_rows else values,
            "mixing": fit.mixing,
            "unmixing": fit.unmixing,
            "channel_means": fit.mean[:, None] if self.channels_in_rows else fit.mean[None],
            "channels": np.add([self.recording.columns], 1.0),
        }
        if self.rate:
            variables["fs"] = np.array([[self.rate]], float)
        if values.nbytes < _LARGEST_VARIABLE:
            savemat(folder / _SOURCES, variables)
        else:
            self._hdf5().write_new(variables, folder / _SOURCES)
        index = "sources({}, :)" if self.channels_in_rows else "sources(:, {})"
        places = [index.format(number + 1) for number in range(fit.n_sources)]
        return Findings([_SOURCES], lambda _: values, notes={"written to": places})
