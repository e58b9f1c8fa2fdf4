"""Maps in z units, as images. The image of the common maps is also the saved fit.

In z units, a map's background has a median of 0 and a deviation of 1. Such values rank voxels, and
are no test of significance.
"""

from __future__ import annotations

import copy
import io
import re
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..._base.scratch import row_blocks, scratch_array
from ..._base.types import Array
from ...fitting.group import SubjectFit
from .scan import Scan

_DEVIATIONS_PER_MAD = 1.4826  # for a Gaussian
_LEAST_SPREAD = 1e-3  # of a map's deviation, for made-up maps whose background has no noise
_LEAST_RESIDUAL = 1e-6  # of a voxel's variance: less is rounding
_GZIP = 16 + zlib.MAX_WBITS
_ENOUGH_VOXELS = 1 << 14  # for a median, to within a hundredth of a deviation


def to_z_units(maps: Array, voxels: Array | slice = slice(None)) -> None:
    """Scale these voxels of ``[voxel, map]`` in place, so that their background is standard normal.

    Most voxels are background, so its centre and spread are the median and the median deviation.
    """
    for column in maps.T:
        values = column[voxels]
        sample = values[:: len(values) // _ENOUGH_VOXELS + 1]
        centre = np.median(sample)
        spread = _DEVIATIONS_PER_MAD * np.median(np.abs(sample - centre))
        spread = max(spread, _LEAST_SPREAD * values.std())
        column[voxels] = (values - centre) / (spread or 1)


def own_to_z_units(run: SubjectFit, variances: Array) -> None:
    """Divide a run's own maps by each voxel's residual deviation, and put them in z units."""
    covariance = run.timecourses.T @ run.timecourses / len(run.timecourses)
    is_live = variances > 0
    for rows in row_blocks(len(run.maps)):
        maps = run.maps[rows]
        explained = np.einsum("vk,vk->v", maps @ covariance.astype(np.float32), maps)
        residual = np.maximum(variances[rows] - explained, _LEAST_RESIDUAL * variances[rows])
        maps /= np.sqrt(np.where(is_live[rows], residual, np.inf))[:, None]
    to_z_units(run.maps, is_live)


def as_image(maps: Array, mask: Array, like: Scan, highpass: float, rate: float | None) -> Any:
    """Return an image with a volume for each map, which is zero outside the mask.

    Its description holds the filter, and the user's rate, so that `remove` can do as the fit did.
    """
    values = scratch_array((*mask.shape, maps.shape[1]), np.float32, like.resources)
    values[mask] = maps
    image = _timeless(values, like)
    image.header.set_intent("z score")
    stated_rate = f" rate={rate!r}" if rate else ""
    image.header["descrip"] = f"fastica_ext highpass={float(highpass)!r}{stated_rate}"
    return image


def write_zipped(image: Any, path: Path) -> None:
    """Write maps as a ``.nii.gz`` file, a volume at a time."""
    with open(path, "wb") as file:
        stream = _RunLengthGzip(file)
        copy.copy(image).to_stream(stream)  # an image keeps the file that it was written to
        stream.finish()


class _RunLengthGzip(io.RawIOBase):
    """Zips what is written to it. Only a map's zeros repeat, so nothing else is searched for."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._packer = zlib.compressobj(1, wbits=_GZIP, strategy=zlib.Z_RLE)
        self._position = 0

    def write(self, data: Any) -> int:
        self._file.write(self._packer.compress(data))
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        """Stay in place, which is all that nibabel asks of a file that it writes in order."""
        if (offset, whence) != (self._position, io.SEEK_SET):
            raise io.UnsupportedOperation("a zipped file is written in order")
        return offset

    def finish(self) -> None:
        self._file.write(self._packer.flush())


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
