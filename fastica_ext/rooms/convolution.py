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
# SciPy transforms as many rows at once as fill a vector of this size, and the rest one by one. So
# four rows of float32 take less time than two.
_VECTOR_BYTES = 16


class Convolution:
    """Overlap-save: of a circular convolution of ``size`` rows, keep those that did not wrap round.

    Segments fall on the same rows however the samples are cut into blocks. A source that is just
    one channel, as an unused input is, gets copied and costs no transform.

    Parameters
    ----------
    taps : ndarray of shape (n_sources, n_channels, length)
    mean : ndarray of shape (n_channels,)
    size : int
    dtype : dtype
    unit : float
        The samples times this are in the units of ``mean``.
    padded : bool
        Whether to add silent rows that fill the transforms' vectors. That takes up to twice the
        memory, and half the time.
    """

    def __init__(
        self,
        taps: Floats,
        mean: Floats,
        size: int,
        dtype: np.dtype[Any],
        unit: float = 1.0,
        padded: bool = False,
    ) -> None:
        self._n_sources, n_channels, length = taps.shape
        self.hop = size - (length - 1)  # the rows that each step yields
        self.ahead = length // 2  # the rows by which the filters look ahead
        self._unit = unit
        self._mean = mean[:, None] / unit
        self._segment = np.zeros((n_channels, size), dtype)
        self._filled = length - 1 - self.ahead
        self._owed = 0  # rows that came in and have not gone out

        self._copied = _copied_channels(taps)
        self._filtered = [source for source in range(len(taps)) if source not in self._copied]
        is_used = np.count_nonzero(taps, axis=2)[self._filtered].any(axis=0)
        self._inputs = np.flatnonzero(is_used)
        self._responses = [
            fft.rfft((taps[source, self._inputs] * unit).astype(dtype), size)
            for source in self._filtered
        ]
        self._rows_at_once = max(_VECTOR_BYTES // dtype.itemsize, 1) if padded else 1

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
        """Return the sources that the segment completes, and move on by a hop."""
        segment, hop = self._segment, self.hop
        n_rows = min(hop, self._owed)
        first = segment.shape[1] - hop  # the rows before this have wrapped round
        convolved = self._convolved()
        sources = np.empty((self._n_sources, n_rows), segment.dtype)
        sources[self._filtered] = convolved[:, first : first + n_rows]
        for source, channel in self._copied.items():
            sources[source] = segment[channel, first - self.ahead :][:n_rows] * self._unit

        segment[:, :-hop] = segment[:, hop:]
        self._filled = max(self._filled - hop, 0)
        self._owed -= n_rows
        return sources.T

    def _convolved(self) -> Array:
        """Return the segment's circular convolution for each source that is filtered."""
        n_inputs, size = len(self._inputs), self._segment.shape[1]
        inputs = self._zeros(n_inputs, size, self._segment.dtype)
        for row, channel in zip(inputs, self._inputs, strict=False):
            row[:] = self._segment[channel]
        spectra = fft.rfft(inputs)[:n_inputs]
        del inputs

        sums = self._zeros(len(self._filtered), spectra.shape[1], spectra.dtype)
        for total, responses in zip(sums, self._responses, strict=False):
            for response, spectrum in zip(responses, spectra, strict=True):
                total += response * spectrum
        del spectra
        return fft.irfft(sums, size)[: len(self._filtered)]

    def _zeros(self, n_rows: int, length: int, dtype: np.dtype[Any]) -> Array:
        """Return at least so many rows to transform."""
        n_spare = -n_rows % self._rows_at_once
        return np.zeros((n_rows + n_spare, length), dtype)


def _copied_channels(taps: Floats) -> dict[int, int]:
    """Return the channel of each source whose only tap is a 1 at lag 0."""
    at_lag_0 = taps[:, :, taps.shape[2] // 2]
    return {
        source: int(at_lag_0[source].argmax())
        for source, filters in enumerate(taps)
        if at_lag_0[source].max() == 1 and np.count_nonzero(filters) == 1
    }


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
