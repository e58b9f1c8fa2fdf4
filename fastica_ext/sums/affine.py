"""A matrix applied to any kind of recording, block by block."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.resources import resources
from .._base.types import Array, Floats
from ..recordings import Block, Recording, SparseRecording, as_recording
from .blocks import project


def apply(
    X: Any,
    matrix: Floats,
    mean: Floats,
    *,
    offset: Floats | None = None,
    add_input: bool = False,
    then: Floats | None = None,
    out: Any = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
) -> Any:
    """Return ``(X - mean) @ matrix.T``, times ``then.T``, plus ``offset`` and plus X if asked.

    The result is float32 if X is, and float64 otherwise.
    """
    recording = as_recording(X, resources(n_threads, max_memory), complex_too=True)
    if isinstance(recording, SparseRecording) and not add_input:
        recording = recording.compressed()
    step = affine_step(recording, matrix, mean, offset, add_input, then)
    return recording.map(step, len(matrix if then is None else then), recording.result_dtype, out)


def affine_step(
    recording: Recording,
    matrix: Floats,
    mean: Floats,
    offset: Floats | None = None,
    add_input: bool = False,
    then: Floats | None = None,
) -> Callable[[Block, Array], None]:
    """Return what `apply` does to each block of the recording."""
    if recording.shape[1] != matrix.shape[1]:
        raise ValueError(
            f"{recording.name} has shape {recording.shape}, and this fit takes "
            f"(n_samples, {matrix.shape[1]}); give the same columns as it was made with"
        )
    if recording.is_complex != np.iscomplexobj(matrix):
        kinds = ("complex", "real") if recording.is_complex else ("real", "complex")
        raise ValueError(f"{recording.name} is {kinds[0]}; this fit takes {kinds[1]} numbers")
    if (unit := recording.unit) != 1:
        matrix, mean = matrix * unit, mean / unit

    def one(block: Block, target: Array) -> None:
        inner = target if then is None else np.empty((len(target), len(matrix)), matrix.dtype)
        if isinstance(block.samples, np.ndarray):
            project(block, matrix, mean, inner)
        else:
            inner[:] = block.samples @ matrix.T - matrix @ mean
        if then is not None:
            np.matmul(inner, then.T, out=target, casting="same_kind")
        if offset is not None:
            target += offset
        if add_input:
            target += block.samples if unit == 1 else block.samples * unit

    return one
