"""Rows that are far from the ordinary ones, and are no peak of one source.

Independent sources seldom jump at once, so a far row that no single source explains is suspect.
But real sources do so now and then: a heartbeat fills three components. Only size tells such
events from damage. So the farther the rows are, the less proof they need.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._base.linalg import eigh
from ..._base.types import Array, Floats
from ..judge import QUICK, ROWS_PER_COMPONENT, THOROUGH, largest_margin, rough_unmixing
from ..projection import Projection
from ..statistics import Statistics
from .candidates import LEAST_MARGIN, STRONG_MARGIN, Candidate
from .inliers import Inliers
from .peaks import FarRule, may_peak
from .repeated_values import rare_codes
from .sample import HARMLESS, Sample, fill_a_direction, radius_squared

# Sizes are in units of an ordinary row's distance.
_WILD = 15  # heartbeats, blinks and knocked-out genes stay under this size
_EVEN_ODDS = 30  # the size at which the margin is 1; galaxies in a picture come near to it
_STEEPNESS = 3  # of the margin's fall with size
_MOST_MARGIN = 15  # heartbeats gain up to 8 times the dependence

_RECURRING_ROWS = 30  # along one direction: fewer are accidents, and more may be a source
_RECURRING_SHARE = 0.5  # of the suspects: with less, that direction does not speak for them
_RECURRING_MARGIN = 4  # stimulation pulses cost real EEG up to 2.5 times its dependence

_TAIL_SHARE = 0.3  # of the far rows, left at twice the distance: most real tails keep 0.2 or less
_CLUSTER_SHARE = 0.65  # the same at √2 times the distance, for faults that are all of one size
_TAIL_ENERGY = 0.3  # of a direction's variance: the last few rows of any tail stand apart by luck
_UNSEEN_RANK = 1e-4  # of the largest: a direction that far rows fill less is still empty
_LONE = 1 - HARMLESS  # of a direction's variance, in a single row: no source is left in the rest
_BARELY_FAR = 2  # times the radius: a fault with many rows within this goes on below the radius
_MOST_DIRECTIONS = 64  # of far rows, that lesser ones are compared with
_LEAST_ROWS, _ROWS_PER_SOURCE = 2048, 96  # for a quick look at the inliers' sources


def far_rows(
    stats: Statistics, sample: Sample, only_wild: bool, damaged: bool
) -> Iterator[Candidate]:
    """Yield those that need no trial, then the wild ones, and then all.

    In a recording that is known to be ``damaged``, a mere tail may be the rest of a fault, and
    even an unpromising trial is worth its time.
    """
    inliers = Inliers.of(stats, sample)
    if inliers is None:
        return
    far = _FarRows(stats, sample, inliers)
    if not len(far.sizes) or not (damaged or far.stand_apart()):
        return
    if only_wild and far.sizes.max() < _WILD:
        return
    yield from rare_codes(stats.summary, far.sample.rows, far.sizes > _WILD)
    if far.quick_unmixing is None:
        return
    if far.sizes.max() >= _WILD:
        yield from far.lone()
        yield from far.wild()
    if not only_wild and (damaged or far.could_be_convicted()):
        yield from far.all()


class _FarRows:
    """The rows of a sample that lie beyond the inliers' radius."""

    def __init__(self, stats: Statistics, sample: Sample, inliers: Inliers) -> None:
        self._stats, self._whole, self._inliers = stats, sample, inliers
        squares = inliers.metric.squares(sample.rows)
        self._is_far = squares > radius_squared(inliers.n_live)
        self._squares = squares[self._is_far]
        self.sample = sample.part(self._is_far)
        self.sizes = np.sqrt(self._squares / inliers.ordinary_square)

    def stand_apart(self) -> bool:
        """Return whether they are more than a tail: at some distance they hardly thin out."""
        # By octaves of the square, of which two double the distance.
        octaves = np.log2(self._squares / radius_squared(self._inliers.n_live)).astype(int)

        def beyond_each(amounts: Floats) -> Floats:
            return np.bincount(octaves, amounts)[::-1].cumsum()[::-1]

        counts = beyond_each(self.sample.weights)
        energies = beyond_each(self.sample.weights * self._squares) / len(self._is_far)
        matter = energies >= _TAIL_ENERGY
        by_one = (counts[1:] >= _CLUSTER_SHARE * counts[:-1]) & matter[:-1]
        by_two = (counts[2:] >= _TAIL_SHARE * counts[:-2]) & matter[:-2]
        return bool(by_one.any() or by_two.any())

    @cached_property
    def quick_unmixing(self) -> Floats | None:
        """A quick fit of the inliers; None if they are too few."""
        k = self._inliers.n_live
        if self._near.shape[1] < ROWS_PER_COMPONENT * k:
            return None
        W = rough_unmixing(self._near, QUICK)
        return W if len(W) == k else None

    def could_be_convicted(self) -> bool:
        """Return whether the inliers' sources are independent enough to win any trial."""
        assert self.quick_unmixing is not None
        least_margin = self._margin(min(self.sizes.max(), _WILD), recurs=False)
        return least_margin < largest_margin(self.quick_unmixing @ self._near)

    @cached_property
    def _rule(self) -> FarRule:
        """The rule for all suspects. A wrong source would pass a fault for its peaks."""
        near = self._inliers.metric(self._whole.rows[~self._is_far])[: self._inliers.n_live]
        W = rough_unmixing(near, THOROUGH)
        sources = self._without_unseen_sources(self._inliers.metric).then(W)
        return FarRule(sources, near.shape[1], may_peak(W @ near))

    def _without_unseen_sources(self, metric: Projection) -> Projection:
        """Return the inliers' directions, less what goes with the directions that they lack.

        A source that is mostly at rest, such as a rare flag, shows only there.
        """
        k = self._inliers.n_live
        Z = metric(self.sample.rows)
        seen, unseen = Z[:k], Z[k:]
        has_unseen = np.square(unseen).sum(axis=0) > radius_squared(k)
        if not has_unseen.any():
            return metric.then(np.eye(k, len(Z)))
        effects = np.linalg.lstsq(unseen.T[has_unseen], seen.T[has_unseen], _UNSEEN_RANK)[0].T
        return metric.then(np.hstack([np.eye(k), -effects]))

    def lone(self) -> Iterator[Candidate]:
        """Yield wild rows that have a direction each to themselves, and no tail to belong to."""
        white, n_rows = self._stats.white, self._stats.n_rows
        is_lone = white.squares(self.sample.rows) > _LONE * n_rows
        if not is_lone.any() or self.sizes[is_lone].min() < _WILD:
            return
        Z = white(self.sample.rows)
        # Along each one's direction: how many times it is the size of the next largest row.
        next_largest = np.abs(Z[:, is_lone].T @ Z[:, ~is_lone]).max(axis=1, initial=0)
        is_in_a_tail = ~self._suspected[is_lone] & (_WILD**2 * next_largest > n_rows)
        if (_WILD * next_largest < n_rows).all() and not is_in_a_tail.any():
            yield Candidate(lambda X: white.squares(X) > _LONE * n_rows, margin=None)

    def wild(self) -> Iterator[Candidate]:
        """Yield the suspects that are wild."""
        rule = replace(self._rule, least_square=_WILD**2 * self._inliers.ordinary_square)
        yield from self._candidates(rule, math.inf)

    def all(self) -> Iterator[Candidate]:
        """Yield all suspects."""
        for candidate in self._candidates(self._rule, _WILD):
            yield candidate._replace(may_be_a_source=True)

    def _candidates(self, rule: FarRule, most_size: float) -> Iterator[Candidate]:
        """Yield the forms of a rule whose rows could bend the fit, each with its margin."""
        for form, recurs in self._forms(rule):
            marked = form.marks(self._Y)
            if self._could_bend(marked):
                size = min(self.sizes[marked].max(), most_size)
                form = self._following_trails(form, marked)
                yield Candidate(form, self._margin(size, recurs), recurs=recurs)

    def _margin(self, size: float, recurs: bool) -> float:
        """Return the proof that suspects need, of which the largest has this size."""
        margin = min(max((_EVEN_ODDS / size) ** _STEEPNESS, LEAST_MARGIN), _MOST_MARGIN)
        if recurs:
            margin = max(margin, _RECURRING_MARGIN)
        else:
            margin = min(margin, self._stats.recording.sensors.outlier_margin)
        if self._stats.summary.is_discrete:
            margin = max(margin, STRONG_MARGIN)
        return margin

    def _forms(self, rule: FarRule) -> Iterator[tuple[FarRule, bool]]:
        """Yield forms of a rule, and whether most of their rows recur along one direction.

        Such rows cost one component, which then removes them, so the others are tried first.
        """
        Y = self._Y[:, rule.marks(self._Y)]
        if Y.shape[1] >= _RECURRING_ROWS:
            directions = Y / np.linalg.norm(Y, axis=0)
            commonest = eigh(directions @ directions.T)[1][:, -1:]
            n_along = np.count_nonzero(rule.lie_along(commonest, Y))
            if n_along >= max(_RECURRING_ROWS, _RECURRING_SHARE * Y.shape[1]):
                yield replace(rule, spared=commonest), False
                yield rule, True
                return
        yield rule, False

    def _following_trails(self, rule: FarRule, marked: Array) -> FarRule:
        """Return the rule with the lesser rows of the same faults, if there are many of them."""
        farthest = np.argsort(self._squares[marked])[np.count_nonzero(marked) // 2 :]
        Y = self._Y[:, marked][:, farthest[:: math.ceil(len(farthest) / _MOST_DIRECTIONS)]]
        directions = Y / np.linalg.norm(Y, axis=0)
        is_barely_far = self._squares < _BARELY_FAR**2 * radius_squared(len(Y))
        trail = is_barely_far & rule.lie_along(directions, self._Y)
        share = self._squares[trail] @ self.sample.weights[trail] / len(self._is_far)
        return replace(rule, fading=directions) if share > HARMLESS else rule

    def _could_bend(self, marked: Array) -> bool:
        if not marked.any():
            return False
        Z = self._stats.white.about(self.sample.centre)(self.sample.part(marked).shrunk())
        return fill_a_direction(Z, HARMLESS * len(self._is_far))

    @cached_property
    def _near(self) -> Floats:
        """Some of the other rows, whitened, as ``[direction, row]``."""
        k, near = self._inliers.n_live, np.flatnonzero(~self._is_far)
        step = max(len(near) // max(_LEAST_ROWS, _ROWS_PER_SOURCE * k), 1)
        return self._inliers.metric(self._whole.rows[near[::step]])[:k]

    @cached_property
    def _Y(self) -> Floats:
        """The far rows as ``[source, row]``."""
        return self._rule.sources(self.sample.rows)

    @cached_property
    def _suspected(self) -> Array:
        return self._rule.marks(self._Y)
