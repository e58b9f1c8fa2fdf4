"""Stays of a rare mixing, which `prepare` takes for glitches.

It judges each row against the ordinary ones, and after a step in a channel's gain most rows are
far from those. But they lie together, and are ordinary among themselves. So stretches that are
thick with glitches are prepared again, on their own, and count if they then hold sources.
"""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from .._base.scratch import scratch_array
from .._base.types import Array, NoSignalError
from ..preprocessing import Prepared, Preprocessing, prepare
from ..preprocessing.highpass import highpassed
from ..preprocessing.outliers.quiet_rows import QUIET
from ..preprocessing.wide import Reduced
from ..recordings import ArrayRecording, Recording, Selection
from ..recordings.selection import complement, merged
from .member import Member
from .search import STEPS, least_rows
from .white import WhiteRows

_REACH = 16  # rows to either side of a glitch; a stay in which every tenth is far seldom breaks
_SHORTEST_STAY = 100  # rows; a briefer burst is an artefact
_LEAST_SHARE = 0.02  # of the rows: the search would not find a rarer model
_FARTHEST = 1e4  # deviations of the ordinary rows, whose own detail float32 would lose beyond this


def preserved(recording: Recording) -> Recording:
    """Return the recording so that no filter overwrites it, as its glitches are read again."""
    if isinstance(recording, ArrayRecording):
        recording = copy.copy(recording)
        recording.disposable = False
    return recording


def with_far_stays(prepared: Prepared, recording: Recording, options: Preprocessing) -> Prepared:
    """Return the prepared ``recording`` with such stays among the rows that count.

    The whitening stays that of the ordinary rows, since each model whitens its own again.
    """
    least = max(2 * least_rows(len(prepared.whitening.scaled)), _LEAST_SHARE * prepared.moments.n)
    stays, waiting = [], _suspects(prepared, least)
    while waiting:
        mask = _as_mask(waiting.pop(), recording)
        try:
            own = prepare(recording, options._replace(mask=mask))
        except NoSignalError:  # all channels are stuck there
            continue
        if own.moments.n >= least and _is_another_mixing(own, prepared):
            stays.append(own.selection)
        waiting += _suspects(own, least)  # the stays of two mixings may be glitches to one another
    return _widened(prepared, recording, stays) if stays else prepared


def _suspects(prepared: Prepared, least: float) -> list[Selection]:
    """Return the stretches that are thick with glitches, in groups of at least so many rows.

    Each that is long enough stands alone, so that a burst of noise does not pass with a true stay.
    """
    if not prepared.left_out.glitches:
        return []
    selection = prepared.selection
    struck = Selection(selection.length, struck=selection.struck).left_out()
    reach = np.array([-_REACH, _REACH])
    stretches = merged(struck + reach) - reach
    lengths = stretches[:, 1] - stretches[:, 0]
    groups = list(stretches[lengths >= least, None])
    groups.append(stretches[(lengths >= _SHORTEST_STAY) & (lengths < least)])

    judged = replace(selection, struck=())  # neither masked nor silent
    found = [judged.without(complement(group, selection.length)) for group in groups]
    most = judged.count() / 2  # with more, the glitches are only strewn all over
    return [each for each in found if least <= each.count() <= most]


def _as_mask(selection: Selection, recording: Recording) -> Array:
    mask = scratch_array((selection.length,), bool, recording.resources)
    for start, stop in _stretches(selection):
        mask[start:stop] = True
    return mask


def _stretches(selection: Selection) -> Array:
    return complement(selection.left_out(), selection.length)


def _is_another_mixing(stays: Prepared, ordinary: Prepared) -> bool:
    """Return whether the stays hold as many sources, which a stuck channel or noise does not."""
    own, usual = stays.channel_whitening(), ordinary.channel_whitening()
    if own.rank < len(usual.matrix):
        return False
    spread = np.linalg.norm(usual.matrix @ own.inverse, 2)
    shift = np.linalg.norm(usual.matrix @ (own.mean - usual.mean))
    if not (spread**2 > QUIET and max(spread, shift) < _FARTHEST):
        return False
    excerpt = WhiteRows(stays).excerpt(stays.selection, 1)
    n_rows, k = excerpt.shape
    return not Member(excerpt, Selection(n_rows), np.eye(k), STEPS, True, None).is_shapeless()


def _widened(prepared: Prepared, recording: Recording, stays: list[Selection]) -> Prepared:
    """Return the prepared data with the rows of these ``stays`` too."""
    kept = merged(np.vstack([_stretches(each) for each in (prepared.selection, *stays)]))
    selection = Selection(recording.shape[0], gaps=complement(kept, recording.shape[0]))
    rows = prepared.recording
    if prepared.highpass:  # the filter has passed over them
        rows = highpassed(recording, selection, prepared.highpass)
        if isinstance(prepared.recording, Reduced):
            # With the same rows to set its origin, the coordinates are those of the whitening.
            rows = Reduced(rows, prepared.selection, prepared.recording.subspace)
    n, left_out = selection.count(), prepared.left_out
    left_out = left_out._replace(glitches=max(left_out.glitches - (n - prepared.moments.n), 0))
    return prepared._replace(
        recording=rows,
        selection=selection,
        moments=prepared.moments._replace(n=n),
        left_out=left_out.at(selection.gaps),
    )
