"""Apply filters to samples as they come, whether from a recording or live."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from .._base.types import Array, Floats
from ..recordings import Recording, as_recording
from .checks import check_channels, check_finite

_LIVE_HOPS = 16  # to a filter's length; more would cost time and save little delay


class Convolution:
    """Overlap-save: of a circular convolution of ``size`` rows, keep those that did not wrap round.

    Segments fall on the same rows however the samples are cut into blocks. The samples times
    ``unit`` are in the units of ``mean``.
    """

    def __init__(
        self, taps: Floats, mean: Floats, size: int, dtype: np.dtype[Any], unit: float = 1.0
    ) -> None:
        _, n_channels, length = taps.shape
        self.hop = size - (length - 1)  # the rows that each step yields
        self.ahead = length // 2  # the rows by which the filters look ahead
        self._response = [fft.rfft((filters * unit).astype(dtype), size) for filters in taps]
        self._mean = mean[:, None] / unit
        self._segment = np.zeros((n_channels, size), dtype)
        self._filled = length - 1 - self.ahead
        self._owed = 0  # rows that came in and have not gone out

    def push(self, samples: Array) -> Iterator[Array]:
        """Take samples [row, channel], and yield the sources [row, source] that they complete."""
        size = self._segment.shape[1]
        while len(samples):
            part, samples = np.split(samples, [size - self._filled])
            free = self._segment[:, self._filled : self._filled + len(part)]
            np.subtract(part.T, self._mean, out=free)
            self._filled += len(part)
            self._owed += len(part)
            if self._filled == size:
                yield self._step()

    def flush(self) -> Iterator[Array]:
        """Yield the rest, as if silence followed."""
        while self._owed:
            self._segment[:, self._filled :] = 0
            yield self._step()

    def whole(self, recording: Recording) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources)`` for all of a recording."""

        def pushed() -> Iterator[Array]:
            for _, samples in recording.blocks():
                check_finite(samples, recording)
                yield from self.push(samples)

        start = 0
        for sources in chain(pushed(), self.flush()):
            yield start, sources
            start += len(sources)

    def _step(self) -> Array:
        segment, hop = self._segment, self.hop
        spectrum = fft.rfft(segment)
        filtered = np.array([(row * spectrum).sum(axis=0) for row in self._response])
        sources = fft.irfft(filtered, segment.shape[1])[:, -hop:][:, : self._owed]
        segment[:, :-hop] = segment[:, hop:]
        self._filled = max(self._filled - hop, 0)
        self._owed -= sources.shape[1]
        return sources.T


class RoomStream:
    """A room filter at work on live sound. `RoomFilter.stream` makes one.

    All that `push` and `flush` return, joined, is what `RoomFilter.transform` gives for all the
    blocks joined, to rounding. It does not depend on the blocks' lengths.

    Attributes
    ----------
    delay : int
        The most samples by which the output is behind the input: the half of the filter that
        looks ahead, and the samples that are gathered for one step. That is about 0.6 s for a fit
        of 10 s of sound, and 0.9 s at the most.
    """

    def __init__(self, taps: Floats, mean: Floats) -> None:
        self._n_sources, self._n_channels, length = taps.shape
        size = fft.next_fast_len(length + length // _LIVE_HOPS, real=True)
        self._convolution = Convolution(taps, mean, size, np.dtype(np.float64))
        self._dtype = np.dtype(np.float64)
        self._ended = False
        self.delay = self._convolution.ahead + self._convolution.hop - 1

    def push(self, block: ArrayLike) -> Array:
        """Take the next samples, and return the sources as far as they are now known.

        Parameters
        ----------
        block : array_like of shape (n_samples, n_channels)
            Of any length, in the units that were fitted: for audio files, full scale is ±1.
            A block that is refused leaves the stream as it was.

        Returns
        -------
        ndarray of shape (n_ready, n_sources)
            The rows after those returned before, which may be none. They are float32 if the
            block is, and float64 otherwise.
        """
        if self._ended:
            raise ValueError("this stream has been flushed; call stream() for a new one")
        samples = np.asarray(block)
        recording = as_recording(samples)
        check_channels(recording, self._n_channels)
        check_finite(samples, recording)
        self._dtype = recording.result_dtype
        return self._joined(self._convolution.push(samples))

    def flush(self) -> Array:
        """End the stream, and return the rows that are still held back."""
        self._ended = True
        return self._joined(self._convolution.flush())

    def _joined(self, parts: Iterator[Array]) -> Array:
        return np.concatenate([np.empty((0, self._n_sources)), *parts], dtype=self._dtype)
