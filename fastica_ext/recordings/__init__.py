"""Where samples live: each kind yields blocks and adds up what is computed on them."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.resources import Resources
from .._base.resources import resources as default_resources
from .arrays import ArrayRecording
from .base import MAX_CHANNELS, Block, Recording
from .checks import check_layout, plain
from .selection import Selection
from .sparse import SparseRecording
from .storage import StrPath, is_npy, is_path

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


def as_recording(X: Any, resources: Resources | None = None) -> Recording:
    """Open anything that the public functions accept as ``X``; a Recording is returned as is."""
    if isinstance(X, Recording):
        return X
    resources = resources or default_resources()
    if type(X) is not np.ndarray:
        if (recording := _open_stored(X, resources)) is not None:
            return recording
        X = plain(X)
    check_layout(X.shape, X.dtype)
    return ArrayRecording(X, resources)


def _open_stored(X: Any, resources: Resources) -> Recording | None:
    """Open ``X`` if its samples have to be read; each kind's module loads on first use."""
    if is_path(X):
        return _open_files([X], resources)
    if isinstance(X, list | tuple) and X and all(map(is_path, X)):
        return _open_files(X, resources)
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


def _open_files(paths: Sequence[StrPath], resources: Resources) -> Recording:
    if not (arrays := list(filter(is_npy, paths))):
        from .sound.reading import AudioRecording, open_tracks

        return AudioRecording(open_tracks(paths), resources)
    if len(paths) > 1:
        raise ValueError(
            f"{arrays[0]} cannot be combined with other files; "
            "put all channels in one .npy file, as (n_samples, n_channels)"
        )
    from .npy import NpyRecording

    return NpyRecording(arrays[0], resources)
