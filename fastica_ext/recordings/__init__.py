"""Where samples live: each kind yields blocks and adds up what is computed on them."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._base.resources import Resources
from .._base.resources import resources as default_resources
from . import kinds
from .arrays import ArrayRecording
from .base import MAX_CHANNELS, Block, Recording
from .checks import check_layout, plain
from .selection import Selection
from .sparse import SparseRecording
from .storage import is_path

__all__ = [
    "MAX_CHANNELS",
    "ArrayRecording",
    "Block",
    "Recording",
    "Selection",
    "SparseRecording",
    "as_recording",
    "check_layout",
]


def as_recording(
    X: Any, resources: Resources | None = None, fit: Any = None, complex_too: bool = False
) -> Recording:
    """Open anything that the public functions accept as ``X``; a Recording is returned as is.

    ``fit`` is the one that will be applied to it, which may name the channels to take.
    Complex samples are refused unless it is given, or ``complex_too``.
    """
    recording = X if isinstance(X, Recording) else _open(X, resources or default_resources(), fit)
    if recording.is_complex and not (complex_too or fit is not None):
        raise ValueError(
            f"{recording.name} is complex, and this takes only real samples; complex ones get a "
            "single, instant model, as from ica"
        )
    return recording


def _open(X: Any, resources: Resources, fit: Any) -> Recording:
    if type(X) is not np.ndarray:
        inputs = kinds.as_list(X)
        if is_path(inputs[0]) or kinds.is_frame(X) or kinds.is_from_nibabel(inputs[0]):
            return kinds.kind_of(inputs).format().read(inputs, resources, fit)
        stored = _open_stored(X, resources)
        if stored is not None:
            return stored
        X = plain(X)
    check_layout(X.shape, X.dtype, complex_too=True)
    return ArrayRecording(X, resources)


def _open_stored(X: Any, resources: Resources) -> Recording | None:
    """Open an array-like whose samples have to be read; each kind's module loads on first use."""
    lazy = getattr(sys.modules.get("dask.array"), "Array", ())
    if hasattr(X, "variable") and getattr(X, "chunks", None) and isinstance(X.data, lazy):  # xarray
        X = X.data
    if isinstance(X, lazy):
        from .dask import DaskRecording

        return DaskRecording(X, resources)
    if hasattr(X, "tocsr"):
        return SparseRecording(X, resources)
    if hasattr(X, "shape") and hasattr(X, "__getitem__") and not hasattr(X, "iloc"):
        from .sliced import MappedRecording, SlicedRecording

        if not isinstance(X, np.ndarray):
            return SlicedRecording(X, resources)
        if MappedRecording.suits(X, resources):
            return MappedRecording(X, resources)
    return None
