"""A copy of a recording without its drift, to fit on.

Doing the same linear thing to every channel leaves their mixing as it was. That holds for the
filter, and for the straight lines that stand in for samples that were left out. So a fit of the
copy also unmixes the original.
"""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array, Floats
from ..recordings import ArrayRecording, Recording, Selection
from ..recordings.saving import Blocks
from ..recordings.selection import complement
from ..recordings.spool import Spool, Spooled

# The length of a window, in periods of the transition band's width; they give 74 and 53 dB.
_WINDOW_LENGTHS = {"blackman": 5.5, "hamming": 3.3}
_MNE_TRANSITION_SHARE = 0.25  # of the frequency
_MNE_LEAST_TRANSITION = 2.0  # hertz, where there is room for it

_MOST_TAPS = 1 << 22  # 0.06 Hz at 48 kHz: far below any real use
_COPIES = 3  # of a piece, in float64, that are held while it is filtered
_VALUES_AT_ONCE = 1 << 17  # that are transformed together, and stay in the processor's cache


class Highpass(NamedTuple):
    """A zero-phase FIR filter, made by the window method. Frequencies are in hertz."""

    hertz: float  # as the user gave it
    rate: float
    cutoff: float  # where the gain is a half
    transition: float  # the width of the band around the cutoff in which the gain rises
    window: str

    @classmethod
    def checked(cls, hertz: Any, rate: float | None, as_mne: bool = False) -> Highpass | None:
        """Return the filter that a user asks for; None or 0 is no filter.

        ``hertz`` is its cutoff. In EEG it means the edge of the pass band, and ``as_mne`` gives
        the filter of ``raw.filter(hertz, None)``.
        """
        if hertz is None or hertz == 0:
            return None
        if rate is None:
            raise ValueError("highpass= needs the sample rate; give rate=")
        if not (isinstance(hertz, numbers.Real) and 0 < float(hertz) < rate / 2):
            raise ValueError(
                f"highpass is {hertz}; it must be below half the sample rate, {rate / 2:g} Hz"
            )
        hertz = float(hertz)
        highpass = cls(hertz, rate, cutoff=hertz, transition=hertz, window="blackman")
        if as_mne:
            transition = min(max(_MNE_TRANSITION_SHARE * hertz, _MNE_LEAST_TRANSITION), hertz)
            highpass = cls(hertz, rate, hertz - transition / 2, transition, "hamming")
        if 2 * highpass.reach > _MOST_TAPS:
            least = hertz * 2 * highpass.reach / _MOST_TAPS
            raise ValueError(f"highpass is {hertz:g}; at this rate give more than {least:.2g} Hz")
        return highpass

    @property
    def reach(self) -> int:
        """The number of samples to either side that a filtered one depends on."""
        return round(_WINDOW_LENGTHS[self.window] * self.rate / self.transition) // 2

    def apply(self, X: Array, before: int = 0, after: int = 0) -> Floats:
        """Return ``[channel, sample]`` filtered, less its first and last samples.

        ``before`` and ``after`` samples, at most `reach`, serve only as the others' neighbours.
        Where there are fewer, the signal is mirrored about its end, which continues a trend.
        """
        from scipy import signal

        taps = -signal.firwin(2 * self.reach + 1, self.cutoff, window=self.window, fs=self.rate)
        taps[self.reach] += 1
        missing = self.reach - before, self.reach - after
        filtered = np.empty((len(X), X.shape[1] - before - after))
        step = max(_VALUES_AT_ONCE // X.shape[1], 1)
        for first in range(0, len(X), step):
            part = X[first : first + step]
            # About a value of its own, so that a flat channel becomes exactly zero.
            part = np.subtract(part, part[:, :1], dtype=float, order="C")
            part = np.pad(part, [(0, 0), missing], "reflect", reflect_type="odd")
            filtered[first : first + step] = signal.oaconvolve(part, taps[None], "valid", axes=1)
        return filtered


def highpassed(recording: Recording, selection: Selection, highpass: Highpass) -> Recording:
    """Return the recording filtered, as if the rows that are not selected had never been there.

    The copy is kept in memory if it fits the budget, and otherwise in a temporary file. A
    recording that is itself a disposable copy is overwritten.
    """
    n_rows, n_channels = recording.shape
    dtype, resources = recording.exact_dtype, recording.resources
    blocks = _filtered_blocks(recording, selection, highpass)
    size = n_rows * n_channels * dtype.itemsize

    filtered: Recording
    if isinstance(recording, ArrayRecording) and recording.disposable:
        filtered = ArrayRecording(_filled(recording.samples, blocks), resources)
    elif resources.holds("kept", size):
        samples = np.zeros(recording.shape, dtype, order="F")
        filtered = ArrayRecording(_filled(samples, blocks), resources.less(size))
    else:
        spool = Spool(recording.name, n_channels, dtype)
        for start, values in blocks:
            spool.pad_to(start)
            spool.append(values)
        spool.pad_to(n_rows)
        filtered = Spooled(spool, range(n_channels), resources)
    filtered.name, filtered.channels = recording.name, recording.channels
    filtered.skipped, filtered.unit = recording.skipped, recording.unit
    filtered.parts = recording.parts
    return filtered


def _filled(samples: Array, blocks: Blocks) -> Array:
    """Write each block only once the next is made, as that may have to read the same rows."""
    waiting = None
    for block in blocks:
        if waiting is not None:
            _put(samples, *waiting)
        waiting = block
    if waiting is not None:
        _put(samples, *waiting)
    return samples


def _put(samples: Array, start: int, values: Array) -> None:
    samples[start : start + len(values)] = values


def _filtered_blocks(
    recording: Recording, selection: Selection, highpass: Highpass
) -> Iterator[tuple[int, Array]]:
    """Yield ``(first row, filtered rows)`` of each unbroken stretch, a piece at a time."""
    reach = highpass.reach
    margin = 2 * reach  # the filter's reach, and then the far side of a gap that lies there
    length = max(recording.resources.count("block", 8 * _COPIES * recording.shape[1]), 2 * margin)
    for first, last in unbroken_stretches(selection, recording.breaks, reach):
        for start in range(first, last, length):
            stop = min(start + length, last)
            rows = selection.rows(max(start - margin, first), min(stop + margin, last))
            X = bridged(recording.take(rows).T, rows)
            before, after = min(reach, start - first), min(reach, last - stop)
            X = X[:, start - before - rows[0] : stop + after - rows[0]]
            yield start, highpass.apply(X, before, after).T


def unbroken_stretches(
    selection: Selection, breaks: Array, longest_gap: int
) -> list[tuple[int, int]]:
    """Return the ``[start, stop)`` pairs to filter one by one. They end on selected rows."""
    gaps = selection.left_out()
    starts, stops = gaps.T
    has_a_break = breaks.searchsorted(starts, "left") < breaks.searchsorted(stops, "right")
    at_an_end = (starts == 0) | (stops == selection.length)
    dividing = gaps[has_a_break | at_an_end | (stops - starts > longest_gap)]
    stretches: list[tuple[int, int]] = []
    for start, stop in complement(dividing, selection.length).tolist():
        inside = breaks[breaks.searchsorted(start, "right") : breaks.searchsorted(stop, "left")]
        edges = [start, *inside.tolist(), stop]
        stretches += pairwise(edges)
    return stretches


def bridged(X: Array, rows: Array) -> Array:
    """Return ``[channel, sample]`` for all rows from the first to the last, by straight lines."""
    if rows[-1] - rows[0] + 1 == len(rows):
        return X
    every_row = np.arange(rows[0], rows[-1] + 1)
    return np.array([np.interp(every_row, rows, channel) for channel in X])
