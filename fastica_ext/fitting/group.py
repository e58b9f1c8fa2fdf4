"""`group_ica`: the maps that several subjects or runs share, and each one's own version of them.

A subject is ``[voxel, volume]``: the voxels are the samples, as in all spatial ICA.
"""

from __future__ import annotations

import functools
import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._base.phrases import counted
from .._base.resources import Resources, resources
from .._base.threads import single_blas
from .._base.types import Array, Floats
from ..preprocessing import Preprocessing, prepare
from ..preprocessing.gaussian_noise import without_gaussian_noise
from ..preprocessing.options import check_components
from ..recordings import ArrayRecording, as_recording, kinds
from ..recordings.storage import is_path
from ..unmixing import Unmixing
from . import arguments
from .ica import ica

# A map that is weak in the first subjects must outlast their noise until later ones add to it.
_DIRECTIONS_PER_COMPONENT = 3
_LEAST_DIRECTIONS = 60
_DIRECTIONS_FOR_AUTO = 100  # more maps than this are seldom read, and can be asked for
_WIDEST_KERNEL = 8  # voxels to either side
_OWN_PER_COMMON = 4  # directions: in one subject, a map may rank far below the noise
_EMPTY = 1e-6  # of the largest variance: a Gram matrix in float32 resolves no less


@dataclass(frozen=True, eq=False, repr=False)
class Group:
    """What `group_ica` found.

    Subject i, less its means, is about ``own_maps[i] @ timecourses[i].T``.

    Attributes
    ----------
    maps : ndarray of shape (n_voxels, n_components)
        The common maps, the strongest first. Each has unit variance, and its longer tail upwards.
    timecourses : tuple of ndarray of shape (n_volumes, n_components)
        How much of each map each volume of a subject holds, in the subject's units.
    own_maps : tuple of ndarray of shape (n_voxels, n_components)
        How much of each of a subject's time courses each of its voxels holds.
    fit : Unmixing
        The ICA of the group's principal directions, which says whether it converged.
    """

    maps: Array
    timecourses: tuple[Floats, ...]
    own_maps: tuple[Array, ...]
    fit: Unmixing

    def __repr__(self) -> str:
        n_voxels, n_maps = self.maps.shape
        return (
            f"<Group: {counted(n_maps, 'map')} of {counted(n_voxels, 'voxel')}, "
            f"from {counted(len(self.timecourses), 'subject')}>"
        )


def group_ica(
    arrays: Sequence[Any],
    n_components: int | str = "auto",
    *,
    method: str = "auto",
    random_state: int | np.random.Generator | None = 0,
    n_threads: int | None = None,
) -> Group:
    """Find the maps that several subjects or runs share, and each one's time courses and maps.

    Each subject is reduced to its leading principal directions, and these are joined to those of
    the subjects before it. ICA of the result gives the common maps, and dual regression the rest.
    One subject is in memory at a time, and each is read twice.

    Parameters
    ----------
    arrays : sequence of array-like of shape (n_voxels, n_volumes)
        Or of anything else that `ica` takes, such as ``.npy`` files; or a sequence that loads each
        when it is indexed. All have the same voxels, and any number of volumes. Each voxel's mean
        is taken off, and each subject has the same weight whatever its units. They are never
        changed. NIfTI files go to `separate`, which gives them one mask.
    n_components : int or "auto"
        The number of maps.
    method, random_state, n_threads
        As for `ica`.

    Returns
    -------
    Group

    Raises
    ------
    ValueError
        If the subjects do not go together, or one has values that are not finite.
    """
    arguments.checked_settings(method)
    _check_subjects(arrays)
    count = n_directions(n_components)
    with single_blas():
        # Unlike a loop, `map` lets go of each subject before the next is read.
        own = map(functools.partial(own_directions, count=count), _subjects(arrays, n_components))
        reduced = common_directions(own, count)
        reduced, n_components = without_noise(reduced, n_components, resources(n_threads))
        # The voxels that are far from the rest are the maps themselves, and no damage.
        fit = ica(
            reduced,
            n_components,
            method=method,
            clean=False,
            random_state=random_state,
            n_threads=n_threads,
        )
        fit = with_tails_upwards(fit, reduced)
        maps = fit.transform(reduced, n_threads=n_threads)
        subjects = list(map(DualRegression(maps), _subjects(arrays, fit.n_components)))
    timecourses, own_maps = zip(*subjects, strict=True)
    return Group(maps, timecourses, own_maps, fit)


