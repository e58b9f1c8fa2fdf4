"""Where samples live: each kind yields blocks and adds up what is computed on them."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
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


def as_recording(
    X: Any, resources: Resources | None = None, channels: Sequence[str] = ()
) -> Recording:
    """Open anything that the public functions accept as ``X``; a Recording is returned as is.

    ``channels`` are the columns of a table that an earlier fit was made on.
    """
    if isinstance(X, Recording):
        return X
    resources = resources or default_resources()
    if type(X) is not np.ndarray:
        if (recording := _open_stored(X, resources, channels)) is not None:
            return recording
        X = plain(X)
    check_layout(X.shape, X.dtype)
    return ArrayRecording(X, resources)


def _open_stored(X: Any, resources: Resources, channels: Sequence[str]) -> Recording | None:
    """Open ``X`` if its samples have to be read; each kind's module loads on first use."""
    if is_path(X):
        return _open_files([X], resources, channels)
    if isinstance(X, list | tuple) and X and all(map(is_path, X)):
        return _open_files(X, resources, channels)
    if kinds.is_frame(X):
        return import_module("..formats.table.reading", __name__).read_table(
            X, resources, fitted=channels
        )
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


def _open_files(
    paths: Sequence[StrPath], resources: Resources, channels: Sequence[str]
) -> Recording:
    for path in paths:
        if kinds.ends_in(path, kinds.EEG):
            raise ValueError(
                f"{path} is EEG or MEG; give it to `separate`, or read it with mne.io.read_raw "
                "for fastica_ext.mne.fit_ica"
            )
        if kinds.ends_in(path, kinds.TABLES):
            if len(paths) > 1:
                raise ValueError(f"{path} is a table, and cannot be combined with other files")
            table = import_module("..formats.table.reading", __name__)
            return table.read_table(path, resources, fitted=channels)
    if not (arrays := list(filter(is_npy, paths))):
        sound = import_module("..formats.sound.reading", __name__)
        return sound.AudioRecording(sound.open_tracks(paths), resources)
    if len(paths) > 1:
        raise ValueError(
            f"{arrays[0]} cannot be combined with other files; "
            "put all channels in one .npy file, as (n_samples, n_channels)"
        )
    from .npy import NpyRecording

    return NpyRecording(arrays[0], resources)
