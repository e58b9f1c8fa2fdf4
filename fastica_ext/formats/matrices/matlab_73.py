"""MATLAB's format 7.3, which is HDF5 with every array's axes in reverse order."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..._base.types import Array
from ...recordings.storage import StrPath
from .matlab_5 import unreadable

_CLASS = "MATLAB_class"
_FLOATS = {np.dtype(np.float32): b"single", np.dtype(np.float64): b"double"}
_NUMBERS = (b"single", b"double", b"int", b"uint")
_HEADER = b"MATLAB 7.3 MAT-file, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\x00\x02IM"
_HEADER_BLOCK = 512  # bytes before the HDF5 file
_ROWS_AT_ONCE = 1 << 16


class _Matrix:
    """A data set as MATLAB sees it, read when it is sliced."""

    def __init__(self, stored: Any) -> None:
        self._stored = stored
        self.shape = stored.shape[::-1]
        self.dtype = np.dtype(complex) if stored.dtype.names else stored.dtype

    def __getitem__(self, index: Any) -> Array:
        return self._stored[index if index is ... else index[::-1]].T


@contextmanager
def variables(path: StrPath) -> Iterator[Mapping[str, _Matrix]]:
    """Yield the numeric arrays."""
    try:
        file = h5py.File(path, "r")
    except OSError as error:
        raise unreadable(path, error) from None
    with file:
        yield dict(_arrays(file))


def _arrays(group: Any, prefix: str = "") -> Iterator[tuple[str, _Matrix]]:
    for name, item in group.items():
        kind = np.bytes_(item.attrs.get(_CLASS, b""))
        if isinstance(item, h5py.Group):
            if kind == b"struct":
                yield from _arrays(item, f"{prefix}{name}.")
        elif kind.startswith(_NUMBERS) and not item.attrs.get("MATLAB_empty"):
            yield prefix + name, _Matrix(item)


def write_with(original: StrPath, variable: str, matrix: Array, path: Path) -> None:
    """Copy a file, and replace one matrix in the copy."""
    shutil.copyfile(original, path)
    name = variable.replace(".", "/")
    with open(path, "r+b") as raw, h5py.File(raw, "r+") as file:
        if file[name].dtype == matrix.dtype:
            file[name][...] = matrix.T
        else:
            del file[name]
            _add(file, name, matrix)


def write_new(matrices: Mapping[str, Array], path: Path) -> None:
    """Write a file of matrices of floats."""
    with open(path, "w+b") as raw:
        with h5py.File(raw, "w", userblock_size=_HEADER_BLOCK) as file:
            for name, matrix in matrices.items():
                _add(file, name, matrix)
        raw.seek(0)
        raw.write(_HEADER)


def _add(file: Any, name: str, matrix: Array) -> None:
    stored = file.create_dataset(name, matrix.shape[::-1], matrix.dtype)
    stored.attrs[_CLASS] = np.bytes_(_FLOATS[matrix.dtype])
    for start in range(0, max(matrix.shape), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        index = np.s_[part, :] if len(stored) == max(matrix.shape) else np.s_[:, part]
        stored[index] = matrix.T[index]