def n_directions(n_components: Any) -> int:
    """Return how many principal directions of a group to keep, for so many components."""
    check_components(n_components)
    if n_components == "auto":
        return _DIRECTIONS_FOR_AUTO
    if not isinstance(n_components, numbers.Integral):
        raise ValueError(f"a group cannot have {n_components} maps; give a whole number, or auto")
    return max(_DIRECTIONS_PER_COMPONENT * int(n_components), _LEAST_DIRECTIONS)


def own_directions(subject: Array, count: int) -> Array:
    """Return what a subject adds to ``count`` common directions, with a sum of squares of 1.

    The subject itself is overwritten.
    """
    subject /= max(subject.max(), -subject.min())  # so that float32 holds its squares
    subject -= np.ones(len(subject), subject.dtype) @ subject / len(subject)
    if subject.shape[1] > _OWN_PER_COMMON * count:
        subject = _leading(subject, _OWN_PER_COMMON * count)
    subject /= np.sqrt(np.einsum("vt,vt->t", subject, subject).sum())
    return subject


def common_directions(subjects: Iterable[Array], count: int) -> Array:
    """Return the leading principal components of the subjects' own directions, side by side.

    This is incremental group PCA: only ``count`` components of the subjects so far are kept.
    """
    joined: list[Array] = []
    for own in subjects:
        joined = [_leading(np.hstack([*joined, own]), count)]
        del own  # before the next one is read
    return joined[0]


def without_noise(reduced: Array, n_components: Any, limits: Resources) -> tuple[Array, Any]:
    """Return the principal components to fit, and the number of maps to ask for.

    A small map has too little variance to stand above the noise, but is far from Gaussian. So for
    "auto" all these directions are searched. Where that proves nothing, their variances decide.
    """
    if n_components != "auto" or reduced.shape[1] < 2:
        return reduced, n_components
    recording = ArrayRecording(reduced, limits)
    whole = prepare(recording, Preprocessing(clean=False)).whitening
    kept = without_gaussian_noise(whole, recording, _independent_voxels(reduced))
    if kept is whole:
        return reduced, n_components
    projection = kept.inverse @ kept.matrix
    return reduced @ projection.T.astype(reduced.dtype), len(kept.scaled)


def with_tails_upwards(fit: Unmixing, X: Array) -> Unmixing:
    """Return the fit with the signs at which its sources in X are skewed to the positive side."""
    sources = fit.transform(X)
    signs = np.where(np.sum(sources * sources * sources, axis=0) < 0, -1, 1)
    return replace(fit, unmixing=fit.unmixing * signs[:, None], mixing=fit.mixing * signs)


class Own(NamedTuple):
    """One subject's share of the common maps."""

    timecourses: Floats  # [volume, component]
    maps: Array  # [voxel, component]


class DualRegression:
    """Regresses each volume on the common maps, and then each voxel on the time courses."""

    def __init__(self, maps: Array) -> None:
        centred = maps - maps.mean(axis=0, dtype=float)  # so a volume's mean has no say
        self._unmixing = least_squares(centred).astype(np.float32)

    def __call__(self, subject: Array) -> Own:
        """Return the share of a subject whose voxels have no mean."""
        timecourses = (self._unmixing @ subject).T.astype(float)
        return Own(timecourses, subject @ least_squares(timecourses).T.astype(subject.dtype))


