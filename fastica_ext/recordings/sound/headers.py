"""The two kinds of WAV header that real programs write and libsndfile takes the wrong way."""

from __future__ import annotations

import io
import os
import struct
from typing import NamedTuple

import numpy as np

_OPEN_SIZE = 0x7FFF0000  # a program that writes to a pipe declares 0, or about 2 or 4 GB


class RawLayout(NamedTuple):
    """Where a WAV file's samples lie, to read them without its header."""

    start: int
    stop: int
    padded: bool  # 24-bit samples stored in four bytes each
    shift: int  # the bits by which such samples lie below the top of their word


class Excerpt(io.FileIO):
    """The bytes of a file from ``start`` to ``stop``, as a file of their own."""

    def __init__(self, path: str, start: int, stop: int) -> None:
        super().__init__(path)
        self._start, self._stop = start, stop
        self.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        """Move within the excerpt."""
        origin = (self._start, super().tell(), self._stop)[whence]
        return super().seek(origin + offset) - self._start

    def tell(self) -> int:
        """Return the position within the excerpt."""
        return super().tell() - self._start


def raw_layout(path: str) -> RawLayout | None:
    """Return the layout if the header leaves the size open or pads 24-bit samples, else None."""
    length = os.path.getsize(path)
    padded = False
    with open(path, "rb") as file:
        magic, declared = struct.unpack("<4sI4x", file.read(12))
        while magic in (b"RIFF", b"RF64") and len(header := file.read(8)) == 8:
            name, size = struct.unpack("<4sI", header)
            start = file.tell()
            if name == b"fmt ":
                fields = struct.unpack("<2xH8xHH2xH", file.read(size)[:20].ljust(20, b"\0"))
                channels, frame_bytes, bits, valid_bits = fields
                padded = frame_bytes == 4 * channels and 24 in (bits, valid_bits)
            elif name == b"ds64":
                declared, long_size = struct.unpack("<QQ", file.read(16))
            elif name == b"data":
                size = long_size if magic == b"RF64" else size
                left_open = declared + 8 != length and not 0 < size < _OPEN_SIZE
                stop = length if left_open else min(start + size, length)
                if padded or (stop > start + size):
                    return RawLayout(start, stop, padded, _shift(file, stop) if padded else 0)
                break
            file.seek(start + size + size % 2)
    return None


def _shift(file: io.BufferedReader, stop: int) -> int:
    """Find the padding from the first sound: the standard puts it below, ALSA above."""
    while count := min(stop - file.tell(), 1 << 20) // 4:
        words = np.frombuffer(file.read(4 * count), np.uint8).reshape(-1, 4)
        if words.any():
            return 8 if words[:, 0].any() and np.isin(words[:, 3], (0, 255)).all() else 0
    return 0
