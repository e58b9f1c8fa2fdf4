"""The drift between two clocks, from the cross-spectra of segments at different times.

The delay between two microphones depends on who is talking, so a line through the delays of all
segments would take a change of talker for drift. But the cross-spectrum of a segment is
characteristic of where its talker sits. When that talker speaks again, the same cross-spectrum
recurs, delayed by as much as the clocks have slipped in the meantime.

So every two segments are compared. The inverse FFT of one's cross-spectrum times the conjugate of
the other's peaks at the slip between them, and the height of that peak is their similarity. The
drift is the slope of a robust line through the origin, slip = drift × time gap, in which similar
segments count the most.
"""

from __future__ import annotations

import numpy as np

from ...._base.types import Array, Floats
from .cross_spectra import correlation_peaks, correlations

# Seconds of slip within which a pair agrees with a line: about a quarter of the shortest period.
SLIP_TOLERANCE = 60e-6
# The jackknife leaves out groups of neighbouring segments, since neighbours share their errors.
JACKKNIFE_GROUPS = 8

TINY_WEIGHT = 1e-300  # keeps a sum of weights from being zero, and is far below any real weight

# A pair's weight is its similarity to this power. A high power leaves almost no weight to the many
# pairs of different talkers, whose slips mean nothing.
_SIMILARITY_POWER = 6
_PROPOSING_PAIRS = 100  # the heaviest pairs, each of which proposes a slope
_REWEIGHTINGS = 3  # few are needed, as the best proposal already lies among the agreeing pairs

# Neighbouring segments can be alike merely because one sound lasts through both. So the overall
# similarity counts only pairs that are apart by this share of the longest gap.
_DISTANT_SHARE = 1 / 8
# It is an upper quantile over the segments, since those in pauses resemble no other.
_SIMILARITY_QUANTILE = 0.75

# A segment recurs if it has so many partners this close to the line. One may lie there by chance.
_MIN_PARTNERS = 2
_PARTNER_TOLERANCE = 2 * SLIP_TOLERANCE

# One line fits the whole recording if enough of the pairs' weight lies near it. A higher share
# would notice samples lost nearer to either end, and would blame more talkers who shift in their
# seats on the recorder.
_MIN_WEIGHT_ON_LINE = 0.7
_MOVEMENT_TOLERANCE = 3e-4  # seconds, or 10 cm of path: more than a talker in one place explains
# Nor may recurring segments lie further apart than both of these, or the line is untested for long.
_MAX_GAP_SHARE = 1 / 4  # of all segments
_MAX_GAP_SEGMENTS = 5  # so that an ordinary pause in a short recording is allowed


class SegmentPairs:
    """The time gap, the slip and the similarity of every two segments.

    Parameters
    ----------
    cross_spectra : array of shape (n_segments, n_bins)
        The segments' cross-spectra, each of unit norm.
    times : array of shape (n_segments,)
        The middle of each segment in seconds, in rising order.
    """

    def __init__(self, cross_spectra: Array, times: Floats) -> None:
        self._n_segments = len(cross_spectra)
        self._earlier, self._later = np.triu_indices(self._n_segments, 1)
        self._gaps = times[self._later] - times[self._earlier]
        self._slips, self._similarities = _compare_all(cross_spectra)
        # A longer gap measures the slope more precisely.
        self._weights = self._similarities**_SIMILARITY_POWER * self._gaps

    def fit_drift(self) -> tuple[float, float]:
        """Return the slope of slip against time gap, and its standard error.

        As in RANSAC, single pairs propose slopes, and the one with the most agreement wins. It is
        then refined by iterative reweighting.
        """
        heaviest = np.argsort(-self._weights)[:_PROPOSING_PAIRS]
        proposals = self._slips[heaviest] / self._gaps[heaviest]
        # No drift is proposed first, so that it wins a tie.
        drift = max([0.0, *proposals], key=lambda slope: self._agreement(slope).sum())
        for _ in range(_REWEIGHTINGS):
            weights = self._agreement(drift)
            drift = self._weighted_slope(weights)
        return drift, self._jackknife_error(weights)

    def similarity(self) -> float:
        """Return how closely the better segments resemble some distant one, from 0 to 1."""
        distant = self._gaps >= _DISTANT_SHARE * self._gaps.max()
        similarities = np.where(distant, self._similarities, 0)
        matrix = np.zeros((self._n_segments, self._n_segments))
        matrix[self._earlier, self._later] = similarities
        matrix[self._later, self._earlier] = similarities
        best_of_each = matrix.max(axis=1)
        return float(np.quantile(best_of_each, _SIMILARITY_QUANTILE))

    def recurring(self, drift: float) -> Array:
        """Return a mask of the segments whose cross-spectra recur with the slips of this drift."""
        on_line = np.abs(self._residuals(drift)) < _PARTNER_TOLERANCE
        members = np.concatenate([self._earlier[on_line], self._later[on_line]])
        partners = np.bincount(members, minlength=self._n_segments)
        return partners >= _MIN_PARTNERS

    def fits_throughout(self, drift: float) -> bool:
        """Return whether this drift explains the slips from the first segment to the last."""
        on_line = np.abs(self._residuals(drift)) < _MOVEMENT_TOLERANCE
        weight_on_line = self._weights @ on_line
        mostly_on_line = weight_on_line > _MIN_WEIGHT_ON_LINE * self._weights.sum()

        recurring = np.flatnonzero(self.recurring(drift))
        longest_gap = np.diff(recurring, prepend=0, append=self._n_segments).max()
        allowed_gap = max(_MAX_GAP_SHARE * self._n_segments, _MAX_GAP_SEGMENTS)
        return bool(mostly_on_line and longest_gap <= allowed_gap)

    def _residuals(self, drift: float) -> Floats:
        """Return the seconds of each pair's slip that this drift does not explain."""
        return self._slips - drift * self._gaps

    def _agreement(self, drift: float) -> Floats:
        """Return the pairs' weights, lowered by a Gaussian of their distance from the line."""
        distances = self._residuals(drift) / SLIP_TOLERANCE
        return self._weights * np.exp(-0.5 * distances**2)

    def _weighted_slope(self, weights: Floats) -> float:
        """Return Σ w slip / Σ w gap. As w holds a factor of the gap, this is least squares."""
        return float(weights @ self._slips / (weights @ self._gaps + TINY_WEIGHT))

    def _jackknife_error(self, weights: Floats) -> float:
        """Return the slope's standard error, from fits that each omit one group of segments."""
        earlier_group = self._earlier * JACKKNIFE_GROUPS // self._n_segments
        later_group = self._later * JACKKNIFE_GROUPS // self._n_segments
        slopes = []
        for group in range(JACKKNIFE_GROUPS):
            omitted = (earlier_group == group) | (later_group == group)
            slopes.append(self._weighted_slope(np.where(omitted, 0, weights)))
        return float(np.std(slopes) * np.sqrt(JACKKNIFE_GROUPS - 1))


def _compare_all(cross_spectra: Array) -> tuple[Floats, Floats]:
    """Return the slip and the similarity of every pair, in the order of `np.triu_indices`."""
    slips = []
    similarities = []
    # One segment is compared at a time, so that not all the pairs' correlations are in memory.
    for index, earlier in enumerate(cross_spectra[:-1]):
        products = cross_spectra[index + 1 :] * earlier.conj()
        lags, heights = correlation_peaks(correlations(products))
        slips.append(lags)
        similarities.append(heights)
    return np.concatenate(slips), np.concatenate(similarities)