def least_squares(design: Floats) -> Floats:
    """Return the matrix that gives the coefficients of the design's columns, of whatever sizes."""
    norms = np.linalg.norm(design, axis=0)
    norms[norms == 0] = 1
    unit = design / norms
    return np.linalg.pinv(unit.T @ unit, _EMPTY**2, hermitian=True) @ unit.T / norms[:, None]


def _independent_voxels(reduced: Array) -> float:
    """Return how many independent voxels these are worth, if they have been smoothed.

    Neighbours mostly follow one another. Under a Gaussian kernel, a correlation ρ between them is
    ρ^(d²) at distance d. The variance of a kurtosis grows by the sum of its fourth powers over all
    distances (Lomnicki 1961), along each of three axes.
    """
    noise = reduced[:, reduced.shape[1] // 2 :]  # the weaker half
    correlations = (noise[1:] * noise[:-1]).sum(axis=0) / np.square(noise).sum(axis=0)
    distances = np.arange(-_WIDEST_KERNEL, _WIDEST_KERNEL + 1)
    along_an_axis = np.sum(float(np.median(correlations)) ** (4 * distances**2))
    return max(len(reduced) / along_an_axis**3, 1)


def _leading(X: Array, count: int) -> Array:
    """Return up to ``count`` principal components of centred columns, with their variances."""
    variances, axes = np.linalg.eigh((X.T @ X).astype(float))
    axes = axes[:, variances > _EMPTY * variances[-1]][:, ::-1][:, :count]
    return (axes.T.astype(X.dtype) @ X.T).T  # each in one piece, to be joined quickly


def _check_subjects(arrays: Any) -> None:
    if is_path(arrays) or getattr(arrays, "ndim", None) == 2:
        raise ValueError("arrays is one subject; give a list, with an array for each")
    if not (hasattr(arrays, "__len__") and hasattr(arrays, "__getitem__")):
        raise ValueError(
            f"arrays is a {type(arrays).__name__}, but each subject is read twice; give a list of "
            "arrays or of .npy files"
        )
    if not len(arrays):
        raise ValueError("arrays is empty; give an array for each subject")


def _subjects(arrays: Sequence[Any], n_components: int | str) -> Iterator[Array]:
    """Yield a copy of each subject, less each voxel's mean."""
    n_voxels = None
    for index in range(len(arrays)):
        subject = _centred(arrays[index], f"arrays[{index}]", n_components)
        if n_voxels not in (None, len(subject)):
            raise ValueError(
                f"arrays[{index}] has shape {subject.shape}, and arrays[0] has {n_voxels:,} rows; "
                "each must be (n_voxels, n_volumes), with the same voxels"
            )
        n_voxels = len(subject)
        yield subject
        del subject


def _centred(X: Any, name: str, n_components: int | str) -> Array:
    if kinds.SCANS.recognises(X):
        raise ValueError(f"{name} is a scan; give scans to separate, which finds one mask for all")
    recording = as_recording(X)
    if recording.shape[0] <= recording.shape[1] or recording.shape[1] < 2:
        raise ValueError(
            f"{name} has shape {recording.shape}; it must be (n_voxels, n_volumes), with several "
            "volumes and more voxels, so transpose it if its rows are the volumes"
        )
    if not isinstance(n_components, str) and recording.shape[1] <= n_components:
        raise ValueError(
            f"{name} has {recording.shape[1]} volumes, too few to tell {n_components} time courses "
            "apart; ask for fewer components, or leave it out"
        )
    subject = np.empty(recording.shape, recording.result_dtype, "F")
    for start, block in recording.blocks():
        means = block.mean(axis=1, dtype=float, keepdims=True)
        if not np.isfinite(means).all():
            row = start + np.isfinite(means).argmin()
            raise ValueError(
                f"{name} has NaN or infinity in row {row}; leave that voxel out of all"
            )
        np.subtract(block, means, out=subject[start : start + len(block)])
    if not np.ptp(subject, axis=0).any():
        raise ValueError(f"{name} holds no signal: its voxels do not change, or all change alike")
    return subject
