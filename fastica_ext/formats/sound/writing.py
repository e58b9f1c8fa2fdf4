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
from .libsndfile import PlainSoundFile, native
from .tracks import AudioFile

# The bytes in a sample of each WAV encoding, from the shallowest to the deepest.
BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}

_WAV_LIMIT = 2**32 - 4096  # bytes of samples: a RIFF size has 32 bits, and counts the header too
_TRIAL_WRITE_BYTES = 1 << 20  # large enough not to fit in what a full disk has left of a block
_READ_ROWS = 1 << 20  # read at a time, so that a slice with a long step takes little memory


def write_wavs(
    paths: Sequence[Path], blocks: Blocks, frames: int, rate: int, depth: str, threads: int = 1
) -> None:
    """Write each column of the blocks, which lie within ±1, to a file of its own."""

    def write(file: PlainSoundFile, source: Array) -> None:
        file.write(encoded(source, depth))

    container = wav_container(frames, depth)
    with explained(paths[0]), ExitStack() as stack:
        files = []
        for path in paths:
            file = PlainSoundFile(
                native(path), "w", samplerate=rate, channels=1, subtype=depth, format=container
            )
            files.append(stack.enter_context(file))
        pool = stack.enter_context(ThreadPoolExecutor(threads, "fastica_ext writer"))
        for _, sources in blocks:
            # Taking the results waits for the writes, and raises their errors.
            list(pool.map(write, files, sources.T))


def deepest(files: Sequence[AudioFile]) -> str:
    """Return the WAV encoding of the file with the greatest bit depth."""
    by_depth = list(BYTES)
    return max((file.depth for file in files), key=by_depth.index)


def wav_container(samples: int, depth: str) -> str:
    """Return "WAV" if a plain WAV file holds so many samples, and "RF64" if it does not."""
    return "WAV" if samples * BYTES[depth] < _WAV_LIMIT else "RF64"


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn libsndfile's failure to write into an `OSError` that gives the cause.

    libsndfile says only "System error". So Python writes to the same file, which should fail in
    the same way and name the cause, such as a full disk.
    """
    try:
        yield
    except (soundfile.LibsndfileError, AssertionError) as error:  # soundfile asserts a full write
        with open(path, "ab") as file:
            file.write(bytes(_TRIAL_WRITE_BYTES))
        raise OSError(f"the sound could not be written: {error}") from None


def encoded(source: Array, depth: str) -> Array:
    """Round to the nearest step of a PCM encoding; libsndfile would round down, and slowly."""
    if not depth.startswith("PCM"):
        return source
    bits = 8 * BYTES[depth]
    full_scale = 2.0 ** (bits - 1)
    integer_type = np.int16 if depth == "PCM_16" else np.int32
    steps: Array = np.rint(source * full_scale).astype(integer_type)
    if depth == "PCM_24":
        return steps << 8  # libsndfile takes the top three bytes of each word
    return steps


class WavColumns:
    """Mono files as the columns of a read-only array, which reads only what is indexed.

    The first index is one row or a slice of rows. The second is any NumPy index of the columns.
    """

    ndim = 2

    def __init__(self, paths: Sequence[Path], frames: int, dtype: np.dtype[Any]) -> None:
        # As an array, the paths can be indexed in all the ways that columns can.
        self._paths = np.array([path.resolve() for path in paths], object)
        self.shape = (frames, len(paths))
        self.dtype = dtype

    def __repr__(self) -> str:
        return f"<sources of shape {self.shape} in {self._paths[0].parent}; slice to read>"

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> Array:
        if not isinstance(key, tuple):
            key = (key, slice(None))
        row_key, column_key = key
        paths = self._paths[column_key]
        all_rows = range(len(self))
        if isinstance(row_key, slice):
            rows = all_rows[row_key]
            shape = (len(rows), *np.shape(paths))
        else:
            row = all_rows[row_key]
            rows = range(row, row + 1)
            shape = np.shape(paths)

        values = np.empty((len(rows), np.size(paths)), self.dtype, order="F")
        for path, column in zip(np.ravel(paths), values.T, strict=True):
            if rows.step > 0:
                self._read(path, rows, column)
            else:
                self._read(path, rows[::-1], column[::-1])
        # Indexing by () turns an array of no dimensions into a scalar, and changes no other.
        return values.reshape(shape)[()]

    def _read(self, path: Path, rows: range, out: Array) -> None:
        """Fill ``out`` with these rows of one file, which are in rising order."""
        batch_size = max(_READ_ROWS // rows.step, 1)
        with PlainSoundFile(native(path)) as file:
            for first in range(0, len(rows), batch_size):
                batch = rows[first : first + batch_size]
                file.seek(batch[0])
                stretch = file.read(batch[-1] + 1 - batch[0], self.dtype.name)
                out[first : first + batch_size] = stretch[:: rows.step]
