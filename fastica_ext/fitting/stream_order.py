"""Keeping each source of a stream at the same output, with the same sign, from fit to fit.

ICA leaves the order and the signs of its components open, and a stream is fitted again and again.
Here a *place* is one output of the stream, and a *pattern* is a column of the mixing matrix. Time
is counted in *windows*: one window has passed when as many rows have come as the stream remembers.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._base.linalg import solve, svd
from .._base.types import Array, Floats
from ..unmixing import Unmixing

# Earlier fits are kept as snapshots, at this many to a window.
_SNAPSHOTS_PER_WINDOW = 4
# How many snapshots to go back from the newest, which is itself up to a quarter of a window old.
_RECENT = 1
_BEFORE_ANY_CHANGE = 2  # the latest patterns may hold the beginning of a change, not yet noticed
_WINDOW_AGO = _SNAPSHOTS_PER_WINDOW

# A component is steady if it has this correlation with its place's output of a window ago. With a
# lower value a slow blend would pass for steady, and with a higher one fewer patterns are stored.
_STEADY_CORRELATION = 0.985
# Sampling noise alone lowers a component's correlation with an earlier fit of itself. It does so
# by up to these multiples of components / rows.
_RECENT_NOISE = 2.0  # against the recent snapshot, which shares most of its rows with the new fit
_WINDOW_NOISE = 4.0  # against that of a window ago

# Windows for which a stored pattern is trusted. A sudden change of mixing has passed through by
# then. A place that is still not steady is drifting, and its pattern is out of date.
_PATTERN_LIFETIME = 3.0

_MAX_SOURCE_WEIGHT = 2.0  # of the similarity of sources, where that of patterns has a weight of 1
_RIDGE = 1e-9  # keeps the least squares solvable when stored patterns are linearly dependent


class Places:
    """Assigns the components of each new fit to the outputs of a stream.

    As a rule, a component takes the place whose last output it correlates with. That follows any
    slow drift of the mixing.

    But after a sudden change, the window holds two mixings for a while. The components are then
    blends of sources, and can trade places unnoticed. So each place stores its pattern from when
    it was last steady. Once components have stopped changing, they go back to the places whose
    stored patterns they have.
    """

    def __init__(self, p: int) -> None:
        self._patterns = np.zeros((p, 0))  # [channel, place]
        self._ages = np.zeros(0)  # windows since each place's pattern was stored
        self._past: list[tuple[Floats, Floats]] = []  # snapshots (unmixing, mixing), oldest first
        self._since = 1.0  # windows since the last snapshot; the first fit takes one

    def assign(
        self, mixing: Floats, fit: Unmixing, known: Array, rows: int, share: float
    ) -> Floats:
        """Choose a place and a sign for each component of a new fit.

        Parameters
        ----------
        mixing : array of shape (n_channels, n_components)
            The new fit's mixing matrix, for sources of unit variance.
        fit : Unmixing
            The stream's previous fit, whose components are in their places.
        known : array of shape (n_components,)
            Which of the new components can be told from Gaussian noise.
        rows : int
            The number of rows behind the new fit.
        share : float
            The share of those rows that came after the previous fit.

        Returns
        -------
        array of shape (n_places, n_components)
            A signed permutation. A place that gets no component has a row of zeros.
        """
        k = mixing.shape[1]
        previous = fit.unmixing if fit.n_samples else fit.unmixing[:0]
        self._grow(max(k, len(previous)))
        if len(previous):
            assignment = _signed_pairing(self._correlations(previous, mixing))
        else:
            assignment = np.eye(k)
        self._take_snapshot_if_due(previous, fit.mixing)
        self._since += share
        if k < len(assignment):
            # The rank has fallen. With more sources than directions all components are blends,
            # so their patterns are neither stored nor compared.
            return assignment

        patterns = mixing @ assignment.T  # [channel, place]
        non_gaussian = np.abs(assignment) @ known > 0
        unchanged, settled = self._stability(patterns, rows)
        steady = unchanged & non_gaussian
        restorable = settled & (self._ages < _PATTERN_LIFETIME)
        # A component that has settled but is not steady has just come through a change.
        if (restorable & ~steady).any() and non_gaussian.any():
            reordering = self._pair_by_pattern(patterns, restorable)
            assignment[restorable] = reordering @ assignment[restorable]

        self._store_patterns(steady)
        # Patterns age more slowly while components are Gaussian, as those cannot settle.
        elapsed = share * non_gaussian.mean()
        self._ages = np.where(steady, 0, self._ages + elapsed)
        return assignment

    def _grow(self, n_places: int) -> None:
        """Add places up to this number. They have no pattern, which an infinite age marks."""
        n_new = n_places - len(self._ages)
        self._patterns = np.pad(self._patterns, ((0, 0), (0, n_new)))
        self._ages = np.pad(self._ages, (0, n_new), constant_values=np.inf)

    def _take_snapshot_if_due(self, unmixing: Floats, mixing: Floats) -> None:
        if self._since >= 1 / _SNAPSHOTS_PER_WINDOW:
            self._past = [*self._past[-_WINDOW_AGO:], (unmixing, mixing)]
            self._since = 0.0

    def _snapshot(self, steps_back: int) -> tuple[Floats, Floats]:
        """Return an earlier unmixing and mixing, or the oldest if the stream is too young."""
        newest = len(self._past) - 1
        return self._past[max(newest - steps_back, 0)]

    def _stability(self, patterns: Floats, rows: int) -> tuple[Array, Array]:
        """Return masks of the places that are unchanged over a window, and that have settled.

        A place has settled if its recent change is no more than sampling noise.
        """
        k = patterns.shape[1]
        recent = self._correlations_with_past(patterns, _RECENT)
        window_ago = self._correlations_with_past(patterns, _WINDOW_AGO)
        # A correlation of exactly zero means that the place was empty then.
        if not recent.all():
            # A source has just come back, and the places are put right without waiting.
            return np.zeros(k, bool), np.ones(k, bool)
        settled = 1 - recent < _RECENT_NOISE * k / rows
        if not window_ago.all():
            return np.zeros(k, bool), settled
        threshold = min(_STEADY_CORRELATION, 1 - _WINDOW_NOISE * k / rows)
        return window_ago > threshold, settled

    def _correlations_with_past(self, patterns: Floats, steps_back: int) -> Floats:
        """Return how each place's source correlates with that place's output in a snapshot."""
        unmixing, _ = self._snapshot(steps_back)
        return np.abs(self._correlations(unmixing, patterns).diagonal())

    def _correlations(self, unmixing: Floats, mixing: Floats) -> Floats:
        """Return the correlations ``[place, source]`` of an old fit's outputs with new sources.

        The outputs are (unmixing · mixing) s, and the sources s are white. So the correlations are
        the rows of that product, at unit length. Places that the old fit lacks get zeros.
        """
        transfer = unmixing @ mixing
        correlations = np.zeros((len(self._ages), mixing.shape[1]))
        correlations[: len(unmixing)] = _unit_columns(transfer.T).T
        return correlations

    def _store_patterns(self, steady: Array) -> None:
        """Store the patterns of the steady places, as they were a little while ago."""
        _, mixing = self._snapshot(_BEFORE_ANY_CHANGE)
        places = np.flatnonzero(steady)
        self._patterns[:, places] = mixing[:, places]

    def _pair_by_pattern(self, patterns: Floats, chosen: Array) -> Floats:
        """Return the signed permutation that takes the chosen places back to their patterns."""
        # Each channel is scaled to unit size, so that the channels' units do not matter.
        channel_sizes = np.hypot.reduce(patterns, axis=1, keepdims=True)
        live = channel_sizes[:, 0] > 0
        old = self._patterns[live][:, chosen] / channel_sizes[live]
        new = patterns[live][:, chosen] / channel_sizes[live]
        pattern_similarity = _unit_columns(old).T @ _unit_columns(new)

        # The new patterns in terms of the old show how the old unmixing would pass each new
        # source. That tells more than the patterns do, but only while it is nearly a rotation.
        # So its weight falls with the square of its condition number.
        gram = old.T @ old + _RIDGE * np.eye(chosen.sum())
        transfer = solve(gram, old.T @ new)
        singular_values = svd(transfer)[1]
        inverse_condition = singular_values[-1] / (singular_values[0] or 1)
        weight = _MAX_SOURCE_WEIGHT * inverse_condition**2
        return _signed_pairing(pattern_similarity + weight * _unit_columns(transfer))


def _signed_pairing(similarity: Floats) -> Floats:
    """Return the signed permutation that pairs rows and columns by the largest |similarity|."""
    rows, columns = linear_sum_assignment(np.abs(similarity), maximize=True)
    permutation = np.zeros_like(similarity)
    permutation[rows, columns] = np.copysign(1.0, similarity[rows, columns])
    return permutation


def _unit_columns(matrix: Floats) -> Floats:
    """Return the columns at unit length. A column of zeros stays as it is."""
    peaks = np.abs(matrix).max(axis=0)
    scaled = matrix / np.where(peaks > 0, peaks, 1)  # first, as squares could overflow
    lengths = np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
    return scaled / np.maximum(lengths, 1)  # only a column of zeros is now shorter than 1
