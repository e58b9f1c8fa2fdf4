"""`prepare`: check a recording, choose the rows and directions that count, and whiten them."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from .._base.types import Array, warn
from ..recordings import Recording
from ..screening import Cleaning, Known, Screened, screen

Prepared = Screened


def prepare(
    recording: Recording,
    n_components: float | None,
    rng: np.random.Generator,
    mask: Any = None,
    clean: Cleaning = True,
    whiten: bool = True,
    least_channels: int = 2,
    known: Known | None = None,
) -> Prepared:
    """Return what every fit starts from; the arguments are those of `ica` and `screen`."""
    check_components(n_components)
    check_samples(recording, least_channels)
    if not whiten and n_components not in (None, recording.shape[1]):
        raise ValueError("n_components needs whiten=True; pick the columns of X instead")
    mask = checked_mask(mask, recording)
    prepared = screen(
        recording, rng, n_components, whiten=whiten, mask=mask, clean=clean, known=known
    )
    if n_components is not None and n_components > (rank := prepared.whitening.rank):
        warn(f"{n_components} components were asked for, but the data hold only {rank}")
    return prepared


def check_components(n_components: float | None) -> None:
    """Refuse anything but None, a count from 1 or a share of the variance."""
    if n_components is None:
        return
    count = isinstance(n_components, numbers.Integral) and n_components >= 1
    share = isinstance(n_components, numbers.Real) and 0 < n_components < 1
    if isinstance(n_components, bool) or not (count or share):
        raise ValueError(
            f"n_components is {n_components!r}; give a whole number from 1, "
            "a share of the variance between 0 and 1, or None"
        )


def check_samples(recording: Recording, least_channels: int = 2) -> None:
    """Refuse a recording whose shape leaves nothing to separate."""
    (n, k), name = recording.shape, recording.name
    if n == 0 or k == 0:
        raise ValueError(f"{name} is empty, with shape {(n, k)}; give a recording with samples")
    if k < least_channels:
        raise ValueError(
            f"{name} has a single channel; separation needs two or more, one for each source"
        )
    if n <= k:
        remedy = "give a longer recording"
        if name == "X" or name.lower().endswith(".npy"):
            remedy = "arrays are (n_samples, n_channels), so if it is transposed, pass X.T"
        raise ValueError(
            f"{name} has shape {(n, k)}, and needs more samples than channels; {remedy}"
        )


def checked_mask(mask: Any, recording: Recording) -> Array | None:
    """Return the mask as a boolean array."""
    if mask is None:
        return None
    mask = np.asarray(mask)
    if mask.dtype != bool or mask.shape != recording.shape[:1]:
        raise ValueError(
            f"mask holds {mask.dtype} with shape {mask.shape}; "
            f"give one boolean for each of the {recording.shape[0]:,} samples"
        )
    return mask
