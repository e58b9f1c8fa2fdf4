"""Tell a further mixing from a rhythm of the sources.

A further model also gains where the mixing stays as it is. It may take the troughs of a slow wave,
or the time in which two tones are in step. Such a gain remains in a surrogate recording, in which
each source is delayed by another time. A change of mixing acts on all sources at once, so the
delays destroy it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._base.types import Array
from .member import Member
from .timeline import Timeline

_GOLDEN = (5**0.5 - 1) / 2  # whose multiples spread evenly round a circle, with no common period
_LAGS = 32  # a steady tone has no end of them, and counts as this many rows


def surrogate(Z: Array, members: Sequence[Member], timeline: Timeline) -> Array:
    """Return rows in which each model's sources are shifted in a circle through its own rows."""
    shifted, labels = np.empty_like(Z), timeline.labels()
    for model, member in enumerate(members):
        own, W = labels == model, member.W.astype(Z.dtype)
        sources = W @ Z[own].T
        for i, source in enumerate(sources):
            source[:] = np.roll(source, int(i * _GOLDEN % 1 * len(source)))
        shifted[own] = sources.T @ np.linalg.inv(member.W).T.astype(Z.dtype)
    return shifted


def longest_correlation(Y: Array) -> float:
    """Return the largest Σ ρ² over the lags of a source, in rows (Bartlett 1946)."""
    Y = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    autocorrelations = [(Y[lag:] * Y[:-lag]).mean(axis=0) for lag in range(1, _LAGS + 1)]
    return 1 + 2 * float(np.square(autocorrelations).sum(axis=0).max())
