"""Which output each component of a stream goes to, and with which sign."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._base.linalg import solve, svd
from .._base.types import Array, Floats
from ..unmixing import Unmixing

_SNAPSHOTS = 4  # in each memory
_STEADY = 0.985  # the correlation of a steady component with itself, one memory earlier
_REST = 2.0  # times components / rows: how far that of a quarter memory falls by chance
_EXPIRY = 3.0  # memories: a change of mixing has passed through by then, and drift has not
_SOURCES = 2.0  # the greatest weight of the likeness of sources, beside that of patterns


class Places:
    """A component takes the place of the one it correlates with, and so follows any drift.

    But while the memory holds two mixings, components are blends and can trade places unseen. So
    each place keeps its pattern over the channels from when it was last steady, and components
    that have come to rest again go back to the places whose patterns they have.
    """

    def __init__(self, p: int) -> None:
        self._patterns, self._ages = np.zeros((p, 0)), np.zeros(0)
        self._past: list[tuple[Floats, Floats]] = []  # the fits of one memory, the oldest first
        self._since = 1.0  # memories, since the last of them

    def assign(
        self, mixing: Floats, fit: Unmixing, known: Array, rows: int, share: float
    ) -> Floats:
        """Return the signed ``[place, component]`` choice for a new mixing matrix.

        ``fit`` is the one so far, and ``known`` marks the components that are not mere
        noise. ``share`` of the ``rows`` are new. A place with no component gets a row of zeros.
        """
        k = mixing.shape[1]
        last = fit.unmixing[: None if fit.n_samples else 0]
        more = (0, max(k, len(last)) - len(self._ages))
        self._patterns = np.pad(self._patterns, ((0, 0), more))
        self._ages = np.pad(self._ages, more, constant_values=np.inf)
        place = _pairing(self._correlations(last, mixing)) if len(last) else np.eye(k)
        if self._since * _SNAPSHOTS >= 1:
            self._past, self._since = [*self._past[-_SNAPSHOTS:], (last, fit.mixing)], 0.0
        self._since += share
        if k < len(place):  # with a source too many for the channels, all components are blends
            return place

        now, real = mixing @ place.T, np.abs(place) @ known > 0
        lately, long_ago = (
            np.abs(self._correlations(U, now).diagonal())
            for U, _ in (self._past[-2:][0], self._past[0])
        )
        chance = _REST * k / rows
        steady = real & (long_ago > min(_STEADY, 1 - 2 * chance)) & long_ago.all() & lately.all()
        restored = not lately.all()  # a place was empty, and its source is back
        resting = ((1 - lately < chance) | restored) & (self._ages < _EXPIRY)
        if (resting & ~steady).any() and real.any():
            place[resting] = self._by_pattern(now, resting) @ place[resting]
        # Not today's pattern, which may hold the beginning of a change.
        self._patterns[:, steady] = self._past[-3:][0][1][:, steady.nonzero()[0]]
        self._ages = np.where(steady, 0, self._ages + share * real.mean())
        return place

    def _by_pattern(self, mixing: Floats, chosen: Array) -> Floats:
        """Pair the chosen places with their components, in units of each live channel's size."""
        size = np.hypot.reduce(mixing, axis=1, keepdims=True)
        live = size[:, 0] > 0
        old, new = (A[live][:, chosen] / size[live] for A in (self._patterns, mixing))
        # How the old sources would now come out tells more, if that is nearly a rotation.
        sources = solve(old.T @ old + 1e-9 * np.eye(chosen.sum()), old.T @ new)
        d = svd(sources)[1]
        weight = _SOURCES * (d[-1] / (d[0] or 1)) ** 2
        return _pairing(_unit(old).T @ _unit(new) + weight * _unit(sources))

    def _correlations(self, unmixing: Floats, mixing: Floats) -> Floats:
        """Return those of what ``unmixing`` gives in each place with the sources of ``mixing``."""
        found = np.zeros((len(self._ages), mixing.shape[1]))
        found[: len(unmixing)] = _unit((unmixing @ mixing).T).T
        return found


def _pairing(likeness: Floats) -> Floats:
    """Return ±1 at one entry of each column, in different rows, where the likeness is greatest."""
    rows, columns = linear_sum_assignment(np.abs(likeness), maximize=True)
    choice = np.zeros_like(likeness)
    choice[rows, columns] = np.copysign(1.0, likeness[rows, columns])
    return choice


def _unit(columns: Floats) -> Floats:
    peaks = np.abs(columns).max(axis=0)  # first, as squares could overflow
    columns = columns / np.where(peaks > 0, peaks, 1)
    return columns / np.maximum(np.sqrt(np.einsum("ij,ij->j", columns, columns)), 1)
