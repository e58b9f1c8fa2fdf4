"""Tell a further mixing from a rhythm of the sources.

A further model also gains where the mixing stays as it is. It may take the troughs of a slow wave,
or the time in which two tones are in step. Such a gain remains in a surrogate recording, in which
each rhythmic source is delayed by another time and the others are shuffled. A change of mixing acts
on all sources at once, so the surrogate has none.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._base.types import Array, Floats
from .member import Member
from .timeline import Timeline

_ROWS = 4096  # in which the autocorrelations are measured
_LAGS = 32  # a steady tone's correlation never ends, so it counts as about this many rows
RHYTHMIC = _LAGS / 4  # rows: the correlation time of up to four tones that are still mixed


def correlation_times(Z: Array, member: Member) -> Floats:
    """Return the rows that are worth one independent row, for each source of a model.

    That is Σ ρ² over the lags (Bartlett 1946).
    """
    Y = Z[member.selection.rows(0, len(Z))[:_ROWS]] @ member.W.T
    Y = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    lagged = [np.einsum("ti,ti->i", Y[lag:], Y[:-lag]) for lag in range(1, _LAGS + 1)]
    return 1 + 2 * np.square(np.array(lagged) / len(Y)).sum(axis=0)


def surrogate(Z: Array, members: Sequence[Member], timeline: Timeline) -> Array:
    """Return rows that follow these models, with each source rearranged within its model's rows."""
    rng = np.random.default_rng(0)  # no seed of the user's decides a verdict
    rearranged, labels = np.empty_like(Z), timeline.labels()
    for model, member in enumerate(members):
        own = labels == model
        sources = member.W.astype(Z.dtype) @ Z[own].T
        shuffled = rng.permutation(sources.shape[1])
        for source, time in zip(sources, correlation_times(Z, member), strict=True):
            delayed = np.roll(source, rng.integers(len(source)))
            source[:] = delayed if time > RHYTHMIC else delayed[shuffled]
        rearranged[own] = sources.T @ np.linalg.inv(member.W).T.astype(Z.dtype)
    return rearranged
