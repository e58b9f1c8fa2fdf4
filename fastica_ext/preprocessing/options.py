"""A caller's choices for `prepare`, and quick refusals of those that cannot work."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array
from ..recordings import MAX_CHANNELS, Recording
from .highpass import Highpass
from .subspace import ROUGH


class Preprocessing(NamedTuple):
    """What to do to a recording before it is fitted. The first five are arguments of `ica`."""

    n_components: float | str | None = None
    mask: Any = None
    clean: bool = True
    highpass: Highpass | None = None
    whiten: bool = True
    ordered: bool = False  # whether the method pairs samples, and so must see each break in time
    accuracy: float = ROUGH  # of a wide table's principal directions
    least_channels: int = 2
    any_shape: bool = False  # take no more samples than channels, even with no `n_components`
    keep_gaussian: bool = False  # whether "auto" counts Gaussian directions, which SOBI separates


def check_components(n_components: Any) -> None:
    """Refuse anything but None, a count from 1, a share of the variance or "auto"."""
    if n_components is None or (isinstance(n_components, str) and n_components == "auto"):
        return
    is_count = isinstance(n_components, numbers.Integral) and int(n_components) >= 1
    is_share = isinstance(n_components, numbers.Real) and 0 < float(n_components) < 1
    if isinstance(n_components, bool) or not (is_count or is_share):
        raise ValueError(
            f"n_components is {n_components!r}; give a whole number from 1, "
            "a share of the variance between 0 and 1, 'auto' or None"
        )


def check_not_empty(recording: Recording, least_channels: int = 2) -> None:
    """Refuse a recording whose shape leaves nothing to separate."""
    if 0 in recording.shape:
        raise ValueError(
            f"{recording.name} is empty, with shape {recording.shape}; "
            "give a recording with samples"
        )
    if recording.shape[1] < least_channels:
        raise ValueError(
            f"{recording.name} has a single channel; separation needs two or more, one for each "
            "source"
        )


def check_long_enough(recording: Recording) -> None:
    """Refuse a recording that has too few samples for a component on every channel."""
    n_samples, n_channels = recording.shape
    if n_samples > n_channels:
        return
    if recording.name == "X" or recording.name.lower().endswith(".npy"):
        remedy = (
            "arrays are (n_samples, n_channels), so if it is transposed, pass X.T; "
            "if it really is wide, give n_components="
        )
    elif recording.channels:
        remedy = "if its rows are the channels, transpose it; if it is wide, give n_components="
    else:
        remedy = "give a longer recording"
    raise ValueError(
        f"{recording.name} has shape {recording.shape}, and needs more samples than channels; "
        f"{remedy}"
    )


def check_few_channels(recording: Recording) -> None:
    """Refuse a recording whose channels are too many for their covariance."""
    if recording.shape[1] > MAX_CHANNELS:
        raise ValueError(
            f"{recording.name} has {recording.shape[1]:,} channels, past the limit of "
            f"{MAX_CHANNELS:,} components; give n_components="
        )


def check_complex_shape(recording: Recording) -> None:
    """Refuse a complex recording that is too wide for the covariance of its parts."""
    n_samples, n_channels = recording.shape
    if n_samples <= n_channels or 2 * n_channels > MAX_CHANNELS:
        raise ValueError(
            f"{recording.name} has shape {recording.shape}, but complex input needs more samples "
            f"than channels, and at most {MAX_CHANNELS // 2:,} channels; if its rows are the "
            "channels, transpose it"
        )


def checked_mask(mask: Any, recording: Recording) -> Array | None:
    """Return the mask as a boolean array, less a table's rows with an empty cell."""
    if mask is None:
        return recording.complete
    mask = np.asarray(mask)
    if mask.dtype != bool or mask.shape != recording.shape[:1]:
        raise ValueError(
            f"mask holds {mask.dtype} with shape {mask.shape}; "
            f"give one boolean for each of the {recording.shape[0]:,} samples"
        )
    return mask if recording.complete is None else mask & recording.complete
