"""Separate each frequency, align the frequencies, and refine with longer frames."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft

from .._base.types import Array, Floats, warn
from .._room_kernels import sum_nearby
from .alignment import align
from .places import CLEARLY
from .shrinkage import shrink, unfiltered
from .spectra import Spectra, as_taps
from .tracks import Outputs, Tracks, profiles


class _Stage(NamedTuple):
    seconds: float  # of a frame, for ten seconds of sound
    hertz: float  # bins this close to one another share a source's loudness
    floor: float  # on that loudness, whose mean is 1
    iterations: int
    alignments: tuple[int, ...]  # after these iterations


# Short frames give each bin many samples to tell the sources by; long ones hold the echoes.
_SHORT = _Stage(0.192, 100, 1e-3, 8, (8,))
_LONG = _Stage(0.512, 12, 1e-4, 7, (4,))
STEPS = _SHORT.iterations + _LONG.iterations
BAND = 8000.0  # Hz that are held at a time; the sources are found in the lowest
_ENOUGH = 8  # directions of a larger array, unless talkers fill them: more only split the talkers
_GUIDED = 3  # iterations in each higher band
_POLISHES = 2
_SILENT = 0.02  # a source with less of a frame's power than this is only the others' bleed
_BLEED = 0.02  # the variance allowed for that bleed
_BANDS = 4  # the loudness is worked out this many times within a stage's `hertz`
_MAX_STRETCH = 1.5  # of the frames, given more sound


class Task(NamedTuple):
    """What `solve` is to do with an excerpt."""

    rate: float
    rank: int  # the directions that hold signal
    wanted: int | None
    gains: Floats  # by which the excerpt's channels were multiplied
    first: int  # the microphone that serves where the sources have none of their own
    longest: int  # rows of a frame
    threads: int
    lasting: Callable[[], int]  # counts the directions that hold a source
    may_own: bool = True  # whether the sources may turn out to have a microphone each


def solve(x: Array, task: Task, step: Callable[[], object]) -> tuple[Floats, Tracks]:
    """Return the taps [track, channel, lag] for an excerpt [channel, row], and their tracks."""
    if task.rank > _ENOUGH >= (task.wanted or 0):
        taps, tracks = _solve(x, task._replace(rank=_ENOUGH), step)
        if not tracks.own and tracks.talkers < _ENOUGH:
            return taps, tracks
        del taps
    return _solve(x, task, step)


def _solve(x: Array, task: Task, step: Callable[[], object]) -> tuple[Floats, Tracks]:
    rate, k, first, longest, threads = task.rate, task.rank, task.first, task.longest, task.threads

    def bands(size: int) -> list[range]:
        bins, width = size // 2 + 1, math.ceil(BAND / rate * size) + 1
        return [range(low, min(low + width, bins)) for low in range(0, bins, width)]

    size = min(frame_size(rate, x.shape[1], _SHORT.seconds), longest)
    spectra = Spectra(x, rate, size, bands(size)[0], k, threads)
    W = _run(_SHORT, spectra, spectra.unchanged(), step)
    # Heard from afar, a source would need a longer filter than these frames hold.
    near = profiles(spectra.mixing(W)) + CLEARLY * (np.arange(len(x)) == first)
    start = as_taps(Tracks(np.eye(k, dtype=bool), near.argmax(axis=1)).response(spectra, W), size)
    del spectra  # before the next is made

    size = min(frame_size(rate, x.shape[1]), longest)
    lowest, *higher = bands(size)
    spectra = Spectra(x, rate, size, lowest, k, threads)
    W = _run(_LONG, spectra, spectra.demixing(start), step)
    outputs = Outputs(spectra, W, task.gains)
    tracks = outputs.at_own_microphones(task.wanted) if task.may_own else None
    if tracks is None:
        # One source may be wanted out of several, or be all that there is.
        count = outputs.count(task.lasting()) if task.wanted in (None, 1) else task.wanted
        wanted = task.wanted or count
        if count == 1:  # there is nothing to take out
            if task.wanted is None and task.lasting() > 1:
                warn(
                    "all sound comes from one direction, and is left in one track; if it is not "
                    "one talker who moves but two who stand in line, give n_sources (-n)"
                )
            whole = Tracks(np.ones((1, k), bool), np.array([first]), talkers=1)
            return unfiltered(whole.microphones, len(x), 2 * size), whole
        tracks = outputs.at_one_microphone(first, wanted)
        if tracks is None:
            # Too little sound for so many directions: the strongest alone cannot split a talker.
            del spectra, W, start
            return _solve(x, task._replace(rank=wanted, wanted=wanted, may_own=False), step)
    if tracks.own:
        for _ in range(_POLISHES):
            _polish(spectra, W)
    responses = [tracks.response(spectra, W)]

    guide = _guide(spectra, W)
    for band in higher:
        del spectra
        spectra = Spectra(x, rate, size, band, k, threads)
        W = spectra.unchanged()
        for _ in range(_GUIDED):
            spectra.bins.update(W, guide, len(W))
        responses.append(tracks.response(spectra, W))
    del spectra, W, start
    taps = as_taps(np.concatenate(responses), size)
    del responses
    if tracks.own:
        shrink(taps, tracks.microphones, x, rate)
    return taps, tracks


def frame_size(rate: float, length: int, seconds: float = _LONG.seconds) -> int:
    """Return a frame's rows: the less sound there is, the fewer taps it can determine."""
    rows = min(seconds * rate * min(math.sqrt(length / rate / 10), _MAX_STRETCH), length / 8)
    return 16 * int(fft.next_fast_len(max(round(rows / 16), 1), real=True))


