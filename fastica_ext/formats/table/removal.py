"""A table again, without some of its sources."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.choices import Choice, from_one
from ..._base.files import StrPath, atomic
from ..._base.resources import resources
from ..._base.types import warn
from ...recordings.kinds import TABLES, ends_in
from .rewriting import rewrite
from .separation import table_for

_DIGITS = 6  # kept below the first digit of a channel's standard deviation


def remove(
    fit: Any,
    inputs: StrPath,
    sources: Sequence[int],
    output: Path,
    *,
    columns: Choice | None = None,
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> None:
    """Write the table with these sources taken out of its channels, and all else as it was."""
    if not ends_in(output, TABLES):
        raise ValueError(f"{output} does not name a table; end it in {Path(inputs).suffix}")
    components, limits = from_one(sources, fit.n_sources), resources(n_threads, max_memory)
    table = table_for(fit, inputs, columns, limits)
    deviations = np.linalg.norm(fit.mixing, axis=1)
    touched = np.flatnonzero(fit.unmixing.any(axis=0) & (deviations > 0)).tolist()
    places = {i: max(_DIGITS - math.floor(math.log10(deviations[i])), 1) for i in touched}
    with atomic(output, force, table.stored_in) as partial:
        left = rewrite(inputs, partial, table, lambda X: fit.remove(X, components), places, limits)
    if left:
        warn(f"{left:,} of the rows lack a number in some channel, and are written as they were")
