"""The result of a room fit: filters, applied to a recording of any length."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike
from scipy import fft

from .._base import archive
from .._base.resources import resources
from .._base.types import Array, Floats
from ..recordings import Recording, as_recording
from ..unmixing import LeftOut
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
    left_out: LeftOut = LeftOut()  # noqa: RUF009 (a tuple)

    kind: ClassVar[str] = "room"
    has_levels: ClassVar[bool] = True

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
        self,
        X: Any,
        out: Any = None,
        *,
        n_threads: int | None = None,
        max_memory: int | None = None,
    ) -> Any:
        """Return the sources in a recording.

        Parameters
        ----------
        X : array_like of shape (n_samples, n_channels), or anything that `ica` takes
            The same microphones in the same places, at the same rate.
        out : array-like or path, optional
            As for `Unmixing.transform`.
        n_threads, max_memory : optional
            As for `ica`. The result is not counted in the memory.

        Returns
        -------
        ndarray of shape (n_samples, n_sources)
            In the units of ``X``: float32 if X is, and float64 otherwise.
        """
        recording = as_recording(X, resources(n_threads, max_memory))
        return recording.collect(
            self.blocks(recording), self.n_sources, recording.result_dtype, out
        )

    def blocks(self, X: Any, dtype: DTypeLike | None = None) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources)`` in order: what `transform` gives, a block at a time."""
        recording = as_recording(X)
        dtype = recording.result_dtype if dtype is None else np.dtype(dtype)
        if recording.shape[1] != self.n_channels:
            raise ValueError(
                f"{recording.name} has {recording.shape[1]} channels, and this filter was fitted "
                f"on {self.n_channels}; give the same microphones in the same order"
            )
        length = self.taps.shape[2]
        size = fft.next_fast_len(length + min(recording.shape[0], 2 * length + 4096), real=True)
        arrays = self.n_channels * (self.n_sources + 3) + 3 * self.n_sources
        needs = size * arrays * dtype.itemsize
        if not recording.resources.holds("stage", needs):
            raise ValueError(f"this filter needs {needs / 1e6:,.0f} MB to run; raise max_memory")
        return self._convolve(recording, size, dtype)

    def _convolve(
        self, recording: Recording, size: int, dtype: np.dtype[Any]
    ) -> Iterator[tuple[int, Array]]:
        """Overlap-save: of a circular convolution, keep the rows that did not wrap round."""
        n, length = recording.shape[0], self.taps.shape[2]
        response = [fft.rfft((taps * recording.unit).astype(dtype), size) for taps in self.taps]
        start = 0
        buffer = np.zeros((self.n_channels, size), dtype)
        for segment in _segments(recording, self.mean / recording.unit, buffer, length):
            spectrum = fft.rfft(segment)
            filtered = np.array([(row * spectrum).sum(axis=0) for row in response])
            sources = fft.irfft(filtered, size)[:, length - 1 :][:, : n - start]
            yield start, sources.T
            start += sources.shape[1]

    def describe_sources(self) -> dict[str, list[str]]:
        """Return the columns of a table with a row for each source."""
        return {}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the filter to an ``.npz`` file that `fastica_ext.load` reads."""
        arrays = {"taps": self.taps, "mean": self.mean, "rate": np.asarray(self.rate)}
        archive.write(path, self.kind, arrays)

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
