"""Rows in which a channel is stuck at one value, or holds a code for a missing one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..._base.types import Array
from ..channels import ChannelSummary, RepeatedValue, repeated_values
from .candidates import LEAST_MARGIN, STRONG_MARGIN, Candidate, Rule
from .inliers import INLIER_SHARE

_CODE_DISTANCE = 3  # times as far out as the channel's other values
_FOREIGN = 7  # deviations: about as far as that, in a Gaussian channel
_MOST_CODES = 1 / 3  # of a channel: one with more repeated values is a sparse source's
_RARE_REPEATS = 3  # times as common as its neighbours: so far out, chance repeats nothing
_MOST_FAR_ROWS = 256  # bounds the work; a code that matters is common among them


def codes(summary: ChannelSummary, found: Sequence[RepeatedValue]) -> Iterator[Candidate]:
    """Yield the rows with a repeated value that is far outside its channel, such as −9999."""
    values = {
        each.value for each in found if each.beyond > _CODE_DISTANCE and each.share < _MOST_CODES
    }
    if not values:
        return
    # It is a code in every channel to which it is foreign, however seldom it occurs there.
    column = np.array(sorted(values))[:, None]
    which, channels = np.nonzero(np.abs(summary.scores(column)) > _FOREIGN)
    if len(which):
        yield Candidate(_equal(channels, column[which, 0]), margin=None)


def rare_codes(summary: ChannelSummary, far: Array, is_wild: Array) -> Iterator[Candidate]:
    """Yield codes that are too rare for the summary to show, from the ``far`` rows."""
    step = math.ceil(len(far) / _MOST_FAR_ROWS)
    far, is_wild = far[::step], is_wild[::step]
    found = repeated_values(np.sort(np.concatenate([summary.rows, far]).T), _RARE_REPEATS)
    yield from codes(summary, found)
    # A value may be ordinary in its channel, and yet impossible beside the others.
    for each in found:
        has_it = far[:, each.channel] == each.value
        always_wild = np.count_nonzero(has_it) >= _RARE_REPEATS and is_wild[has_it].all()
        if always_wild and each.share < _MOST_CODES and not summary.is_discrete:
            yield Candidate(_equal(np.array([each.channel]), np.array([each.value])), margin=None)


def stuck_values(summary: ChannelSummary) -> Iterator[Candidate]:
    """Yield the rows with any repeated value, but for clipping and the zeros of amounts."""
    found = [each for each in summary.repeated if not each.clipped]
    if found and summary.are_amounts():
        found = [each for each in found if each.value != summary.values[each.channel, 0]]
    if not found or summary.is_discrete:
        return
    channels = np.array([each.channel for each in found])
    rule = _equal(channels, np.array([each.value for each in found]))
    are_few = rule(summary.rows).mean() < 1 - INLIER_SHARE
    yield (
        Candidate(rule, LEAST_MARGIN)
        if are_few
        else Candidate(rule, STRONG_MARGIN, may_be_a_source=True)
    )


def _equal(channels: Array, values: Array) -> Rule:
    return lambda X: (X[:, channels] == values).any(axis=1)
