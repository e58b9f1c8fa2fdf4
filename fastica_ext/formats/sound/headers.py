"""Finding all the sound in files that libsndfile would read wrongly or only in part.

Real programs write WAV files whose sizes overflowed or were never filled in, and 24-bit samples
padded to four bytes. Users join MP3, Ogg and FLAC files end to end. libsndfile reports none of
this as an error, so the functions here look at the bytes themselves.
"""

from __future__ import annotations

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

import numpy as np

from ..._base.types import warn

WRAP = 1 << 32  # a size in a RIFF or AIFF header has 32 bits, so it is stored modulo this

_SCAN_BYTES = 1 << 20  # read at a time when a file is searched
_TAG_SEARCH_BYTES = 1 << 16  # how far a tag is sought, through padding or a decoder's read-ahead
_UNREAD_PADDING = 1 << 12  # bytes: an MP3 decoder leaves the encoder's last frames unread
_NEGLIGIBLE_BYTES = 1 << 16  # under half a second of CD sound, which is not worth a warning
_PLACEHOLDER_MARGIN = 1 << 16  # bytes by which a size that stands for "unknown" is under 2 or 4 GB

# The FLAC marker, and the header of the 34-byte STREAMINFO block that must follow it.
_FLAC_START = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_FLAC_START_BYTES = 8

# The starts of ID3v2, APE, Lyrics3 and ID3v1 tags.
_TAG_START = re.compile(rb"ID3[\2-\4]|APETAGEX|LYRICSBEGIN|TAG")
# Zero padding, followed by such a tag or by nothing. "TAG" could occur by chance, so it counts
# only with the exact length of an ID3v1 tag, plain or extended.
_PADDING_AND_TAG = re.compile(
    rb"\0*(?P<tag>ID3[\2-\4]|APETAGEX|LYRICSBEGIN|TAG.{125}\Z|TAG\+.{351}\Z|\Z)", re.DOTALL
)
_ID3_HEADER_BYTES = 10
_ID3_SIZE_FIELD = slice(6, 10)
# A RIFF chunk's name and size, perhaps after a pad byte. The name "RIFF" would start another file.
_CHUNK_HEADER = re.compile(rb"\0?(?!RIFF)[ -~]{4}(?P<size>.{4})", re.DOTALL)

_RIFF_HEADER_BYTES = 12
_CHUNK_FIELDS = struct.Struct("<4sI")  # name, size
_FORMAT_FIELDS = struct.Struct("<2xH8xHH2xH")  # channels, bytes in a frame, bits, valid bits


class RawLayout(NamedTuple):
    """Where a WAV file's samples lie, so that they can be read without its header."""

    start: int
    stop: int
    padded: bool  # 24-bit samples are stored in four bytes each
    shift: int  # the bits by which such samples lie below the top of their word


class FileSlice(io.FileIO):
    """A file that seems to begin at byte ``start`` and to end at byte ``stop``.

    Only positions are translated. That is enough for libsndfile, which takes the length from a
    seek to the end.
    """

    def __init__(self, path: str, start: int, stop: int) -> None:
        super().__init__(path)
        self._start = start
        self._stop = stop
        self.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        """Move within the slice, and return the new position."""
        origins = {os.SEEK_SET: self._start, os.SEEK_CUR: super().tell(), os.SEEK_END: self._stop}
        # An exception cannot pass through libsndfile, but it does notice an unchanged position.
        with suppress(OSError):
            super().seek(origins[whence] + offset)
        return self.tell()

    def tell(self) -> int:
        """Return the position within the slice."""
        return super().tell() - self._start


def sound_ends_near(file: IO[bytes], position: int) -> bool:
    """Return whether a decoder that stopped reading at ``position`` has had all the sound.

    A decoder may stop a little short of the end of the sound, or read on into the tags after it.
    """
    start = max(position - _TAG_SEARCH_BYTES, 0)
    file.seek(start)
    nearby = file.read(position - start + _UNREAD_PADDING)
    possible_ends = [start + len(nearby)]
    possible_ends += [start + tag.start() for tag in _TAG_START.finditer(nearby)]
    return any(_only_metadata_from(file, end) for end in possible_ends)


def joined_flac(path: str) -> bool:
    """Return whether the file holds more than one FLAC stream. A seek could land in any of them."""
    n_streams = 0
    carried = b""  # the end of the last block, in case a marker straddles two
    with open(path, "rb") as file:
        while block := file.read(_SCAN_BYTES):
            n_streams += len(_FLAC_START.findall(carried + block))
            carried = block[-(_FLAC_START_BYTES - 1) :]
    return n_streams > 1


