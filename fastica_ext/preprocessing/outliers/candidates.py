"""What a detector hands to the judge: suspect rows, and the proof that they need."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..._base.types import Array

Rule = Callable[[Array], Array]  # marks rows, each by its own values alone

# Margins: how many times the gain must outweigh the dependence that remains among the sources.
LEAST_MARGIN = 0.3  # for what looks like no source; a change of start gains real data about this
STRONG_MARGIN = 10  # for what real sources may well do; those of survey tables gain up to 5


class Candidate(NamedTuple):
    """Rows that may be outliers."""

    rule: Rule
    margin: float | None  # None for what no source does, which needs no trial
    may_be_a_source: bool = False  # if so, it is no loss that they displace a weaker component
    recurs: bool = False  # whether many of them lie along one direction, as a rare source's do
    is_silence: bool = False  # how they are counted, if they go
