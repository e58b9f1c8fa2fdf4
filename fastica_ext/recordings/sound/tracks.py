"""The sound of one file, however it is decoded."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.types import Array
from ..streamed import Reader

INT16_UNIT = 2.0**-15


@dataclass(frozen=True)
class AudioFile:
    """One input file, or one of the sound streams in it.

    Attributes
    ----------
    name, path : str
        The path as it was given, and in full.
    rate, channels, frames : int
        Samples a second, channels, and the samples in each that the file really holds.
    format, subtype : str
        The container and the encoding, in the decoder's words.
    depth : str
        The WAV encoding, of 16 bits or more, that is as deep as this file's.
    lossy : bool
        Whether the encoding has thrown part of the signal away.
    offset : float
        The seconds by which `separate` found it to start after the first file, and moved it.
    drift : float
        The parts per million by which `separate` found its clock to run fast, and slowed it.
    """

    name: str
    path: str
    rate: int
    channels: int
    frames: int
    format: str
    subtype: str
    depth: str
    lossy: bool
    offset: float = 0.0
    drift: float = 0.0


@dataclass(frozen=True)
class Track:
    """A file's samples, to be read from any row as its ``dtype``, or as floats within ±1."""

    file: AudioFile
    frames: int
    rate: int
    dtype: np.dtype[Any]
    open: Callable[[], AbstractContextManager[Reader]]


class Spool:
    """Samples that are dear to make, or can be made only in order, kept in a nameless file."""

    def __init__(self, name: str, channels: int, dtype: np.dtype[Any]) -> None:
        self._name, self._channels, self.dtype = name, channels, dtype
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

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield the reader."""
        yield self._read

    def _read(self, start: int, out: Array) -> None:
        direct = out.flags.c_contiguous and out.dtype == self.dtype
        target = out if direct else np.empty(out.shape, self.dtype)
        with self._lock:
            self._file.seek(start * self._channels * self.dtype.itemsize)
            self._file.readinto(target.reshape(-1).view(np.uint8).data)
        if not direct:
            out[:] = target if self.dtype.kind == out.dtype.kind else target * INT16_UNIT
