"""One NIfTI image: its grid, its timing, and its volumes a few at a time."""

from __future__ import annotations

import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from ..._base.resources import Resources
from ..._base.scratch import scratch_array
from ..._base.types import Array
from ...recordings.storage import Watch, check_file, is_path

nib: Any = nibabel

_VALUES_AT_ONCE = 1 << 20  # more are read no faster
_BYTES_A_VALUE = 32  # as it is stored, scaled to float64 and masked, in each of two runs
_SAME_PLACE = 0.01  # of a voxel; headers hold their matrices in float32, or as quaternions
_SECONDS_IN = {"msec": 1e-3, "usec": 1e-6}
_LONGEST_REPETITION = 100  # seconds: a header that says more means milliseconds


class Scan:
    """A file or an image in memory, with ``name`` to call it by if it has no file."""

    def __init__(self, given: Any, name: str, resources: Resources) -> None:
        self._given = given
        self.resources = resources
        file = os.fspath(given) if is_path(given) else given.get_filename()
        self.file = file if file and os.path.exists(file) else None
        self.name = file or name
        if is_path(given):
            check_file(given)
        self._watch = Watch(self.name)
        with self._opened() as image:
            self.header, self.affine, shape = image.header, image.affine, image.shape
        if not isinstance(image, nib.Nifti1Pair) or len(shape) not in (3, 4):
            raise ValueError(
                f"{self.name} is a {type(image).__name__} of shape {shape}; give a NIfTI image "
                "with three axes in space and one in time"
            )
        if image.get_data_dtype().kind not in "biuf":
            raise ValueError(f"{self.name} holds {image.get_data_dtype()}; give real numbers")
        if self.affine is None:
            self.affine = self.header.get_best_affine()
        self.grid: tuple[int, ...] = tuple(shape[:3])
        self.n_volumes: int = shape[3] if len(shape) == 4 else 1

    @property
    def rate(self) -> float | None:
        """The volumes a second, if the header says."""
        unit = self.header.get_xyzt_units()[1]
        seconds = float(self.header["pixdim"][4]) * _SECONDS_IN.get(unit, 1)
        if seconds > _LONGEST_REPETITION:
            seconds *= _SECONDS_IN["msec"]
        # 1 with no unit is what a header has if nobody has set it.
        is_known = seconds > 0 and (seconds != 1 or unit != "unknown")
        return 1 / seconds if is_known else None

    def check_grid(self, other: Scan) -> None:
        """Refuse another image whose voxels are not in the same places."""
        voxel = np.linalg.norm(self.affine[:3, :3], axis=0).min()
        corners = np.array([[*corner, 1] for corner in np.ndindex(2, 2, 2)]) * [*self.grid, 1]
        distance = np.linalg.norm(corners @ (self.affine - other.affine).T, axis=1).max()
        if other.grid != self.grid:
            difference = f"it has {other.size} voxels, against {self.size}"
        elif distance > _SAME_PLACE * voxel:
            difference = f"its voxels lie up to {distance:.3g} mm from the other's"
        else:
            return
        raise ValueError(
            f"{other.name} is not on the grid of {self.name}: {difference}; register and resample "
            "them to one grid"
        )

    @property
    def size(self) -> str:
        """The grid, as in "64 x 64 x 30"."""
        return " x ".join(map(str, self.grid))

    def volumes(self, count: int | None = None) -> Iterator[tuple[int, Array]]:
        """Yield ``(first volume, values[x, y, z, volume])`` for the first ``count``, or for all."""
        count = min(count or self.n_volumes, self.n_volumes)
        n_values = min(_VALUES_AT_ONCE, self.resources.count("block", _BYTES_A_VALUE))
        step = max(n_values // math.prod(self.grid), 1)
        with self._opened() as image:
            if image.ndim == 3:
                yield 0, np.asarray(image.dataobj)[..., None]
                return
            for start in range(0, count, step):
                yield start, np.asarray(image.dataobj[..., start : min(start + step, count)])

    def values(self, count: int | None = None) -> Array:
        """Return the first ``count`` volumes, or all, as a new array of floats."""
        count = min(count or self.n_volumes, self.n_volumes)
        dtype = np.float64 if self.header.get_data_dtype() == np.float64 else np.float32
        values = scratch_array((*self.grid, count), dtype, self.resources)
        for start, part in self.volumes(count):
            values[..., start : start + part.shape[3]] = part
        return values

    def voxels(self, mask: Array) -> Array:
        """Return ``[voxel, volume]`` in float32, with the voxels in the order of ``data[mask]``."""
        places = np.ravel_multi_index(mask.nonzero(), self.grid, order="F")
        voxels = scratch_array((len(places), self.n_volumes), np.float32, self.resources)
        for start, part in self.volumes():
            flat = part.reshape(-1, part.shape[3], order="F").T
            voxels.T[start : start + len(flat)] = flat.take(places, axis=1)
        return voxels

    def image_like(self, values: Array) -> Any:
        """Return an image of these values, with this one's header."""
        is_second_version = isinstance(self.header, nib.Nifti2Header)
        kind = nib.Nifti2Image if is_second_version else nib.Nifti1Image
        image = kind(values, self.affine, self.header)
        image.set_data_dtype(values.dtype)
        return image

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """Yield the image. Its file stays open, or each piece would be unzipped from the start."""
        try:
            with self._watch.unchanged():
                yield self._image()
        except (
            ImageFileError,
            HeaderDataError,
            EOFError,
            zlib.error,
            OSError,
            ValueError,
        ) as error:
            if getattr(error, "errno", None):
                raise
            cause = str(error).splitlines()[0]
            raise ValueError(
                f"{self.name} is not a whole NIfTI file ({cause}); use another copy"
            ) from None

    def _image(self) -> Any:
        if is_path(self._given):
            return nib.load(self._given, mmap=False, keep_file_open=True)
        image, stored = self._given, self._given.dataobj
        if not isinstance(stored, nib.arrayproxy.ArrayProxy):
            return image
        if image.in_memory:  # its owner may have changed the cached values
            return type(image)(image.get_fdata(caching="unchanged"), image.affine, image.header)
        layout = stored.shape, stored.dtype, stored.offset, stored.slope, stored.inter
        kept_open = nib.arrayproxy.ArrayProxy(stored.file_like, layout, keep_file_open=True)
        return type(image)(kept_open, image.affine, image.header)
