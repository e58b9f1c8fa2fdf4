"""Writing a sound file with libsndfile, so that every byte lands or an error says why not."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import soundfile

from ..._base.threads import thread_pool
from ..._base.types import Array
from .headers import FileSlice
from .libsndfile import PlainSoundFile
from .metadata import NO_METADATA, Metadata, insert_chunks

# The bytes in a sample of each WAV encoding, from the shallowest to the deepest.
BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}

_WAV_LIMIT = 2**32 - 4096  # bytes after the header: a RIFF size has 32 bits, and counts that too


class _Sink(FileSlice):
    """A file that keeps the error of a write, since no exception can pass through libsndfile."""

    error: OSError | None = None

    def write(self, content: Any, /) -> int:
        """Write all of the bytes, unless an error has come, and claim to have written them."""
        left = memoryview(content)
        try:
            while left and self.error is None:
                left = left[super().write(left) :]
        except OSError as error:
            self.error = error
        return len(content)


class Encoder:
    """A new sound file, which is complete when its ``with`` block has ended without an error.

    libsndfile ignores a write that fails while it closes a file, which is when FLAC, Ogg and MP3
    get their last samples. So it writes through a Python file, which notices.

    Parameters
    ----------
    path : Path
    container, depth : str
        libsndfile's format and subtype. "WAV" becomes RF64 if the file needs that.
    rate : int
    shape : tuple of int
        The frames and the channels that will be written.
    metadata : Metadata
    """

    def __init__(
        self,
        path: Path,
        container: str,
        depth: str,
        rate: int,
        shape: tuple[int, int],
        metadata: Metadata = NO_METADATA,
    ) -> None:
        frames, channels = shape
        if container == "WAV":
            size = frames * channels * BYTES[depth] + metadata.room
            container = "WAV" if size < _WAV_LIMIT else "RF64"
        self._path = path
        self._container = container
        self._depth = depth
        self._rate = rate
        self._channels = channels
        self._metadata = metadata
        self._file: PlainSoundFile | None = None

    def __enter__(self) -> Self:
        room_for_chunks = self._metadata.room
        self._path.write_bytes(bytes(room_for_chunks))
        with ExitStack() as stack:
            self._sink = stack.enter_context(_Sink(self._path, room_for_chunks, mode="r+"))
            self._thread = stack.enter_context(thread_pool(1, "encoder"))
            stack.callback(self._call, self._close)
            self._call(self._open)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._cleanup.close()
        if failure is None:
            self._check()
            insert_chunks(self._path, self._metadata)

    def write(self, samples: Array) -> None:
        """Append samples, which for a PCM encoding must lie within its range."""
        assert self._file is not None
        self._call(self._file.write, _encoded(samples, self._depth))
        self._check()

    def _call(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call libsndfile off the main thread, where Ctrl-C would be lost in a call to the sink."""
        self._thread.submit(function, *arguments).result()

    def _open(self) -> None:
        try:
            self._file = PlainSoundFile(
                self._sink,
                "w",
                samplerate=self._rate,
                channels=self._channels,
                subtype=self._depth,
                format=self._container,
            )
        except soundfile.LibsndfileError:
            raise ValueError(
                f"{self._container} cannot hold {self._channels} channels at {self._rate} Hz; "
                "write a .wav file"
            ) from None
        for name, text in self._metadata.tags:
            with suppress(soundfile.LibsndfileError):  # not every format has every tag
                setattr(self._file, name, text)

    def _close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _check(self) -> None:
        if self._sink.error:
            raise self._sink.error


def _encoded(samples: Array, depth: str) -> Array:
    """Round to the nearest step of a PCM encoding; libsndfile would round down, and slowly."""
    if not depth.startswith("PCM"):
        return samples
    bits = 8 * BYTES[depth]
    full_scale = 2.0 ** (bits - 1)
    integer_type = np.int16 if depth == "PCM_16" else np.int32
    steps: Array = np.rint(samples * full_scale).astype(integer_type)
    if depth == "PCM_24":
        return steps << 8  # libsndfile takes the top three bytes of each word
    return steps
