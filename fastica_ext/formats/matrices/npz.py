"""NumPy's ``.npz`` archives."""

from __future__ import annotations

import copy
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from ..._base.archive import FORMAT
from ..._base.types import Array
from .format import MatrixFormat


class NpzFormat(MatrixFormat):
    """An archive, whose sources go to ``sources.npy``."""

    ending = ".npz"

    @contextmanager
    def variables(self) -> Iterator[Mapping[str, Array]]:
        """Yield the arrays, but for those of objects: to load one would run its code."""
        arrays = {}
        try:
            with zipfile.ZipFile(self.path) as archive:
                for name in archive.namelist():
                    with archive.open(name) as member, suppress(ValueError):
                        arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError(
                f"{self.inputs[0]} is not a whole .npz file ({error}); use another copy"
            ) from None
        if str(arrays.get("format")) == FORMAT:
            raise ValueError(f"{self.inputs[0]} is a saved fit; give it to apply, with a recording")
        yield arrays

    def write_with(self, matrix: Array, path: Path) -> None:
        """Copy the other members as they are."""
        with zipfile.ZipFile(self.path) as old, zipfile.ZipFile(path, "w") as new:
            for entry in old.infolist():
                with new.open(copy.copy(entry), "w", force_zip64=True) as target:
                    if entry.filename.removesuffix(".npy") == self.variable:
                        np.lib.format.write_array(target, matrix)
                        continue
                    with old.open(entry) as member:
                        shutil.copyfileobj(member, target)
