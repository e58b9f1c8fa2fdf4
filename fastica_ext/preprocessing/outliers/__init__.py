"""Outliers: rules suspect rows, and the judge leaves out those that bend the fit."""

from __future__ import annotations

import numpy as np

from ..statistics import Statistics
from ..wide import Reduced, wild_cells
from .judge import verdict
from .suspects import Suspicion, suspicions

__all__ = ["without_outliers"]

_WILD_CELL_ROUNDS = 7


def without_outliers(stats: Statistics, drifting: bool = False) -> Statistics:
    """Return the statistics of the rows that are not outliers.

    Rows that are ``drifting`` give poor trials, so what may be a source is then left alone.
    """
    for _ in range(_WILD_CELL_ROUNDS):
        if stats.options.clean is not True or not isinstance(stats.recording, Reduced):
            break
        wild = wild_cells(stats.source, stats.selection, stats.recording.subspace.basis)
        if not len(wild):
            break
        stats = stats.narrowed(stats.selection.without(np.column_stack([wild, wild + 1])))

    # Gross faults hide lesser ones, so look again after each.
    while stats.whitening is not None:
        proven = _first_proven(stats, drifting)
        if proven is None:
            break
        rows_before = stats.n_rows
        stats = stats.narrowed(proven.strike(stats), as_silence=proven.kind == "pause")
        if stats.n_rows == rows_before:  # the rule found in a sample what is not in the recording
            break
    return stats


def _first_proven(stats: Statistics, drifting: bool) -> Suspicion | None:
    strict = stats.options.clean == "proven"
    with np.errstate(all="ignore"):  # a glitch may be as large as any float
        tried = (s for s in suspicions(stats) if not (drifting and s.kind in ("pulses", "event")))
        verdicts = (verdict(suspicion, stats, strict) for suspicion in tried)
        return next(filter(None, verdicts), None)
