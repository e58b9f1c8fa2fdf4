"""Fit a room filter: check the input, take an excerpt that the memory allows, and solve."""

from __future__ import annotations

import functools
import numbers
from typing import Any

import numpy as np
from tqdm import tqdm

from .._base.threads import single_blas
from .._base.types import Array, Floats, warn
from .._room_kernels import MAX_MICROPHONES
from ..recordings import Recording, as_recording
from .auxiva import BAND, STEPS, Task, frame_size, solve
from .checks import check_rate
from .counting import count_lasting
from .excerpt import Excerpt, take_excerpt
from .filtering import RoomFilter
from .shrinkage import unfiltered
from .unused import muted, unused_inputs

_MIN_ROWS = 512
_MIN_PIECES, _MAX_PIECES = 4, 80  # that are fitted, of a second each
_CANDIDATES = 1 << 14  # pieces that are probed
# Sources are counted in long frames, which need longer pieces than the fit does.
_COUNTED_PIECES, _COUNTED_SECONDS = 6, 8
_COUNTED_CANDIDATES = 256
_SHORTEST = 0.1  # seconds, to which frames may shrink for want of memory
_CHANCE_MEAN = 0.01  # of the peak: sound with no offset has a mean of less than this
_FAINT = 0.01  # a microphone this far below the loudest counts as switched off


def fit_room(
    X: Any, rate: float, n_sources: int | None = None, progress: bool = False
) -> RoomFilter:
    """Find the filters that separate sounds recorded by several microphones in a room.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels), or anything else that `ica` takes
        Up to 16 microphones on one clock. At most 80 seconds are fitted, from where there is
        sound; less if the recording's memory budget cannot hold that.
    rate : float
        Samples per second.
    n_sources : int, optional
        Keep this many of the strongest. By default the sources are counted.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    RoomFilter
        Where each source is clearly loudest at a microphone of its own, it gives them as those
        microphones hear them, in their order, and an unused input passes as it is. Otherwise it
        gives them as the first live microphone does, the loudest first.
    """
    recording = as_recording(X)
    _check(recording, rate, n_sources)
    recording = muted(recording, unused_inputs(recording, rate))
    channels, budget = recording.shape[1], recording.resources
    piece = max(round(rate), _MIN_ROWS)
    most, longest = _affordable(recording, rate, piece)
    with single_blas():
        candidates = min(_CANDIDATES, budget.count("stage", 3072 * channels))
        if not (excerpt := take_excerpt(recording, rate, most, piece, candidates)):
            raise ValueError(
                f"{recording.name} is silent or constant, so there is nothing to separate"
            )
        rank = excerpt.whitening.rank
        if n_sources is not None and n_sources > rank:
            warn(f"{n_sources} sources were asked for, but only {rank} channels are distinct")
        levels = abs(excerpt.whitening.inverse).max(axis=1)
        audible = levels > _FAINT * levels.max()
        live = np.delete(np.arange(channels), excerpt.left_out.flat_channels)
        x = excerpt.samples if len(live) == channels else excerpt.samples[live]
        gains, first = excerpt.gains[live], int(audible[live].argmax())
        lasting = functools.cache(lambda: _count_lasting(recording, rate, x, most))
        task = Task(rate, rank, n_sources, gains, first, longest, budget.threads, lasting)
        with tqdm(total=STEPS, desc="room", delay=1, leave=False, disable=not progress) as bar:
            found, tracks = solve(x, task, bar.update)

    microphones = live[tracks.microphones]
    found *= (gains / gains[tracks.microphones, None])[:, :, None]
    places = np.arange(len(found))
    has_places = tracks.own or len(live) == 1
    if has_places and n_sources is None:  # one that is switched off keeps its place and its level
        microphones, owned = np.union1d(microphones, np.flatnonzero(~audible)), microphones
        places = microphones.searchsorted(owned)
    taps = unfiltered(microphones, channels, found.shape[2])
    taps[np.ix_(places, live)] = found
    mean = _offsets(excerpt) if has_places or len(found) == 1 else excerpt.mean
    return RoomFilter(taps, mean, rate, excerpt.left_out, tuple(microphones.tolist()))


def _offsets(excerpt: Excerpt) -> Floats:
    """Return the channels' means, but 0 for a chance mean, so that a clean track keeps its bits."""
    peaks = abs(excerpt.samples).max(axis=1) * (excerpt.scale / excerpt.gains)
    return np.where(abs(excerpt.mean) > _CHANCE_MEAN * peaks, excerpt.mean, 0)


def _count_lasting(recording: Recording, rate: float, x: Array, most: int) -> int:
    """Count on the fit's excerpt ``x``, or on longer pieces if that was joined from short ones."""
    if recording.shape[0] <= most:
        return count_lasting(x, rate)
    piece = max(round(_COUNTED_SECONDS * rate), _MIN_ROWS)
    rows = min(_COUNTED_PIECES * piece, most // 2)  # the fit's spectra are in memory too
    excerpt = take_excerpt(recording, rate, rows, piece, _COUNTED_CANDIDATES)
    return count_lasting(excerpt.samples if excerpt else x, rate)


def _affordable(recording: Recording, rate: float, piece: int) -> tuple[int, int]:
    """Return the rows of sound and of a frame: as many as are useful and as the memory allows."""
    (n, channels), budget = recording.shape, recording.resources
    held = min(2 * BAND / rate, 1)  # the share of the spectrum that is worked on at a time
    # Bytes for the excerpt with its spectra and cues, or with the rows as they were read.
    per_row = max(channels * (4 + 40 * held), channels * (5 + recording.dtype.itemsize) + 24)
    per_tap = channels**2 * (8 + 64 * held)  # a band's matrices, in several forms
    # These leave half of the memory to the sound, and the filter must be able to run.
    longest = 16 * budget.count("stage", 16 * round(max(2 * per_tap, 80 * channels**2)))
    longest = max(longest, 16 * round(_SHORTEST * rate / 16))

    def needs(rows: int) -> int:
        return round(per_row * rows + per_tap * min(frame_size(rate, rows), longest))

    most = min(n, _MAX_PIECES * piece)
    while most > _MIN_PIECES * piece and not budget.holds("stage", needs(most)):
        most = (most - 1) // piece * piece
    if not budget.holds("stage", needs(most)):
        raise ValueError(
            f"the room model needs {needs(most) / 1e6:,.0f} MB for {channels} microphones at "
            f"{rate:g} Hz; raise max_memory, or resample to a lower rate"
        )
    return most, longest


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
