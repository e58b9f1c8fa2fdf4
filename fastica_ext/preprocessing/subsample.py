"""A bounded set of rows spread over the whole recording."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Array
from ..recordings import Recording, Selection
from ..recordings.subset import Subset
from ..sums.stretches import even_starts, runs_from

RUN = 8  # consecutive rows, which cost little more to fetch than one
_MOST_VALUES = 1 << 23  # 64 MB in float64: the subsample's share of the default budget
_LEAST_SAVING = 3  # times fewer rows: with less, a stage on the subsample is no shortcut


def enough_for(k: int) -> int:
    """Return the rows with which k sources stand out from chance, seen from a random start."""
    return k * max(k, 100)


def subsample_size(n: int, k: int) -> int:
    """Return the rows to draw from ``n``: all of them, if drawing would save little."""
    # Its error sets the number of full passes, and its size the cost of all the other iterations.
    size = max(4096, enough_for(k) * 5 // 4, int(5 * math.sqrt(n * k)))
    size = min(size, _MOST_VALUES // k) // RUN * RUN
    return size if n >= _LEAST_SAVING * size else n


def draw(recording: Recording, selection: Selection) -> Recording:
    """Return a short run of the selected rows from each of many equal stretches of them.

    The runs lie at random, so that they keep no time with a periodic signal. But they are the same
    for any ``random_state``, which therefore has no say in which samples count.
    """
    n = selection.count()
    size = subsample_size(n, recording.shape[1])
    if size < n:
        stretch = n / (size // RUN)
        offsets = np.random.default_rng(0).random(size // RUN) * (stretch - RUN - 1)
        ranks = runs_from((np.arange(size // RUN) * stretch + offsets).astype(np.int64), RUN)
    elif selection.complete and recording.in_memory:
        return recording
    else:
        ranks = np.arange(n)
    return Subset(recording, selection.locate(ranks)).gathered()


def spread(rows: Recording, most: int) -> Array:
    """Return at most ``most`` of the rows, in evenly spread runs, as far as the budget allows."""
    n, k = rows.shape
    # Four copies fit; but the least budget does not weaken a trial, at 128 KB for each channel.
    runs = min(most, max(rows.resources.count("kept", 32 * k), 4096)) // RUN
    chosen = np.arange(n) if n <= runs * RUN else runs_from(even_starts(n, RUN, runs), RUN)
    return rows.take(chosen)
