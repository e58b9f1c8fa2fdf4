"""Sources as mono WAV files: written block by block, and read back by slices."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.threads import thread_pool
from ..._base.types import Array
from ...recordings.saving import Blocks
from .encoder import BYTES, Encoder
from .libsndfile import PlainSoundFile, native
from .metadata import NO_METADATA, Metadata
from .tracks import AudioFile

_READ_ROWS = 1 << 20  # read at a time, so that a slice with a long step takes little memory


def write_wavs(
    paths: Sequence[Path],
    blocks: Blocks,
    frames: int,
    rate: int,
    depth: str,
    threads: int = 1,
    metadata: Metadata = NO_METADATA,
) -> None:
    """Write each column of the blocks, which lie within ±1, to a file of its own."""
    with ExitStack() as stack:
        encoders = [
            stack.enter_context(Encoder(path, "WAV", depth, rate, (frames, 1), metadata))
            for path in paths
        ]
        pool = stack.enter_context(thread_pool(threads, "writer"))
        for _, sources in blocks:
            # Taking the results waits for the writes, and raises their errors.
            list(pool.map(Encoder.write, encoders, sources.T))


def deepest(files: Sequence[AudioFile]) -> str:
    """Return the WAV encoding of the file with the greatest bit depth."""
    by_depth = list(BYTES)
    return max((file.depth for file in files), key=by_depth.index)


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