def _run(stage: _Stage, spectra: Spectra, W: Array, step: Callable[[], object]) -> Array:
    for iteration in range(1, stage.iterations + 1):
        _iterate(spectra, W, stage)
        if iteration in stage.alignments and W.shape[1] > 1:
            align(spectra, W, search=stage is _SHORT)
        step()
    return W


def _iterate(spectra: Spectra, W: Array, stage: _Stage) -> None:
    """Take one step of AuxIVA, with each source's variance shared only by nearby bins."""
    variance, width = _variance(spectra, W, stage.hertz)
    variance += stage.floor
    spectra.bins.update(W, np.divide(spectra.presence, variance, out=variance), width)


def _polish(spectra: Spectra, W: Array) -> None:
    """Take a step in which all frames count alike for a source that is silent in them.

    Left to itself the likelihood prefers the frames that it cancels best, and so fits one pose
    of a talker who sways. This fits the mean of the poses, by least squares.
    """
    loudness = np.linalg.norm(spectra.mixing(W), axis=2, keepdims=True)
    # Halfway between the recording's spectrum, which a thump could rule, and a flat one.
    loudness /= np.sqrt(np.linalg.norm(loudness, axis=1, keepdims=True)) + 1e-100
    power = spectra.bins.power(W * loudness, len(W)) + np.float32(1e-30)
    share = power / power.sum(axis=1, keepdims=True)
    variance, width = _variance(spectra, W, _LONG.hertz)
    variance *= share**4 / (share**4 + _SILENT**4)
    variance += _BLEED
    spectra.bins.update(W, np.divide(spectra.presence, variance, out=variance), width)


def _variance(spectra: Spectra, W: Array, hertz: float) -> tuple[Array, int]:
    """Return the mean power within ``hertz``, as [band, source, frame], and a band's bins."""
    width = spectra.within(hertz / _BANDS)
    reach = round(spectra.within(hertz) / width)
    # Scaling W makes the sum a mean, and spares a pass over a far larger array.
    power = spectra.bins.power(W / math.sqrt(width * (2 * reach + 1)), width)
    return sum_nearby(power, reach), width


def _guide(spectra: Spectra, W: Array) -> Array:
    """Return each source's inverse variance over the upper half of the band, [1, source, frame].

    Higher bands take it for their own, and so come out in the same order.
    """
    half = -(-len(W) // 2)
    variance = spectra.bins.power(W, half)[-1:] / half
    return spectra.presence / (variance + np.float32(_BLEED))
