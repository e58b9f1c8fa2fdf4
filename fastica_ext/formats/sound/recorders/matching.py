"""Whether two tracks hold the same sound, and whether they were recorded on different clocks.

Tracks from one recorder must be left exactly as they are. But they too show a small offset, from
the time that sound travels, and a small drift, from talkers who move. So an estimated clock is
used only if it goes beyond what those can explain.
"""

from __future__ import annotations

import numpy as np

from ...._base.types import Array, warn
from ....rooms.constants import TINY
from ..tracks import Track
from .analysis import ChannelResampler, phat_spectra
from .clock import MAX_DRIFT, MIN_OVERLAP, PPM, SAME_CLOCK, Clock
from .coarse_search import candidate_clocks
from .cross_spectra import CHANCE_COHERENCE, SEGMENT_SECONDS, mean_coherence
from .refinement import ClockEstimate, refine_clock

# An estimate that fits only part of the recordings is still accepted above this similarity, which
# lies well clear of the 0.2 or so of unrelated sound.
_CONVINCING_SIMILARITY = 0.5

# What microphones on one clock can show by themselves.
_MAX_TRAVEL_TIME = 0.025  # seconds of offset: 8.5 m
_MAX_MOVEMENT_SLIP = 50e-6  # seconds of slip over the whole recording: a talker who moves 17 mm

# Standard errors that a drift must exceed. The bar is high where the drift is the only sign of a
# second recorder, since a mistake resamples files that were right. It is the usual one where the
# file is to be moved anyway.
_DRIFT_PROOF = 6
_DRIFT_SIGNIFICANCE = 2
# Where it is the only sign, the echoes must recur too. Those of talkers who kept their places or
# swayed had a similarity of 0.36 or more, and those of talkers who walked of 0.22 or less.
_MIN_ECHO_SIMILARITY = 0.29

# An offset must do better than none. Below this many seconds, the frames of the two recordings
# overlap even without it, so their cross-spectra recur either way and only the coherence tells.
_SMALL_OFFSET = 0.1
# The margins by which it must do better. With lower ones an echo or a loop may pass for an offset,
# and with higher ones a true offset may go uncorrected.
_MIN_COHERENCE_GAIN = 0.2  # for a small offset, as a share of the coherence
_MIN_SIMILARITY_GAIN = 0.1  # for a larger one

# The two tests below look at segments that are evenly spread, and at few, to bound their time.
_MAX_TEST_SEGMENTS = 32
_TEST_SEGMENTS_PER_SECOND = 2

# The test for an instantaneous mixture.
_MIXTURE_SEGMENT_SECONDS = 0.5
_MIXTURE_FRAME_SIZE = 1024
_MIXTURE_MIN_SEGMENT = 2 * _MIXTURE_FRAME_SIZE  # samples: three frames, however low the rate
_ZERO_LAG_WIDTH = 16  # samples to each side, over which a band-limited peak spreads
_ZERO_LAG_RATIO = 2  # in power, over the highest other lag; by chance lag 0 is seldom even equal


def find_clock(reference_track: Track, other_track: Track) -> Clock | None:
    """Return the clock of one track relative to another, or None if they share no sound.

    It is `SAME_CLOCK` for tracks that seem to come from one recorder, or are too short to tell.
    """
    with reference_track.open() as read_reference, other_track.open() as read_other:
        reference = ChannelResampler(reference_track, read_reference)
        other = ChannelResampler(other_track, read_other)
        seconds = min(reference.seconds, other.seconds)
        if seconds < MIN_OVERLAP:
            return SAME_CLOCK

        estimate = _search(reference, other)
        if estimate is None:
            return SAME_CLOCK if _related_without_moving(reference, other) else None

        offset, drift = estimate.clock
        explainable_drift = _DRIFT_PROOF * estimate.drift_error + _MAX_MOVEMENT_SLIP / seconds
        drift_is_proven = abs(drift) > explainable_drift and _is_no_walk(estimate, seconds)
        if abs(offset) < _MAX_TRAVEL_TIME + estimate.offset_uncertainty:
            if not drift_is_proven:
                return SAME_CLOCK
        elif not _offset_helps(reference, other, estimate):
            if not drift_is_proven:
                return SAME_CLOCK
            return _within_limit(Clock(offset=0.0, drift=drift), other_track)

    if not estimate.fits_throughout:
        warn(
            f"one offset and drift fit only part of {other_track.file.name}: its recorder paused, "
            "lost samples or changed speed, or it heard nothing for long; if the sources are poor, "
            "cut the files into shorter parts"
        )
    if abs(drift) > _DRIFT_SIGNIFICANCE * estimate.drift_error:
        return _within_limit(Clock(offset, drift), other_track)
    return Clock(offset, drift=0.0)


def _is_no_walk(estimate: ClockEstimate, seconds: float) -> bool:
    """Return whether a steady change of delay is not that of a talker who walks."""
    slip = abs(estimate.clock.drift) * seconds
    beyond_any_room = slip > 2 * _MAX_TRAVEL_TIME
    return beyond_any_room or estimate.echo_similarity > _MIN_ECHO_SIMILARITY


