"""The time series of the voxels in a mask, as they are fitted."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..._base.phrases import listed
from ..._base.resources import Resources
from ..._base.scratch import row_blocks
from ..._base.types import Array, Floats
from ...recordings import ArrayRecording, Recording
from .scan import Scan

_ROUNDING = 1e-6  # of a voxel's mean: a smaller deviation is that of float32
_LEADING_MAPS = 30  # hold what is strong enough to change a voxel's deviation
_MOST_LEADING_SHARE = 1 / 3  # of a short run's directions, so that most are left to show the noise
_STANDS_OUT = 2.3  # deviations of a map, which one voxel of noise in fifty passes
_LEAST_NOISE = 1e-4  # of a voxel's variance, for made-up scans that have none


def drift_basis(n_volumes: int, cycles_per_volume: float) -> Floats:
    """Return orthonormal cosines ``[volume, cosine]`` up to that frequency, with the constant."""
    orders = np.arange(int(2 * n_volumes * cycles_per_volume) + 1)
    cosines = np.cos(np.pi * np.outer(np.arange(n_volumes) + 0.5, orders) / n_volumes)
    return cosines / np.linalg.norm(cosines, axis=0)


def normalise(voxels: Array, drift: Floats) -> Array:
    """Take the drift off ``[voxel, volume]`` and give each voxel's noise unit variance, in place.

    Returns the deviations of that noise. A voxel that is flat, or not finite, becomes zero.
    """
    cosines = drift.astype(np.float32)
    means = np.empty(len(voxels), np.float32)
    for rows in row_blocks(len(voxels)):
        block = voxels[rows].T
        with np.errstate(invalid="ignore"):
            means[rows] = block.mean(axis=0)
            block -= means[rows]  # first, so that the rest is rounded at the size of the changes
        block[:, ~np.isfinite(means[rows])] = 0
        block -= cosines @ (cosines.T @ block)
    deviations = _noise_deviations(voxels, n_free=len(drift) - drift.shape[1])
    is_live = deviations > _ROUNDING * np.abs(means)
    voxels /= np.where(is_live, deviations, np.inf)[:, None]
    return np.where(is_live, deviations, 0)


def variances(voxels: Array) -> Array:
    """Return the variance of each voxel, whose mean must be zero."""
    return np.einsum("vt,vt->v", voxels, voxels) / voxels.shape[1]


def _noise_deviations(voxels: Array, n_free: int) -> Array:
    """Return each voxel's deviation, less what stands out in it of the leading principal maps.

    Dividing by the whole deviation would flatten each map's peak, and let a small map sink into
    the noise.
    """
    count = min(_LEADING_MAPS, int(_MOST_LEADING_SHARE * n_free))
    powers, axes = np.linalg.eigh(voxels.T @ voxels)
    leading = axes[:, ::-1][:, :count].T.copy()
    map_variances = powers[::-1][:count, None] / len(voxels)
    signal = np.empty(len(voxels), np.float32)
    for rows in row_blocks(len(voxels)):
        squares = np.square(leading @ voxels[rows].T)
        stands_out = squares > _STANDS_OUT**2 * map_variances
        signal[rows] = (squares * stands_out).sum(axis=0) / voxels.shape[1]
    whole = variances(voxels)
    return np.sqrt(np.maximum(whole - signal, _LEAST_NOISE * whole))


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
