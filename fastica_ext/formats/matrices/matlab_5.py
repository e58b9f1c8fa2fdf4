"""MATLAB's formats up to 7, by SciPy."""

from __future__ import annotations

import io
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, savemat
from scipy.io.matlab import MatlabFunction, MatlabOpaque, matfile_version, varmats_from_mat

from ..._base.types import Array
from ...recordings.storage import StrPath

_HEADER = 128  # bytes
_SUBSYSTEM = slice(116, 124)  # where the header says that the data of MATLAB's objects begin
_BYTE_ORDER = slice(126, 128)
_OUR_ORDER = b"IM" if sys.byteorder == "little" else b"MI"
_COMPRESSED = 15  # the type code of a compressed variable


def unreadable(path: StrPath, cause: object) -> ValueError:
    """Return the error for a file that is damaged, or of another kind."""
    return ValueError(f"{path} is not a whole MATLAB file ({cause}); save it again in MATLAB")


@contextmanager
def variables(path: StrPath) -> Iterator[Mapping[str, Array]]:
    """Yield the arrays, which are all in memory."""
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):  # of MATLAB's objects
        try:
            loaded = loadmat(file)
        except MemoryError:
            raise
        except Exception as error:  # the reader fails in many ways
            raise unreadable(path, error) from None
    named = {name: value for name, value in loaded.items() if not name.startswith("__")}
    yield dict(_arrays(named))


def _arrays(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, value in values.items():
        if type(value) is not np.ndarray:
            continue
        if value.dtype.names and value.size == 1:
            fields = {field: value[field].flat[0] for field in value.dtype.names}
            yield from _arrays(fields, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def write_with(original: StrPath, variable: str, matrix: Array, path: Path) -> None:
    """Copy a file with one matrix replaced, and the other variables byte for byte."""
    with open(original, "rb") as old, open(path, "wb") as new:
        if not matfile_version(old)[0]:  # format 4 has nothing but matrices
            savemat(new, loadmat(old) | {variable: matrix}, format="4")
            return
        old.seek(0)
        header = bytearray(old.read(_HEADER))
        if header[_BYTE_ORDER] != _OUR_ORDER:
            raise ValueError(f"{original} has another byte order; save it again in MATLAB")
        subsystem = int.from_bytes(header[_SUBSYSTEM], sys.byteorder)
        outer, *fields = variable.split(".")

        new.write(header)
        old_place = _HEADER
        for name, alone in varmats_from_mat(old):
            if old_place == subsystem:
                header[_SUBSYSTEM] = new.tell().to_bytes(8, sys.byteorder)
            stored = alone.getbuffer()[_HEADER:]
            old_place += len(stored)
            if name == outer:
                value = _with_field(alone, outer, fields, matrix) if fields else matrix
                stored = _encoded(outer, value, compressed=stored[0] == _COMPRESSED)
            new.write(stored)
        new.seek(0)
        new.write(header)


def _encoded(name: str, value: Array, compressed: bool) -> memoryview:
    file = io.BytesIO()
    savemat(file, {name: value}, long_field_names=True, do_compression=compressed)
    return file.getbuffer()[_HEADER:]


def _with_field(file: io.BytesIO, name: str, fields: list[str], matrix: Array) -> Array:
    """Return a structure with the matrix in one field, or refuse if the rest would not survive."""
    refusal = ValueError(
        f"the structure {name} has objects, function handles or complex numbers, which only "
        f"MATLAB can write again; save {fields[-1]} as a variable of its own"
    )
    try:
        # MATLAB stores whole doubles as integers. mat_dtype restores them, but drops imaginary
        # parts.
        with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
            structure = loadmat(file, mat_dtype=True)[name]
    except np.exceptions.ComplexWarning:
        raise refusal from None
    if _has_objects(structure):
        raise refusal
    inner = structure
    for field in fields[:-1]:
        inner = inner[field][0, 0]
    inner[fields[-1]][0, 0] = matrix
    return structure


def _has_objects(value: Any) -> bool:
    if isinstance(value, MatlabFunction | MatlabOpaque):
        return True
    if not isinstance(value, np.ndarray) or not value.dtype.hasobject:
        return False
    parts = [value[field] for field in value.dtype.names] if value.dtype.names else value.flat
    return any(map(_has_objects, parts))
