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
from ..recordings import ArrayRecording, Recording, as_recording
from .checks import check_memory, check_rate
from .counting import count_lasting
from .excerpt import Excerpt, take_excerpt
from .filtering import RoomFilter
from .pieces import PROBE_BYTES
from .shrinkage import unfiltered
from .solving import BAND_HZ, FRAME_MULTIPLE, N_STEPS, Task, frame_size, solve
from .tracks import Tracks
from .unused import muted, unused_inputs, unused_throughout

_MIN_ROWS = 512  # the least that makes frames of some bins
# A long recording is fitted on pieces of a second.
_MIN_PIECES = 4  # a budget that holds fewer is refused
_MAX_PIECES = 80  # bounds the time of a fit
_MAX_CANDIDATES = 1 << 14  # pieces that are probed: every second of four and a half hours
# Sources are counted in long frames, which need longer pieces than the fit does.
_COUNTED_PIECES = 6
_COUNTED_SECONDS = 8
_COUNTED_CANDIDATES = 256

_SHORTEST_FRAME = 0.1  # seconds, to which frames may shrink for want of memory
_CHANCE_MEAN = 0.01  # of the peak: sound with no offset has a mean of less than this
_SWITCHED_OFF = 0.01  # of the loudest microphone's amplitude: a fainter one counts as switched off

# The bytes that a fit holds. For each sample of the excerpt:
_EXCERPT_BYTES = 4  # its float32 copy
_SPECTRA_BYTES = 40  # its spectra and the cues of the alignment, if all bins are in one band
# For each row while it is read, beside the samples as they came: an index, and masks.
_READ_SAMPLE_BYTES = 5
_READ_ROW_BYTES = 24
# For each row of a frame and each pair of channels:
_TAP_BYTES = 8
_MATRIX_BYTES = 64  # a band's matrices in several forms, if all bins are in one band
_FILTERING_BYTES = 80  # what the finished filter needs to run


def fit_room(
    X: Any, rate: float, n_sources: int | None = None, progress: bool = False
) -> RoomFilter:
    """Find the filters that separate sounds recorded by several microphones in a room.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels), or anything else that `ica` takes
        Up to 16 microphones on one clock. At most 80 seconds are fitted, from where there is
        sound; less if the recording's memory budget cannot hold that. The default budget holds
        75 s of four microphones at 48 kHz, but only 11 s of sixteen at 16 kHz.
    rate : float
        Samples per second.
    n_sources : int, optional
        Keep this many of the strongest. By default the sources are counted.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    RoomFilter
        Where each source is louder by 4 dB at a microphone of its own, it gives them as those
        microphones hear them, in their order, and an unused input passes as it is. Otherwise it
        gives them as the first microphone does, the loudest first. If that one is dead, or 40 dB
        below the loudest, the next takes its place.
    """
    recording = as_recording(X)
    _check(recording, rate, n_sources)
    n_channels = recording.shape[1]
    piece = max(round(rate), _MIN_ROWS)
    max_rows, max_frame = _affordable(recording, rate, piece)
    with single_blas():
        recording = muted(recording, _without_sound_to_fit(recording, rate, max_rows, piece))
        excerpt = _excerpt_to_fit(recording, rate, max_rows, piece)
        rank = excerpt.whitening.rank
        if n_sources is not None and n_sources > rank:
            warn(f"{n_sources} sources were asked for, but only {rank} channels are distinct")
        live = np.delete(np.arange(n_channels), excerpt.left_out.flat_channels)
        x = excerpt.samples if len(live) == n_channels else excerpt.samples[live]
        with tqdm(total=N_STEPS, desc="room", delay=1, leave=False, disable=not progress) as bar:
            task = Task(
                rate=rate,
                rank=rank,
                n_sources=n_sources,
                gains=excerpt.gains[live],
                reference=int(_is_switched_on(excerpt)[live].argmax()),
                max_frame=max_frame,
                threads=recording.resources.threads,
                count_lasting=functools.cache(lambda: _count_lasting(recording, rate, x, max_rows)),
                on_step=bar.update,
            )
            taps, tracks = solve(x, task)
    return _for_all_channels(taps, tracks, task, excerpt, live)


def _without_sound_to_fit(
    recording: Recording, rate: float, max_rows: int, piece: int
) -> tuple[int, ...]:
    """Return the channels that would give the fit only hiss, from which it would make wild filters.

    A guest who seldom speaks may look like an unused input across the recording. The excerpt gives
    every talker a share, and so shows whether there is enough of the guest to fit.
    """
    suspects = unused_inputs(recording, rate)
    if not suspects:
        return ()
    unused = unused_throughout(recording, rate)
    if unused == suspects:
        return unused
    excerpt = _excerpt_to_fit(muted(recording, unused), rate, max_rows, piece)
    excerpt.samples[:] /= excerpt.gains[:, None]  # each channel as faint as it was recorded
    fitted = ArrayRecording(excerpt.samples.T, recording.resources)
    return tuple(sorted({*unused, *unused_inputs(fitted, rate)}))


def _excerpt_to_fit(recording: Recording, rate: float, max_rows: int, piece: int) -> Excerpt:
    affordable = recording.resources.count("stage", PROBE_BYTES * recording.shape[1])
    excerpt = take_excerpt(recording, rate, max_rows, piece, min(_MAX_CANDIDATES, affordable))
    if excerpt is None:
        raise ValueError(f"{recording.name} is silent or constant, so there is nothing to separate")
    return excerpt


