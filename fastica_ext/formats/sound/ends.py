"""The outputs before the last file has started, and after the first has ended.

A fit needs all its microphones. With silence in place of one, it would colour what the others
hear, and put their sound into the missing one's track. So it is applied only where all files run.
Elsewhere each output is a weighted sum of the microphones that remain, with a crossfade at every
file's start and end.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ..._base.types import Array, Floats
from ..._models import Model
from ...recordings import Recording
from ...recordings.saving import Blocks
from ...recordings.subset import Window
from ...rooms.checks import check_finite
from ...rooms.filtering import RoomFilter
from .reading import AudioRecording
from .recorders import channel_spans, shared_part

FADE_SECONDS = 0.02  # a period of 50 Hz, so that even a bass note is joined without a click

_STEP_ROWS = 1 << 16  # at a time, at the most
_BYTES_PER_SAMPLE = 48  # for its float64 copies, as input and as output
_INDEPENDENT = 1e-4  # of the largest singular value: a smaller one is the rounding of 16 bits


class _Join(NamedTuple):
    """A row at which a file starts or ends."""

    row: int
    side: int  # -1 if the file is missing before it, and +1 if from it on
    weights: Floats  # [output, channel] on that side


def sources_throughout(fit: Any, recording: Recording, dtype: np.dtype[Any]) -> Blocks:
    """Yield ``(first row, sources)`` for all of a recording, whose files may differ in span."""
    weights = _room_weights if isinstance(fit, RoomFilter) else _instant_weights

    def separated(part: Recording) -> Any:
        return fit.blocks(part, dtype)

    return _throughout(recording, separated, partial(weights, fit), fit.mean, dtype)


def channels_throughout(fit: Model, recording: Recording, sources: Sequence[int]) -> Blocks:
    """Yield ``(first row, channels)``: less these sources where all files run, else unchanged."""
    without = partial(fit.blocks_without, sources=sources)
    no_offset = np.zeros(recording.shape[1])
    return _throughout(recording, without, np.diag, no_offset, recording.result_dtype)


def _room_weights(fit: RoomFilter, running: Array) -> Floats:
    """Pass each running microphone to the first source that is heard at it.

    If there is none, the first source gets the running microphone that its filter draws on most.
    """
    energy = (fit.taps**2).sum(axis=2)
    # Some saved filters do not name their microphones.
    heard_at = fit.microphones or energy.argmax(axis=1)
    microphones, sources = np.unique(heard_at, return_index=True)
    weights = np.zeros(energy.shape)
    weights[sources, microphones] = running[microphones]
    if not weights.any():
        weights[0, np.where(running, energy[0], -1).argmax()] = 1
    return weights


def _instant_weights(fit: Any, running: Array) -> Floats:
    """Unmix as many sources as the running channels can tell apart, and leave the rest silent.

    This is exact if the rest have stopped. If they go on, they are heard in the chosen ones.
    """
    A = fit.mixing[running]
    # A source is chosen for being loud in these channels, and for being heard mostly in them.
    shares = np.linalg.norm(A, axis=0) / np.linalg.norm(fit.mixing, axis=0)
    _, order = linalg.qr(A * shares, mode="r", pivoting=True)
    chosen = order[: np.linalg.matrix_rank(A, _INDEPENDENT * np.linalg.norm(A, 2))]
    weights = np.zeros(fit.unmixing.shape)
    weights[np.ix_(chosen, running)] = np.linalg.pinv(A[:, chosen])
    return weights


def _throughout(
    recording: Recording,
    apply_fit: Callable[[Recording], Blocks],
    weights_for: Callable[[Array], Floats],
    mean: Floats,
    dtype: np.dtype[Any],
) -> Iterator[tuple[int, Array]]:
    """Yield the fit's blocks where all files run, and ``weights_for(running) @ (x - mean)`` around.

    The fades lie within the files, so nothing is heard of the step at which one stops.
    """
    shared = shared_part(recording)
    if not (isinstance(shared, Window) and isinstance(recording, AudioRecording)):
        yield from apply_fit(recording)
        return
    n_rows, n_channels = recording.shape
    joins = _joins(recording, weights_for)
    n_outputs = len(joins[0].weights)
    fade = max(round(FADE_SECONDS * recording.rate), 1)
    step = min(recording.resources.count("block", _BYTES_PER_SAMPLE * n_channels), _STEP_ROWS)

    def silence(start: int, stop: int) -> Iterator[tuple[int, Array]]:
        for first in range(start, stop, step):
            yield first, np.zeros((min(step, stop - first), n_outputs), dtype, "F")

    def blend(start: int, outputs: Array) -> None:
        rows = np.arange(start, start + len(outputs))
        samples = recording.take(rows)
        check_finite(samples, recording)
        centred = samples * recording.unit - mean
        for row, side, weights in joins:
            beyond = side * (rows + 0.5 - row)
            if beyond.max() > -fade:
                share = np.cos(np.pi / 2 * np.clip(beyond / fade, -1, 0))[:, None] ** 2
                outputs[:] = (1 - share) * outputs + share * (centred @ weights.T)

    # Between these rows, the fit's outputs stay as they are.
    first_whole = shared.start + fade if shared.start else 0
    last_whole = shared.stop - fade if shared.stop < n_rows else n_rows
    fitted = ((shared.start + start, block) for start, block in apply_fit(shared))
    for start, block in chain(silence(0, shared.start), fitted, silence(shared.stop, n_rows)):
        for first in range(start, start + len(block), step):
            part = block[first - start :][:step]
            if first < first_whole or first + len(part) > last_whole:
                blend(first, part)
        yield start, block


def _joins(recording: AudioRecording, weights_for: Callable[[Array], Floats]) -> list[_Join]:
    """Return the joins on either side from the shared part outwards, so that the outer ones win."""
    starts, stops = channel_spans(recording).T
    late = np.unique(starts[starts > 0])[::-1]
    early = np.unique(stops[stops < recording.shape[0]])
    joins = [_Join(row, -1, weights_for(starts < row)) for row in late]
    return joins + [_Join(row, +1, weights_for(stops > row)) for row in early]
