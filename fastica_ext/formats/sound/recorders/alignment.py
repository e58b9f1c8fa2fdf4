"""Shifting and resampling a track onto the clock of a reference track."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import soxr

from ....recordings.spool import Spool
from ..tracks import Track
from .analysis import BLOCK_VALUES
from .clock import PPM, Clock


def aligned(track: Track, clock: Clock, rate: int) -> Track:
    """Return the track at the reference's ``rate``, from the reference's start to its own end.

    The offset is rounded to whole samples. The fraction that remains is a delay like any other in
    the room, which the separation deals with. So a track is resampled only for its drift or rate.
    """
    file = replace(track.file, offset=clock.offset, drift=clock.drift / PPM)
    # A recorder that started early has rows to skip. One that started late needs leading silence.
    skipped = max(round(clock.local_time(0) * track.rate), 0)
    leading = max(round(clock.offset * rate), 0)

    if clock.drift or track.rate != rate:
        spool = _resampled(track, skipped, clock.drift, rate)
        track = Track(file, spool.frames, rate, spool.dtype, spool.open)
        skipped = 0
    n_rows = max(round(file.span[1] * rate), 0)
    return replace(track, file=file).shifted(leading - skipped, n_rows)


def _resampled(track: Track, first_row: int, drift: float, rate: int) -> Spool:
    """Resample from ``first_row`` to the track's end.

    This is done once, into a temporary file. A resampler cannot start between two samples, so it
    could not serve reads at arbitrary rows.
    """
    channels = track.file.channels
    dtype = np.result_type(track.dtype, np.float32)
    true_rate = track.rate * (1 + drift)
    resampler = soxr.ResampleStream(true_rate, rate, channels, dtype)
    spool = Spool(track.file.name, channels, dtype)

    # When upsampling, fewer values are read at a time, so that the output fits a block too.
    block_values = BLOCK_VALUES * track.rate // max(rate, track.rate)
    block_rows = max(block_values // channels, 1)
    buffer = np.empty((block_rows, channels), dtype)
    with track.open() as read:
        for start in range(first_row, track.frames, block_rows):
            stop = min(start + block_rows, track.frames)
            block = buffer[: stop - start]
            read(start, block)
            spool.append(resampler.resample_chunk(block, last=stop == track.frames))
    return spool
