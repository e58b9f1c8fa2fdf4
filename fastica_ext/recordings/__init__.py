"""Where samples live: each kind yields blocks and adds up what is computed on them."""

from __future__ import annotations

from typing import Any

import numpy as np

from .arrays import ArrayRecording
from .base import DEFAULT_MEMORY, MAX_CHANNELS, Block, Recording, Resources
from .selection import Selection

__all__ = [
    "DEFAULT_MEMORY",
    "MAX_CHANNELS",
    "ArrayRecording",
    "Block",
    "Recording",
    "Resources",
    "Selection",
    "as_recording",
]


def as_recording(X: Any, resources: Resources) -> Recording:
    """Open anything that the public functions accept as ``X``; a Recording is returned as is."""
    if isinstance(X, Recording):
        return X
    samples = np.asarray(X)
    check_layout(samples.shape, samples.dtype)
    return ArrayRecording(samples, resources)


def check_layout(shape: tuple[int, ...], dtype: np.dtype[Any], name: str = "X") -> None:
    """Refuse anything but real numbers in ``[row, channel]``."""
    if dtype.kind == "c":
        raise ValueError(
            f"{name} is complex, and only real data can be separated; "
            "pass its real part, or stack its real and imaginary parts as samples"
        )
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} holds {dtype} values; convert it to real numbers")
    if len(shape) != 2:
        raise ValueError(f"{name} has shape {shape}; it must be 2-D, (n_samples, n_channels)")
    if shape[1] > MAX_CHANNELS:
        hint = "it looks transposed: pass X.T" if shape[0] < shape[1] else "pick fewer"
        raise ValueError(f"{name} has {shape[1]:,} channels, past the limit of 4,096; {hint}")
