"""WAV, FLAC, AIFF, Ogg, MP3 and what else libsndfile decodes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import soundfile

from ..._base.types import Array
from ...recordings.spool import Spool
from ...recordings.storage import StrPath, Watch
from ...recordings.streamed import Reader
from .headers import WRAP, Excerpt, joined_flac, raw_layout, sound_ends_near
from .tracks import AudioFile, Track

# The PCM encoding that holds each deep one exactly; 16 bits hold, or outdo, all others.
_DEEP = {
    "PCM_24": "PCM_24",
    "ALAC_20": "PCM_24",
    "ALAC_24": "PCM_24",
    "DWVW_24": "PCM_24",
    "PCM_32": "PCM_32",
    "ALAC_32": "PCM_32",
    "FLOAT": "FLOAT",
    "DOUBLE": "DOUBLE",
}
_PERCEPTUAL = ("VORBIS", "OPUS", "MPEG")  # decoded to floats, and not exactly after a seek
_LOSSY = (*_PERCEPTUAL, "ADPCM", "GSM", "G72")
_STREAMS = ("MP3", "OGG")  # these may run on past the length that they begin with


class UnreadableError(ValueError):
    """libsndfile cannot give all of a file's sound."""


class Stream(soundfile.SoundFile):  # type: ignore[misc,unused-ignore]
    """A sound file that does no more than it is told to."""

    def seekable(self) -> bool:
        """Stop soundfile from seeking after each read, which restarts a decoder."""
        return False

    def flush(self) -> None:
        """Stop soundfile from waiting for the disk on closing a file that may be thrown away."""


def native(path: StrPath) -> str | bytes:
    """Return a path as libsndfile needs it, also if it is not valid Unicode."""
    return os.fspath(path) if os.name == "nt" else os.fsencode(path)


class Decoder:
    """One file, whose header has been read."""

    def __init__(self, name: str, path: str, watch: Watch) -> None:
        self._name, self._path, self._watch = name, path, watch
        try:
            with Stream(native(path)) as file:
                self._rate, self._channels = file.samplerate, file.channels
                self._format, self._subtype = file.format, file.subtype
                self._lossy = any(word in file.subtype for word in _LOSSY)
                self._seeks = soundfile.SoundFile.seekable(file) and not self._lossy
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: named *.raw
            cause = getattr(error, "error_string", "it has no header").rstrip(".")
            raise UnreadableError(f"{name} cannot be read as audio ({cause})") from None
        if self._format == "FLAC" and joined_flac(path):
            raise UnreadableError(f"{name} goes on past its first FLAC stream")
        self._raw = None
        if self._format in ("WAV", "WAVEX", "RF64") and not self._lossy:
            self._raw = raw_layout(path, name)
            if self._raw and self._raw.padded and self._subtype != "FLOAT":
                self._subtype = "PCM_24"
        self._depth = _DEEP.get(self._subtype, "PCM_16")
        whole = self._depth == "PCM_16" and not self._subtype.startswith(_PERCEPTUAL)
        deep = self._depth in ("PCM_32", "DOUBLE")
        self._dtype = np.dtype(np.float64 if deep else np.int16 if whole else np.float32)

    def track(self) -> Track:
        """Return the sound, read in place if its last frame can be sought, or else decoded now."""
        frames, reader = self._sought(), self._open
        if not frames:
            spool = self._decoded()
            frames, reader = spool.frames, spool.open
        encoding = self._format, self._subtype, self._depth, self._lossy
        file = AudioFile(self._name, self._path, self._rate, self._channels, frames, *encoding)
        return Track(file, frames, self._rate, self._dtype, reader)

    def _sought(self) -> int:
        """Return the header's length if its last frame is there, or else 0."""
        if self._seeks:
            with suppress(soundfile.LibsndfileError, EOFError), self._to_the_end() as file:
                file.seek(max(file.frames - 1, 0))
                if not len(file.read(1)):
                    raise EOFError
                return file.frames
        return 0

    def _decoded(self) -> Spool:
        spool = Spool(self._name, self._channels, self._dtype)
        buffer = np.empty((1024, self._channels), self._dtype)
        with self._to_the_end() as file, suppress(soundfile.LibsndfileError):
            while count := len(file.read(len(buffer), out=buffer)):
                spool.append(buffer[:count])
        return spool

    @contextmanager
    def _to_the_end(self) -> Iterator[Stream]:
        """Yield a stream to read the last frame of, and then see that no sound lies beyond it."""
        length = os.path.getsize(self._path)
        if self._raw or (self._format not in _STREAMS and length < WRAP):
            with self._stream() as file:
                yield file
            return
        with Excerpt(self._path, 0, length) as source:  # which tells how far it has been read
            try:
                file = Stream(source)
            except soundfile.LibsndfileError:  # only the name's ending told what it is
                raise UnreadableError(f"{self._name} does not begin with its sound") from None
            with file:
                yield file
                position = source.tell()
            if self._format not in _STREAMS:
                if length - position >= WRAP:
                    raise ValueError(
                        f"{self._name} is longer than its {self._format} header can say; "
                        "save it as RF64, W64 or FLAC"
                    )
            elif not sound_ends_near(source, position):
                raise UnreadableError(
                    f"{self._name} goes on past the point where libsndfile stops (it is joined "
                    "from several, is damaged, or does not give its length)"
                )

    @contextmanager
    def _open(self) -> Iterator[Reader]:
        position = 0

        def read(start: int, out: Array) -> None:
            nonlocal position
            direct = out.flags.c_contiguous and not shift
            target = out if direct else np.empty(out.shape, np.int32 if shift else out.dtype)
            try:
                if start != position:
                    file.seek(start)
                position = start + len(file.read(len(out), out=target))
            except soundfile.LibsndfileError as error:
                raise ValueError(f"{self._damage(start)} ({error.error_string})") from None
            if position != start + len(out):
                raise ValueError(self._damage(position))
            if not direct:
                out[:] = (target << shift) * 2.0**-31 if shift else target

        shift = self._raw.shift if self._raw else 0
        with self._watch.unchanged(), self._stream() as file:
            yield read

    def _damage(self, frame: int) -> str:
        return f"{self._name} is damaged after {frame / self._rate:.1f} s"

    @contextmanager
    def _stream(self) -> Iterator[Stream]:
        if (raw := self._raw) is None:
            with Stream(native(self._path)) as file:
                yield file
            return
        subtype = "PCM_32" if raw.padded and self._subtype == "PCM_24" else self._subtype
        with (
            Excerpt(self._path, raw.start, raw.stop) as samples,
            Stream(samples, "r", self._rate, self._channels, subtype, "LITTLE", "RAW") as file,
        ):
            yield file
