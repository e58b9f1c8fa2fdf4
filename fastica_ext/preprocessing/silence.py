"""Stretches in which every channel holds still: digital silence, padding and dropouts."""

from __future__ import annotations

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Block, Recording, Selection
from ..sums.moments import Frame, moment_sums

OCTAVES = 64  # of run length: all that a row number can count
_LONGER = 4  # octaves above a recording's usual run; chance does not make runs 16 times as long


def _runs(same: Array) -> Array:
    """Return ``[start, stop)`` of the runs of equal rows, from marks on all but their first."""
    marked = np.flatnonzero(same.view(bool))
    apart = np.diff(marked, prepend=-2, append=len(same) + 1) > 1
    return np.column_stack([marked[apart[:-1]] - 1, marked[apart[1:]] + 1])


def census(same: Array) -> Floats:
    """Count a block's runs by octaves of length; one at its edge may be half of a longer one."""
    start, stop = _runs(same).T
    octave = np.log2(stop - start).astype(int) + ((start == 0) | (stop == len(same)))
    return np.bincount(octave, minlength=OCTAVES).astype(float)


def sounding(recording: Recording, selection: Selection, runs: Floats) -> Selection:
    """Return the selection less the runs that are far longer than nine in ten of all ``runs``.

    In a recording that holds still all the time, such as mixed square waves, none is.
    """
    longer = runs[::-1].cumsum()[::-1]
    usual = np.count_nonzero(longer[1:] > longer[0] / 10 + 2)  # padding at both ends apart
    if not longer[usual + _LONGER] or longer[0] < 3:
        return selection
    least, k = 1 << int(usual + _LONGER), recording.shape[1]

    def one(block: Block) -> list[tuple[list, list]]:  # type: ignore[type-arg]
        X, n = block.samples, len(block.samples)
        moment_sums(block, Frame(np.zeros(k), np.ones(k)), same := np.zeros(n, np.uint8))
        edges = np.append(np.flatnonzero(same == 0), n)
        marks = np.repeat(np.diff(edges) >= least, np.diff(edges))
        outer = sorted({(*edges[:2],), (*edges[-2:],)})  # these runs may go on in another block
        ends = [(block.start + a, block.start + b, X[a].tolist()) for a, b in outer]
        return [(Selection.packed(block.start, marks), ends)]

    pieces, joined = [], [(0, 0, None)]
    for marks, ends in recording.reduce(one):
        pieces += marks
        for start, stop, row in ends:
            goes_on = joined[-1][1:] == (start, row)
            joined.append((joined.pop()[0] if goes_on else start, stop, row))
    gaps = [(start, stop) for start, stop, _ in joined if stop - start >= least]
    return (selection.without(np.array(gaps)) if gaps else selection).struck_out(pieces)
