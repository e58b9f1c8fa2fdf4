"""The sound of one file, however it is decoded."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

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
