"""Wild samples that belong to no source.

A row's distance is its length after whitening by the ordinary rows. A glitch is far out, arrives
and leaves in one step (a blink or a heartbeat rises and falls), and is not explained by a source.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._linalg import eigh
from .._types import Array, Floats
from ..contrasts import LOGCOSH
from ..diagnostics import gaussian
from ..recordings import Block, Recording, Selection
from ..solvers import Settings, solve
from ..statistics import Frame, Moments, square_norms
from ..white_data import WhiteData
from .precision import Glance
from .survey import survey

HARMLESS = 0.1  # share of one direction's variance that far-out rows may hold unexamined
_WILD = 2.0  # times the ordinary rows' reach
_JUMP = 3.0  # times the distance of the row before or after
_FAR = 1e12  # distances are cut here, so that their squares stay finite
_MOST_VALUES = 1 << 20  # in the list of extreme rows
_MOST_SHARE = 0.2  # of the rows: what is more common than this is the signal
_TRIMS = 3


def reach(k: int) -> float:
    """Return the distance within which nearly all ordinary rows of k components lie."""
    return math.sqrt(2 * k + 30)


def _norms(rows: Recording, frame: Frame, matrix: Floats, wide: bool) -> Array:
    parts = [square_norms(block, frame, matrix, wide) for block in rows.selected()]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def heavy(glance: Glance, moments: Moments, K: Floats) -> bool:
    """Return whether far-out rows of the subsample hold enough variance to bend a fit."""
    # Many equal glitches hide each other from the distance, but not from the channel's width.
    if (moments.covariance.diagonal() > (glance.width * moments.frame.scale) ** 2).any():
        return True
    squares = _norms(glance.subsample, moments.frame, K, wide=False)
    far = np.flatnonzero(~(squares <= reach(len(K)) ** 2))
    limit = HARMLESS * len(squares)
    if squares[far].sum() < limit:
        return False
    Z = (glance.subsample.take(far) - moments.frame.centre) * moments.frame.scale @ K.T
    return not np.isfinite(Z).all() or eigh(Z.T @ Z)[0][-1] >= limit


class Ordinary(NamedTuple):
    """The subsample's ordinary rows, and the distance that they define."""

    selection: Selection
    moments: Moments
    K: Floats  # whitens the directions that hold signal
    metric: Floats  # K, then the other directions, in units of their noise
    flat: Array  # the channels that do not vary in these rows

    @classmethod
    def of(cls, glance: Glance) -> Ordinary | None:
        """Trim the subsample: first channel by channel, and then by distance."""
        rows, frame = glance.subsample, glance.frame
        metric = np.diag(1 / np.where(glance.width > 0, glance.width * frame.scale, 1))
        bound, keep, found = reach(len(metric)), None, None
        for _ in range(_TRIMS):
            before, keep = keep, _norms(rows, frame, metric, wide=True) <= bound**2
            if np.array_equal(keep, before) or keep.mean() < 0.5:
                break
            selection = Selection(len(keep), keep)
            moments, _ = survey(rows, selection, glance.frame)
            directions, floors = glance.directions(moments)
            K, flat = directions.whitener(), np.isinf(floors)
            if not len(K):
                break
            noise = directions.axes[: len(flat) - len(K)]
            # Anything at all in a flat channel is far out.
            metric = np.concatenate([K, noise, 1e6 * np.eye(len(flat))[flat]])
            frame, bound = moments.frame, reach(len(K))
            found = cls(selection, moments, K, metric, flat)
        return found

    def wild_share(self, subsample: Recording) -> float:
        """Return the summed variance of the subsample's wild rows; an ordinary source has 1."""
        squares = _norms(subsample, self.moments.frame, self.metric, wide=True)
        with np.errstate(over="ignore"):
            return float(
                squares[~(squares < (_WILD * reach(len(self.K))) ** 2)].sum() / len(squares)
            )


class _Extremes(NamedTuple):
    """Every selected row that is farther out than ``bound``."""

    rows: Array
    distance: Floats
    bound: float

    def bounded(self, most: int) -> _Extremes:
        if len(self.rows) > most:
            self = self._replace(bound=max(self.bound, np.sort(self.distance)[-most - 1]))
        beyond = self.distance > self.bound
        return _Extremes(self.rows[beyond], self.distance[beyond], self.bound)


