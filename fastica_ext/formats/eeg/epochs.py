"""Epochs, laid end to end as a Raw with a break before each, and cut apart again."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne._fiff.open import fiff_open
from mne._fiff.tree import dir_tree_find
from mne.io.constants import FIFF

from ...mne.samples import BREAK


def are_in_fif(path: Path) -> bool:
    """Whether a FIF file holds epochs, whatever its name."""
    file, tree, _ = fiff_open(path)
    with file:
        return bool(dir_tree_find(tree, FIFF.FIFFB_MNE_EPOCHS))


def end_to_end(epochs: Any) -> Any:
    """Return loaded epochs as one Raw."""
    samples = np.hstack(epochs.get_data(copy=False))
    raw = mne.io.RawArray(samples, epochs.info, verbose="error").set_meas_date(None)
    starts = np.arange(1, len(epochs)) * len(epochs.times)
    return raw.set_annotations(mne.Annotations(starts / raw.info["sfreq"], 0, BREAK))


def with_samples(epochs: Any, raw: Any) -> Any:
    """Return a copy of the epochs that holds the samples of a Raw made from `end_to_end`."""
    result = epochs.copy()
    result.get_data(copy=False)[:] = _cut(raw, len(epochs))
    return result


def with_channels(epochs: Any, raw: Any) -> Any:
    """Return epochs with the same events and times, and the other channels of such a Raw."""
    return mne.EpochsArray(
        _cut(raw, len(epochs)),
        raw.info,
        epochs.events,
        epochs.tmin,
        epochs.event_id,
        on_missing="ignore",
        metadata=epochs.metadata,
    )


def _cut(raw: Any, count: int) -> Any:
    return raw.get_data().reshape(len(raw.ch_names), count, -1).swapaxes(0, 1)
