"""Arrays to work in, which lie in a temporary file if the memory budget has no room for them."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from .resources import Resources
from .types import Array

_ARRAYS_AT_ONCE = 5  # in a group's PCA: three runs, the directions so far, and those joined to one
_ZEROS_AT_ONCE = 1 << 18  # bytes
_ROWS_AT_ONCE = 1 << 11  # stay in the processor's cache


def scratch_array(shape: tuple[int, ...], dtype: DTypeLike, resources: Resources) -> Array:
    """Return zeros in Fortran order: in memory, or as a map of a file that goes when they do."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if resources.holds("stage", _ARRAYS_AT_ONCE * size):
        return np.zeros(shape, dtype, "F")
    try:
        with tempfile.TemporaryFile() as file:
            # Writing claims the space now. A full disk would kill the process that fills a map.
            for start in range(0, size, _ZEROS_AT_ONCE):
                file.write(bytes(min(_ZEROS_AT_ONCE, size - start)))
            file.flush()
            return np.asarray(np.memmap(file, dtype, "r+", shape=shape, order="F"))
    except OSError as error:
        cause = (
            f"{error.strerror} for an array of {size / 1e6:,.0f} MB; set TMPDIR to another "
            "folder, or raise max_memory="
        )
        raise OSError(error.errno, cause, tempfile.gettempdir()) from None


def row_blocks(n_rows: int) -> Iterator[slice]:
    """Yield the rows a few at a time, so that the temporaries of a long array stay small."""
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        yield slice(start, start + _ROWS_AT_ONCE)
