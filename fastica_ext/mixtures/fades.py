"""Outputs that follow a timeline, with no click where the model changes.

Where the mixing truly changes from one row to the next, the sources go on smoothly only if the
model does so too. Where it changes by degrees, or is only a model of the data, such a cut leaves a
step in them. So each change is a cut unless that makes a click, which a short fade would avoid.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Block, Recording
from .timeline import Timeline

Step = Callable[[Block, Array], None]  # fills the target with a model's output for the block

_REACH = 32  # rows of a fade on either side: it spreads a step over sixty small ones
_ORDINARY = 0.9  # of the steps around a change; a larger one is heard as a click


class Fades(NamedTuple):
    """A timeline, and the rows to either side of each change that are faded; 0 for a cut."""

    timeline: Timeline
    reaches: Array

    @classmethod
    def of(cls, recording: Recording, timeline: Timeline, sources: Sequence[Step], k: int) -> Fades:
        """Read the rows around each change, and judge by the ``k`` sources of each model there."""
        lengths, changes = np.diff(timeline.edges), timeline.changes
        reaches = np.minimum(np.minimum(lengths[:-1], lengths[1:]) // 2, _REACH)
        batch = recording.resources.count("block", 32 * _REACH * recording.shape[1])
        for first in range(0, len(changes), batch):
            chosen = range(first, min(first + batch, len(changes)))
            rows = [np.arange(changes[i] - reaches[i], changes[i] + reaches[i]) for i in chosen]
            ends = np.cumsum([len(each) for each in rows])
            parts = np.split(recording.take(np.concatenate(rows)), ends[:-1])
            for i, samples in zip(chosen, parts, strict=True):
                old, new = (_output(sources[m], samples, k) for m in timeline.models[i : i + 2])
                if not (reaches[i] > 1 and _cut_clicks(old, new)):
                    reaches[i] = 0
        return cls(timeline, reaches)

    def weights(self, start: int, stop: int, n_models: int) -> Floats:
        """Return each model's share ``[model, row]`` of the output, for the rows ``start:stop``."""
        weights = np.zeros((n_models, stop - start))
        weights[self.timeline.window(start, stop).labels(), np.arange(stop - start)] = 1
        changes, models = self.timeline.changes, self.timeline.models
        first, last = changes.searchsorted([start - _REACH, stop + _REACH])
        for i in first + np.flatnonzero(self.reaches[first:last]):
            rows = np.arange(changes[i] - self.reaches[i], changes[i] + self.reaches[i])
            inside = (start <= rows) & (rows < stop)
            rising = _ramp(len(rows))[inside]
            weights[models[i], rows[inside] - start] = 1 - rising
            weights[models[i + 1], rows[inside] - start] = rising
        return weights

    def step(self, steps: Sequence[Step]) -> Step:
        """Return the step that gives each row the output of its own model's."""

        def one(block: Block, target: Array) -> None:
            weights = self.weights(block.start, block.start + len(target), len(steps))
            target[:] = 0
            for step, weight in zip(steps, weights, strict=True):
                rows = np.flatnonzero(weight)
                if len(rows):
                    part = np.empty((len(rows), target.shape[1]), target.dtype)
                    step(block._replace(samples=block.samples[rows]), part)
                    part *= weight[rows, None]
                    target[rows] += part

        return one


def _output(step: Step, samples: Array, width: int) -> Floats:
    output = np.empty((len(samples), width))
    step(Block(samples, 0, None, 1), output)
    return output


def _ramp(length: int) -> Floats:
    return (np.arange(length) + 0.5) / length


def _cut_clicks(old: Floats, new: Floats) -> bool:
    """Return whether a cut midway, from sources ``[row, source]`` to others, is the worse way."""
    middle = len(old) // 2
    with np.errstate(all="ignore"):  # a row with a gap leaves the cut
        cut = np.diff(np.vstack([old[:middle], new[middle:]]), axis=0) ** 2
        fade = np.diff(old + _ramp(len(old))[:, None] * (new - old), axis=0) ** 2
        usual = np.delete(cut, middle - 1, axis=0).mean(axis=0) + np.finfo(np.float32).eps
        cut, fade = cut @ (1 / usual), fade @ (1 / usual)
        return bool(cut[middle - 1] > np.quantile(cut, _ORDINARY) and fade.sum() < cut.sum())
