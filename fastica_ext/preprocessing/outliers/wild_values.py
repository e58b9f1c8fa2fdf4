"""Single values in a wide table that have taken a principal direction for themselves.

Among the principal coordinates such a value looks like a source's peak. Only the features show it.
"""

from __future__ import annotations

import numpy as np

from ..._base.types import Array
from ..statistics import Statistics
from ..wide import Reduced, few_rows

_TAKEN = 0.5  # of a feature's axis that lies within the kept directions
_WILD = 10  # times the length of a whole ordinary row, so that it outweighs a hundred of them
_OWN_SHARE = 0.3  # of the feature's norm: if more than ten rows share it, it may well be a source


def rows_with_wild_values(stats: Statistics) -> Array:
    """Return their numbers; none, unless the table was reduced."""
    table, reduced = stats.source, stats.recording
    if not isinstance(reduced, Reduced):
        return np.zeros(0, int)
    features = np.flatnonzero(np.square(reduced.subspace.basis).sum(axis=1) > _TAKEN)
    if not len(features):
        return features
    few = few_rows(table, stats.selection)
    origin = np.median(few, axis=0)
    ordinary_length = np.median(np.hypot.reduce(few - origin, axis=1))
    if not ordinary_length > 0:
        return features[:0]

    values = np.concatenate(table.reduce(lambda block: [block.samples[:, features]]))
    sizes = np.abs(values - origin[features])
    keep = stats.selection.keep(0, len(sizes))
    if keep is not None:
        sizes[~keep] = 0
    bounds = np.maximum(_WILD * ordinary_length, _OWN_SHARE * np.hypot.reduce(sizes, axis=0))
    return np.flatnonzero((sizes > bounds).any(axis=1))
