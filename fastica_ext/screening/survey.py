"""The first pass over a recording: its moments, its runs of equal rows, and any NaN in it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from ..recordings import Block, Recording, Selection
from ..sums.moments import Frame, Moments, moment_sums, power_of_two
from .silence import Runs


class _Part(NamedTuple):
    sums: Floats
    runs: Runs | None


def _join(a: _Part, b: _Part) -> _Part:
    with np.errstate(over="ignore", invalid="ignore"):
        return _Part(a.sums + b.sums, a.runs.joined(b.runs) if a.runs and b.runs else None)


def survey(
    recording: Recording, selection: Selection | None, frame: Frame, find_runs: bool = False
) -> tuple[Moments, Runs | None]:
    """Return the moments of the selected rows and, if asked, the runs of all rows."""

    def read(frame: Frame) -> _Part:
        def one(block: Block) -> _Part:
            same = np.zeros(len(block.samples), np.uint8) if find_runs else None
            sums = moment_sums(block, frame, same)
            return _Part(sums, None if same is None else Runs.of(block, same, int(sums[-1])))

        return recording.reduce(one, selection, _join)

    sums, runs = read(frame)
    if not math.isfinite(sums[: -2 - len(frame.scale) : len(frame.scale) + 1].max()):
        # Either a value is not finite, or its square is not.
        peak = finite_peaks(recording, selection)
        frame = Frame(
            frame.centre, np.minimum(frame.scale, power_of_two(peak, False, True) * 2.0**200)
        )
        sums, _ = read(frame)
        if not np.isfinite(sums).all():
            raise ValueError(f"{recording.name} holds values too large to work with; scale it down")
    moments = Moments.of(sums, frame)
    variances = moments.covariance.diagonal().tolist()
    if not 1e-12 < min(variances) <= max(variances) < 1e12:  # the frame was a poor guess
        moments = moments.standardised(narrow=recording.dtype.itemsize <= 4)
    return moments, runs


def finite_peaks(recording: Recording, selection: Selection | None) -> Floats:
    """Return each channel's largest size, or refuse the first NaN or infinity."""
    return recording.reduce(lambda b: _peak(b, recording.name), selection, _larger)


def _larger(a: Floats, b: Floats) -> Floats:
    return np.maximum(a, b)


def _peak(block: Block, name: str) -> Floats:
    """Return each channel's largest size, or refuse a value that has none."""
    keep = True if block.keep is None else block.keep[:, None]
    size = np.abs(block.samples, dtype=float)
    peak = size.max(axis=0, where=keep, initial=0)
    if not np.isfinite(peak).all():
        row, channel = divmod(int(np.argmax(~np.isfinite(size) & keep)), len(peak))
        kind = "NaN" if np.isnan(size[row, channel]) else "infinity"
        raise ValueError(
            f"{name} holds {kind} at sample {block.start + row:,}, channel {channel}; "
            "mend such samples, or leave them out with mask="
        )
    return peak
