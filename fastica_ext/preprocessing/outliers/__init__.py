"""Outliers: detectors suspect rows, and the judge leaves out those that bend the fit.

A detector yields candidates, each a rule that marks rows and the proof that they need. It may be
simple and often wrong, since the trial has the last word, and never asks what kind of damage it
has. The detectors are `repeated_values`, `far_rows` and `quiet_rows`. Each begins with a cheap
look, so that clean data need no trial.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import numpy as np

from ..._base.types import Array
from ...recordings import Block, Selection
from ..statistics import Statistics
from .candidates import Candidate, Rule
from .far_rows import far_rows
from .quiet_rows import quiet_rows
from .repeated_values import codes, stuck_values
from .sample import Sample, far_rows_matter
from .trial import is_convicted
from .wild_values import rows_with_wild_values

__all__ = ["without_outliers"]

_MOST_ROUNDS = 32  # each takes two passes; real damage needs up to three, and random bits a dozen
_RULE_BYTES = 512  # that a rule holds for each row, beside a few copies of it


def without_outliers(
    stats: Statistics, drifting: bool = False, damaged: bool = False
) -> Statistics:
    """Return the statistics of the rows that are not outliers.

    If the rows are ``drifting``, and yet to be filtered, only gross faults can be told. If some
    have been found ``damaged`` before, the others get a closer look.
    """
    for _ in range(_MOST_ROUNDS):  # gross faults hide lesser ones, so look again after each
        with np.errstate(all="ignore"):  # an outlier may be as large as any float
            fewer = _without_the_grossest(stats, drifting, damaged)
        if fewer.n_rows == stats.n_rows:
            break
        stats, damaged = fewer, True
    return stats


def _without_the_grossest(stats: Statistics, drifting: bool, damaged: bool) -> Statistics:
    if stats.whitening is None:
        return stats
    wild = rows_with_wild_values(stats)
    if len(wild):
        return stats.narrowed(stats.selection.without(np.column_stack([wild, wild + 1])))

    sample = functools.cache(lambda: Sample.of(stats))  # drawn only if something is suspected
    for candidate in _candidates(stats, sample, drifting, damaged):
        if candidate.margin is None or is_convicted(candidate, stats, sample()):
            fewer = stats.narrowed(_without(stats, candidate.rule), candidate.is_silence)
            # Rows that recur, and take a whole direction with them, are a source such as a flag.
            if not (candidate.recurs and _rank(fewer) < _rank(stats)):
                return fewer
    return stats


def _rank(stats: Statistics) -> int:
    return 0 if stats.whitening is None else stats.whitening.rank


def _candidates(
    stats: Statistics, sample: Callable[[], Sample], drifting: bool, damaged: bool
) -> Iterator[Candidate]:
    yield from codes(stats.summary, stats.summary.repeated)
    yield from stuck_values(stats.summary)
    if damaged or far_rows_matter(stats):
        yield from far_rows(stats, sample(), only_wild=drifting, damaged=damaged)
    yield from quiet_rows(stats)  # last, since all the signal is quiet beside wild rows


def _without(stats: Statistics, rule: Rule) -> Selection:
    """Return the selection less the rows that a rule marks; this takes a pass."""
    recording = stats.recording
    step = recording.resources.count("block", 32 * recording.shape[1] + _RULE_BYTES)

    def marked(block: Block) -> list[tuple[int, Array]]:
        X = block.samples
        with np.errstate(all="ignore"):
            marks = [rule(X[start : start + step]) for start in range(0, len(X), step)]
        return Selection.packed(block.start, np.concatenate(marks))

    return stats.selection.struck_out(recording.reduce(marked))
