"""Maps in z units, as images. The image of the common maps is also the saved fit."""

from __future__ import annotations

import re
import zlib
from typing import Any

import numpy as np

from ..._base.types import Array
from ...fitting.group import Own
from .scan import Scan

_DEVIATIONS_PER_MAD = 1.4826  # for a Gaussian
_LEAST_SPREAD = 1e-3  # of a map's deviation, for made-up maps whose background has no noise
_LEAST_RESIDUAL = 1e-6  # of a voxel's variance: less is rounding
_GZIP = 16 + zlib.MAX_WBITS
_ENOUGH_VOXELS = 1 << 14  # for a median, to within a hundredth of a deviation


def z_scores(maps: Array) -> Array:
    """Return ``[voxel, map]`` on the scale at which each map's background is standard normal.

    Most voxels are background, so its centre and spread are the median and the median deviation.
    """
    sample = maps[:: len(maps) // _ENOUGH_VOXELS + 1]
    centre = np.median(sample, axis=0)
    spread = _DEVIATIONS_PER_MAD * np.median(np.abs(sample - centre), axis=0)
    spread = np.maximum(spread, _LEAST_SPREAD * maps.std(axis=0))
    return (maps - centre) / np.where(spread > 0, spread, 1)


def own_z_scores(own: Own, variances: Array) -> Array:
    """Return a run's own maps over each voxel's residual deviation, as `z_scores`."""
    covariance = own.timecourses.T @ own.timecourses / len(own.timecourses)
    explained = np.einsum("vk,vk->v", own.maps @ covariance.astype(np.float32), own.maps)
    residual = np.maximum(variances - explained, _LEAST_RESIDUAL * variances)
    is_live = explained > 0
    scores = np.zeros_like(own.maps)
    scores[is_live] = z_scores(own.maps[is_live] / np.sqrt(residual[is_live, None]))
    return scores


def as_image(maps: Array, mask: Array, like: Scan, highpass: float, rate: float | None) -> Any:
    """Return an image with a volume for each map, which is zero outside the mask.

    Its description holds the filter, and the user's rate, so that `remove` can do as the fit did.
    """
    values = np.zeros((*mask.shape, maps.shape[1]), np.float32, "F")
    values[mask] = maps
    image = _timeless(values, like)
    image.header.set_intent("z score")
    stated_rate = f" rate={rate!r}" if rate else ""
    image.header["descrip"] = f"fastica_ext highpass={float(highpass)!r}{stated_rate}"
    return image


def zipped(image: Any) -> bytes:
    """Return a ``.nii.gz`` file. Only the zeros repeat, so nothing else is searched for."""
    packer = zlib.compressobj(1, wbits=_GZIP, strategy=zlib.Z_RLE)
    return packer.compress(image.to_bytes()) + packer.flush()


def mask_image(mask: Array, like: Scan) -> Any:
    """Return an image that is 1 in the mask."""
    return _timeless(mask.astype(np.uint8), like)


def fitted_with(maps: Scan, setting: str) -> float | None:
    """Return the "highpass" or the "rate" in the description of maps, if they are ours."""
    description = maps.header["descrip"].item().decode("latin-1")
    found = re.match(rf"fastica_ext .*\b{setting}=([0-9.e+-]+)", description)
    return float(found[1]) if found else None


def _timeless(values: Array, like: Scan) -> Any:
    """Return an image with a scan's geometry, but not its timing or its range for display."""
    image = like.image_like(values)
    header = image.header
    header["pixdim"][4] = 1
    header.set_xyzt_units(header.get_xyzt_units()[0], "unknown")
    header["cal_min"] = header["cal_max"] = header["toffset"] = 0
    header.extensions.clear()
    return image
