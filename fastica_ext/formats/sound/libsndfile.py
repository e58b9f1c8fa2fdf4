"""Reading WAV, FLAC, AIFF, Ogg, MP3 and whatever else libsndfile decodes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import soundfile

from ..._base.types import Array
from ...recordings.spool import Spool
from ...recordings.storage import StrPath, Watch
from ...recordings.streamed import Reader
from .headers import WRAP, FileSlice, joined_flac, raw_layout, sound_ends_near
from .tracks import AudioFile, Track

# For each encoding of more than 16 bits, the WAV encoding that holds it exactly. For all others,
# 16 bits are enough.
_DEPTHS = {
    "PCM_24": "PCM_24",
    "ALAC_20": "PCM_24",
    "ALAC_24": "PCM_24",
    "DWVW_24": "PCM_24",
    "PCM_32": "PCM_32",
    "ALAC_32": "PCM_32",
    "FLOAT": "FLOAT",
    "DOUBLE": "DOUBLE",
}
_PERCEPTUAL_CODECS = ("VORBIS", "OPUS", "MPEG")  # decoded to floats, and not exactly after a seek
_LOSSY_CODECS = (*_PERCEPTUAL_CODECS, "ADPCM", "GSM", "G72")
_WAV_FORMATS = ("WAV", "WAVEX", "RF64")
_STREAM_FORMATS = ("MP3", "OGG")  # these may run on past the length that they begin with
_MATLAB_FORMATS = ("MAT4", "MAT5")  # libsndfile takes any matrix in them for sound

_UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's length for a file that gives none
_DECODE_ROWS = 1024  # few, since a read that runs into damage loses all its rows
_INT32_UNIT = 2.0**-31  # one step of a 32-bit sample, with full scale at 1


class UnreadableError(ValueError):
    """libsndfile cannot give all of a file's sound, though FFmpeg may."""


class _Decoded(NamedTuple):
    """How far a decoder came."""

    n_rows: int
    failed: bool


class PlainSoundFile(soundfile.SoundFile):  # type: ignore[misc,unused-ignore]
    """A `soundfile.SoundFile` that seeks only when it is told to, and never waits for the disk."""

    def seekable(self) -> bool:
        """Stop soundfile from seeking after each read, which restarts a decoder."""
        return False

    def flush(self) -> None:
        """Stop soundfile from waiting for the disk on closing a file that may be thrown away."""


def native(path: StrPath) -> str | bytes:
    """Return a path as libsndfile needs it, even if it is not valid Unicode."""
    return os.fspath(path) if os.name == "nt" else os.fsencode(path)


