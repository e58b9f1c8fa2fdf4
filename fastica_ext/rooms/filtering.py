"""The result of a room fit: filters, applied to a recording of any length."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from .._base import archive
from .._base.resources import resources
from .._base.types import Array, Floats
from ..recordings import Recording, as_recording
from .checks import check_finite, check_rate


@dataclass(frozen=True, eq=False, repr=False)
class RoomFilter:
    """Filters that turn microphone signals into sources.

    With c the middle tap, ``source[t, s] = Σ taps[s, m, c + lag] · (X[t - lag, m] - mean[m])``
    over microphones m and lags. Samples beyond either end count as silence.

    Attributes
    ----------
    taps : ndarray of shape (n_sources, n_channels, n_taps)
        The impulse responses. Lag 0 is at ``n_taps // 2``, so the sources are not delayed.
    mean : ndarray of shape (n_channels,)
        The offset of each channel.
    rate : float
        The samples per second of the recording that was fitted.
    """

    taps: Floats
    mean: Floats
    rate: float

    @property
    def n_sources(self) -> int:
        """The number of sources."""
        return int(self.taps.shape[0])

    @property
    def n_channels(self) -> int:
        """The number of microphones."""
        return int(self.taps.shape[1])

    def __repr__(self) -> str:
        return (
            f"<RoomFilter: {self.n_sources} sources from {self.n_channels} microphones, "
            f"{self.taps.shape[2]} taps at {self.rate:g} Hz>"
        )

    def transform(
        self, X: Any, *, n_threads: int | None = None, max_memory: float | None = None
    ) -> Array:
        """Return the sources in a recording.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_channels), or anything that `ica` takes
            The same microphones in the same places, at the same rate.
        n_threads, max_memory : optional
            As for `ica`. The result is not counted in the memory.

        Returns
        -------
        ndarray of shape (n_samples, n_sources)
            In the units of ``X``: float32 where that holds its samples exactly, or else float64.
        """
        recording = as_recording(X, resources(n_threads, max_memory))
        blocks = self.blocks(recording)
        out = np.empty((recording.shape[0], self.n_sources), _precision(recording))
        for start, sources in blocks:
            out[start : start + len(sources)] = sources
        return out

    def blocks(self, recording: Recording) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources[row, source])`` in order, as `transform` would give them."""
        if recording.shape[1] != self.n_channels:
            raise ValueError(
                f"{recording.name} has {recording.shape[1]} channels, and this filter was fitted "
                f"on {self.n_channels}; give the same microphones in the same order"
            )
        length = self.taps.shape[2]
        size = fft.next_fast_len(length + min(recording.shape[0], 2 * length + 4096), real=True)
        arrays = self.n_channels * (self.n_sources + 3) + 3 * self.n_sources
        needs = size * arrays * np.dtype(_precision(recording)).itemsize
        if not recording.resources.holds("stage", needs):
            raise ValueError(f"this filter needs {needs / 1e6:,.0f} MB to run; raise max_memory")
        return self._convolve(recording, size)

    def _convolve(self, recording: Recording, size: int) -> Iterator[tuple[int, Array]]:
        """Overlap-save: of a circular convolution, keep the rows that did not wrap round."""
        n, length, dtype = recording.shape[0], self.taps.shape[2], _precision(recording)
        response = [fft.rfft((taps * recording.unit).astype(dtype), size) for taps in self.taps]
        start = 0
        buffer = np.zeros((self.n_channels, size), dtype)
        for segment in _segments(recording, self.mean / recording.unit, buffer, length):
            spectrum = fft.rfft(segment)
            filtered = np.array([(row * spectrum).sum(axis=0) for row in response])
            sources = fft.irfft(filtered, size)[:, length - 1 :][:, : n - start]
            yield start, sources.T
            start += sources.shape[1]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the filter to an ``.npz`` file that `fastica_ext.load` reads."""
        arrays = {"taps": self.taps, "mean": self.mean, "rate": np.asarray(self.rate)}
        archive.write(path, "room", arrays)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> RoomFilter:
        """Return the filter that `save` wrote as ``arrays``, after checking them."""
        for name, ndim in {"taps": 3, "mean": 1, "rate": 0}.items():
            values = np.asarray(arrays.get(name))
            if not (
                values.dtype.kind in "iuf"
                and values.ndim == ndim
                and values.size
                and np.isfinite(values).all()
            ):
                raise ValueError(
                    f"the saved room filter's {name!r} is missing or damaged; fit and save it again"
                )
        taps, mean = np.array(arrays["taps"], np.float64), np.array(arrays["mean"], np.float64)
        if not taps.shape[0] <= taps.shape[1] == len(mean):
            raise ValueError(
                f"the saved room filter's 'taps' {taps.shape} and 'mean' {mean.shape} do not "
                "match; fit and save it again"
            )
        check_rate(rate := np.asarray(arrays["rate"]).item())
        return cls(taps, mean, rate)


def _precision(recording: Recording) -> type[np.floating[Any]]:
    return np.float32 if np.can_cast(recording.dtype, np.float32) else np.float64


def _segments(recording: Recording, mean: Floats, segment: Array, length: int) -> Iterator[Array]:
    """Refill ``segment`` [channel, row] with centred samples, overlapping by ``length - 1``.

    Segments fall on the same rows however the recording is cut into blocks.
    """
    size = segment.shape[1]
    hop = size - (length - 1)
    filled, remaining = length - 1 - length // 2, recording.shape[0]
    for start, samples in recording.blocks():
        done = 0
        while done < len(samples):
            part = samples[done : done + size - filled]
            check_finite(part, range(start + done, start + len(samples)), recording.name)
            np.subtract(part.T, mean[:, None], segment[:, filled : filled + len(part)])
            done, filled = done + len(part), filled + len(part)
            if filled == size:
                yield segment
                segment[:, :-hop] = segment[:, hop:]
                filled, remaining = filled - hop, remaining - hop
    while remaining > 0:
        segment[:, filled:] = 0
        yield segment
        segment[:, :-hop] = segment[:, hop:]
        filled, remaining = max(filled - hop, 0), remaining - hop
