"""Fit a room filter: separate each frequency, align the frequencies, and refine."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import fft
from tqdm import tqdm

from .._base.threads import single_blas
from .._base.types import Array, warn
from .._room_kernels import MAX_MICROPHONES, sum_nearby
from ..recordings import Recording, as_recording
from .alignment import align
from .checks import check_rate
from .excerpt import Excerpt, take_excerpt
from .filtering import RoomFilter
from .spectra import Spectra


class _Stage(NamedTuple):
    seconds: float  # of a frame, for ten seconds of sound
    hertz: float  # bins this close to one another share a source's loudness
    floor: float  # on that loudness, whose mean is 1
    iterations: int
    alignments: tuple[int, ...]  # after these iterations


# Short frames give each bin many samples to tell the sources by; long ones hold the echoes.
_STAGES = (
    _Stage(0.192, 100, 1e-3, 8, (8,)),
    _Stage(0.512, 12, 1e-4, 7, (4,)),
)
_BANDS = 4  # the loudness is worked out this many times within a stage's `hertz`
_MAX_STRETCH = 1.5  # of the frames, given more sound
_MIN_ROWS = 512
_MAX_SECONDS = 80  # that are fitted
_PIECE_SECONDS = 4  # in pieces this long, if there is more
_BYTES_PER_SAMPLE = 56  # excerpt, spectra and the cues for alignment
_BYTES_PER_TAP = 64  # a bin's matrices, in several forms
_FAINT = 0.01  # a microphone this far below the loudest does not serve as the reference


def fit_room(
    X: Any, rate: float, n_sources: int | None = None, progress: bool = False
) -> RoomFilter:
    """Find the filters that separate sounds recorded by several microphones in a room.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels), or anything else that `ica` takes
        Up to 8 microphones on one clock. At most 80 seconds are fitted, from where there is sound;
        less if the recording's memory budget cannot hold that.
    rate : float
        Samples per second.
    n_sources : int, optional
        By default, one for each channel that is neither dead nor a copy of others.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    RoomFilter
        It gives each source as the first live microphone hears it, the loudest first.
    """
    recording = as_recording(X)
    _check(recording, rate, n_sources)
    with single_blas():
        excerpt = _choose_excerpt(recording, rate)
        levels, whitener = excerpt.directions()
        k = _count_sources(n_sources, len(whitener), recording.name)
        reference = int(np.argmax(levels > _FAINT * levels.max()))
        steps = sum(stage.iterations for stage in _STAGES)
        with tqdm(total=steps, desc="room", delay=1, leave=False, disable=not progress) as bar:
            taps = _fit(
                excerpt.samples, rate, k, reference, recording.resources.threads, bar.update
            )
    return RoomFilter(taps, excerpt.mean, rate)


def _fit(
    x: Array, rate: float, k: int, reference: int, threads: int, step: Callable[[], object]
) -> Array:
    taps = None
    for stage in _STAGES:
        size = _frame_size(stage.seconds, rate, x.shape[1])
        spectra = Spectra(x, rate, size, k, threads)
        if taps is None:
            W = np.tile(np.eye(k, dtype=complex), (size // 2 + 1, 1, 1))
        else:
            W = spectra.demixing(taps)
        for iteration in range(1, stage.iterations + 1):
            _iterate(spectra, W, stage)
            if iteration in stage.alignments and k > 1:
                W = align(spectra, W, search=taps is None)
            step()
        taps = spectra.taps(W, reference)
        del spectra  # before the next is made
    assert taps is not None
    return taps


def _iterate(spectra: Spectra, W: Array, stage: _Stage) -> None:
    """Take one step of AuxIVA, with each source's variance shared only by nearby bins."""
    width = spectra.within(stage.hertz / _BANDS)
    reach = round(spectra.within(stage.hertz) / width)
    variance = sum_nearby(spectra.bins.power(W, width), reach)
    variance += stage.floor * width * (2 * reach + 1)
    spectra.bins.update(W, np.divide(spectra.presence, variance, out=variance), width)


def _frame_size(seconds: float, rate: float, length: int) -> int:
    """Return a frame's rows: the less sound there is, the fewer taps it can determine."""
    rows = min(seconds * rate * min(math.sqrt(length / rate / 10), _MAX_STRETCH), length / 8)
    return 16 * int(fft.next_fast_len(max(round(rows / 16), 1), real=True))


def _choose_excerpt(recording: Recording, rate: float) -> Excerpt:
    """Return as much sound as is useful and as the memory allows."""
    n, channels = recording.shape
    piece = max(round(_PIECE_SECONDS * rate), _MIN_ROWS)
    most = min(n, piece * (_MAX_SECONDS // _PIECE_SECONDS))

    def needs(rows: int) -> int:
        size = _frame_size(_STAGES[-1].seconds, rate, rows)
        return channels * (_BYTES_PER_SAMPLE * rows + _BYTES_PER_TAP * channels * size)

    while most > piece and not recording.resources.holds("stage", needs(most)):
        most = (most - 1) // piece * piece
    if not recording.resources.holds("stage", needs(most)):
        raise ValueError(
            f"the room model needs {needs(most) / 1e6:,.0f} MB for {channels} microphones at "
            f"{rate:g} Hz; raise max_memory, or resample to a lower rate"
        )
    return take_excerpt(recording, most, piece)


def _check(recording: Recording, rate: float, n_sources: int | None) -> None:
    check_rate(rate)
    n, channels = recording.shape
    if not 2 <= channels <= MAX_MICROPHONES:
        raise ValueError(
            f"the room model takes 2 to {MAX_MICROPHONES} microphones, and {recording.name} has "
            f"{channels}; give that many channels, or use the instant model"
        )
    if n < _MIN_ROWS:
        raise ValueError(
            f"{recording.name} has {n} samples; the room model needs {_MIN_ROWS} at the very "
            "least, and a few seconds to work well"
        )
    if n_sources is not None and (
        not isinstance(n_sources, numbers.Integral) or not 1 <= n_sources <= channels
    ):
        raise ValueError(
            f"n_sources is {n_sources!r}; {channels} microphones can separate 1 to {channels}"
        )


def _count_sources(wanted: int | None, rank: int, name: str) -> int:
    if not rank:
        raise ValueError(f"{name} is silent or constant, so there is nothing to separate")
    if wanted is not None and wanted > rank:
        warn(f"{wanted} sources were asked for, but only {rank} channels are live and distinct")
    return min(int(wanted or rank), rank)
