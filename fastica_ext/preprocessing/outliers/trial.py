"""The trial of a candidate: fit a sample with and without its suspects, and ask the judge."""

from __future__ import annotations

import numpy as np

from ..._base.columns import standardized
from ..._base.information import dependence
from ..._base.types import Floats
from ...recordings import ArrayRecording, Selection
from .. import judge
from ..projection import Projection
from ..statistics import Statistics
from .candidates import STRONG_MARGIN, Candidate
from .sample import Sample

_BULK = 0.9  # of a channel's values: their size is the noise's, if the take is short
# A rival may have stopped at a mixture of counts if its sources share this much, in nats or beside
# the little that it has gained.
_STILL_MIXED, _SHARE_OF_GAIN = 0.1, 0.25
_USUAL = 3  # times the size of the bulk, or 5 deviations: a take begins there


def is_convicted(candidate: Candidate, stats: Statistics, sample: Sample) -> bool:
    """Return whether a fit with the suspects loses sources that a fit without them finds."""
    assert candidate.margin is not None
    everything = sample.shrunk()
    trusted = everything[~candidate.rule(sample.rows)]
    if not judge.ROWS_PER_COMPONENT * len(stats.K) <= len(trusted) < len(everything):
        return False
    kept = stats.white.about(sample.centre)
    space = kept if candidate.may_be_a_source and stats.drops_components else _own(trusted, stats)
    if space is None or _are_mostly_noise(trusted):
        return False

    # Where components are dropped, there is room for any rows to be a source.
    lenient = candidate.may_be_a_source or stats.drops_components
    Z = space(trusted)
    rival = judge.rough_unmixing(Z, judge.THOROUGH) @ Z
    is_in_doubt = lenient or candidate.margin >= STRONG_MARGIN
    if not is_in_doubt and _may_be_stuck(rival):
        rival = judge.rough_unmixing(Z, judge.BEST) @ Z
    if len(rival) < len(stats.K) and not candidate.may_be_a_source:
        # They fill a direction of their own, which would be a spurious component. Among counts
        # and categories, though, a few rows may well do so.
        return not stats.summary.is_discrete
    # On counts and categories a plain fit fails with any rows, which would prove nothing.
    effort = judge.THOROUGH if stats.summary.is_discrete else judge.PLAIN
    fitted = judge.rough_unmixing(kept(everything), effort) @ kept(trusted)
    return judge.loses_sources(fitted, rival, candidate.margin, lenient)


def _may_be_stuck(rival: Floats) -> bool:
    shared = dependence(standardized(rival.T).T)
    return shared > min(_STILL_MIXED, _SHARE_OF_GAIN * max(judge.likelihood(rival), 0))


def _own(trusted: Floats, stats: Statistics) -> Projection | None:
    """Return the components that the trusted rows would get by themselves; None for none."""
    rows = ArrayRecording(trusted, stats.recording.resources)
    rows.sensors = stats.recording.sensors
    options = stats.options._replace(n_components=stats.n_components, clean=False)
    own = Statistics.of(rows, Selection(len(trusted)), options)
    return None if own.whitening is None else own.white


def _are_mostly_noise(rows: Floats) -> bool:
    """Return whether most rows hold only each channel's own noise, with nothing to unmix.

    The suspects are then the recording itself: a short take in a long hiss, or the few genes that
    stand out from a table's background.
    """
    sizes = np.abs(rows - np.median(rows, axis=0))
    is_usual = (sizes <= _USUAL * np.quantile(sizes, _BULK, axis=0)).all(axis=1)
    channels = standardized(rows[is_usual]).T
    channels = channels[channels.any(axis=1)]
    if not len(channels):
        return True
    if len(channels) * judge.ROWS_PER_COMPONENT > channels.shape[1]:
        return False
    sources = judge.rough_unmixing(channels, judge.THOROUGH) @ channels
    without_unmixing = max(judge.likelihood(channels), 0)
    return judge.likelihood(sources) < without_unmixing + judge.chance(*sources.shape)
