"""The first pass over a recording: its moments, its runs of equal rows, and any NaN in it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Block, Recording, Selection
from ..sums.moments import Moments, MomentSums, Standardizer, moment_sums, power_of_two

OCTAVES = 64  # of run length: all that a row number can count
_SAFE_SIZE = 2.0**200  # the squares of values up to this add up without overflow
# A standardized variance beyond this, or its inverse, shows that the units were guessed badly.
_LARGEST_VARIANCE = 1e12


class _Totals(NamedTuple):
    sums: Floats  # the kernel's buffer
    run_lengths: Floats | int  # 0 where no row repeats

    def plus(self, other: _Totals) -> _Totals:
        with np.errstate(over="ignore", invalid="ignore"):
            return _Totals(self.sums + other.sums, self.run_lengths + other.run_lengths)


def survey(
    recording: Recording,
    selection: Selection | None,
    standardizer: Standardizer,
    find_runs: bool = False,
) -> tuple[Moments, Floats | None]:
    """Return the moments of the selected rows, given a rough ``standardizer``.

    With ``find_runs``, also return the number of runs of 1, 2 to 3, 4 to 7, … equal rows; None if
    no row repeats.
    """
    n_channels = recording.shape[1]
    totals = _totals(recording, selection, standardizer, find_runs)
    sums = MomentSums.from_buffer(totals.sums, n_channels)
    if not math.isfinite(sums.products.trace()):
        # Either a value is not finite, which `finite_peaks` refuses, or only its square is.
        peaks = finite_peaks(recording, selection)
        safe_scale = power_of_two(peaks, in_float32=False, inverse=True) * _SAFE_SIZE
        standardizer = standardizer._replace(scale=np.minimum(standardizer.scale, safe_scale))
        totals = _totals(recording, selection, standardizer, find_runs)
        if not np.isfinite(totals.sums).all():
            raise ValueError(f"{recording.name} holds values too large to work with; scale it down")
        sums = MomentSums.from_buffer(totals.sums, n_channels)

    moments = Moments.of(sums, standardizer)
    variances = moments.covariance.diagonal().tolist()
    if not 1 / _LARGEST_VARIANCE < min(variances) <= max(variances) < _LARGEST_VARIANCE:
        moments = moments.standardised(in_float32=recording.dtype.itemsize <= 4)

    run_lengths = totals.run_lengths
    if isinstance(run_lengths, int):
        return moments, None
    n_runs = recording.shape[0] - sums.n_repeated
    run_lengths[0] = n_runs - run_lengths.sum()  # the rows that stand alone
    return moments, run_lengths


def _totals(
    recording: Recording, selection: Selection | None, standardizer: Standardizer, find_runs: bool
) -> _Totals:
    def of_block(block: Block) -> _Totals:
        repeats = np.zeros(len(block.samples), np.uint8) if find_runs else None
        buffer = moment_sums(block, standardizer, repeats)
        sums = MomentSums.from_buffer(buffer, len(standardizer.scale))
        if repeats is None or not sums.n_repeated:
            return _Totals(buffer, 0)
        return _Totals(buffer, _run_lengths(repeats))

    return recording.for_sums().reduce(of_block, selection, _Totals.plus)


def _run_lengths(repeats: Array) -> Floats:
    """Count a block's runs by octaves of length, from marks on all rows of a run but its first."""
    marked = np.flatnonzero(repeats.view(bool))
    apart = np.diff(marked, prepend=-2, append=len(repeats) + 1) > 1
    starts = marked[apart[:-1]] - 1
    stops = marked[apart[1:]] + 1
    octaves = np.log2(stops - starts).astype(int)
    at_an_edge = (starts == 0) | (stops == len(repeats))
    octaves[at_an_edge] += 1  # it may be half of a run that goes on in the next block
    return np.bincount(octaves, minlength=OCTAVES).astype(float)


def finite_peaks(recording: Recording, selection: Selection | None) -> Floats:
    """Return each channel's largest size, or refuse the first NaN or infinity."""
    # The function below may be sent to a cluster, without the recording.
    name, parts = recording.name, recording.parts

    def of_block(block: Block) -> Floats:
        keep = True if block.keep is None else block.keep[:, None]
        size = np.abs(block.samples, dtype=float)
        peaks = size.max(axis=0, where=keep, initial=0)
        if np.isfinite(peaks).all():
            return peaks
        first = int(np.argmax(~np.isfinite(size) & keep))
        row, channel = divmod(first, len(peaks))
        kind = "NaN" if np.isnan(size[row, channel]) else "infinity"
        raise ValueError(
            f"{name} holds {kind} at sample {block.start + row:,}, channel {channel // parts} "
            "(counted from 0); replace or delete such rows or, in Python, leave them out with a "
            "mask"
        )

    return recording.reduce(of_block, selection, np.maximum)
