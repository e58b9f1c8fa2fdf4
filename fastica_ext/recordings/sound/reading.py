"""Audio files, decoded by libsndfile: all their channels side by side are one recording."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate

import numpy as np
import soundfile

from ..._base.resources import Resources
from ..._base.types import Array, warn
from ..checks import check_layout
from ..storage import StrPath, check_file
from ..streamed import Reader, StreamedRecording
from .headers import Excerpt, raw_layout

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


class AudioFile:
    """One input file.

    Attributes
    ----------
    name : str
        The path as it was given.
    rate, channels, frames : int
        Samples a second, channels, and the samples in each that the file really holds.
    format, subtype : str
        The container and the encoding, in soundfile's words.
    """

    def __init__(self, path: StrPath) -> None:
        self.name = os.fspath(path)
        self.path = check_file(path)
        open(path, "rb").close()  # libsndfile would not say why it may not
        self._raw = None
        try:
            with Stream(native(self.path)) as file:
                self.rate, self.channels = file.samplerate, file.channels
                self.format, self.subtype = file.format, file.subtype
                self.seeks = soundfile.SoundFile.seekable(file) and not self.lossy
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: named *.raw
            cause = getattr(error, "error_string", "it has no header").rstrip(".")
            raise ValueError(
                f"{self.name} cannot be read as audio ({cause}); convert it to WAV or FLAC"
            ) from None
        if self.format in ("WAV", "WAVEX", "RF64") and not self.lossy:
            self._raw = raw_layout(self.path)
            if self._raw and self._raw.padded and self.subtype != "FLOAT":
                self.subtype = "PCM_24"
        self.frames = self._count_frames()
        if not self.frames:
            raise ValueError(f"{self.name} holds no samples")

    def __repr__(self) -> str:
        return f"<{self.name}: {self.frames} × {self.channels}, {self.rate} Hz, {self.subtype}>"

    @property
    def lossy(self) -> bool:
        """Whether the encoding has thrown part of the signal away."""
        return any(word in self.subtype for word in _LOSSY)

    @property
    def depth(self) -> str:
        """The WAV encoding, of 16 bits or more, that is as deep as this file's."""
        return _DEEP.get(self.subtype, "PCM_16")

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """The smallest type that holds the decoded samples exactly."""
        if self.depth in ("PCM_32", "DOUBLE"):
            return np.dtype(np.float64)
        whole = self.depth == "PCM_16" and not self.subtype.startswith(_PERCEPTUAL)
        return np.dtype(np.int16 if whole else np.float32)

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield a reader of this file's channels."""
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
        with self._stream() as file:
            yield read

    def _damage(self, frame: int) -> str:
        return f"{self.name} is damaged, or has changed, after {frame / self.rate:.1f} s"

    @contextmanager
    def _stream(self) -> Iterator[Stream]:
        if (raw := self._raw) is None:
            with Stream(native(self.path)) as file:
                yield file
            return
        subtype = "PCM_32" if raw.padded and self.subtype == "PCM_24" else self.subtype
        with (
            Excerpt(self.path, raw.start, raw.stop) as samples,
            Stream(samples, "r", self.rate, self.channels, subtype, "LITTLE", "RAW") as file,
        ):
            yield file

    def _count_frames(self) -> int:
        """Return the header's length if its last frame is there, or else what can be decoded."""
        if self.seeks:
            with self._stream() as file, suppress(soundfile.LibsndfileError):
                file.seek(max(file.frames - 1, 0))
                if len(file.read(1)):
                    return file.frames
        self.seeks = False
        frames, buffer = 0, np.empty((1024, self.channels), np.float32)
        with self._stream() as file, suppress(soundfile.LibsndfileError):
            while count := len(file.read(len(buffer), out=buffer)):
                frames += count
        return frames


class AudioRecording(StreamedRecording):
    """The channels of one or more audio files, with full scale at ±1."""

    def __init__(self, paths: Sequence[StrPath], resources: Resources) -> None:
        self.files = files = tuple(map(AudioFile, paths))
        self.paths = tuple(file.path for file in files)
        self.name = files[0].name + (f" (with {len(files) - 1} more)" if files[1:] else "")
        self.rate = files[0].rate
        for file in files:
            if file.rate != self.rate:
                raise ValueError(
                    f"{file.name} has a sample rate of {file.rate} Hz and {files[0].name} of "
                    f"{self.rate} Hz; resample them to one rate"
                )
        shape = min(file.frames for file in files), sum(file.channels for file in files)
        dtype = np.result_type(*{file.dtype for file in files})
        check_layout(shape, dtype, self.name)
        super().__init__(shape, dtype, resources)
        self.unit = 2.0**-15 if dtype == np.int16 else 1.0
        self.order = "F" if files[1:] else "C"  # a mono file is decoded straight into its column
        # A seek in a compressed file decodes a few frames of about 4,096 samples.
        compressed = any(file.format == "FLAC" or "ALAC" in file.subtype for file in files)
        self.reach = (8192 if compressed else 1024) if all(f.seeks for f in files) else None
        self._warn()

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield a reader of all files at once."""

        def read(start: int, out: Array) -> None:
            for file, reader, end in zip(self.files, readers, ends, strict=True):
                reader(start, out[:, end - file.channels : end])

        ends = list(accumulate(file.channels for file in self.files))
        with ExitStack() as stack:
            readers = [stack.enter_context(file.open()) for file in self.files]
            yield read

    def _warn(self) -> None:
        if lossy := [file.name for file in self.files if file.lossy]:
            message = (
                f"lossy coding limits how well {', '.join(lossy)} can be separated; "
                "use the original WAV or FLAC if you have it"
            )
            warn(message)
        shortest, *_, longest = sorted(self.files * 2, key=lambda file: file.frames)
        if extra := longest.frames - shortest.frames:
            message = (
                f"the files differ in length and are cut to the shortest, {shortest.name}; "
                f"{longest.name} loses its last {extra:,} samples ({extra / self.rate:.3g} s)"
            )
            warn(message)
