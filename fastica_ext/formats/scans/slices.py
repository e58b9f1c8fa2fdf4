"""Pictures of a map over the brain."""

from __future__ import annotations

import base64
import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..._base.types import Array
from .scan import Scan, nib

_THRESHOLD = 3  # in z units: three voxels in a thousand of the background pass it
_FULL_COLOUR_PERCENTILE = 95  # of the voxels above it, so that no single one sets the scale
_LEAST_FULL_COLOUR = 8  # in z units, so that a weak map looks weak
_AXIAL_SLICES = 8
_WHITE = 99.5  # the percentile of the brain's brightness that is drawn lightest
_GREYS, _TINTS = 128, 64  # the entries of a picture's palette: greys, then warm and cold colours
_AXES = "xyz"


class Slice(NamedTuple):
    """One picture."""

    png: str  # in base 64
    width: float  # in millimetres, as is the height
    height: float
    caption: str


def threshold(values: Array) -> float:
    """Return the least z that is drawn. A map that covers most of the brain has no high peak."""
    return min(_THRESHOLD, float(np.abs(values).max()) / 2)


class Slicer:
    """Cuts maps along the axes of the head, with its right on the right and its front or top up."""

    def __init__(self, scan: Scan, mask: Array) -> None:
        self._mask = mask
        self._turn = nib.orientations.io_orientation(scan.affine)
        self._affine = scan.affine @ nib.orientations.inv_ornt_aff(self._turn, scan.grid)
        self._voxel = np.linalg.norm(self._affine[:3, :3], axis=0)
        inside = np.argwhere(self._turned(mask))
        self._first, self._stop = inside.min(axis=0), inside.max(axis=0) + 1

        brain = np.nan_to_num(scan.values(1)[..., 0])
        if np.median(brain[mask]) <= brain[mask].std() / 2:  # its means have been taken off
            brain = mask.astype(float)
        brightness = np.clip(brain / np.percentile(brain[mask], _WHITE), 0, 1)
        self._greys = self._turned(brightness * (_GREYS - 1)).astype(np.uint8)

    def through_peak(self, values: Array) -> tuple[list[Slice], list[Slice]]:
        """Return the slices through a map's peak, and axial ones from the bottom to the top."""
        volume = np.zeros(self._mask.shape, np.float32)
        volume[self._mask] = values
        volume = self._turned(volume)
        least = threshold(values)
        shown = np.abs(values[np.abs(values) >= least])
        full_colour = max(np.percentile(shown, _FULL_COLOUR_PERCENTILE), _LEAST_FULL_COLOUR)
        strength = (np.abs(volume) - least) / (full_colour - least)
        tints = np.clip(strength, 0, 1) * (_TINTS - 1) + np.where(volume > 0, 0, _TINTS)
        colours = np.where(strength > 0, _GREYS + tints, self._greys).astype(np.uint8)

        peak = np.array(np.unravel_index(np.abs(volume).argmax(), volume.shape))
        extent = self._stop - self._first
        flat_axes = np.flatnonzero(extent == 1).tolist()
        at_peak = [self._slice(colours, axis, peak) for axis in flat_axes or range(3)]
        if flat_axes:
            return at_peak, []
        shares = (np.arange(_AXIAL_SLICES) + 0.5) / _AXIAL_SLICES
        heights = np.unique(self._first[2] + (shares * extent[2]).astype(int))
        middle = self._first[:2] + extent[:2] // 2
        return at_peak, [self._slice(colours, 2, np.r_[middle, height]) for height in heights]

    def _turned(self, volume: Array) -> Array:
        return nib.orientations.apply_orientation(volume, self._turn)

    def _slice(self, colours: Array, axis: int, voxel: Array) -> Slice:
        box = colours[tuple(map(slice, self._first, self._stop))]
        plane = box.take(voxel[axis] - self._first[axis], axis)
        picture = Image.fromarray(np.ascontiguousarray(np.rot90(plane)))
        picture.putpalette(_PALETTE)
        png = io.BytesIO()
        picture.save(png, "png")
        width, height = plane.shape * np.delete(self._voxel, axis)
        place = round((self._affine @ [*voxel, 1])[axis])
        return Slice(
            base64.b64encode(png.getvalue()).decode(), width, height, f"{_AXES[axis]} = {place}"
        )


def _palette() -> bytes:
    greys = np.linspace([0, 0, 0], [200, 200, 200], _GREYS)
    warm = np.linspace([220, 0, 0], [255, 255, 0], _TINTS)
    cold = np.linspace([0, 40, 230], [0, 255, 255], _TINTS)
    return np.vstack([greys, warm, cold]).astype(np.uint8).tobytes()


_PALETTE = _palette()
