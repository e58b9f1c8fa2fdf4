"""`prepare`: check a recording, choose the rows and directions that count, and whiten them."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from .._base.types import Array, warn
from ..recordings import MAX_CHANNELS, Recording
from . import Cleaning, Known, Screened, dimension, screen
from .subspace import ROUGH
from .wide import is_wide, screen_wide

Prepared = Screened


def prepare(
    recording: Recording,
    n_components: float | str | None,
    rng: np.random.Generator,
    mask: Any = None,
    clean: Cleaning = True,
    whiten: bool = True,
    least_channels: int = 2,
    known: Known | None = None,
    accuracy: float = ROUGH,
    lenient: bool = False,
) -> Prepared:
    """Return what every fit starts from; the arguments are those of `ica` and `screen`.

    Of a wide table it holds the `Reduced` rows, whose directions are found to that ``accuracy``.
    A ``lenient`` door takes any shape, and tells of missing components itself.
    """
    check_components(n_components)
    wide = whiten and is_wide(recording.shape, n_components)
    check_samples(
        recording, least_channels, wide or (lenient and recording.shape[1] <= MAX_CHANNELS)
    )
    if not whiten and n_components not in (None, recording.shape[1]):
        raise ValueError("n_components needs whiten=True; pick the columns of X instead")
    mask = checked_mask(mask, recording)
    if wide and n_components is not None:
        prepared = screen_wide(
            recording, rng, n_components, mask=mask, clean=clean, accuracy=accuracy
        )
    else:
        options: dict[str, Any] = {"whiten": whiten, "mask": mask, "clean": clean, "known": known}
        if isinstance(n_components, str):
            n_components = _above_noise(screen(recording, rng, None, **options))
        prepared = screen(recording, rng, n_components, **options)
    rank = prepared.whitening.rank
    if not lenient and isinstance(n_components, numbers.Integral) and int(n_components) > rank:
        warn(f"{n_components} components were asked for, but the data hold only {rank}")
    return prepared


def _above_noise(whole: Prepared) -> int:
    whitening = whole.whitening
    variances = np.square(whitening.inverse / whitening.total_std).sum(axis=0)
    live = whole.recording.shape[1] - len(whole.left_out.flat_channels)
    return dimension.above_noise(variances, whole.moments.n, live)


def check_components(n_components: Any) -> None:
    """Refuse anything but None, a count from 1, a share of the variance or "auto"."""
    if n_components is None or (isinstance(n_components, str) and n_components == "auto"):
        return
    count = isinstance(n_components, numbers.Integral) and int(n_components) >= 1
    share = isinstance(n_components, numbers.Real) and 0 < float(n_components) < 1
    if isinstance(n_components, bool) or not (count or share):
        raise ValueError(
            f"n_components is {n_components!r}; give a whole number from 1, "
            "a share of the variance between 0 and 1, 'auto' or None"
        )


def check_samples(recording: Recording, least_channels: int = 2, wide: bool = False) -> None:
    """Refuse a recording whose shape leaves nothing to separate, or is ``wide`` without leave."""
    (n, k), name = recording.shape, recording.name
    if n == 0 or k == 0:
        raise ValueError(f"{name} is empty, with shape {(n, k)}; give a recording with samples")
    if k < least_channels:
        raise ValueError(
            f"{name} has a single channel; separation needs two or more, one for each source"
        )
    if wide:
        return
    if n <= k:
        remedy = "give a longer recording"
        if recording.channels:
            remedy = "if its rows are the channels, transpose it; if it is wide, ask for fewer (-n)"
        if name == "X" or name.lower().endswith(".npy"):
            remedy = (
                "arrays are (n_samples, n_channels), so if it is transposed, pass X.T; "
                "if it really is wide, give n_components"
            )
        raise ValueError(
            f"{name} has shape {(n, k)}, and needs more samples than channels; {remedy}"
        )
    if k > MAX_CHANNELS:
        raise ValueError(
            f"{name} has {k:,} channels, past the limit of {MAX_CHANNELS:,} components; "
            "give n_components"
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
