"""What a sound file holds beside its samples, and how much of that goes into an output.

soundfile reads and writes tags, such as the title. It has no calls for the chunks in which
recorders and editors keep the timecode, their notes and the markers, so those are copied as bytes.
So the loudness figures in ``bext`` are not measured again. The speaker positions of an extensible
WAV file are not kept.
"""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import soundfile

from ..._base.phrases import listed
from ..._base.types import warn
from .headers import CHUNK_STYLES, SAMPLE_CHUNKS, FileSlice, chunks, magic_of
from .libsndfile import PlainSoundFile, native

# The magic of the formats whose chunks are copied. RF64 has the same chunks as WAV.
_MAGIC = {"WAV": b"RIFF", "WAVEX": b"RIFF", "RF64": b"RIFF", "AIFF": b"FORM"}
_SAME_CHUNKS = {b"RF64": b"RIFF"}

# The chunks that are missed if they go, with what a warning calls each.
_PRODUCTION_CHUNKS = {
    b"bext": "timecode",
    b"iXML": "iXML",
    b"cue ": "cues",
    b"r64m": "cues",
    b"MARK": "cues",
    b"smpl": "loops",
    b"INST": "loops",
}
# Those, and the others that stay true when the samples change. An unknown chunk may not: editors
# keep peaks, checksums and pictures of the waveform in chunks of their own.
_KEPT_CHUNKS = {
    *_PRODUCTION_CHUNKS,
    *(b"LIST", b"plst", b"inst", b"acid", b"cart", b"axml", b"chna", b"_PMX"),  # WAV
    *(b"COMT", b"NAME", b"AUTH", b"ANNO", b"(c) "),  # AIFF
    *(b"id3 ", b"ID3 "),
}

# The bext chunk of a Broadcast Wave file. Its time reference counts the samples since midnight.
_BEXT_BYTES = 602
_TIME_REFERENCE = slice(338, 346)
# The fields in iXML's SPEED that turn such a count into hours, minutes, seconds and frames.
_SPEED_FIELD = re.compile(
    rb"<(MASTER_SPEED|CURRENT_SPEED|TIMECODE_RATE|TIMECODE_FLAG|FILE_SAMPLE_RATE"
    rb"|DIGITIZER_SAMPLE_RATE|TIMESTAMP_SAMPLE_RATE|TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_(?:HI|LO))>"
    rb"[\w\s/.]*</\1>"
)
_IXML = b'<?xml version="1.0" encoding="UTF-8"?>\n<BWFXML><SPEED>%b</SPEED></BWFXML>\n'

# Where a header gives the size of the file, less its first eight bytes.
_FILE_SIZE_FIELDS: dict[bytes, tuple[slice, Literal["little", "big"]]] = {
    b"RIFF": (slice(4, 8), "little"),
    b"RF64": (slice(20, 28), "little"),
    b"FORM": (slice(4, 8), "big"),
}


class Metadata(NamedTuple):
    """What to write beside the samples."""

    tags: tuple[tuple[str, str], ...] = ()  # by soundfile's names
    chunks: tuple[tuple[bytes, bytes], ...] = ()  # the name and the content of each

    @property
    def room(self) -> int:
        """The bytes that the chunks take in a file, which are the same for any that has them."""
        return len(self.packed(b"RIFF"))

    def packed(self, magic: bytes) -> bytes:
        """Return the chunks as they lie in the kind of file that has this magic."""
        style = CHUNK_STYLES[magic]
        parts = []
        for name, content in self.chunks:
            padded = content + bytes(len(content) % style.alignment)
            # In RF64, libsndfile cannot read past a chunk whose size is odd.
            size = len(padded) if magic == b"RF64" else len(content)
            parts.append(style.header.pack(name, size) + padded)
        return b"".join(parts)


NO_METADATA = Metadata()


def timecode_of(path: str) -> Metadata:
    """Return what places a WAV file where this one lies in time, and nothing else of it."""
    magic, found = _kept_chunks(path)
    if magic != _MAGIC["WAV"]:
        return NO_METADATA
    contents = dict(found)
    timecode = []
    if len(contents.get(b"bext", b"")) >= _TIME_REFERENCE.stop:
        bext = bytearray(_BEXT_BYTES)
        bext[_TIME_REFERENCE] = contents[b"bext"][_TIME_REFERENCE]
        timecode.append((b"bext", bytes(bext)))
    speed = b"".join(field[0] for field in _SPEED_FIELD.finditer(contents.get(b"iXML", b"")))
    if speed:
        timecode.append((b"iXML", _IXML % speed))
    return Metadata(chunks=tuple(timecode))


def metadata_of(path: str, container: str, output: Path) -> Metadata:
    """Return all of a file's metadata that ``container`` holds, and warn of what will be missed."""
    magic, found = _kept_chunks(path)
    if magic == _MAGIC.get(container):
        return Metadata(chunks=tuple(found))  # the tags are among them

    lost = dict.fromkeys(_PRODUCTION_CHUNKS[n] for n, _ in found if n in _PRODUCTION_CHUNKS)
    if lost:
        ending = ".aiff" if magic == _MAGIC["AIFF"] else ".wav"
        warn(
            f"{output.name} does not get the input's {listed(list(lost))}; "
            f"end its name in {ending} to keep all"
        )
    with suppress(soundfile.LibsndfileError), PlainSoundFile(native(path)) as file:
        return Metadata(tags=tuple(file.copy_metadata().items()))
    return NO_METADATA


def insert_chunks(path: Path, metadata: Metadata) -> None:
    """Put chunks just before the samples, in a file that begins with as much room as they need."""
    if not metadata.chunks:
        return
    with FileSlice(path, metadata.room) as sound:
        magic = magic_of(sound)
        samples = next(chunk for chunk in chunks(sound) if chunk.name in SAMPLE_CHUNKS)
        sound.seek(0)
        head = bytearray(sound.read(samples.start - CHUNK_STYLES[magic].header.size))
    field, order = _FILE_SIZE_FIELDS[magic]
    size = int.from_bytes(head[field], order) + metadata.room
    head[field] = size.to_bytes(field.stop - field.start, order)
    with open(path, "r+b") as file:
        file.write(head + metadata.packed(magic))


def _kept_chunks(path: str) -> tuple[bytes, list[tuple[bytes, bytes]]]:
    """Return a file's magic, and the name and content of each whole chunk that is to be kept."""
    with open(path, "rb") as file:
        magic = magic_of(file)
        found = [
            (chunk.name, file.read(chunk.stop - chunk.start))
            for chunk in chunks(file)
            if chunk.name in _KEPT_CHUNKS and chunk.stop == chunk.true_stop
        ]
    return _SAME_CHUNKS.get(magic, magic), found
