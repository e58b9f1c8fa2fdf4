"""Finding all the sound in files that libsndfile would read wrongly or only in part.

Real programs write WAV files whose sizes overflowed or were never filled in, and 24-bit samples
padded to four bytes. Users join files end to end. libsndfile reports none of this as an error, so
the functions here look at the bytes themselves.
"""

from __future__ import annotations

import io
import math
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

import numpy as np

from ..._base.files import StrPath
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
# The tags that end a file. "TAG" could occur by chance, so it counts only with the exact length of
# an ID3v1 tag, plain or extended.
_LAST_TAG = re.compile(rb"APETAGEX|LYRICSBEGIN|TAG.{125}\Z|TAG\+.{351}\Z", re.DOTALL)
_ID3_START = re.compile(rb"ID3[\2-\4]")
_ID3_HEADER_BYTES = 10
_ID3_SIZE_FIELD = slice(6, 10)

_WAV_MAGIC = (b"RIFF", b"RF64")
SAMPLE_CHUNKS = (b"data", b"SSND")
_CHUNK_NAME = re.compile(rb"[ -~]{4}")

_AU_MAGIC = b".snd"
_AU_FIELDS = struct.Struct(">II")  # after the magic: where the samples start, and their size
_FORMAT_FIELDS = struct.Struct("<2xH8xHH2xH")  # channels, bytes in a frame, bits, valid bits


class ChunkStyle(NamedTuple):
    """How a kind of file lays out its chunks."""

    header: struct.Struct  # a chunk's name and size
    first: int  # where the first chunk begins
    alignment: int  # a chunk is padded to a multiple of this


# By the magic, which is the first four bytes of a file.
CHUNK_STYLES = {
    b"RIFF": ChunkStyle(struct.Struct("<4sI"), first=12, alignment=2),
    b"RF64": ChunkStyle(struct.Struct("<4sI"), first=12, alignment=2),
    b"RIFX": ChunkStyle(struct.Struct(">4sI"), first=12, alignment=2),
    b"FORM": ChunkStyle(struct.Struct(">4sI"), first=12, alignment=2),
    b"caff": ChunkStyle(struct.Struct(">4sQ"), first=8, alignment=1),
}


class Chunk(NamedTuple):
    """A named part of a WAV, AIFF or CAF file."""

    name: bytes
    start: int  # of its content
    stop: int  # as declared
    true_stop: int  # within the file, and past `stop` if the header understates the samples


class RawLayout(NamedTuple):
    """Where a WAV file's samples lie, so that they can be read without its header."""

    start: int
    stop: int
    padded: bool  # 24-bit samples are stored in four bytes each
    shift: int  # the bits by which such samples lie below the top of their word


class FileSlice(io.FileIO):
    """A file that seems to begin at byte ``start``, and to end at byte ``stop`` if that is given.

    Only positions are translated. That is enough for libsndfile, which takes the length from a
    seek to the end.
    """

    def __init__(
        self, path: StrPath, start: int = 0, stop: int | None = None, mode: str = "r"
    ) -> None:
        super().__init__(path, mode)
        self._start = start
        self._stop = stop
        self.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        """Move within the slice, and return the new position."""
        end = os.fstat(self.fileno()).st_size if self._stop is None else self._stop
        origins = {os.SEEK_SET: self._start, os.SEEK_CUR: super().tell(), os.SEEK_END: end}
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


def warn_of_unread_sound(path: str, shown: str) -> None:
    """Warn if more than metadata follows the samples. ``shown`` is the file's name for the user."""
    with open(path, "rb") as file:
        stop = _stated_end(file)
        if stop is None:
            return
        n_unread = file.seek(0, os.SEEK_END) - stop
        if n_unread <= _NEGLIGIBLE_BYTES or _only_metadata_from(file, stop):
            return
    warn(
        f"{n_unread:,} bytes of {shown} lie past the end that its header gives, and are not read; "
        "if they are sound, mend the file with `sox --ignore-length`, or join its parts with sox"
    )


def joined_flac(path: str) -> bool:
    """Return whether the file holds more than one FLAC stream. A seek could land in any of them."""
    n_streams = 0
    carried = b""  # the end of the last block, in case a marker straddles two
    with open(path, "rb") as file:
        while block := file.read(_SCAN_BYTES):
            n_streams += len(_FLAC_START.findall(carried + block))
            carried = block[-(_FLAC_START_BYTES - 1) :]
    return n_streams > 1


def magic_of(file: IO[bytes]) -> bytes:
    """Return the bytes that say which kind of file this is."""
    file.seek(0)
    return file.read(4)


