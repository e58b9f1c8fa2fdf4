"""Where a MATLAB file keeps a matrix, so that it can be read in pieces. SciPy reads it whole.

After its header, a file of version 5 is a series of elements. Each begins with a tag of two 32-bit
numbers, its type and its length, and is padded to eight bytes. A variable is an element that holds
four more: its flags, its shape, its name, and its values in column order.
"""

from __future__ import annotations

import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

_HEADER_BYTES = 128  # the last two are "IM" in a little-endian file
_TAG_BYTES = 8
_MATRIX = 14  # the type of a variable that is not compressed
_DTYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8"}


class Values(NamedTuple):
    """Where the values of a matrix start in their file, their type and their number."""

    offset: int
    dtype: str
    size: int


class _Element(NamedTuple):
    type: int
    start: int  # of its content
    length: int
    end: int  # after its padding


def find_values(path: Path, name: str) -> Values | None:
    """Return where a numeric variable is stored, or None if it is compressed or absent."""
    size = path.stat().st_size
    with path.open("rb") as file:
        byte_order = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">"
        position = _HEADER_BYTES
        while position < size:
            variable = _element_at(file, position, byte_order)
            position = variable.start + variable.length  # a compressed one is not padded
            if variable.type != _MATRIX:
                continue
            flags = _element_at(file, variable.start, byte_order)
            shape = _element_at(file, flags.end, byte_order)
            label = _element_at(file, shape.end, byte_order)
            file.seek(label.start)
            if file.read(label.length) != name.encode():
                continue
            values = _element_at(file, label.end, byte_order)
            if values.start + values.length > size:
                raise ValueError("it ends early, as if it had been cut")
            if values.type in _DTYPES:
                dtype = np.dtype(byte_order + _DTYPES[values.type])
                return Values(values.start, dtype.str, values.length // dtype.itemsize)
    return None


def _element_at(file: BinaryIO, position: int, byte_order: str) -> _Element:
    file.seek(position)
    first, length = struct.unpack(byte_order + "II", file.read(_TAG_BYTES))
    short_length, kind = divmod(first, 1 << 16)
    if short_length:  # up to four bytes of content take the place of the tag's second number
        return _Element(kind, position + _TAG_BYTES // 2, short_length, position + _TAG_BYTES)
    start = position + _TAG_BYTES
    padding = -length % _TAG_BYTES
    return _Element(kind, start, length, start + length + padding)
