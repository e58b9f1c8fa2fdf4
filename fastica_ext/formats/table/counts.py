"""Whether a table holds counts that should have been logarithms, as of gene expression.

Genes differ in level by orders of magnitude, and their changes are factors. In raw counts the few
highest genes hold nearly all the variance, and each takes a component for itself.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._base.types import warn
from .clock import sample_rate
from .grid import only_numbers
from .roles import COUNTER, TIME
from .source import Source

_FEWEST_ROWS = 500  # for a highest hundredth of them
_MOST_CHANNELS = 16  # show a row's level as well as all do
_HIGH_PERCENTILE = 99
# Times the median row. It is 2 or 3 for logarithms of expression, and 7 for an exponential source.
_WIDE_RANGE = 15


def warn_of_raw_counts(source: Source, channels: Sequence[int]) -> None:
    """Warn if named rows, in channels that the user did not choose, span orders of magnitude."""
    if source.grid.n_rows < _FEWEST_ROWS or not channels:
        return
    sample = source.grid.sample[:, channels[:_MOST_CHANNELS]]
    if (sample < 0).any():
        return
    levels = only_numbers(sample).mean(axis=1)
    levels = levels[levels > 0]  # many genes are not expressed at all
    if not len(levels):
        return
    ratio = np.percentile(levels, _HIGH_PERCENTILE) / np.median(levels)
    if ratio < _WIDE_RANGE or not _has_named_rows(source):
        return
    warn(
        f"the highest rows of {source.name} are {ratio:,.0f} times the median row, as "
        "in raw counts, and would take most components; if this is gene expression, give "
        "logarithms, such as log2(count + 1)"
    )


def _has_named_rows(source: Source) -> bool:
    if source.label_name() is None:
        return False
    if source.label_column is not None and source.roles[source.label_column] in (TIME, COUNTER):
        return False
    return sample_rate(source) is None
