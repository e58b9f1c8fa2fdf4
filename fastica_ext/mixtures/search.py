"""Find the models in an excerpt, by classification EM (Celeux and Govaert 1992).

The search begins with one model, and adds one at a time by splitting another. Some rows are held
out of all fits. A split is kept if those gain by it more than the sources' own rhythms explain, or
if they need both its models; so none is a twin.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats
from ..recordings import ArrayRecording, Selection
from .blocks import best_switching
from .member import Member
from .rhythms import RHYTHMIC, correlation_times, surrogate
from .splitting import splits
from .timeline import SHORTEST_BLOCK, Switching, Timeline

_HELD_OUT = 8  # one row in so many
_HELD_OUT_RUNS = 64  # so that one of them meets a model that holds for 2% of the time
_ROWS_PER_COMPONENT = 10  # with fewer, a model counts as empty
_LEAST_ROWS = 100  # that show a density
STEPS = 8  # of each model in a round: two fits of its densities
# Where they are cheap. A density with sharp edges takes so many, and until it has had them, any
# split gains by its further steps alone.
_MOST_STEPS = 32
_ROUNDS = 12
_SETTLED = 0.02  # of a model's rows: if no more have changed, another round would change little
_NEW_ROWS = 0.15  # of a model's rows: if more have changed, it may be in the wrong basin
_CLEAR_GAIN = 5.0  # nats over independent held-out rows, which a needless model seldom gains
_CHEAP = 1 << 24  # rows × components², which are fitted in a few hundredths of a second
# Nats, and more for each component: a row's own model is seldom so far behind by chance.
_STRAY, _STRAY_PER_COMPONENT = 8.0, 0.2
_MISSED = 1.0  # nats for each of its rows: a model without which they lose more has no twin
# Correlated rows overrate their evidence. So a change counts for as many times its cost as rows
# are worth one independent row, up to this.
_MOST_CAUTION = 5
_ALL = slice(None)
# Times the gain in a surrogate, which is only one draw of the sources' phases.
_RHYTHM_MARGIN = 1.25
_RECURRING = 4  # further changes: a rhythm comes and goes at least twice


class State(NamedTuple):
    """Some models, and the rows that each has."""

    members: list[Member]
    scores: Floats  # [model, row]
    switching: Switching
    timeline: Timeline


class Search:
    """The search in the whitened rows of ``excerpt``, with a given ``block`` or the best one."""

    def __init__(
        self,
        excerpt: ArrayRecording,
        block: int | None,
        rng: np.random.Generator,
        observe: Callable[[Floats, float], None] | None,
    ) -> None:
        self._excerpt, self._block, self._rng, self._observe = excerpt, block, rng, observe
        n_rows, k = excerpt.shape
        parts = np.arange(n_rows) * (_HELD_OUT * _HELD_OUT_RUNS) // n_rows
        self._held_out = parts % _HELD_OUT == _HELD_OUT // 2
        self._least_rows = least_rows(k)
        self._caution = 1.0
        self.overfitted = False  # whether a model was added that held-out rows did not gain by

    def single(self) -> State:
        """Return one model of all rows."""
        n_rows, k = self._excerpt.shape
        start = self._rng.standard_normal((k, k))
        member = self._fitted(np.ones(n_rows, bool), start, afresh=True)
        switching = Switching(self._block or SHORTEST_BLOCK, n_rows)
        scores = member.scorer(self._excerpt.samples)[None]
        return State([member], scores, switching, Timeline.of(np.zeros(n_rows, np.int64)))

    def grown(self, state: State, n_models: int) -> State:
        """Return up to ``n_models`` models."""
        self._caution = min(self._correlation_time(state.members[0]), _MOST_CAUTION)
        for _ in range(3 * n_models):  # a split may make another model needless, and so add none
            if len(state.members) == n_models:
                break
            better = self._with_one_more(state)
            if better is None:
                break
            fewer = self._without_a_twin(better)
            state = better if fewer is None or self._is_better(better, fewer) else fewer
        state = self._polished(state)
        # A split also gains where it only mends a poor fit, so compare again with polished ones.
        while (fewer := self._without_a_twin(state)) is not None:
            fewer = self._polished(fewer)
            if self._is_better(state, fewer):
                break
            state = fewer
        return state

    def held_out(self, state: State) -> float:
        """Return the mean log-likelihood of the rows that no model was fitted to."""
        switching = state.switching.for_likelihood()
        timeline = switching.timeline(state.scores)
        own, cost = timeline.own(state.scores), switching.cost(timeline, len(state.members))
        return float(own[self._held_out].mean()) - cost / len(own)

    def _polished(self, state: State) -> State:
        """Go through one more round, as even a few rows of another model lower the likelihood.

        A model that has come to its rows by small steps may have left some sources mixed. So
        it starts afresh if that shows and, where that is cheap, competes with a new start anyway.
        """
        labels, k = self._labels(state.scores, state.timeline), self._excerpt.shape[1]
        members = []
        for i, member in enumerate(state.members):
            fits = [self._fitted(labels == i, member.W, afresh=member.is_mixed())]
            if self._is_cheap(member):
                start = self._rng.standard_normal((k, k))
                fits.append(self._fitted(labels == i, start, afresh=True))
            Z = self._excerpt.samples[labels == i]
            members.append(fits[np.argmax([fit.scorer(Z).sum() for fit in fits])])
        return self._settled(members, state.switching.dwell)

    def _is_cheap(self, member: Member) -> bool:
        return member.n_rows * self._excerpt.shape[1] ** 2 <= _CHEAP

    def _labels(self, scores: Floats, timeline: Timeline) -> Array:
        """Return the model that each row is to be fitted by, or -1 for none."""
        return np.where(strays(scores, timeline, self._excerpt.shape[1]), -1, timeline.labels())

    def _merit(self, state: State, rows: Array | slice) -> float:
        """Return the log-likelihood of some rows, less their share of the changes' cost."""
        own = state.timeline.own(state.scores)
        cost = self._caution * state.switching.cost(state.timeline, len(state.members))
        return float((own[rows] - cost / len(own)).sum())

    def _with_one_more(self, state: State) -> State | None:
        """Try each model's most promising split, and only if none gains, its next.

        A rhythm may look more promising than a true change that gains far more. So a model that has
        one tries two splits at a time, where that is cheap.

        With many weights and few rows, two models that clearly differ may still predict worse than
        one. They are what was asked for, and are returned if there is nothing better.
        """
        labels = state.timeline.labels()
        waiting = [self._splits(member, labels == i) for i, member in enumerate(state.members)]
        counts = [2 if self._is_cheap(m) and self._has_rhythm(m) else 1 for m in state.members]
        distinct = []
        while any(waiting):
            trials = []
            for i, (each, count) in enumerate(zip(waiting, counts, strict=True)):
                trials += [self._split(state, i, second) for second in each[:count]]
                del each[:count]
            trials.sort(key=lambda trial: -self._merit(trial, _ALL))
            for trial in trials:
                if self._is_better(trial, state):
                    return trial
            if self._is_overfitted(trials[0], state):
                distinct.append(trials[0])
        if not distinct:
            return None
        self.overfitted = True
        return max(distinct, key=self.held_out)

    def _is_overfitted(self, state: State, rival: State) -> bool:
        """Return whether it has a further, distinct mixing, and yet predicts worse."""
        return (
            len(state.members) > len(rival.members)
            and self.held_out(state) < self.held_out(rival)
            and self._losses(state).min() > _MISSED
            and self._gain(state, rival) > self._by_rhythms(state, rival)
        )

    def _losses(self, state: State) -> Floats:
        """Return the nats that each model's held-out rows would lose without it, on average."""
        labels, own = state.timeline.labels(), state.timeline.own(state.scores)
        losses = np.zeros(len(state.members))
        for model in np.unique(labels[self._held_out]):
            others = np.delete(state.scores, model, axis=0)
            loss = own - state.switching.timeline(others).own(others)
            losses[model] = loss[self._held_out & (labels == model)].mean()
        return losses

    def _splits(self, member: Member, own: Array) -> list[Array]:
        unmixing = (member.W / member.std[:, None]).astype(np.float32)
        Y = self._excerpt.samples[own] @ unmixing.T
        Y -= unmixing @ member.mean
        return splits(Y, 2 * self._least_rows, self._rng)

    def _split(self, state: State, model: int, second: Array) -> State:
        """Give part of a model's rows to a new one."""
        labels = state.timeline.labels()
        labels[np.flatnonzero(labels == model)[second]] = len(state.members)
        members = list(state.members)
        members.append(self._fitted(labels == len(members), members[model].W, afresh=True))
        members[model] = self._fitted(labels == model, members[model].W, afresh=True)
        return self._settled(members, len(labels) / len(Timeline.of(labels).models))

    def _without_a_twin(self, state: State) -> State | None:
        """Leave out the model that is missed least; None if each is plainly needed."""
        if len(state.members) == 1:
            return None
        losses = self._losses(state)
        spare = losses.argmin()
        if losses[spare] > _MISSED:
            return None
        members = [member for i, member in enumerate(state.members) if i != spare]
        return self._settled(members, state.switching.dwell)

    def _is_better(self, state: State, rival: State) -> bool:
        """Return whether held-out rows clearly gain, and by more than the sources' rhythms."""
        gain = self._gain(state, rival, self._held_out)
        by_chance = _CLEAR_GAIN * max(map(self._correlation_time, rival.members))
        return gain > by_chance and gain > by_chance + self._by_rhythms(state, rival) / _HELD_OUT

    def _by_rhythms(self, state: State, rival: State) -> float:
        """Return the most that all rows would gain if the rival's mixings were the true ones."""
        recurs = len(state.timeline.changes) - len(rival.timeline.changes) >= _RECURRING
        if not (recurs and any(map(self._has_rhythm, rival.members))):
            return 0.0
        Z = surrogate(self._excerpt.samples, rival.members, rival.timeline)
        return _RHYTHM_MARGIN * self._gain(_applied(state, Z), _applied(rival, Z))

    def _gain(self, state: State, rival: State, rows: Array | slice = _ALL) -> float:
        return self._merit(state, rows) - self._merit(rival, rows)

    def _has_rhythm(self, member: Member) -> bool:
        return self._correlation_time(member) > RHYTHMIC

    def _correlation_time(self, member: Member) -> float:
        """Return the rows that are worth one independent row, for a model's most regular source."""
        return float(correlation_times(self._excerpt.samples, member).max())

    def _settled(self, members: list[Member], dwell: float) -> State:
        """Give each model its rows and fit it to them, in turn, until few rows change hands."""
        Z = self._excerpt.samples
        scores = np.array([member.scorer(Z) for member in members])
        for rounds_left in reversed(range(_ROUNDS)):
            switching, timeline = best_switching(scores, dwell, self._block)
            while (counts := self._counts(scores, timeline)).min() < self._least_rows:
                empty = int(counts.argmin())
                del members[empty]
                scores = np.delete(scores, empty, axis=0)
                switching, timeline = best_switching(scores, dwell, self._block)
            labels, dwell = self._labels(scores, timeline), switching.dwell
            moved = np.array([self._moved(each, labels == i) for i, each in enumerate(members)])
            if moved.max() <= _SETTLED or not rounds_left:
                break
            for i in np.flatnonzero(moved > _SETTLED):
                members[i] = self._fitted(labels == i, members[i].W, moved[i] > _NEW_ROWS)
                scores[i] = members[i].scorer(Z)
        return State(members, scores, switching, timeline)

    def _moved(self, member: Member, own: Array) -> float:
        """Return the rows that a model has won or lost since its fit, as a share of its own."""
        own = own & ~self._held_out
        return np.count_nonzero(own ^ member.selection.mask) / np.count_nonzero(own)

    def _counts(self, scores: Floats, timeline: Timeline) -> Array:
        labels = self._labels(scores, timeline)[~self._held_out]
        return np.bincount(labels[labels >= 0], minlength=len(scores))

    def _fitted(self, own: Array, start: Floats, afresh: bool) -> Member:
        selection = Selection(len(own), own & ~self._held_out)
        size = selection.count() * self._excerpt.shape[1] ** 2
        steps = int(np.clip(_MOST_STEPS * _CHEAP // size, STEPS, _MOST_STEPS))
        return Member(self._excerpt, selection, start, steps, afresh, self._observe)


def _applied(state: State, Z: Array) -> State:
    """Return the same models with the scores and the timeline of other rows."""
    scores = np.array([member.scorer(Z) for member in state.members])
    return state._replace(scores=scores, timeline=state.switching.timeline(scores))


def least_rows(n_components: int) -> int:
    """Return the fewest rows that a model is fitted to."""
    return max(_ROWS_PER_COMPONENT * n_components, _LEAST_ROWS)


def strays(scores: Floats, timeline: Timeline, n_components: int) -> Array:
    """Mark the rows that clearly belong to another model, in a stay too brief for the timeline.

    To their own model they are outliers, which would bend its fit.
    """
    margin = _STRAY + _STRAY_PER_COMPONENT * n_components
    return np.greater(scores.max(axis=0) - timeline.own(scores), margin)