def _only_metadata_from(file: IO[bytes], position: int) -> bool:
    """Return whether the rest of the file is nothing but whole RIFF chunks, padding and tags."""
    length = file.seek(0, os.SEEK_END)
    while position <= length:
        file.seek(position)
        ahead = file.read(_TAG_SEARCH_BYTES)

        found = _PADDING_AND_TAG.match(ahead)
        if found and found["tag"].startswith(b"ID3"):
            # This tag may be the start of another MP3 file, so what follows it is checked too.
            tag_start = found.start("tag")
            position += tag_start + _id3_length(ahead[tag_start:])
            continue
        if found and found["tag"]:  # the other kinds of tag come at the end of a file
            return True
        if found and position + len(ahead) == length:  # there is only padding up to the end
            return True

        chunk = _CHUNK_HEADER.match(ahead)
        if not chunk:
            return False
        position += chunk.end() + int.from_bytes(chunk["size"], "little")
    return False


def _id3_length(tag: bytes) -> int:
    """Return the length of an ID3v2 tag, whose header gives its size in seven bits to a byte."""
    size = 0
    for byte in tag[_ID3_SIZE_FIELD]:
        size = (size << 7) + byte
    return _ID3_HEADER_BYTES + size


def raw_layout(path: str, shown: str) -> RawLayout | None:
    """Return the layout of a WAV file that understates its size or has padded samples.

    For any other file, return None. ``shown`` is the file's name in a warning.
    """
    with open(path, "rb") as file:
        magic = file.read(_RIFF_HEADER_BYTES)[:4]
        if magic not in (b"RIFF", b"RF64"):
            return None
        padded = False
        rf64_data_size = 0
        for name, size in _chunks(file):
            if name == b"fmt ":
                padded = _is_padded_24_bit(file.read(size))
            elif name == b"ds64":  # 64-bit sizes: first that of the file, then that of the samples
                rf64_data_size = int.from_bytes(file.read(16)[8:], "little")
            elif name == b"data":
                declared_size = rf64_data_size if magic == b"RF64" else size
                return _data_layout(file, declared_size, padded, shown)
    return None


def _chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield the name and size of each RIFF chunk, with the file at the start of its content."""
    while True:
        header = file.read(_CHUNK_FIELDS.size)
        if len(header) < _CHUNK_FIELDS.size:
            return
        name, size = _CHUNK_FIELDS.unpack(header)
        next_chunk = file.tell() + size + size % 2  # chunks are padded to an even length
        yield name, size
        file.seek(next_chunk)


def _is_padded_24_bit(format_chunk: bytes) -> bool:
    """Return whether a ``fmt`` chunk describes 24-bit samples in four bytes each."""
    # Only the extensible format is long enough to have the valid bits.
    fields = format_chunk.ljust(_FORMAT_FIELDS.size, b"\0")
    channels, frame_bytes, bits, valid_bits = _FORMAT_FIELDS.unpack_from(fields)
    return frame_bytes == 4 * channels and 24 in (bits, valid_bits)


def _data_layout(file: IO[bytes], declared_size: int, padded: bool, shown: str) -> RawLayout | None:
    """Return the layout of the samples that start here, or None if the header will do."""
    start = file.tell()
    stop = _end_of_samples(file, start, declared_size, shown)
    if padded:
        return RawLayout(start, stop, padded=True, shift=_padding_shift(file, start, stop))
    if stop > start + declared_size:
        return RawLayout(start, stop, padded=False, shift=0)
    return None


def _end_of_samples(file: IO[bytes], start: int, declared_size: int, shown: str) -> int:
    """Return where the samples end, given a size that may have wrapped or been left open."""
    length = file.seek(0, os.SEEK_END)
    declared_stop = start + declared_size
    if declared_stop >= length:
        return length

    # The size is taken to have wrapped as many times as the file has room for.
    n_wraps = (length - declared_stop) // WRAP
    stop = declared_stop + n_wraps * WRAP
    if _only_metadata_from(file, stop):
        return stop
    if _is_placeholder(declared_size):
        return length
    if length - stop > _NEGLIGIBLE_BYTES:
        warn(
            f"{length - stop:,} bytes of {shown} lie past the end that its header gives, and are "
            "not read; if they are sound, mend the file with `sox --ignore-length`"
        )
    return stop


def _is_placeholder(size: int) -> bool:
    """Return whether a size is what a program declares when it writes to a pipe.

    Such a program cannot go back to fill in the size. It declares 0, or just about 2 or 4 GB.
    """
    if size == 0:
        return True
    below_next_2_gb = -size % (WRAP // 2)
    return size > _PLACEHOLDER_MARGIN and below_next_2_gb <= _PLACEHOLDER_MARGIN


def _padding_shift(file: IO[bytes], start: int, stop: int) -> int:
    """Return the bits by which padded 24-bit samples lie below the top of their four bytes.

    The standard puts the padding in the lowest byte, but ALSA puts it in the highest. The header
    does not say which, so the first block that is not silent decides.
    """
    file.seek(start)
    while True:
        n_words = min(stop - file.tell(), _SCAN_BYTES) // 4
        if n_words == 0:
            return 0
        words = np.frombuffer(file.read(4 * n_words), np.uint8).reshape(-1, 4)
        if words.any():
            lowest_is_used = words[:, 0].any()
            highest_is_padding = np.isin(words[:, 3], (0x00, 0xFF)).all()  # zero, or the sign
            return 8 if lowest_is_used and highest_is_padding else 0
