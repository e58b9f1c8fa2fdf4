"""Some channels of a Raw, as a recording in volts and teslas."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..._base.resources import Resources
from ..._base.types import Array
from ...recordings.streamed import Reader, StreamedRecording


class RawRecording(StreamedRecording):
    """A recording that MNE reads as it is asked for."""

    order = "F"

    def __init__(self, raw: Any, channels: list[str], name: str, resources: Resources) -> None:
        super().__init__((int(raw.n_times), len(channels)), np.dtype(float), resources)
        self.raw, self.channels, self.name = raw, tuple(channels), name
        self.rate = raw.info["sfreq"]
        self.reach = round(raw.buffer_size_sec * raw.info["sfreq"])  # MNE reads whole buffers

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield the reader."""
        picks = [self.raw.ch_names.index(name) for name in self.channels]

        def read(start: int, out: Array) -> None:
            out[:] = self.raw.get_data(picks, start, start + len(out)).T

        yield read
