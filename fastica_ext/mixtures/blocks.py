"""The length of block, chosen from the data."""

from __future__ import annotations

import numpy as np

from .._base.types import Floats
from .timeline import SHORTEST_BLOCK, Switching, Timeline

_LONGER = 4  # times: the next length to try
_LEAST_BLOCKS = 32  # in the rows at hand
_LONGEST_BLOCK = 4096
_BATCH = 256  # rows, in which correlation times of up to about half of that show


def best_switching(scores: Floats, dwell: float, block: int | None) -> tuple[Switching, Timeline]:
    """Return how the models of ``scores[model, row]`` take turns, from a guess at the ``dwell``.

    The likelihood takes rows to be independent. Where a few dozen of them rise and fall together,
    it overrates their evidence that many times, and short blocks flicker between the models. So
    unless a ``block`` is given, take the one that is best once each change costs that much more.
    """
    n_models, n_rows = scores.shape
    lengths = [block or SHORTEST_BLOCK]
    while not block and lengths[-1] * _LONGER <= min(n_rows // _LEAST_BLOCKS, _LONGEST_BLOCK):
        lengths.append(lengths[-1] * _LONGER)
    timelines = [Switching(length, dwell).timeline(scores) for length in lengths]

    cost = Switching(lengths[0], dwell).change_cost(n_models)
    cost *= _correlation_time(scores, timelines[0])
    merits = np.array([each.own(scores).sum() - cost * len(each.changes) for each in timelines])
    best = int(np.argmax(merits >= merits.max() - cost))  # the shortest that is as good
    timeline = timelines[best]
    return Switching(lengths[best], max(n_rows / len(timeline.models), 2)), timeline


def _correlation_time(scores: Floats, timeline: Timeline) -> float:
    """Return the rows that are worth one independent row, by the scatter of means over batches."""
    labels = timeline.labels()
    lead = timeline.own(scores) - scores.mean(axis=0)
    usual = np.bincount(labels, lead) / np.maximum(np.bincount(labels), 1)
    lead -= usual[labels]
    length = max(min(_BATCH, len(lead) // _LEAST_BLOCKS), 1)
    means = lead[: len(lead) // length * length].reshape(-1, length).mean(axis=1)
    return max(length * means.var() / (lead.var() or 1), 1)