class Decoder:
    """Reads one file's header, and then makes a `Track` of its sound.

    Parameters
    ----------
    name, path : str
        The path as the user gave it, for messages, and in full.
    watch : Watch
        Notices if the file changes while it is in use.
    """

    def __init__(self, name: str, path: str, watch: Watch) -> None:
        self._name = name
        self._path = path
        self._watch = watch
        try:
            with PlainSoundFile(native(path)) as file:
                self._rate = file.samplerate
                self._channels = file.channels
                self._format = file.format
                self._subtype = file.subtype
                can_seek = soundfile.SoundFile.seekable(file)  # not the subclass's answer
        except (soundfile.LibsndfileError, TypeError) as error:
            # soundfile raises TypeError for a file named *.raw, as it is told no format.
            cause = getattr(error, "error_string", "it has no header").rstrip(".")
            raise UnreadableError(f"{name} cannot be read as audio ({cause})") from None
        if self._format in _MATLAB_FORMATS:
            raise ValueError(f"{name} is a MATLAB file, and no sound; end its name in .mat")
        if self._format == "FLAC" and joined_flac(path):
            raise UnreadableError(f"{name} goes on past its first FLAC stream")

        self._lossy = any(codec in self._subtype for codec in _LOSSY_CODECS)
        self._seeks_exactly = can_seek and not self._lossy
        self._raw_layout = None  # set if the samples must be read without the header
        if self._format in _WAV_FORMATS and not self._lossy:
            self._raw_layout = raw_layout(path)
        if self._raw_layout and self._raw_layout.padded and self._subtype != "FLOAT":
            self._subtype = "PCM_24"
        self._depth = _DEPTHS.get(self._subtype, "PCM_16")
        self._dtype = _exact_dtype(self._depth, self._subtype)

    def track(self) -> Track:
        """Return the sound as a track.

        It is read from the file itself if seeks are exact and the header's length is true.
        Otherwise it is decoded now, into a temporary file.
        """
        frames = self._verified_frames()
        open_reader = self._open_reader
        if frames == 0:
            spool = self._decode_all()
            frames = spool.frames
            open_reader = spool.open
        file = AudioFile(
            name=self._name,
            path=self._path,
            rate=self._rate,
            channels=self._channels,
            frames=frames,
            format=self._format,
            subtype=self._subtype,
            depth=self._depth,
            lossy=self._lossy,
        )
        return Track(file, frames, self._rate, self._dtype, open_reader)

    def _verified_frames(self) -> int:
        """Return the header's length if a seek finds the last frame there, or else 0."""
        if not self._seeks_exactly:
            return 0
        try:
            with self._open_and_check_end() as file:
                file.seek(max(file.frames - 1, 0))
                last_frame = file.read(1)
                if len(last_frame) == 0:
                    raise EOFError  # skips the check of the end, which was not reached
                return file.frames
        except (soundfile.LibsndfileError, EOFError):
            return 0

    def _decode_all(self) -> Spool:
        """Decode from start to end. A file that is cut off gives what it holds."""
        spool = Spool(self._name, self._channels, self._dtype)
        with self._open_and_check_end() as file:
            stated_frames = file.frames
            failed = self._decode(file, spool.append).failed
        if failed and self._format == "FLAC" and not self._is_cut_off():
            raise self._damage_error(spool.frames)
        # An Ogg file's length is the time of its last page, so what is missing lies before that.
        if self._format == "OGG" and spool.frames < stated_frames < _UNKNOWN_FRAMES:
            seconds = (stated_frames - spool.frames) / self._rate
            raise UnreadableError(f"{self._name} is damaged, and lacks {seconds:.2g} s of sound")
        return spool

    def _decode(
        self, file: PlainSoundFile, keep: Callable[[Array], None] | None = None
    ) -> _Decoded:
        """Read on to the end or to the first error, and hand the rows to ``keep``."""
        buffer = np.empty((_DECODE_ROWS, self._channels), self._dtype)
        n_rows = 0
        try:
            while len(rows := file.read(_DECODE_ROWS, out=buffer)):
                n_rows += len(rows)
                if keep:
                    keep(rows)
        except soundfile.LibsndfileError:
            return _Decoded(n_rows, failed=True)
        return _Decoded(n_rows, failed=False)

    def _is_cut_off(self) -> bool:
        """Return whether a file that fails to decode does so at its end, and not before."""
        with FileSlice(self._path) as source, PlainSoundFile(source) as file:
            self._decode(file)
            return sound_ends_near(source, source.tell())

    def _open_and_check_end(self) -> AbstractContextManager[PlainSoundFile]:
        """Open the file for a caller that reads its last frame; on closing, refuse sound beyond.

        Only a stream, or a file too long for a 32-bit size, needs the check. With a raw layout,
        the true end is known already.
        """
        length = os.path.getsize(self._path)
        may_run_on = self._format in _STREAM_FORMATS or length >= WRAP
        if may_run_on and self._raw_layout is None:
            return self._open_with_end_check(length)
        return self._open_file()

    @contextmanager
    def _open_with_end_check(self, length: int) -> Iterator[PlainSoundFile]:
        """Yield the file through a Python file object, which shows how far libsndfile has read."""
        with FileSlice(self._path) as source:
            try:
                file = PlainSoundFile(source)
            except soundfile.LibsndfileError:  # by its path, it was recognised only by the ending
                raise UnreadableError(f"{self._name} does not begin with its sound") from None
            with file:
                yield file
                position = source.tell()

            if self._format in _STREAM_FORMATS:
                if not sound_ends_near(source, position):
                    raise UnreadableError(
                        f"{self._name} goes on past the point where libsndfile stops (it is joined "
                        "from several, is damaged, or does not give its length)"
                    )
            elif length - position >= WRAP:
                raise ValueError(
                    f"{self._name} is longer than its {self._format} header can say; "
                    "save it as RF64, W64 or FLAC"
                )

    @contextmanager
    def _open_file(self) -> Iterator[PlainSoundFile]:
        """Yield the open file, or its bare samples if the header would mislead libsndfile."""
        layout = self._raw_layout
        if layout is None:
            with PlainSoundFile(native(self._path)) as file:
                yield file
            return
        subtype = self._subtype
        if layout.padded and subtype == "PCM_24":
            subtype = "PCM_32"  # read together with the padding
        with (
            FileSlice(self._path, layout.start, layout.stop) as samples,
            PlainSoundFile(
                samples,
                samplerate=self._rate,
                channels=self._channels,
                subtype=subtype,
                endian="LITTLE",
                format="RAW",
            ) as file,
        ):
            yield file

    @contextmanager
    def _open_reader(self) -> Iterator[Reader]:
        """Yield a function that fills an array with the rows from a given one on."""
        shift = self._raw_layout.shift if self._raw_layout else 0
        position = 0

        def read_contiguous(start: int, out: Array) -> None:
            nonlocal position
            try:
                if start != position:
                    file.seek(start)
                rows = file.read(len(out), out=out)
            except soundfile.LibsndfileError:
                raise self._damage_error(start + self._n_whole_rows(start)) from None
            position = start + len(rows)
            if len(rows) != len(out):
                raise self._damage_error(position)

        def read(start: int, out: Array) -> None:
            if shift:
                words = np.empty(out.shape, np.int32)
                read_contiguous(start, words)
                out[:] = (words << shift) * _INT32_UNIT
            elif out.flags.c_contiguous:
                read_contiguous(start, out)
            else:
                buffer = np.empty(out.shape, out.dtype)
                read_contiguous(start, buffer)
                out[:] = buffer

        with self._watch.unchanged(), self._open_file() as file:
            yield read

    def _n_whole_rows(self, start: int) -> int:
        """Return how many rows can be read from ``start`` on. A read that fails does not say."""
        with self._open_file() as file, suppress(soundfile.LibsndfileError):
            file.seek(start)
            return self._decode(file).n_rows
        return 0

    def _damage_error(self, frame: int) -> ValueError:
        return ValueError(
            f"{self._name} is damaged after {frame / self._rate:.1f} s; use another copy, or "
            "cut the damage out in a sound editor"
        )


def _exact_dtype(depth: str, subtype: str) -> np.dtype[Any]:
    """Return the smallest type that holds the decoded samples exactly."""
    if depth in ("PCM_32", "DOUBLE"):
        return np.dtype(np.float64)
    if depth == "PCM_16" and not subtype.startswith(_PERCEPTUAL_CODECS):
        return np.dtype(np.int16)
    return np.dtype(np.float32)
