"""Which model holds when, from each row's log-likelihood under each.

Viterbi's algorithm gives a model to each block of rows, at a cost for each change. Every change is
then moved to the very row at which it is most likely.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array, Floats

SHORTEST_BLOCK = 16  # rows; shorter ones only take longer, as a change is placed to the row anyway
_SECTION_ROWS = 1 << 15  # of a long recording, that are decided at a time
_SECTION_BLOCKS = 16  # the least in a section
_LOOK_AHEAD = 4  # a section is this many times as long as what is read beyond it


class Timeline(NamedTuple):
    """Stretches of rows that follow one another, each with another model than the last."""

    edges: Array  # the first row of each stretch, and the end of the last
    models: Array

    @classmethod
    def of(cls, labels: Array) -> Timeline:
        """Return the timeline that gives each row its label."""
        starts = np.flatnonzero(np.diff(labels, prepend=-1))
        return cls(np.append(starts, len(labels)), labels[starts])

    @classmethod
    def joined(cls, parts: Iterable[Timeline]) -> Timeline:
        """Return timelines end to end."""
        lengths, models = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for part in parts:
            lengths.append(np.diff(part.edges))
            models.append(part.models)
        edges = np.append(0, np.concatenate(lengths).cumsum())
        return cls(edges, np.concatenate(models)).tidied()

    def tidied(self) -> Timeline:
        """Return it without empty stretches, and with neighbours of one model as one."""
        filled = np.diff(self.edges) > 0
        starts, models = self.edges[:-1][filled], self.models[filled]
        changed = np.diff(models, prepend=-1) != 0
        return Timeline(np.append(starts[changed], self.edges[-1]), models[changed])

    @property
    def changes(self) -> Array:
        """The rows that have another model than the one before."""
        return self.edges[1:-1]

    def window(self, start: int, stop: int) -> Timeline:
        """Return that of the rows ``start:stop`` alone, numbered from zero."""
        first = self.edges.searchsorted(start, "right") - 1
        last = self.edges.searchsorted(stop)
        edges = self.edges[first : last + 1].clip(start, stop) - start
        return Timeline(edges, self.models[first:last])

    def labels(self) -> Array:
        """Return the model of each row."""
        return np.repeat(self.models, np.diff(self.edges))

    def own(self, scores: Floats) -> Floats:
        """Return each row's entry of ``scores[model, row]`` for its own model."""
        return np.take_along_axis(scores, self.labels()[None], axis=0)[0]

    def stretches(self, which: Array) -> Array:
        """Return the ``[start, stop)`` rows of the stretches that are marked in ``which``."""
        return np.column_stack([self.edges[:-1], self.edges[1:]])[which]

    def counts(self, n_models: int) -> Array:
        """Return the number of rows of each model."""
        return np.bincount(self.models, np.diff(self.edges), n_models).astype(np.int64)


class Switching(NamedTuple):
    """How the models take turns."""

    block: int  # rows that are judged together
    dwell: float  # the mean number of rows between two changes

    def for_likelihood(self) -> Switching:
        """Return it with short blocks.

        A mixture's likelihood is a sum over all timelines, so that of any one is a lower bound.
        Long blocks give a steadier timeline, but short ones the closer bound.
        """
        return self._replace(block=min(self.block, SHORTEST_BLOCK))

    def change_cost(self, n_models: int) -> float:
        """Return −log of the chance that the model changes at a given row, to a given other."""
        return math.log(self.dwell * max(n_models - 1, 1))

    def cost(self, timeline: Timeline, n_models: int) -> float:
        """Return −log of the chance of a timeline.

        Without it, more models would always seem better, as each block takes its best.
        """
        if n_models == 1:
            return 0.0
        staying = -math.log1p(-1 / self.dwell) * int(timeline.edges[-1])
        return staying + len(timeline.changes) * self.change_cost(n_models)

    def timeline(self, scores: Floats, before: int | None = None) -> Timeline:
        """Return the likeliest timeline of ``scores[model, row]``, after the model ``before``."""
        n_models, n_rows = scores.shape
        starts = np.arange(0, n_rows, self.block)
        blocks = np.add.reduceat(scores, starts, axis=1)
        coarse = _viterbi(blocks, self.change_cost(n_models), before)
        timeline = Timeline(np.append(starts, n_rows)[coarse.edges], coarse.models)
        timeline = _sharpened(timeline, scores, self.block)
        # A glitch, or a change within a block, can win the whole block for a third model.
        brief = np.diff(timeline.edges) < self.block / 2
        brief[[0, -1]] = False
        if not brief.any():
            return timeline
        kept = Timeline(timeline.edges[np.append(~brief, True)], timeline.models[~brief])
        return _sharpened(kept.tidied(), scores, self.block)

    def sections(self, pieces: Iterable[Floats]) -> Iterator[tuple[Floats, Timeline]]:
        """Yield the scores and the timeline of a long recording, a section at a time.

        The sections are the same however the rows were cut into ``pieces``.
        """
        length = self.block * max(_SECTION_ROWS // self.block, _SECTION_BLOCKS)
        needed = length + length // _LOOK_AHEAD
        waiting: list[Floats] = []
        before = None
        for piece in pieces:
            waiting.append(piece)
            while sum(scores.shape[1] for scores in waiting) > needed:
                scores = waiting[0] if len(waiting) == 1 else np.hstack(waiting)
                timeline = self.timeline(scores[:, :needed], before).window(0, length)
                yield scores[:, :length], timeline
                waiting, before = [scores[:, length:]], int(timeline.models[-1])
        if waiting:
            scores = np.hstack(waiting)
            yield scores, self.timeline(scores, before)


def _viterbi(scores: Floats, cost: float, before: int | None) -> Timeline:
    """Return the timeline with the largest sum of ``scores[model, block]``, less its costs."""
    models = range(len(scores))
    totals = [0.0 if before in (None, model) else -cost for model in models]
    # The best way to end in each model: the start of its last stretch, the model, the way there.
    ways: list[Any] = [(0, model, None) for model in models]
    for block, gains in enumerate(scores.T.tolist()):
        best = max(totals)
        way, changed = ways[totals.index(best)], best - cost
        for model in models:
            if totals[model] < changed:
                totals[model], ways[model] = changed, (block, model, way)
            totals[model] += gains[model]

    stretches, way = [], ways[totals.index(max(totals))]
    while way:
        start, model, way = way
        stretches.append((start, model))
    starts, chosen = np.array(stretches[::-1]).T
    return Timeline(np.append(starts, scores.shape[1]), chosen)


def _sharpened(timeline: Timeline, scores: Floats, reach: int) -> Timeline:
    """Move each change, by up to ``reach`` rows, to where it is most likely."""
    edges, models = timeline.edges.tolist(), timeline.models.tolist()
    for i in range(1, len(models)):
        start, stop = max(edges[i] - reach, edges[i - 1]), min(edges[i] + reach, edges[i + 1])
        lead = scores[models[i - 1], start:stop] - scores[models[i], start:stop]
        edges[i] = start + 1 + int(lead.cumsum().argmax())
    return Timeline(np.array(edges), timeline.models).tidied()
