"""Which of a table's columns are signals, and why the others are not."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from .cells import GARBLED, WORD

SIGNAL, TEXT, TIME, COUNTER, LABEL = "signal", "text", "times", "a counter", "labels"

_TIME = re.compile(r"(?i)((elapsed|unix|lsl)[ _]?)?(time[ _]?(stamps?)?|date)( ?[(\[].*|[ _]m?s)?")
_CLOCKLIKE = re.compile(r"(?i)time|stamp|sec|zeit|^(t|m?s)$")
_ID = re.compile(r"(?i:unnamed: 0|id_ref|gene|probe|index|subject)|.*I[dD]")  # in the first column
_LABEL = re.compile(
    r"(?i)(class|label|marker|trigger|event|target)s?( channel)?|(.*[ _.])?id|entrez.*"
)


class Tally(NamedTuple):
    """For each column: its counts of numbers and of words, its least and greatest, and its sum."""

    numbers: Array
    words: Array
    low: Floats
    high: Floats
    total: Floats
    garbled: Array

    @classmethod
    def of(cls, columns: Floats) -> Tally:
        """Count ``[column, row]`` values."""
        low, high = columns.min(axis=1, initial=np.inf), columns.max(axis=1, initial=-np.inf)
        with np.errstate(all="ignore"):
            counts = np.zeros((3, len(columns)), int)
            tally = cls(counts[0], counts[1], low, high, columns.sum(axis=1), counts[2])
            tally.numbers[:] = columns.shape[1]
            for i in np.flatnonzero(~((low > GARBLED) & (high < WORD))):
                good = columns[i][np.abs(columns[i]) < WORD]
                tally.numbers[i], tally.words[i] = len(good), (columns[i] == WORD).sum()
                low[i], high[i] = good.min(initial=np.inf), good.max(initial=-np.inf)
                tally.total[i], tally.garbled[i] = good.sum(), (columns[i] == GARBLED).sum()
        return tally

    def joined(self, other: Tally) -> Tally:
        """Return the tally of both sets of rows."""
        joins = np.add, np.add, np.minimum, np.maximum, np.add, np.add
        with np.errstate(all="ignore"):
            return Tally(*(join(a, b) for join, a, b in zip(joins, self, other, strict=True)))


def roles(sample: Floats, tally: Tally, headings: Sequence[str] | None) -> list[str]:
    """Return what each column is, from all rows' tally and ``[row, column]`` runs of them."""
    found, pace = [], np.zeros(sample.shape[1])
    filled = tally.numbers + tally.garbled
    for i, column in enumerate(sample.T):
        values = column[np.abs(column) < WORD]
        if tally.words[i] > filled[i]:
            found.append(TEXT)
        elif not filled[i]:
            found.append("empty")
        elif tally.low[i] == tally.high[i] and not tally.garbled[i]:
            found.append("constant")
        else:
            found.append(_by_values(values, headings[i] if headings else None, first=i == 0))
            pace[i] = np.mean(values[1:] != values[:-1]) if len(values) > 1 else 1

    signals = np.array([role == SIGNAL for role in found])
    # Each would take most rows out of the fit.
    sparse = signals & (filled < filled.max(initial=0, where=signals) / 2)
    signals &= ~sparse
    # Markers, a battery's level and slower sensors hold their values. They show only as a class
    # apart: in a table of counts, columns change at every pace.
    pace /= pace.max(initial=1e-9, where=signals)
    held = signals & (pace < 0.25)
    if (pace[signals & ~held] < 0.6).any() or (signals & ~held).sum() < 2:
        held[:] = False
    return [
        "mostly empty" if sparse[i] else "seldom changing" if held[i] else role
        for i, role in enumerate(found)
    ]


def _by_values(values: Floats, heading: str | None, first: bool) -> str:
    whole = (values == np.round(values)).all()
    if heading is not None and _TIME.fullmatch(heading):
        return TIME
    steps = np.diff(values)
    moves = steps[steps != 0]
    if len(moves) > 3:
        usual = np.quantile(moves, 0.5, method="nearest")
        if np.mean(np.abs(moves - usual) < 1e-3 * abs(usual)) > 0.75:
            return COUNTER if whole else TIME
        # A table may be sorted by a signal, which is then neither first, nor a date, nor even.
        if np.mean(moves < 0) < 0.02 and (
            first
            or _CLOCKLIKE.search(heading or "")
            or values[0] > 1e8
            or np.corrcoef(values, np.arange(len(values)))[0, 1] > 0.999
        ):
            return TIME
    if heading is None or not (whole and len(values)):
        return SIGNAL
    key = _ID.fullmatch(heading) if heading else len(np.unique(values)) == len(values)
    return LABEL if _LABEL.fullmatch(heading) or (first and key) else SIGNAL


def label_column(found: Sequence[str], tally: Tally, headings: Sequence[str] | None) -> int | None:
    """Return the column that best says which row is which, if any."""
    filled = tally.numbers + tally.words + tally.garbled

    def rank(i: int) -> int:
        if found[i] == TIME or (headings and _TIME.match(headings[i])):
            return 1
        return (0 if i == 0 else 2) if found[i] in (TEXT, LABEL) else 3

    kinds = TEXT, TIME, COUNTER
    able = [
        i
        for i, role in enumerate(found)
        if (role in kinds or (role == LABEL and i == 0)) and filled[i] > filled.max() / 2
    ]
    return min(able, key=rank, default=None)
