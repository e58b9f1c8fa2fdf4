"""Where a file's sound lies, if real programs write it in a way that libsndfile takes wrongly."""

from __future__ import annotations

import io
import os
import re
import struct
from contextlib import suppress
from typing import IO, NamedTuple

import numpy as np

from ..._base.types import warn

WRAP = 1 << 32  # a header's sizes are kept modulo this
_SLACK = 1 << 16  # bytes: less than this is no sound worth the name
_LAST_FRAMES = 1 << 12  # bytes: an MP3 decoder leaves the encoder's padding unread
_FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_TAG_START = rb"ID3[\2-\4]|APETAGEX|LYRICSBEGIN|TAG"
_TAG = re.compile(rb"\0*(ID3[\2-\4]|APETAGEX|LYRICSBEGIN|TAG.{125}\Z|TAG\+.{351}\Z|\Z)", re.DOTALL)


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
        with suppress(OSError):  # libsndfile sees that it has not moved, but not an exception
            super().seek(origin + offset)
        return self.tell()

    def tell(self) -> int:
        """Return the position within the excerpt."""
        return super().tell() - self._start


def sound_ends_near(file: IO[bytes], position: int) -> bool:
    """Whether a decoder that has read up to here, a little ahead or behind, has had it all."""
    first = file.seek(max(position - _SLACK, 0))
    near = file.read(position - first + _LAST_FRAMES)
    tags = [first + tag.start() for tag in re.finditer(_TAG_START, near)]
    return any(_only_tags(file, start) for start in [first + len(near), *tags])


def joined_flac(path: str) -> bool:
    """Whether a second FLAC stream begins in the file; a seek could land in either."""
    count, seam = 0, b""
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            count += len(_FLAC_START.findall(seam + block))
            seam = block[-7:]
    return count > 1


def _only_tags(file: IO[bytes], position: int) -> bool:
    """Whether the file holds nothing from here on but whole RIFF chunks, padding and tags."""
    length = file.seek(0, os.SEEK_END)
    while position <= length:
        file.seek(position)
        ahead = file.read(_SLACK)
        if (tag := _TAG.match(ahead)) and (tag[1] or position + len(ahead) == length):
            # An ID3 tag says how long it is, and may be the start of another MP3 file.
            if not tag[1].startswith(b"ID3"):
                return True
            digits = ahead[tag.end() + 2 : tag.end() + 6]
            position += tag.end() + 6 + sum(d << 7 * i for i, d in enumerate(digits[::-1]))
        elif chunk := re.match(rb"\0?(?!RIFF)[ -~]{4}(.{4})", ahead, re.DOTALL):
            position += chunk.end() + int.from_bytes(chunk[1], "little")
        else:
            break
    return False


def raw_layout(path: str, shown: str) -> RawLayout | None:
    """Return the layout if the header's size is too small or 24-bit samples are padded."""
    padded = False
    with open(path, "rb") as file:
        magic, long_size = file.read(12)[:4], 0
        while magic in (b"RIFF", b"RF64") and len(header := file.read(8)) == 8:
            name, size = struct.unpack("<4sI", header)
            start = file.tell()
            if name == b"fmt ":
                fields = struct.unpack("<2xH8xHH2xH", file.read(size)[:20].ljust(20, b"\0"))
                channels, frame_bytes, bits, valid_bits = fields
                padded = frame_bytes == 4 * channels and 24 in (bits, valid_bits)
            elif name == b"ds64":
                long_size = int.from_bytes(file.read(16)[8:], "little")
            elif name == b"data":
                size = long_size if magic == b"RF64" else size
                stop = _end_of_samples(file, start, size, shown)
                file.seek(start)
                if padded or (stop > start + size):
                    return RawLayout(start, stop, padded, _shift(file, stop) if padded else 0)
                break
            file.seek(start + size + size % 2)
    return None


def _end_of_samples(file: IO[bytes], start: int, size: int, shown: str) -> int:
    """Return where the samples end, given a size that may have wrapped or been left open."""
    length = file.seek(0, os.SEEK_END)
    if start + size >= length:
        return length
    stop = length - (length - start - size) % WRAP
    if _only_tags(file, stop):
        return stop
    # A program that writes to a pipe declares 0, or just about 2 or 4 GB.
    if size == 0 or (size > _SLACK and -size % (WRAP // 2) <= _SLACK):
        return length
    if length - stop > _SLACK:
        warn(
            f"{length - stop:,} bytes of {shown} lie past the end that its header gives, and are "
            "not read; if they are sound, mend the file with `sox --ignore-length`"
        )
    return stop


def _shift(file: io.BufferedReader, stop: int) -> int:
    """Find the padding from the first sound: the standard puts it below, ALSA above."""
    while count := min(stop - file.tell(), 1 << 20) // 4:
        words = np.frombuffer(file.read(4 * count), np.uint8).reshape(-1, 4)
        if words.any():
            return 8 if words[:, 0].any() and np.isin(words[:, 3], (0, 255)).all() else 0
    return 0