def _is_switched_on(excerpt: Excerpt) -> Array:
    levels = abs(excerpt.whitening.inverse).max(axis=1)
    return levels > _SWITCHED_OFF * levels.max()


def _for_all_channels(
    live_taps: Floats, tracks: Tracks, task: Task, excerpt: Excerpt, live: Array
) -> RoomFilter:
    """Return the filter for the recording, given that for the excerpt's ``live`` channels."""
    live_taps *= (task.gains / task.gains[tracks.microphones, None])[:, :, None]
    fitted_microphones = live[tracks.microphones]
    microphones = fitted_microphones
    fitted_tracks = np.arange(len(live_taps))
    has_own_microphones = tracks.own or len(live) == 1
    if has_own_microphones and task.n_sources is None:
        # A microphone that is switched off keeps its place among the tracks, and its level.
        microphones = np.union1d(fitted_microphones, np.flatnonzero(~_is_switched_on(excerpt)))
        fitted_tracks = microphones.searchsorted(fitted_microphones)
    taps = unfiltered(microphones, len(excerpt.mean), live_taps.shape[2])
    taps[np.ix_(fitted_tracks, live)] = live_taps

    may_be_unfiltered = has_own_microphones or len(live_taps) == 1
    mean = _offsets(excerpt) if may_be_unfiltered else excerpt.mean
    return RoomFilter(taps, mean, task.rate, excerpt.left_out, tuple(microphones.tolist()))


def _offsets(excerpt: Excerpt) -> Floats:
    """Return the channels' means, but 0 for a chance mean, so that a clean track keeps its bits."""
    peaks = abs(excerpt.samples).max(axis=1) * (excerpt.scale / excerpt.gains)
    return np.where(abs(excerpt.mean) > _CHANCE_MEAN * peaks, excerpt.mean, 0)


def _count_lasting(recording: Recording, rate: float, x: Array, max_rows: int) -> int:
    """Count on the fit's excerpt ``x``, or on longer pieces if that was joined from short ones."""
    if recording.shape[0] <= max_rows:
        return count_lasting(x, rate)
    piece = max(round(_COUNTED_SECONDS * rate), _MIN_ROWS)
    n_rows = min(_COUNTED_PIECES * piece, max_rows // 2)  # the fit's spectra are in memory too
    excerpt = take_excerpt(recording, rate, n_rows, piece, _COUNTED_CANDIDATES)
    return count_lasting(excerpt.samples if excerpt else x, rate)


def _affordable(recording: Recording, rate: float, piece: int) -> tuple[int, int]:
    """Return the rows of sound and of a frame: as many as are useful and as the memory allows."""
    n_rows, n_channels = recording.shape
    budget = recording.resources
    band_share = min(2 * BAND_HZ / rate, 1)  # of the spectrum, that is worked on at a time
    while_fitted = n_channels * (_EXCERPT_BYTES + _SPECTRA_BYTES * band_share)
    while_read = n_channels * (_READ_SAMPLE_BYTES + recording.dtype.itemsize) + _READ_ROW_BYTES
    per_row = max(while_fitted, while_read)
    per_frame_row = n_channels**2 * (_TAP_BYTES + _MATRIX_BYTES * band_share)

    # The frames leave half of the memory to the sound, and the filter must be able to run.
    frame_row_cost = round(max(2 * per_frame_row, _FILTERING_BYTES * n_channels**2))
    affordable = budget.count("stage", FRAME_MULTIPLE * frame_row_cost)
    max_frame = FRAME_MULTIPLE * max(affordable, round(_SHORTEST_FRAME * rate / FRAME_MULTIPLE))

    def bytes_for(rows: int) -> int:
        return round(per_row * rows + per_frame_row * min(frame_size(rate, rows), max_frame))

    max_rows = min(n_rows, _MAX_PIECES * piece)
    while max_rows > _MIN_PIECES * piece and not budget.holds("stage", bytes_for(max_rows)):
        max_rows = (max_rows - 1) // piece * piece  # one whole piece fewer
    job = f"the room model for {n_channels} microphones at {rate:g} Hz"
    check_memory(recording, bytes_for(max_rows), job)
    return max_rows, max_frame


def _check(recording: Recording, rate: float, n_sources: int | None) -> None:
    check_rate(rate)
    n_rows, n_channels = recording.shape
    if not 2 <= n_channels <= MAX_MICROPHONES:
        raise ValueError(
            f"the room model takes 2 to {MAX_MICROPHONES} microphones, and {recording.name} has "
            f"{n_channels}; give that many channels, or separate with model='instant'"
        )
    if n_rows < _MIN_ROWS:
        raise ValueError(
            f"{recording.name} has {n_rows} samples; the room model needs {_MIN_ROWS} at the very "
            "least, and a few seconds to work well"
        )
    if n_sources is None:
        return
    if not isinstance(n_sources, numbers.Integral) or not 1 <= n_sources <= n_channels:
        raise ValueError(
            f"n_sources={n_sources!r} is not possible: {n_channels} microphones can separate 1 to "
            f"{n_channels} sources"
        )
