"""The sound of one file, however it is decoded."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._base.types import Array
from ...recordings.streamed import Reader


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
    late_frames : int
        The frames by which this stream starts after the earliest in its file. They are silent,
        and count among its ``frames``.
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
    late_frames: int = 0

    @property
    def span(self) -> tuple[float, float]:
        """The start and end of its sound, in seconds from the start of the first file."""
        seconds = self.frames / self.rate / (1 + self.drift / 1e6)
        return self.offset + self.late_frames / self.rate, self.offset + seconds


@dataclass(frozen=True)
class Track:
    """A file's samples, to be read from any row as its ``dtype``, or as floats within ±1."""

    file: AudioFile
    frames: int
    rate: int
    dtype: np.dtype[Any]
    open: Callable[[], AbstractContextManager[Reader]]

    def shifted(self, delay: int, frames: int) -> Track:
        """Return so many ``frames`` of the track, ``delay`` rows later, with silence around it."""

        @contextmanager
        def open_shifted() -> Iterator[Reader]:
            with self.open() as read_track:

                def read(start: int, out: Array) -> None:
                    # The track covers out[begin:end].
                    begin = min(max(delay - start, 0), len(out))
                    end = min(max(delay + self.frames - start, 0), len(out))
                    out[:begin] = 0
                    out[end:] = 0
                    if begin < end:
                        read_track(int(start + begin - delay), out[begin:end])

                yield read

        return replace(self, frames=frames, open=open_shifted)
