"""Sources as mono WAV files: written block by block, and read back by slices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from ..._base.types import Array
from ...recordings.saving import Blocks
from .libsndfile import Stream, native
from .tracks import AudioFile

BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_WAV_LIMIT = 2**32 - 4096  # a RIFF size has 32 bits, and counts the header too


def write_wavs(
    paths: Sequence[Path], blocks: Blocks, frames: int, rate: int, depth: str, threads: int = 1
) -> None:
    """Write each column of the blocks, which lie within ±1, to a file of its own."""

    def write(file: Stream, source: Array) -> None:
        file.write(encoded(source, depth))

    container = wav_container(frames, depth)
    with explained(paths[0]), ExitStack() as stack:
        streams = (Stream(native(p), "w", rate, 1, depth, format=container) for p in paths)
        files = list(map(stack.enter_context, streams))
        writers = stack.enter_context(ThreadPoolExecutor(threads, "fastica_ext writer"))
        for _, sources in blocks:
            list(writers.map(write, files, sources.T))


def deepest(files: Sequence[AudioFile]) -> str:
    """Return the WAV encoding of the deepest file."""
    return max((file.depth for file in files), key=list(BYTES).index)


def wav_container(samples: int, depth: str) -> str:
    """Return the kind of WAV file that holds so many samples."""
    return "WAV" if samples * BYTES[depth] < _WAV_LIMIT else "RF64"


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Raise the cause of a failure to write, of which libsndfile says only "System error"."""
    try:
        yield
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts a full write
        with open(path, "ab") as probe:
            probe.write(bytes(1 << 20))
        raise OSError(f"the sound could not be written: {error}") from None


def encoded(source: Array, depth: str) -> Array:
    """Round to the nearest step of a PCM encoding; libsndfile would round down, and slowly."""
    if not depth.startswith("PCM"):
        return source
    bits = 8 * BYTES[depth]
    steps: Array = np.rint(source * 2.0 ** (bits - 1)).astype(np.int16 if bits == 16 else np.int32)
    return steps << 8 if bits == 24 else steps


class WavColumns:
    """Mono files as the columns of a read-only array, which reads only what is indexed."""

    ndim = 2

    def __init__(self, paths: Sequence[Path], frames: int, dtype: np.dtype[Any]) -> None:
        self._paths = np.array([path.resolve() for path in paths], object)
        self.shape = frames, len(paths)
        self.dtype = dtype

    def __repr__(self) -> str:
        return f"<sources of shape {self.shape} in {self._paths[0].parent}; slice to read>"

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> Array:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        paths, chosen = self._paths[columns], range(len(self))[rows]
        span: Any = chosen if isinstance(rows, slice) else range(chosen, chosen + 1)
        values = np.empty((len(span), np.size(paths)), self.dtype, "F")
        forwards = slice(None, None, -1 if span.step < 0 else 1)
        for path, column in zip(np.ravel(paths), values.T, strict=True):
            self._read(path, span[forwards], column[forwards])
        return values.reshape(((len(span),) if isinstance(rows, slice) else ()) + np.shape(paths))[
            ()
        ]

    def _read(self, path: Path, rows: range, out: Array) -> None:
        count = max((1 << 20) // rows.step, 1)
        with Stream(native(path)) as file:
            for first in range(0, len(rows), count):
                part = rows[first : first + count]
                file.seek(part[0])
                stretch = file.read(part[-1] + 1 - part[0], self.dtype.name)
                out[first : first + count] = stretch[:: rows.step]
