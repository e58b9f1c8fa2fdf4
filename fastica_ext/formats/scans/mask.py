"""Which voxels to work on. The default mask is that of the head: it keeps the scalp."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base.types import Array
from ...recordings.kinds import SCANS
from .scan import Scan

_FIRST_VOLUMES = 8  # show the head as well as all do, and spare a reading of every run
_BRIGHT = 98  # the percentile that stands for tissue, as the very brightest voxels are vessels
_DIMMEST = 0.1  # of that: the usual threshold between background and brain
# Raw intensities are magnitudes. Data with this share below zero have had their means taken off.
_NEGATIVE_SHARE = 0.2


def found_mask(scans: Sequence[Scan], given: Array | None) -> Array:
    """Return the voxels that change in every scan, and are given or else bright in each."""
    mask = np.ones(scans[0].grid, bool) if given is None else given.copy()
    for scan in scans:
        own = _own_mask(scan, by_brightness=given is None)
        if not own.any():
            raise ValueError(
                f"the first {_FIRST_VOLUMES} volumes of {scan.name} are all the same; cut them off"
            )
        mask &= own
        if not mask.any():
            raise ValueError(
                f"{scan.name} has no voxel of brain in common with the mask, or with the scans "
                "before it; register them to one another"
            )
    return mask


def given_mask(given: Any, scan: Scan) -> Array:
    """Return the voxels that are not zero in a file, an image or an array."""
    if SCANS.recognises(given):
        image = Scan(given, "the mask", scan.resources)
        scan.check_grid(image)
        if image.n_volumes > 1:
            raise ValueError(f"the mask {image.name} has {image.n_volumes} volumes; give one")
        values = image.values()[..., 0]
    else:
        values = np.asarray(given)
        if values.shape != scan.grid:
            raise ValueError(f"the mask must be a NIfTI image, or an array of {scan.size} values")
    mask = np.nan_to_num(values) != 0
    if not mask.any():
        raise ValueError("the mask is zero everywhere; give one that is 1 in the brain")
    return mask


def mapped_voxels(maps: Scan) -> Array:
    """Return the voxels at which some map is not zero."""
    mapped = np.zeros(maps.grid, bool)
    for _, volumes in maps.volumes():
        mapped |= np.nan_to_num(volumes).any(axis=3)
    return mapped


def _own_mask(scan: Scan, by_brightness: bool) -> Array:
    first = scan.values(_FIRST_VOLUMES)
    with np.errstate(invalid="ignore"):
        mean = first.mean(axis=3)
        changes = np.isfinite(mean) & (np.ptp(first, axis=3) > 0)
    if not (by_brightness and changes.any()):
        return changes
    if np.mean(mean[changes] < 0) > _NEGATIVE_SHARE:
        return changes
    return changes & (mean > _DIMMEST * np.percentile(mean[changes], _BRIGHT))
