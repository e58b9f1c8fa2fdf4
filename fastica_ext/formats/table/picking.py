"""A DataFrame as `ica` takes it: all its columns, but for those that are empty."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._base.resources import Resources
from ...recordings.arrays import ArrayRecording
from ...recordings.checks import check_layout, plain


def picked(frame: Any, resources: Resources, fitted: Sequence[str]) -> ArrayRecording | None:
    """Return the columns that a fit names, or else those with values; None if that is all."""
    places = {str(name): i for i, name in enumerate(frame.columns)}
    if fitted and len(places) == frame.shape[1] and places.keys() >= set(fitted):
        columns = [places[name] for name in fitted]
    else:
        suspects = frame.iloc[:1].isna().to_numpy().any(axis=0).nonzero()[0]
        empty = {i for i in suspects.tolist() if frame.iloc[:, i].isna().all()}
        if not 0 < len(empty) < frame.shape[1]:
            return None
        columns = [i for i in range(frame.shape[1]) if i not in empty]
    values = plain(frame.iloc[:, columns])
    check_layout(values.shape, values.dtype)
    recording = ArrayRecording(values, resources)
    recording.channels = tuple(str(frame.columns[i]) for i in columns)
    return recording
