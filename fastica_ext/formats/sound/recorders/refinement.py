"""A precise clock from a rough one, by the cross-spectra of segments of the two recordings.

Each round aligns the recordings by the clock so far, measures the drift and the delay that remain,
and corrects the clock by them.

The offset cannot be told from the time that sound takes to travel, which differs for each talker.
It is chosen so that the talkers' delays are centred on zero.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...._base.types import Array, Floats
from ....rooms.constants import TINY
from ....rooms.stft import sine_window
from .analysis import ChannelResampler
from .clock import MAX_DRIFT, MIN_OVERLAP, SEARCH_SECONDS, Clock
from .cross_spectra import (
    FRAME_SIZE,
    RATE,
    SEGMENT_SECONDS,
    correlation_peaks,
    correlations,
    cross_spectrum,
    delay_response,
)
from .drift import JACKKNIFE_GROUPS, SLIP_TOLERANCE, TINY_WEIGHT, SegmentPairs

_MAX_SEGMENTS = 64  # every two are compared, so the cost grows with the square of this
_MAX_ROUNDS = 4  # bounds the time spent on a clock that does not settle
# Seconds of remaining delay that need no further round: frames still overlap by seven eighths.
_SETTLED_DELAY = FRAME_SIZE / RATE / 8
# An estimate this far outside the searched range has followed something other than a clock.
_IMPLAUSIBLE_DRIFT = 4 * MAX_DRIFT

# Recordings share their sound if either of these is reached. Cross-spectra of the same sound have
# a similarity of 0.7 or more, and others of about 0.2.
_MIN_SIMILARITY = 0.35
# Noise lowers the similarity, but leaves the slips on their line, which chance seldom does.
_MIN_RECURRING_SHARE = 0.5

# Segments are averaged with weights of their similarity to this power, which is high so that
# different talkers hardly mix.
_AVERAGING_POWER = 4
# The range of the talkers' delays is taken between these quantiles, to ignore stray segments.
_DELAY_QUANTILES = (0.1, 0.9)

# The direct sound gives a sharp GCC-PHAT peak; that of a pure delay has a height of 1. A lower
# threshold would take a strong echo for it, and a higher one would distrust more true offsets.
_DIRECT_PEAK = 0.65
_PEAK_QUANTILE = 0.75  # an upper quantile over the segments, since pauses have no peak
_MAX_ECHO_DELAY = 0.02  # seconds by which the strongest echo may follow: a detour of 7 m

_DIRECT_SECONDS = 0.002  # either side of a GCC-PHAT peak: the direct sound, and not yet its echoes
_FAR_APART = 1 / 3  # of the shared time, in which a talker who walks has left their place


class ClockEstimate(NamedTuple):
    """A refined clock, and how far it can be trusted.

    Attributes
    ----------
    clock : Clock
        The estimate.
    offset_uncertainty : float
        The seconds by which echoes may have biased the offset.
    drift_error : float
        The standard error of the drift.
    similarity : float
        How closely the segments' cross-spectra recur in distant segments, from 0 to 1.
    echo_similarity : float
        The same for the echoes alone, at this drift. They recur only if a talker keeps their place.
    fits_throughout : bool
        Whether this one offset and drift hold for all of the time that the recordings share.
    """

    clock: Clock
    offset_uncertainty: float
    drift_error: float
    similarity: float
    echo_similarity: float
    fits_throughout: bool


def refine_clock(
    reference: ChannelResampler, other: ChannelResampler, clock: Clock
) -> ClockEstimate | None:
    """Return the clock of ``other`` near ``clock``, or None if they share no sound there."""
    for round_number in range(_MAX_ROUNDS):
        start, overlap_end = clock.overlap(other.seconds, reference.seconds)
        stop = overlap_end
        if round_number == 0:  # a rough clock holds only in the time that was searched
            stop = min(overlap_end, start + SEARCH_SECONDS)
        if stop - start < MIN_OVERLAP:
            return None

        spectra, times = _segment_spectra(reference, other, clock, start, stop)
        pairs = SegmentPairs(spectra, times)
        residual_drift, drift_error = pairs.fit_drift()
        if _unrelated(pairs, residual_drift):
            return None
        delay, offset_uncertainty = _central_delay(spectra, slips=residual_drift * times)
        clock = _corrected(clock, delay, residual_drift)

        total_slip = abs(residual_drift) * (stop - start)
        settled = total_slip < SLIP_TOLERANCE and abs(delay) < _SETTLED_DELAY
        if settled and stop == overlap_end:
            break

    if abs(clock.drift) > _IMPLAUSIBLE_DRIFT:
        return None
    return ClockEstimate(
        clock=clock,
        offset_uncertainty=offset_uncertainty,
        drift_error=drift_error,
        similarity=pairs.similarity(),
        echo_similarity=_echo_similarity(spectra * delay_response(-residual_drift * times), times),
        fits_throughout=pairs.fits_throughout(residual_drift),
    )


def _segment_spectra(
    reference: ChannelResampler, other: ChannelResampler, clock: Clock, start: float, stop: float
) -> tuple[Array, Floats]:
    """Return the unit-norm cross-spectra of evenly spread segments, and their middle times."""
    duration = stop - start
    # In a short overlap the segments shrink, so that each group of the jackknife has one.
    seconds = min(SEGMENT_SECONDS, duration / JACKKNIFE_GROUPS)
    n_segments = min(int(duration / seconds), _MAX_SEGMENTS)
    starts = np.linspace(start, stop - seconds, n_segments)
    spectra = np.array([cross_spectrum(reference, other, clock, time, seconds) for time in starts])
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True) + TINY
    return spectra, starts + seconds / 2


def _unrelated(pairs: SegmentPairs, drift: float) -> bool:
    """Return whether the cross-spectra neither resemble each other nor recur along the drift."""
    dissimilar = pairs.similarity() < _MIN_SIMILARITY
    return dissimilar and pairs.recurring(drift).mean() < _MIN_RECURRING_SHARE


def _echo_similarity(spectra: Array, times: Floats) -> float:
    """Return how closely the better segments resemble a distant one without the direct sound.

    Drift delays the whole of a cross-correlation. A talker who walks moves its peak just as
    steadily, but has other echoes in every place.
    """
    # With sharp edges to the band, the direct sound would ring on among the echoes.
    in_band = spectra.any(axis=0)
    taper = np.zeros(spectra.shape[1])
    taper[in_band] = sine_window(int(in_band.sum()))
    echoes = np.fft.irfft(spectra * taper)
    direct = np.abs(echoes).argmax(axis=1, keepdims=True)
    reach = round(_DIRECT_SECONDS * RATE)
    np.put_along_axis(echoes, (direct + np.arange(-reach, reach + 1)) % FRAME_SIZE, 0, axis=1)
    echoes /= np.linalg.norm(echoes, axis=1, keepdims=True) + TINY
    far_apart = np.abs(times[:, None] - times) >= _FAR_APART * np.ptp(times)
    best_of_each = np.where(far_apart, echoes @ echoes.T, 0).max(axis=1)
    return float(np.quantile(best_of_each, _PEAK_QUANTILE))


def _corrected(clock: Clock, delay: float, residual_drift: float) -> Clock:
    """Return the clock with a remaining delay at time zero and a remaining drift taken in."""
    drift = (1 + clock.drift) * (1 + residual_drift) - 1
    local_time_at_zero = clock.local_time(0) + delay
    return Clock(offset=-local_time_at_zero / (1 + drift), drift=drift)


def _central_delay(spectra: Array, slips: Floats) -> tuple[float, float]:
    """Return the middle of the talkers' delays at time zero, and its uncertainty, in seconds.

    ``slips`` are the delays that the drift has added to each segment since time zero.
    """
    without_drift = spectra * delay_response(-slips)
    delays, peak_heights, weights = _talker_delays(without_drift)
    earliest, latest = _weighted_quantiles(delays, weights, _DELAY_QUANTILES)
    middle = float(earliest + latest) / 2

    if np.quantile(peak_heights, _PEAK_QUANTILE) > _DIRECT_PEAK:
        return middle, 0.0
    # A microphone that is aimed away from a talker picks up an echo best, which biases that
    # talker's delay. With talkers on both sides the biases are opposed: they widen the range of
    # delays, and move its middle less.
    half_range = (latest - earliest) / 2
    return middle, float(max(_MAX_ECHO_DELAY - half_range, 0))


def _talker_delays(spectra: Array) -> tuple[Floats, Floats, Floats]:
    """Return the delay, the height of the GCC-PHAT peak and a weight for each segment.

    Each cross-spectrum is first replaced by an average of the others that resemble it. Otherwise
    the segments of one talker would peak now at one echo and now at another.
    """
    similarities = (spectra @ spectra.conj().T).real
    to_others = similarities - np.eye(len(spectra))
    averaging = np.maximum(to_others, 0) ** _AVERAGING_POWER
    averaged = averaging @ spectra
    norms = np.linalg.norm(averaged, axis=1) + TINY_WEIGHT

    # The absolute value allows for microphones of opposite polarity.
    gcc = np.abs(correlations(averaged / norms[:, None]))
    delays, heights = correlation_peaks(gcc)
    # A pure delay over n bins, at unit norm, peaks at √n.
    n_bins = int(np.count_nonzero(averaged.any(axis=0)))
    heights /= np.sqrt(max(n_bins, 1))

    # A segment that resembles no other, such as a pause, counts for little.
    weights = np.sqrt(averaging.max(axis=1)) + TINY_WEIGHT
    return delays, heights, weights


def _weighted_quantiles(values: Floats, weights: Floats, quantiles: tuple[float, ...]) -> Floats:
    """Return the values at which the cumulative weight reaches these shares of the total."""
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    ranks = np.searchsorted(cumulative, np.array(quantiles) * cumulative[-1])
    return values[order][ranks]
