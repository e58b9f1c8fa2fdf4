"""What every writer needs of a Raw: its samples in pieces, and its times from the first sample."""

from __future__ import annotations

import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..._base.types import Floats
from ...mne.samples import piece_length


def pieces(raw: Any, picks: list[int] | None = None) -> Iterator[Floats]:
    """Yield all the samples, as consecutive ``[channel, sample]`` arrays."""
    length = piece_length(len(raw.ch_names))
    for start in range(0, raw.n_times, length):
        yield raw.get_data(picks, start, start + length)


def write_floats(raw: Any, units: Floats | float, target: Path) -> None:
    """Write ``[sample, channel]`` in float32, and in these units."""
    with target.open("wb") as file:
        for data in pieces(raw):
            # Not by `tofile`, which loses the error if the disk fills on its last bytes.
            file.write((data.T / units).astype("<f4", order="C").data)


def start_of(raw: Any) -> datetime.datetime | None:
    """Return the time of the first sample. A Raw's own date is that of its uncropped start."""
    date = raw.info["meas_date"]
    return date + datetime.timedelta(seconds=raw.first_time) if date else None


def annotations_from_start(raw: Any, rate: float) -> Any:
    """Return the annotations in seconds from the first sample, for a file with this sample rate."""
    given, stretch = raw.annotations, raw.info["sfreq"] / rate
    onsets = np.maximum(given.onset - raw.first_time, 0) * stretch
    durations = np.nan_to_num(given.duration) * stretch  # an EEGLAB event may have none
    return mne.Annotations(onsets, durations, given.description, ch_names=given.ch_names)
