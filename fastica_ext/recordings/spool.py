"""Samples in a temporary file, which is deleted with the recording."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base.resources import Resources
from .._base.types import Array
from .streamed import Reader, StreamedRecording

INT16_UNIT = 2.0**-15

_SEEK_BYTES = 1 << 15  # what could be read in the time of one more call
_PIECE_BYTES = 1 << 19


class Spool:
    """Samples that are dear to make, or can be made only in order, kept in a nameless file."""

    def __init__(self, name: str, channels: int, dtype: np.dtype[Any]) -> None:
        self._name, self.channels, self.dtype = name, channels, dtype
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self.frames = 0
        weakref.finalize(self, self._file.close)

    def append(self, samples: Array) -> None:
        """Add rows at the end; all are added before any is read."""
        left = np.ascontiguousarray(samples, self.dtype).reshape(-1).view(np.uint8)
        try:
            while len(left):
                left = left[self._file.write(left.data) :]
        except OSError as error:
            cause = (
                f"{error.strerror} for the samples of {self._name}; set TMPDIR to another folder"
            )
            raise OSError(error.errno, cause, tempfile.gettempdir()) from None
        self.frames += len(samples)

    def pad_to(self, frames: int) -> None:
        """Add rows of zeros until there are so many."""
        step = _PIECE_BYTES // (self.channels * self.dtype.itemsize) + 1
        while self.frames < frames:
            self.append(np.zeros((min(frames - self.frames, step), self.channels), self.dtype))

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield the reader."""
        yield self._read

    def rows(self, start: int, stop: int) -> Array:
        """Return those of rows ``start:stop`` that there are."""
        out = np.empty((min(stop, self.frames) - start, self.channels), self.dtype)
        self._read(start, out)
        return out

    def _read(self, start: int, out: Array) -> None:
        direct = out.flags.c_contiguous and out.dtype == self.dtype
        target = out if direct else np.empty(out.shape, self.dtype)
        with self._lock:
            self._file.seek(start * self.channels * self.dtype.itemsize)
            self._file.readinto(target.reshape(-1).view(np.uint8).data)
        if not direct:
            out[:] = target if self.dtype.kind == out.dtype.kind else target * INT16_UNIT


class Spooled(StreamedRecording):
    """Some of a spool's channels as a recording. A row that is not `complete` is all NaN."""

    def __init__(
        self,
        spool: Spool,
        columns: Sequence[int],
        resources: Resources,
        dtype: DTypeLike | None = None,
    ) -> None:
        shape = spool.frames, len(columns)
        super().__init__(shape, spool.dtype if dtype is None else np.dtype(dtype), resources)
        self._spool, self._columns = spool, list(columns)
        self._stride = spool.channels * spool.dtype.itemsize
        self.reach = _SEEK_BYTES // self._stride + 1

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield the reader."""
        yield self._read

    def _read(self, start: int, out: Array) -> None:
        step, columns = _PIECE_BYTES // self._stride + 1, np.array(self._columns)
        chosen = slice(columns[0], columns[-1] + 1) if (np.diff(columns) == 1).all() else columns
        for first in range(0, len(out), step):
            piece = out[first : first + step]
            piece[:] = self._spool.rows(start + first, start + first + len(piece))[:, chosen]
        if self.complete is not None:
            out[~self.complete[start : start + len(out)]] = np.nan