def _within_limit(clock: Clock, track: Track) -> Clock:
    """Return the clock, or with a warning `SAME_CLOCK` if no recorder drifts so much."""
    if abs(clock.drift) <= MAX_DRIFT:
        return clock
    warn(
        f"{track.file.name} seems to drift by {clock.drift / PPM:+.0f} ppm, which is more than "
        "recorders do, so it is not moved; if its speed was changed, undo that first"
    )
    return SAME_CLOCK


def _search(reference: ChannelResampler, other: ChannelResampler) -> ClockEstimate | None:
    """Refine the candidates of the coarse search in turn, and return the first that holds up."""
    for candidate in candidate_clocks(reference, other):
        estimate = refine_clock(reference, other, candidate)
        if estimate is None:
            continue
        if estimate.fits_throughout or estimate.similarity > _CONVINCING_SIMILARITY:
            return estimate
    return None


def _offset_helps(
    reference: ChannelResampler, other: ChannelResampler, estimate: ClockEstimate
) -> bool:
    """Return whether the offset does better than none; steady tones and loops match at many."""
    if abs(estimate.clock.offset) < _SMALL_OFFSET:
        return _coherence_gain(reference, other, estimate.clock) > _MIN_COHERENCE_GAIN
    unmoved = refine_clock(reference, other, SAME_CLOCK)
    if unmoved is None:
        return True
    return estimate.similarity > unmoved.similarity + _MIN_SIMILARITY_GAIN


def _coherence_gain(reference: ChannelResampler, other: ChannelResampler, clock: Clock) -> float:
    """Return the share of the coherence under ``clock`` that would be lost without its offset."""
    drift_only = Clock(offset=0.0, drift=clock.drift)
    moved_start, moved_stop = clock.overlap(other.seconds, reference.seconds)
    unmoved_start, unmoved_stop = drift_only.overlap(other.seconds, reference.seconds)
    start = max(moved_start, unmoved_start)
    duration = min(moved_stop, unmoved_stop) - start
    if duration < SEGMENT_SECONDS:  # nothing can be compared, so nothing speaks against the offset
        return 1.0

    times = start + _test_times(duration, SEGMENT_SECONDS)
    moved = mean_coherence(reference, other, clock, times)
    unmoved = mean_coherence(reference, other, drift_only, times)
    # Only gains count, segment by segment. Even where it is wrong, an offset of zero may suit one
    # talker better while it loses another, and in a plain sum the two would cancel.
    gained = np.maximum(moved - unmoved, 0).sum()
    beyond_chance = np.maximum(moved - CHANCE_COHERENCE, 0).sum()
    return float(gained / (beyond_chance + TINY))


def _related_without_moving(reference: ChannelResampler, other: ChannelResampler) -> bool:
    """Return whether recordings in which the search found nothing belong together as they are."""
    if refine_clock(reference, other, SAME_CLOCK) is not None:
        return True
    return _mixed_instantaneously(reference, other)


def _mixed_instantaneously(reference: ChannelResampler, other: ChannelResampler) -> bool:
    """Return whether the GCC-PHAT of the samples, or of their magnitudes, peaks at lag 0.

    Magnitudes are tested too because a mixing desk can give channels that are uncorrelated but not
    independent, such as a sum and a difference. An unused input passes as well: its correlation
    is zero at every lag.
    """
    rate = min(reference.rate, other.rate)
    duration = min(reference.seconds, other.seconds)
    length = max(int(_MIXTURE_SEGMENT_SECONDS * rate), _MIXTURE_MIN_SEGMENT)
    # Squares are summed, since the sign of the correlation may change with the source.
    sample_power = np.zeros(_MIXTURE_FRAME_SIZE)
    magnitude_power = np.zeros(_MIXTURE_FRAME_SIZE)
    for time in _test_times(duration, _MIXTURE_SEGMENT_SECONDS):
        x = reference.segment(round(time * reference.rate), length, rate)
        y = other.segment(round(time * other.rate), length, rate)
        sample_power += _gcc_phat(x, y) ** 2
        magnitude_power += _gcc_phat(np.abs(x), np.abs(y)) ** 2
    return _peaks_at_zero_lag(sample_power) or _peaks_at_zero_lag(magnitude_power)


def _test_times(duration: float, segment_seconds: float) -> Array:
    """Return the starts of segments that are spread evenly over ``duration`` seconds."""
    count = min(int(_TEST_SEGMENTS_PER_SECOND * duration), _MAX_TEST_SEGMENTS)
    return np.linspace(0, duration - segment_seconds, count)


def _gcc_phat(x: Array, y: Array) -> Array:
    """Return the circular GCC-PHAT of two signals, summed over their frames."""
    cross = phat_spectra(x, _MIXTURE_FRAME_SIZE) * phat_spectra(y, _MIXTURE_FRAME_SIZE).conj()
    return np.fft.irfft(cross.sum(axis=0))


def _peaks_at_zero_lag(power: Array) -> bool:
    """Return whether lag 0 of a squared circular correlation stands out from the distant lags."""
    elsewhere = power[_ZERO_LAG_WIDTH:-_ZERO_LAG_WIDTH].max()
    return bool(power[0] >= _ZERO_LAG_RATIO * elsewhere)
