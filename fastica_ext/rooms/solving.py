"""From an excerpt to filters.

1. Whiten each frequency of a short-time Fourier transform, up to 8 kHz (`spectra`).
2. Separate each frequency (`auxiva`), and put all in one order (`alignment`).
3. Do the same from there with longer frames, which hold more of the echoes.
4. Count the sources (`counting`), and choose the microphone that each is heard at (`tracks`).
5. Separate the higher frequencies, 8 kHz at a time, with the variances from 4 to 8 kHz.
6. Turn the matrices into FIR filters, and keep them only where they help (`shrinkage`).

Only one band's spectra are in memory at a time.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft

from .._base.types import Array, Floats, warn
from . import auxiva, places
from .auxiva import LONG, SHORT, Stage
from .shrinkage import shrink, unfiltered
from .spectra import Spectra, as_taps
from .tracks import Outputs, Tracks

N_STEPS = SHORT.n_steps + LONG.n_steps
BAND_HZ = 8000.0  # held at a time; the sources are found in the lowest band
FRAME_MULTIPLE = 16  # rows, of which a frame has a whole number

# Of a larger array, so many directions are tried first. More would only split the talkers up.
_ENOUGH_DIRECTIONS = 8

# Frames grow with the square root of the sound's length, within these limits.
_USUAL_SECONDS = 10  # of sound, for which a stage's `frame_seconds` are meant
_MAX_STRETCH = 1.5
_MIN_FRAMES = 8  # that fit into the sound without overlap


class Task(NamedTuple):
    """What `solve` is to do with an excerpt."""

    rate: float
    rank: int  # the directions that hold signal
    n_sources: int | None  # that the user asked for
    gains: Floats  # by which the excerpt's channels were multiplied
    reference: int  # the microphone that serves where the sources have none of their own
    max_frame: int  # rows
    threads: int
    count_lasting: Callable[[], int]  # counts the directions that hold a source
    on_step: Callable[[], object]
    may_own: bool = True  # whether the sources may turn out to have a microphone each


def solve(x: Array, task: Task) -> tuple[Floats, Tracks]:
    """Return the taps [track, channel, lag] for an excerpt [channel, row], and their tracks."""
    if task.rank > _ENOUGH_DIRECTIONS >= (task.n_sources or 0):
        taps, tracks = _solve_at_rank(x, task._replace(rank=_ENOUGH_DIRECTIONS))
        if not tracks.own and tracks.n_talkers < _ENOUGH_DIRECTIONS:
            return taps, tracks
        del taps
    return _solve_at_rank(x, task)


def frame_size(rate: float, n_rows: int, stage: Stage = LONG) -> int:
    """Return a frame's rows: the less sound there is, the fewer taps it can determine."""
    stretch = min(math.sqrt(n_rows / rate / _USUAL_SECONDS), _MAX_STRETCH)
    rows = min(stage.frame_seconds * rate * stretch, n_rows / _MIN_FRAMES)
    multiples = max(round(rows / FRAME_MULTIPLE), 1)
    return FRAME_MULTIPLE * int(fft.next_fast_len(multiples, real=True))


def _solve_at_rank(x: Array, task: Task) -> tuple[Floats, Tracks]:
    start = _taps_from_short_frames(x, task)
    size = min(frame_size(task.rate, x.shape[1], LONG), task.max_frame)
    lowest, *higher = _bands(size, task.rate)
    spectra = _spectra(x, task, size, lowest)
    W = spectra.demixing(start)
    del start
    auxiva.run(LONG, spectra, W, task.on_step)

    outputs = Outputs(spectra, W, task.gains)
    tracks = outputs.at_own_microphones(task.n_sources) if task.may_own else None
    if tracks is None:
        n_found = _count_sources(outputs, task)
        if n_found == 1:
            return _left_whole(task, len(x), size)
        n_tracks = task.n_sources or n_found
        tracks = outputs.at_one_microphone(task.reference, n_tracks)
        if tracks is None:
            # Too little sound for so many directions: the strongest alone cannot split a talker.
            del spectra, W
            fewer = task._replace(rank=n_tracks, n_sources=n_tracks, may_own=False)
            return _solve_at_rank(x, fewer)
    if tracks.own:
        auxiva.polish(spectra, W)

    responses = [tracks.response(spectra, W)]
    guide = auxiva.guide_from(spectra, W)
    del spectra, W
    for band in higher:
        spectra = _spectra(x, task, size, band)
        responses.append(tracks.response(spectra, auxiva.guided(spectra, guide)))
        del spectra
    taps = as_taps(np.concatenate(responses), size)
    del responses
    if tracks.own:
        shrink(taps, tracks.microphones, x, task.rate)
    return taps, tracks


def _taps_from_short_frames(x: Array, task: Task) -> Floats:
    """Return filters for the lowest band, with a source for each direction."""
    size = min(frame_size(task.rate, x.shape[1], SHORT), task.max_frame)
    spectra = _spectra(x, task, size, _bands(size, task.rate)[0])
    W = spectra.identity()
    auxiva.run(SHORT, spectra, W, task.on_step)

    # Heard from afar, a source would need a longer filter than these frames hold. So it is heard at
    # any microphone at which it is clearly louder than at the reference.
    levels = places.mean_levels(spectra.mixing(W))
    levels[:, task.reference] += places.CLEARLY_LOUDER
    each_alone = Tracks(np.eye(task.rank, dtype=bool), levels.argmax(axis=1))
    return as_taps(each_alone.response(spectra, W), size)


def _count_sources(outputs: Outputs, task: Task) -> int:
    """Count them, unless several were asked for. If one was, it may or may not be the only one."""
    if task.n_sources is not None and task.n_sources > 1:
        return task.n_sources
    return outputs.count(task.count_lasting())


def _left_whole(task: Task, n_channels: int, size: int) -> tuple[Floats, Tracks]:
    """Return the reference microphone as the one track, since there is nothing to take out."""
    if task.n_sources is None and task.count_lasting() > 1:
        warn(
            "all sound comes from one direction, and is left in one track; if it is not one talker "
            "who moves but two who stand in line, give n_sources=2"
        )
    whole = Tracks(np.ones((1, task.rank), bool), np.array([task.reference]), n_talkers=1)
    return unfiltered(whole.microphones, n_channels, 2 * size), whole


def _bands(size: int, rate: float) -> list[range]:
    """Return the bins of a frame of ``size`` rows, in the bands that are held at a time."""
    n_bins = size // 2 + 1
    width = math.ceil(BAND_HZ / rate * size) + 1
    return [range(low, min(low + width, n_bins)) for low in range(0, n_bins, width)]


def _spectra(x: Array, task: Task, size: int, band: range) -> Spectra:
    return Spectra(x, task.rate, size, band, task.rank, task.threads)