def _extremes(recording: Recording, selection: Selection, ordinary: Ordinary) -> _Extremes:
    frame, metric, bound = ordinary.moments.frame, ordinary.metric, reach(len(ordinary.K))
    most = max(_MOST_VALUES // len(metric), 1024)

    def one(block: Block) -> _Extremes:
        squares = square_norms(block, frame, metric, wide=True)
        far = ~(squares <= bound**2)
        rows = np.flatnonzero(far if block.keep is None else far & block.keep)
        distance = np.sqrt(np.fmin(squares[rows], _FAR**2))
        return _Extremes(rows + block.start, distance, bound).bounded(most)

    def join(a: _Extremes, b: _Extremes) -> _Extremes:
        rows, distance = np.concatenate([a.rows, b.rows]), np.concatenate([a.distance, b.distance])
        return _Extremes(rows, distance, max(a.bound, b.bound)).bounded(most)

    return recording.reduce(one, selection, join)


def _abrupt(extremes: _Extremes) -> Array:
    """Return the rows of the wild events that begin and end in one step."""
    rows, d, bound = extremes
    if not len(rows):
        return rows
    # Where the sources' own peaks lie beyond the bound, a glitch must stand clear of those.
    near = d[d <= _WILD * bound]
    wild = d > _WILD * (np.median(near) if len(near) > 100 else bound)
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
    return rows[found]


def _electrical(X: Array, Z: Floats, ordinary: Ordinary) -> Array:
    """Mark the rows that hold one code in all channels, or that one live channel explains."""
    M = ordinary.metric
    Y, lengths = Z @ M.T, np.maximum((M * M).sum(axis=0), 1e-300)
    pull = Y @ M / lengths  # the change of each channel alone that best explains a row
    allowed = _WILD * reach(len(ordinary.K)) + 1e-9 * np.linalg.norm(Y, axis=1)
    found = (X == X[:, :1]).all(axis=1)
    for channel in (np.argmax(pull**2 * lengths, axis=1), np.abs(Z).argmax(axis=1)):
        rest = Y - pull[np.arange(len(Y)), channel, None] * M.T[channel]
        found |= (np.linalg.norm(rest, axis=1) < allowed) & ~ordinary.flat[channel]
    return found


def _from_a_source(X: Array, subsample: Recording, ordinary: Ordinary) -> Array:
    """Mark the rows that a source explains, by separating the ordinary rows."""
    selection, moments, K, metric, _ = ordinary
    data = WhiteData(subsample, selection, moments, moments.frame, K, accuracy=1e-4)
    start = np.random.default_rng(0).standard_normal((len(K), len(K)))
    W = solve(data, start, Settings(tol=0.1 / math.sqrt(data.n), max_iter=100)).W
    spare = np.r_[gaussian(data.sums(W, LOGCOSH), data.n), np.ones(len(metric) - len(K), bool)]

    with np.errstate(over="ignore"):
        Z = np.nan_to_num((X - moments.frame.centre) * moments.frame.scale)
    Z /= np.maximum(np.abs(Z).max(axis=1, keepdims=True) / _FAR, 1)
    energy = (Z @ np.concatenate([W @ K, metric[len(K) :]]).T) ** 2
    total, noise = energy.sum(axis=1), (_WILD * reach(len(K))) ** 2 / 2
    electrical = _electrical(X, Z, ordinary)

    # A peak of one component, as a source with very heavy tails has. Where a single channel
    # explains it as well, the component must have other such peaks.
    component = energy[:, : len(K)].argmax(axis=1)
    rest = total - energy[:, : len(K)].max(axis=1)
    error = 0.01 + 2.5 * math.sqrt(len(K) / data.n)  # of a component's direction
    exact = rest < noise
    peaky = np.bincount(component[exact], minlength=len(K)) > 2
    peak = exact | ((rest < noise + error**2 * total) & (~electrical | peaky[component]))

    # A source that is otherwise silent, or lost in noise: its rows recur in no more directions
    # than the other sources leave free, or else leave the other sources as they were.
    others = energy[:, ~spare].sum(axis=1)
    free = others < 0.1 * total
    hidden = free & ~electrical
    if hidden.sum() > 2:
        lines = Z / np.linalg.norm(Z, axis=1, keepdims=True)
        shares, E = eigh(lines[hidden].T @ lines[hidden] / hidden.sum())
        count = min(hidden.sum() // 3, spare[: len(K)].sum() + Z.shape[1] - len(K))
        if count and shares[-count:].sum() > 0.9:
            count = (shares[::-1].cumsum() <= 0.9).sum() + 1
            along = ((lines @ E[:, -count:]) ** 2).sum(axis=1) > 0.9
            return peak | hidden | (free & (along | (others < 4 * noise)))
    return peak | (hidden & (others < noise))


def find(recording: Recording, selection: Selection, glance: Glance, ordinary: Ordinary) -> Array:
    """Return the row numbers of the glitches among the selected rows; this takes a pass."""
    rows = _abrupt(_extremes(recording, selection, ordinary))
    if not 0 < len(rows) < _MOST_SHARE * selection.count():
        return rows[:0]
    return rows[~_from_a_source(recording.take(rows), glance.subsample, ordinary)]
