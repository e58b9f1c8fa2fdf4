"""When a fit goes on from a whitened copy, which is quicker to read and safe in float32."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Floats
from ..recordings import ArrayRecording, Recording, Selection
from .blocks import projected
from .moments import Standardizer
from .precision import Precision

_CACHE_BYTES = 1 << 25


def passes_before_copy(k: int, channels: int, bounded: bool) -> int:
    """Return after how many passes for ``k`` components a copy is likely to pay for itself."""
    # After five a fit is a long one. A copy of few components costs about one pass, and saves most.
    return 0 if bounded and 2 * k <= channels else 5


def white_copy(
    source: Recording,
    selection: Selection | None,
    standardizer: Standardizer,
    K: Floats,
    n: int,
    precision: Precision,
    rows: int,
) -> Recording | None:
    """Return the ``n`` selected rows of K z, if they fit and speed up passes for ``rows`` of W."""
    in_float64 = precision.copy_needs_float64()
    dtype = np.dtype(np.float64 if in_float64 else np.float32)
    size = n * len(K) * dtype.itemsize
    smaller = size < math.prod(source.shape) * source.dtype.itemsize
    # A pass for one row is mostly reading, and a copy that stays in cache needs no transposing.
    cached = rows == 1 and size <= _CACHE_BYTES
    pays = (
        smaller
        or cached
        or precision.packs(rows)
        or in_float64 != precision.needs_float64()
        or not source.in_memory
    )
    if not (source.local and pays and source.resources.holds("copy", size)):
        return None
    Z, filled = np.empty((len(K), n), dtype).T, 0
    for block in source.selected(selection):
        if block.keep is not None:
            block = block._replace(samples=block.samples[block.keep])
        target = Z[filled : filled + len(block.samples)]
        projected(block, standardizer, K, target, in_float64=precision.needs_float64())
        filled += len(target)
    return ArrayRecording(Z, source.resources)
