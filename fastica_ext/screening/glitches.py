"""Wild samples that belong to no source.

A glitch is far out, arrives and leaves in one step (a blink or a heartbeat rises and falls), and is
not explained by a source.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Block, Recording, Selection
from ..sums.blocks import square_norms
from .glance import Glance
from .ordinary import FAR, HARMLESS, WILD, Ordinary, reach
from .passages import by_passage
from .peaks import from_a_fault, from_a_source

_LEAST_ENERGY = HARMLESS / 2  # of an ordinary source's: less does not bend a fit
_JUMP = 3.0  # times the distance of the row before or after
_MOST_VALUES = 1 << 20  # in the list of extreme rows
_MOST_SHARE = 0.2  # of the rows: what is more common than this is the signal


class _Extremes(NamedTuple):
    """Every selected row that is farther out than ``bound``."""

    rows: Array
    distance: Floats
    bound: float

    def bounded(self, most: int) -> _Extremes:
        if len(self.rows) > most:
            self = self._replace(bound=max(self.bound, np.sort(self.distance)[-most - 1]))
        return self.only(self.distance > self.bound)

    def only(self, chosen: Array) -> _Extremes:
        return _Extremes(self.rows[chosen], self.distance[chosen], self.bound)


def _extremes(recording: Recording, selection: Selection, ordinary: Ordinary) -> _Extremes:
    frame, metric, bound = ordinary.moments.frame, ordinary.metric, reach(len(ordinary.K))
    most = max(_MOST_VALUES // len(metric), 1024)

    def one(block: Block) -> _Extremes:
        squares = square_norms(block, frame, metric, wide=True)
        far = ~(squares <= bound**2)
        rows = np.flatnonzero(far if block.keep is None else far & block.keep)
        distance = np.sqrt(np.fmin(squares[rows], FAR**2))
        return _Extremes(rows + block.start, distance, bound).bounded(most)

    def join(a: _Extremes, b: _Extremes) -> _Extremes:
        rows, distance = np.concatenate([a.rows, b.rows]), np.concatenate([a.distance, b.distance])
        return _Extremes(rows, distance, max(a.bound, b.bound)).bounded(most)

    return recording.reduce(one, selection, join)


def _abrupt(extremes: _Extremes) -> Array:
    """Mark the rows of the wild events that begin and end in one step."""
    rows, d, bound = extremes
    if not len(rows):
        return np.zeros(0, bool)
    # Where the sources' own peaks lie beyond the bound, a glitch must stand clear of those.
    near = d[d <= WILD * bound]
    wild = d > WILD * (np.median(near) if len(near) > 100 else bound)
    # A row that is not on the list is within the bound.
    touches = rows[1:] == rows[:-1] + 1
    before = np.r_[0, np.where(touches, d[:-1], 0)]
    after = np.r_[np.where(touches, d[1:], 0), 0]
    # An event runs from a step up to the last step down in the same stretch of wild rows.
    found = np.zeros(len(rows), bool)
    stretch = np.cumsum(~(wild & np.r_[False, touches & wild[:-1]]))
    ups, downs = (
        np.flatnonzero(wild & (d > _JUMP * before)),
        np.flatnonzero(wild & (d > _JUMP * after)),
    )
    last_down = dict(zip(stretch[downs], downs, strict=True))
    for first in ups:
        last = last_down.get(stretch[first], -1)
        if last < first or found[first]:
            continue
        # A smooth peak can also leave the bound in one step, but then goes on rising.
        edge = min(d[first], d[last])
        found[first : last + 1] = edge > min(d[first : last + 1].max() / 2, 10 * bound)
    return found


def _unexplained(
    recording: Recording, far: _Extremes, suspect: Array, n: int, glance: Glance, ordinary: Ordinary
) -> Array:
    """Return the ``suspect`` rows that no source explains, if they matter among ``n`` rows."""
    rows, energy = far.rows[suspect], far.distance[suspect] ** 2
    if energy.sum() < _LEAST_ENERGY * n or len(rows) > _MOST_SHARE * n:
        return rows[:0]
    X = recording.take(rows)
    electrical = from_a_fault(X, ordinary)
    sound, alien = by_passage(X, rows, electrical, far.rows, far.distance, n, ordinary)
    if not (sound | alien).all():
        alien |= ~sound & ~from_a_source(X, electrical, glance.subsample, ordinary)
    return rows[alien] if energy[alien].sum() >= _LEAST_ENERGY * n else rows[:0]


def in_subsample(glance: Glance, ordinary: Ordinary, judge: bool) -> bool:
    """Return whether the subsample has wild rows that matter; to ``judge`` them takes a fit."""
    subsample, n = glance.subsample, glance.subsample.shape[0]
    extremes = _extremes(subsample, Selection(n), ordinary)
    wild = extremes.distance > WILD * reach(len(ordinary.K))
    if (extremes.distance[wild] ** 2).sum() < _LEAST_ENERGY * n:
        return False
    return not judge or len(_unexplained(subsample, extremes, wild, n, glance, ordinary)) > 0


def find(recording: Recording, selection: Selection, glance: Glance, ordinary: Ordinary) -> Array:
    """Return the row numbers of the glitches among the selected rows; this takes a pass."""
    extremes = _extremes(recording, selection, ordinary)
    return _unexplained(recording, extremes, _abrupt(extremes), selection.count(), glance, ordinary)
