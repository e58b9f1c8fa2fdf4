"""Stretches in which every channel holds still: digital silence, padding and dropouts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from ..recordings import Block, Recording, Selection
from ..recordings.selection import Piece
from ..sums.moments import Standardizer, moment_sums
from .statistics import Statistics

_LONGER = 4  # octaves above a recording's usual run; chance does not make runs 16 times as long
SHORTEST_SILENCE = 1 << _LONGER  # rows, in a recording whose rows usually differ
_USUAL_SHARE = 0.1  # runs of some length are usual if this share of all runs is as long
_PADDED_ENDS = 2  # runs that say nothing of what is usual


class _Run(NamedTuple):
    start: int
    stop: int
    row: list[float]  # its values


class _Found(NamedTuple):
    """The silence within a block, and the runs at its two ends, which may go on in the next."""

    silent: list[Piece]
    ends: list[_Run]


def without_silence(stats: Statistics) -> Statistics:
    """Return the statistics of the rows that are not silence."""
    if stats.run_lengths is None:
        return stats
    selection = sounding(stats.recording, stats.selection, stats.run_lengths)
    if selection is stats.selection:
        return stats
    heard = stats.narrowed(selection, as_silence=True)
    # Sorting a table brings equal rows together, and they are no pause.
    return stats if heard.summary.sorted_table() else heard


def sounding(recording: Recording, selection: Selection, run_lengths: Floats) -> Selection:
    """Return the selection less the runs of equal rows that are far longer than usual.

    In a recording that holds still all the time, such as mixed square waves, none is.
    """
    as_long = run_lengths[::-1].cumsum()[::-1]  # the runs in each octave of length, or above it
    n_runs = as_long[0]
    usual_octave = int(np.count_nonzero(as_long[1:] > _USUAL_SHARE * n_runs + _PADDED_ENDS))
    if not as_long[usual_octave + _LONGER] or n_runs <= _PADDED_ENDS:
        return selection
    shortest = SHORTEST_SILENCE << usual_octave

    blocks = recording.reduce(lambda block: [_silence_in(block, shortest)])
    across_blocks = _joined([run for block in blocks for run in block.ends])
    gaps = [(run.start, run.stop) for run in across_blocks if run.stop - run.start >= shortest]
    if gaps:
        selection = selection.without(np.array(gaps))
    return selection.struck_out([piece for block in blocks for piece in block.silent])


def _silence_in(block: Block, shortest: int) -> _Found:
    n_rows, n_channels = block.samples.shape
    repeats = np.zeros(n_rows, np.uint8)
    moment_sums(block, Standardizer.identity(n_channels), repeats)
    edges = np.append(np.flatnonzero(repeats == 0), n_rows)
    lengths = np.diff(edges)
    silent = np.repeat(lengths >= shortest, lengths)
    ends = []
    for run in sorted({0, len(lengths) - 1}):
        start, stop = edges[run], edges[run + 1]
        ends.append(_Run(block.start + start, block.start + stop, block.samples[start].tolist()))
    return _Found(Selection.packed(block.start, silent), ends)


def _joined(runs: list[_Run]) -> list[_Run]:
    """Return the runs, with those that go on from one block into the next made one."""
    joined = runs[:1]
    for run in runs[1:]:
        last = joined[-1]
        if last.stop == run.start and last.row == run.row:
            joined[-1] = last._replace(stop=run.stop)
        else:
            joined.append(run)
    return joined
