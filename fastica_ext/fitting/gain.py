"""Whether the gain of one channel changes midway, so that no one unmixing fits the whole."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from ..preprocessing import Prepared, judge
from ..preprocessing.wide import Reduced
from .drift import detrended, runs_of

_PARTS = 16  # of the recording, whose levels are compared
_ROWS_IN_A_PART = 6  # of the summary's, at the least
_LEAST_GAIN = 1.5  # a smaller change does little harm, and is lost among the sources' swells
_SUDDEN = 0.6  # of a level's variance that one step explains; a swell and fade has less
_FAINT = 1e-3  # of a channel's usual size, below which a level is silence
_ROWS_PER_COMPONENT = 50  # in a part that is fitted by itself
_TRIAL_ROWS = 128  # for each component, so that the longer part has those
_GUESSES = (0.7, 1, 1.3)  # times the step in the level, which is only roughly known
_MARGIN = 1


class GainChange(NamedTuple):
    """A step in a channel's level."""

    channel: int
    when: float  # as a share of the recording
    log_gain: float


def gain_change(prepared: Prepared, W: Floats) -> GainChange | None:
    """Return the change, if there is one and it makes the fit W lose sources."""
    summary, k = prepared.summary, len(W)
    if k < 2 or isinstance(prepared.recording, Reduced) or prepared.is_complex:
        return None
    if (
        len(summary.rows) < _PARTS * _ROWS_IN_A_PART
        or prepared.moments.n < 2 * _ROWS_PER_COMPONENT * k
    ):
        return None
    centre, scale = prepared.moments.standardizer
    if _step(np.abs(summary.rows * scale - summary.standardizer.centre * scale).T) is None:
        return None
    # Drift moves such sizes too, so look again without it.
    rows = runs_of(prepared)
    change = _step(np.abs(detrended((rows * scale - centre * scale).T)).reshape(len(scale), -1))
    if change is None or summary.sorted_table():
        return None

    Z = prepared.projection(runs_of(prepared, _TRIAL_ROWS * k))
    margin = Z.shape[1] // (2 * _PARTS)  # the step lies somewhere in the parts beside the cut
    cut = round(change.when * Z.shape[1])
    before, after = Z[:, : cut - margin], Z[:, cut + margin :]
    if not _is_undone_by_a_gain(prepared, before, after, change):
        return None
    for part in before, after:
        if part.shape[1] >= _ROWS_PER_COMPONENT * k:
            rival = judge.rough_unmixing(part, judge.QUICK, start=W) @ part
            if judge.loses_sources(W @ part, rival, _MARGIN):
                return change
    return None


def _step(sizes: Floats) -> GainChange | None:
    """Return the channel of ``[channel, row]`` whose level alone steps once and for good."""
    length = sizes.shape[1] // _PARTS
    parts = sizes[:, : length * _PARTS].reshape(len(sizes), _PARTS, length).mean(axis=2)
    levels = np.log(parts + _FAINT * parts.mean(axis=1, keepdims=True) + np.finfo(float).tiny)
    levels -= levels.mean(axis=1, keepdims=True)
    cuts = np.arange(1, _PARTS)
    weights = cuts * (_PARTS - cuts) / _PARTS
    steps = -levels.cumsum(axis=1)[:, :-1] / weights  # the mean after each cut, less that before
    explained = steps**2 * weights
    channel, cut = divmod(int(explained.argmax()), len(cuts))

    heights = np.abs(steps[:, cut])
    is_sudden = explained[channel, cut] > _SUDDEN * np.square(levels[channel]).sum()
    is_alone = 2 * np.count_nonzero(heights > heights[channel] / 2) <= len(heights)
    if not (is_sudden and is_alone and heights[channel] > math.log(_LEAST_GAIN)):
        return None
    return GainChange(channel, cuts[cut] / _PARTS, steps[channel, cut])


def _is_undone_by_a_gain(
    prepared: Prepared, before: Floats, after: Floats, change: GainChange
) -> bool:
    """Return whether the longer part's unmixing suits the shorter once the step is undone.

    A source that swells changes a channel's level too, but needs no undoing.
    """
    if before.shape[1] > after.shape[1]:
        longer, shorter, log_gain = before, after, -change.log_gain
    else:
        longer, shorter, log_gain = after, before, change.log_gain
    W, K = judge.rough_unmixing(longer, judge.QUICK), prepared.whitening.scaled
    sources = W @ shorter
    values = K @ prepared.moments.covariance[change.channel] @ shorter
    own_share = np.outer(W @ K[:, change.channel], values)
    undone = [sources + math.expm1(guess * log_gain) * own_share for guess in _GUESSES]
    return judge.loses_sources(sources, max(undone, key=judge.likelihood), _MARGIN)
