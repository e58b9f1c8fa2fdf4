"""A matrix applied to any kind of recording, block by block."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.resources import resources
from .._base.types import Array, Floats
from ..recordings import Block, as_recording
from .blocks import project


def apply(
    X: Any,
    matrix: Floats,
    mean: Floats,
    *,
    offset: Floats | None = None,
    add_input: bool = False,
    out: Any = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
) -> Any:
    """Return ``(X - mean) @ matrix.T``, plus ``offset`` and plus X if asked.

    The result is float32 if X is, and float64 otherwise.
    """
    recording = as_recording(X, resources(n_threads, max_memory))
    if recording.shape[1] != matrix.shape[1]:
        raise ValueError(
            f"{recording.name} has shape {recording.shape}, and this fit takes "
            f"(n_samples, {matrix.shape[1]}); give the same columns as it was made with"
        )

    if (unit := recording.unit) != 1:
        matrix, mean = matrix * unit, mean / unit

    def one(block: Block, target: Array) -> None:
        project(block, matrix, mean, target)
        if offset is not None:
            target += offset
        if add_input:
            target += block.samples if unit == 1 else block.samples * unit

    dtype = np.dtype(np.float32 if recording.narrow else np.float64)
    return recording.map(one, len(matrix), dtype, out)
