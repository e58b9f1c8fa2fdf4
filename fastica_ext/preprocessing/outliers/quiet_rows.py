"""Rows that crowd around one point, as the hiss in a pause does."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._base.linalg import eigh, inverse_root
from ..._base.types import Floats
from ..judge import EMPTY, ROWS_PER_COMPONENT
from ..statistics import Statistics
from .candidates import STRONG_MARGIN, Candidate

QUIET = 0.02  # of the mean power, which is 17 dB below it

_LEAST_PAUSE = 1 / 6  # of the rows: shorter pauses leave even a tone's tails light
_CROWDED = 0.01  # of a channel's range: a sixth of a Laplacian's values span three times as much
_GAP = 2  # in power, on either side of quiet: few rows lie between a pause and the signal
_IN_THE_GAP = 0.2  # times the loud rows: with more in the gap, it is a heavy tail's core
_ROWS_FOR_TAILS = 30  # for each component: with fewer, chance decides whether a tail is light


def quiet_rows(stats: Statistics) -> Iterator[Candidate]:
    """Yield the quiet rows, if there are many and they could do harm."""
    summary, k = stats.summary, len(stats.K)
    centre = _crowded_point(summary.values)
    if centre is None or summary.are_amounts() or summary.is_discrete:
        return
    white, bound = stats.white.about(centre), QUIET * k
    rows = summary.rows
    if np.count_nonzero(white.squares(rows) > bound) < _ROWS_FOR_TAILS * k:
        rows = summary.study
    squares = white.squares(rows)
    is_loud = squares > bound
    n_loud = np.count_nonzero(is_loud)
    n_in_the_gap = np.count_nonzero((bound / _GAP < squares) & (squares < _GAP * bound))
    if not ROWS_PER_COMPONENT * k <= n_loud < (1 - _LEAST_PAUSE) * len(rows):
        return
    # Pauses make every tail heavier, which hurts only the sources whose tails are light.
    if n_in_the_gap <= _IN_THE_GAP * n_loud and _has_a_light_tail(white(rows[is_loud])):
        yield Candidate(
            lambda X: white.squares(X) <= bound,
            STRONG_MARGIN,
            may_be_a_source=True,
            is_silence=True,
        )


def _crowded_point(values: Floats) -> Floats | None:
    """Return where the sorted values of every channel crowd together, if they do."""
    count = int(_LEAST_PAUSE * values.shape[1])
    if not count:
        return None
    spans = values[:, count:] - values[:, :-count]
    if (spans.min(axis=1) > _CROWDED * (values[:, -1] - values[:, 0])).any():
        return None
    return values[np.arange(len(values)), spans.argmin(axis=1) + count // 2]


def _has_a_light_tail(Z: Floats) -> bool:
    """Return whether some source of ``[direction, row]`` has a kurtosis under a Gaussian's.

    For white z, the eigenvalues of E[|z|² z zᵀ] are k + 2 plus the kurtoses (Cardoso 1989).
    """
    k, n = Z.shape
    Z = Z - Z.mean(axis=1, keepdims=True)
    Z = inverse_root(Z @ Z.T / n, EMPTY)[0] @ Z
    return bool(eigh(Z * (Z * Z).sum(axis=0) @ Z.T / n)[0][0] < k + 2)
