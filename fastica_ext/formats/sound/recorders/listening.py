"""Stretches of one channel of a track, at the rate that an analysis needs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import soxr

from ...._base.types import Array
from ....recordings.streamed import Reader
from ..tracks import Track

BLOCK = 1 << 19  # values


class Clock(NamedTuple):
    """What the first recorder has at t seconds, this one has at (t − offset)(1 + drift)."""

    offset: float = 0.0
    drift: float = 0.0

    def own(self, time: float) -> float:
        """Return this recorder's time at a time of the first."""
        return (time - self.offset) * (1 + self.drift)

    def span(self, seconds: float, first: float) -> tuple[float, float]:
        """Return when a recording of this length runs, within a first one of that."""
        return max(self.offset, 0), min(self.offset + seconds / (1 + self.drift), first)


class Ear:
    """The loudest channel of an open track; a sum of channels could cancel."""

    def __init__(self, track: Track, read: Reader) -> None:
        self._track, self._read = track, read
        self.rate, self.seconds = track.rate, track.frames / track.rate
        self._channel = 0
        if track.file.channels > 1:
            starts = np.linspace(0, track.frames, 64, endpoint=False).astype(int)
            levels = sum(self._rows(start, 4096).std(axis=0, dtype=float) for start in starts)
            self._channel = int(np.argmax(levels))

    def hear(self, first: int, count: int, rate: int, drift: float = 0.0) -> Array:
        """Return ``count`` samples at ``rate``, from frame ``first`` on and without the drift."""
        source = self.rate * (1 + drift)
        stop = min(first + int(count * source / rate) + 2, self._track.frames)
        stream = soxr.ResampleStream(source, rate, 1, quality="MQ")
        step = max(BLOCK // self._track.file.channels, 1)
        heard, filled = np.zeros(count, np.float32), 0
        for start in range(first, stop, step):
            samples = self._rows(start, min(step, stop - start))[:, self._channel]
            part = stream.resample_chunk(np.ascontiguousarray(samples), start + step >= stop)
            heard[filled : filled + len(part)] = part[: max(count - filled, 0)]
            filled += len(part)
        return heard

    def _rows(self, start: int, count: int) -> Array:
        shape = min(count, self._track.frames - start), self._track.file.channels
        self._read(start, rows := np.empty(shape, np.float32))
        return rows if np.isfinite(rows).all() else np.nan_to_num(rows, nan=0, posinf=0, neginf=0)


def phases(signal: Array, size: int) -> Array:
    """Return the spectra [frame, bin] of frames that overlap by half, each cell at unit size.

    With this phase transform, neither a loud moment nor a loud band outweighs the others.
    """
    frames = np.lib.stride_tricks.sliding_window_view(signal, size)[:: size // 2]
    window = np.sin(np.pi * (np.arange(size, dtype=np.float32) + 0.5) / size)
    spectra = np.fft.rfft(frames * window).astype(np.complex64, copy=False)
    return spectra / np.maximum(np.abs(spectra), 1e-30)


def band(size: int, rate: int, *ears: Ear) -> Array:
    """Return which bins of such spectra hold sound for all these ears, but for rumble and hum."""
    top = 0.45 * min(rate, *(ear.rate for ear in ears))
    frequencies = np.fft.rfftfreq(size, 1 / rate)
    return (frequencies > min(80, top / 10)) & (frequencies < top)
