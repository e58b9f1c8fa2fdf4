"""The result of a room fit: filters, applied to a recording of any length."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike
from scipy import fft

from .._base import archive
from .._base.resources import resources
from .._base.types import Array, Floats
from ..left_out import LeftOut
from ..recordings import as_recording
from .checks import check_channels, check_memory, check_rate
from .convolution import Convolution, RoomStream
from .removal import taps_without

_MIN_HOP = 4096  # rows that each FFT yields beyond two lengths of the filter, which may be short


@dataclass(frozen=True, eq=False, repr=False)
class RoomFilter:
    """Filters that turn microphone signals into sources.

    With c the middle tap, ``source[t, s] = Σ taps[s, m, c + lag] · (X[t - lag, m] - mean[m])``
    over microphones m and lags. Samples beyond either end count as silence. `save` writes ``taps``,
    ``mean``, ``rate`` and ``microphones`` under these names.

    Attributes
    ----------
    taps : ndarray of shape (n_sources, n_channels, n_taps)
        The impulse responses. Lag 0 is at ``n_taps // 2``, so the sources are not delayed.
    mean : ndarray of shape (n_channels,)
        The offset of each channel, or 0 if it has none to speak of. For audio files, full scale
        is ±1.
    rate : float
        The samples per second of the recording that was fitted.
    left_out : LeftOut
        The channels and directions that gave no source. It is not saved.
    microphones : tuple of int, or None
        For each source, the channel that it is heard at, counted from zero. None if the filter
        was saved without them.
    """

    taps: Floats
    mean: Floats
    rate: float
    left_out: LeftOut = LeftOut()  # noqa: RUF009 (a tuple)
    microphones: tuple[int, ...] | None = None

    kind: ClassVar[str] = "room"
    has_levels: ClassVar[bool] = True
    by_loudness: ClassVar[bool] = True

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
        check_channels(recording, self.n_channels)
        length = self.taps.shape[2]
        hop = min(recording.shape[0], 2 * length + _MIN_HOP)
        size = fft.next_fast_len(length + hop, real=True)
        # Each filter's response is held, and three copies of each channel and of each source.
        n_arrays = self.n_sources * self.n_channels + 3 * (self.n_channels + self.n_sources)
        n_bytes = n_arrays * size * dtype.itemsize
        check_memory(recording, n_bytes, "this filter")
        padded = recording.resources.holds("stage", 2 * n_bytes)
        convolution = Convolution(self.taps, self.mean, size, dtype, recording.unit, padded)
        return convolution.whole(recording)

    def blocks_without(self, X: Any, sources: Sequence[int]) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, channels)`` in order, less what they hear of these sources."""
        recording = as_recording(X)
        check_channels(recording, self.n_channels)
        taps = taps_without(self.taps, self.mean, sources, recording)
        for start, block in RoomFilter(taps, self.mean, self.rate).blocks(recording):
            yield start, block + self.mean

    def stream(self) -> RoomStream:
        """Return a `RoomStream`, which applies the filter to samples as they arrive."""
        return RoomStream(self.taps, self.mean)

    def describe_sources(self) -> dict[str, list[str]]:
        """Return the columns of a table with a row for each source."""
        return {}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the filter to an ``.npz`` file that `fastica_ext.load` reads."""
        arrays = {"taps": self.taps, "mean": self.mean, "rate": np.asarray(self.rate)}
        if self.microphones is not None:
            arrays["microphones"] = np.array(self.microphones, np.int64)
        archive.write(path, self.kind, arrays)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> RoomFilter:
        """Return the filter that `save` wrote as ``arrays``, after checking them."""
        taps = _saved_numbers(arrays, "taps", ndim=3).astype(np.float64)
        mean = _saved_numbers(arrays, "mean", ndim=1).astype(np.float64)
        rate = _saved_numbers(arrays, "rate", ndim=0).item()
        n_sources, n_channels, _ = taps.shape
        if n_sources > n_channels or n_channels != len(mean):
            raise ValueError(
                f"the saved room filter's 'taps' {taps.shape} and 'mean' {mean.shape} do not "
                "match; fit and save it again"
            )
        check_rate(rate)
        microphones = arrays.get("microphones")
        if microphones is None:
            return cls(taps, mean, rate)
        if microphones.shape != (n_sources,) or not np.isin(microphones, range(n_channels)).all():
            raise ValueError("the saved room filter's 'microphones' are damaged; save it again")
        return cls(taps, mean, rate, microphones=tuple(map(int, microphones)))


def _saved_numbers(arrays: Mapping[str, Array], name: str, ndim: int) -> Array:
    """Return a saved array, if it holds finite real numbers in so many dimensions."""
    values = np.asarray(arrays.get(name))
    has_layout = values.dtype.kind in "iuf" and values.ndim == ndim and values.size > 0
    if not (has_layout and np.isfinite(values).all()):
        raise ValueError(
            f"the saved room filter's {name!r} is missing or damaged; fit and save it again"
        )
    return values
