"""The time series of the voxels in a mask, as they are fitted."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..._base.phrases import listed
from ..._base.resources import Resources
from ..._base.types import Array, Floats
from ...recordings import ArrayRecording, Recording
from .scan import Scan

_ROUNDING = 1e-6  # of a voxel's mean: a smaller deviation is that of float32
_ROWS_AT_ONCE = 1 << 11  # stay in the processor's cache


def drift_basis(n_volumes: int, cycles_per_volume: float) -> Floats:
    """Return orthonormal cosines ``[volume, cosine]`` up to that frequency, with the constant."""
    orders = np.arange(int(2 * n_volumes * cycles_per_volume) + 1)
    cosines = np.cos(np.pi * np.outer(np.arange(n_volumes) + 0.5, orders) / n_volumes)
    return cosines / np.linalg.norm(cosines, axis=0)


def normalise(voxels: Array, drift: Floats) -> Array:
    """Take the drift off ``[voxel, volume]`` and give each voxel unit variance, in place.

    Returns the deviations that they had. A voxel that is flat, or not finite, becomes zero.
    """
    cosines = drift.astype(np.float32)
    deviations = np.empty(len(voxels), np.float32)
    for start in range(0, len(voxels), _ROWS_AT_ONCE):
        block = voxels[start : start + _ROWS_AT_ONCE].T
        with np.errstate(invalid="ignore"):
            means = block.mean(axis=0)
            block -= means  # first, so that the rest is rounded at the size of the changes
        block[:, ~np.isfinite(means)] = 0
        block -= cosines @ (cosines.T @ block)
        spread = np.sqrt(np.einsum("tv,tv->v", block, block) / len(block))
        is_live = spread > _ROUNDING * np.abs(means)
        block /= np.where(is_live, spread, np.inf)
        deviations[start : start + _ROWS_AT_ONCE] = np.where(is_live, spread, 0)
    return deviations


class Voxels(Recording):
    """Scans as a recording, whose samples are the mask's voxels and whose channels are volumes."""

    def __init__(self, scans: list[Scan], mask: Array, resources: Resources) -> None:
        self._scans, self._mask, self.resources = scans, mask, resources
        self.shape = int(mask.sum()), sum(scan.n_volumes for scan in scans)
        self.dtype = np.dtype(np.float32)
        self.name = listed([scan.name for scan in scans], 3)

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield the values as they are stored."""
        return self._whole.blocks()

    @cached_property
    def _whole(self) -> Recording:
        if len(self._scans) > 1:
            raise ValueError(f"{self.name} are a group; give them to separate")
        return ArrayRecording(self._scans[0].voxels(self._mask), self.resources)