def chunks(file: IO[bytes]) -> Iterator[Chunk]:
    """Yield a file's chunks, if it has any, each with the file at the start of its content."""
    style = CHUNK_STYLES.get(magic_of(file))
    if style is None:
        return
    header = style.header
    length = file.seek(0, os.SEEK_END)
    rf64_data_size = None
    position = style.first
    while position + header.size <= length:
        file.seek(position)
        name, size = header.unpack(file.read(header.size))
        if not _CHUNK_NAME.match(name):
            return
        start = position + header.size
        true_stop = min(start + size, length)
        if name == b"ds64":  # 64-bit sizes: first that of the file, then that of the samples
            rf64_data_size = int.from_bytes(file.read(16)[8:], "little")
        elif name in SAMPLE_CHUNKS:
            size = size if rf64_data_size is None else rf64_data_size
            true_stop = _end_of_samples(file, start, size)
        file.seek(start)
        yield Chunk(name, start, start + size, true_stop)
        position = true_stop + (true_stop - start) % style.alignment


def _stated_end(file: IO[bytes]) -> int | None:
    """Return where the header says that the samples end, if it is of a kind that does."""
    if magic_of(file) == _AU_MAGIC:
        start, size = _AU_FIELDS.unpack(file.read(_AU_FIELDS.size))
        return _end_of_samples(file, start, size)
    ends = (chunk.true_stop for chunk in chunks(file) if chunk.name in SAMPLE_CHUNKS)
    return next(ends, None)


def _only_metadata_from(file: IO[bytes], position: int, most_padding: float = math.inf) -> bool:
    """Return whether the rest of the file is nothing but whole chunks, tags and zero padding."""
    header = CHUNK_STYLES.get(magic_of(file), CHUNK_STYLES[b"RIFF"]).header
    length = file.seek(0, os.SEEK_END)
    while position < length:
        file.seek(position)
        ahead = file.read(_TAG_SEARCH_BYTES)
        n_zeros = len(ahead) - len(ahead.lstrip(b"\0"))
        if n_zeros:
            position += n_zeros
            most_padding -= n_zeros
            if most_padding < 0:
                return False
        elif _ID3_START.match(ahead):  # it may be the start of another MP3 file
            position += _id3_length(ahead)
        elif _LAST_TAG.match(ahead):
            return True
        elif _is_chunk(ahead, header):
            _, size = header.unpack_from(ahead)
            position += header.size + size
        else:
            return False
    return position == length


def _is_chunk(ahead: bytes, header: struct.Struct) -> bool:
    """Return whether these bytes begin a chunk, and not another file."""
    name = _CHUNK_NAME.match(ahead)
    return name is not None and name[0] not in CHUNK_STYLES and len(ahead) >= header.size


def _id3_length(tag: bytes) -> int:
    """Return the length of an ID3v2 tag, whose header gives its size in seven bits to a byte."""
    size = 0
    for byte in tag[_ID3_SIZE_FIELD]:
        size = (size << 7) + byte
    return _ID3_HEADER_BYTES + size


def raw_layout(path: str) -> RawLayout | None:
    """Return the layout of a WAV file that understates its size or has padded samples.

    For any other file, return None.
    """
    with open(path, "rb") as file:
        if magic_of(file) not in _WAV_MAGIC:
            return None
        padded = False
        for chunk in chunks(file):
            if chunk.name == b"fmt ":
                padded = _is_padded_24_bit(file.read(chunk.true_stop - chunk.start))
            elif chunk.name == b"data":
                return _data_layout(file, chunk, padded)
    return None


def _is_padded_24_bit(format_chunk: bytes) -> bool:
    """Return whether a ``fmt`` chunk describes 24-bit samples in four bytes each."""
    # Only the extensible format is long enough to have the valid bits.
    fields = format_chunk.ljust(_FORMAT_FIELDS.size, b"\0")
    channels, frame_bytes, bits, valid_bits = _FORMAT_FIELDS.unpack_from(fields)
    return frame_bytes == 4 * channels and 24 in (bits, valid_bits)


def _data_layout(file: IO[bytes], data: Chunk, padded: bool) -> RawLayout | None:
    """Return the layout of the samples in this chunk, or None if the header will do."""
    start, stop = data.start, data.true_stop
    if padded:
        return RawLayout(start, stop, padded=True, shift=_padding_shift(file, start, stop))
    if stop > data.stop:
        return RawLayout(start, stop, padded=False, shift=0)
    return None


def _end_of_samples(file: IO[bytes], start: int, declared_size: int) -> int:
    """Return where the samples end, given a size that may have wrapped or been left open."""
    length = file.seek(0, os.SEEK_END)
    declared_stop = start + declared_size
    if declared_stop >= length:
        return length

    # The size is taken to have wrapped as many times as the file has room for.
    n_wraps = (length - declared_stop) // WRAP
    stop = declared_stop + n_wraps * WRAP
    if not _is_placeholder(declared_size):
        return stop
    # Here a long run of zeros is silence, and no padding.
    return stop if _only_metadata_from(file, stop, _NEGLIGIBLE_BYTES) else length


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
