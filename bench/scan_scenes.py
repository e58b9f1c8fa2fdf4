"""A simulated fMRI study: blobs in an ellipsoid, under noise that is correlated in time."""

import nibabel as nib
import numpy as np
from scipy.signal import lfilter

VOXEL = 3.0  # millimetres
REPETITION = 2.0  # seconds


def brain(n_voxels):
    """A mask of about so many voxels, in a box with a margin of air."""
    radii = np.array([1, 1.2, 0.9]) * (3 * n_voxels / (4 * np.pi * 1.08)) ** (1 / 3)
    shape = np.ceil(2 * radii + 3).astype(int)
    places = np.moveaxis(np.indices(shape), 0, -1) - (shape - 1) / 2
    return np.square(places / radii).sum(axis=-1) <= 1


def networks(mask, count, rng):
    """[voxel, network]: two Gaussian blobs each, at random places."""
    places = np.argwhere(mask)
    width = len(places) ** (1 / 3) / 14
    centres = places[rng.choice(len(places), (2, count), replace=False)]
    squares = np.square(places[:, None, None] - centres).sum(axis=-1)
    return np.exp(-squares / (2 * width**2)).sum(axis=1).astype(np.float32)


def subject(maps, n_volumes, rng, strength=1.0):
    """([voxel, volume], time courses), with noise of about unit variance."""
    courses = lfilter([0.7], [1, -0.7], rng.standard_normal((n_volumes, maps.shape[1])), axis=0)
    noise = rng.standard_normal((n_volumes, len(maps)), np.float32)
    for volume in range(1, n_volumes):
        noise[volume] += np.float32(0.3) * noise[volume - 1]
    noise += (strength * courses).astype(np.float32) @ maps.T
    return noise.T, courses


def image(mask, voxels):
    """A scan in 16 bits, with its left and right swapped as scanners store them."""
    values = np.zeros((*mask.shape, voxels.shape[1]), np.int16)
    values[mask] = np.rint(1000 + 20 * voxels)
    affine = np.diag([-VOXEL, VOXEL, VOXEL, 1])
    affine[:3, 3] = -affine[:3, :3] @ mask.shape / 2
    scan = nib.Nifti1Image(values, affine)
    scan.header.set_zooms((VOXEL, VOXEL, VOXEL, REPETITION))
    scan.header.set_xyzt_units("mm", "sec")
    return scan
