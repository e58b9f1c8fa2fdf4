"""A track as the first recorder would have had it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import soxr

from ...._base.types import Array
from ....recordings.spool import Spool
from ....recordings.streamed import Reader
from ..tracks import Track
from .listening import BLOCK, Clock


def placed(track: Track, clock: Clock, first: Track) -> Track:
    """Return the track at the rate and length of ``first``, silent where it was not recording."""
    file = replace(track.file, offset=clock.offset, drift=clock.drift * 1e6)
    # What is left of a sample is a delay like any other in the room.
    skipped, lead = (
        max(round(clock.own(0) * track.rate), 0),
        max(round(clock.offset * first.rate), 0),
    )
    if clock.drift or track.rate != first.rate:
        spool = _resampled(track, skipped, clock.drift, first.rate, first.frames - lead)
        track, skipped = Track(file, spool.frames, first.rate, spool.dtype, spool.open), 0

    @contextmanager
    def open() -> Iterator[Reader]:
        def read(start: int, out: Array) -> None:
            begin, end = np.clip([lead - start, lead - start + track.frames - skipped], 0, len(out))
            out[:begin] = out[end:] = 0
            if begin < end:
                inner(int(start + begin - lead + skipped), out[begin:end])

        with track.open() as inner:
            yield read

    return Track(file, first.frames, first.rate, track.dtype, open)


def _resampled(track: Track, skipped: int, drift: float, rate: int, wanted: int) -> Spool:
    """Resample once and for all: a resampler cannot start between two samples to seek."""
    channels, dtype = track.file.channels, np.result_type(track.dtype, np.float32)
    stream = soxr.ResampleStream(track.rate * (1 + drift), rate, channels, dtype)
    spool = Spool(track.file.name, channels, dtype)
    buffer = np.empty(
        (max(BLOCK * track.rate // max(rate, track.rate) // channels, 1), channels), dtype
    )
    with track.open() as read:
        for start in range(skipped, track.frames, len(buffer)):
            if spool.frames < wanted:
                read(start, samples := buffer[: track.frames - start])
                spool.append(stream.resample_chunk(samples, start + len(samples) == track.frames))
    return spool
