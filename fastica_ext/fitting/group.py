"""`group_ica`: the maps that several subjects or runs share, and each one's own version of them.

A subject is ``[voxel, volume]``: the voxels are the samples, as in all spatial ICA. Every array
with a row for each voxel comes from `scratch_array`, so that a long run needs disk and not memory.
"""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._base.phrases import counted
from .._base.resources import DEFAULT_MEMORY, Resources, resources
from .._base.scratch import row_blocks, scratch_array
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
    max_memory: int | None = None,
) -> Group:
    """Find the maps that several subjects or runs share, and each one's time courses and maps.

    Each subject is reduced to its leading principal directions, and these are joined to those of
    the subjects before it. ICA of the result gives the common maps, and dual regression the rest.
    Subjects are taken one at a time, and each is read twice.

    Parameters
    ----------
    arrays : sequence of array-like of shape (n_voxels, n_volumes)
        Or of anything else that `ica` takes, such as ``.npy`` files; or a sequence that loads each
        when it is indexed. All have the same voxels, and any number of volumes. Each voxel's mean
        is taken off, and each subject has the same weight whatever its units. They are never
        changed. NIfTI files go to `separate`, which gives them one mask.
    n_components : int or "auto"
        The number of maps. ``"auto"`` counts those that stand out from Gaussian noise.
    method, random_state, n_threads
        As for `ica`.
    max_memory : int, optional
        As for `ica`. A subject that does not fit is worked on in a temporary file.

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
    limits = resources(n_threads, max_memory)
    with single_blas():
        # Unlike a loop, `map` lets go of each subject before the next is read.
        own = map(
            lambda subject: own_directions(subject, count, limits),
            _subjects(arrays, n_components, limits),
        )
        reduced = common_directions(own, count, limits)
        reduced, n_maps = without_noise(reduced, n_components, limits)
        # The voxels that are far from the rest are the maps themselves, and no outliers.
        fit = ica(
            reduced,
            n_maps,
            method=method,
            clean=False,
            random_state=random_state,
            n_threads=n_threads,
            max_memory=max_memory,
        )
        fit, maps = with_tails_upwards(fit, reduced, limits)
        regression = DualRegression(maps, limits)
        subjects = list(map(regression, _subjects(arrays, fit.n_components, limits)))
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


def own_directions(subject: Array, count: int, limits: Resources) -> Array:
    """Return what a subject adds to ``count`` common directions, with a sum of squares of 1.

    The subject itself is overwritten.
    """
    subject /= max(subject.max(), -subject.min())  # so that float32 holds its squares
    subject -= np.ones(len(subject), subject.dtype) @ subject / len(subject)
    if subject.shape[1] > _OWN_PER_COMMON * count:
        subject = _leading(subject, _OWN_PER_COMMON * count, limits)
    subject /= np.sqrt(np.einsum("vt,vt->t", subject, subject).sum())
    return subject


def common_directions(subjects: Iterable[Array], count: int, limits: Resources) -> Array:
    """Return the leading principal components of the subjects' own directions, side by side.

    This is incremental group PCA: only ``count`` components of the subjects so far are kept.
    """
    joined: list[Array] = []
    for own in subjects:
        joined = [_leading(_side_by_side([*joined, own], limits), count, limits)]
        del own  # before the next one is read
    return joined[0]


def without_noise(reduced: Array, n_components: Any, limits: Resources) -> tuple[Array, Any]:
    """Return the principal components to fit, and the number of maps to ask for.

    A small map has too little variance to stand above the noise, but is far from Gaussian. So for
    "auto" all these directions are searched. If nearly all of them are non-Gaussian or none is, or
    the voxels are too few to tell, "auto" is returned, and their variances decide.
    """
    if n_components != "auto" or reduced.shape[1] < 2:
        return reduced, n_components
    # The count needs a sample of up to 32,768 voxels. A smaller budget would lose weak maps.
    recording = ArrayRecording(reduced, replace(limits, memory=DEFAULT_MEMORY))
    whole = prepare(recording, Preprocessing(clean=False)).whitening
    kept = without_gaussian_noise(whole, recording, _independent_voxels(reduced))
    if kept is whole:
        return reduced, n_components
    projection = kept.inverse @ kept.matrix
    return _product(reduced, projection.T, limits), len(kept.scaled)


def with_tails_upwards(fit: Unmixing, X: Array, limits: Resources) -> tuple[Unmixing, Array]:
    """Return the fit and its sources in X, with signs that skew each source to the positive."""
    sources = _product(X, fit.unmixing.T, limits)
    sources -= fit.unmixing @ fit.mean
    third_moments = np.einsum("vk,vk,vk->k", sources, sources, sources)
    signs = np.where(third_moments < 0, -1, 1)
    sources *= signs
    turned = replace(fit, unmixing=fit.unmixing * signs[:, None], mixing=fit.mixing * signs)
    return turned, sources


class SubjectFit(NamedTuple):
    """One subject's time courses of the common maps, and its own version of those maps."""

    timecourses: Floats  # [volume, component]
    maps: Array  # [voxel, component]


class DualRegression:
    """Regresses each volume on the common maps, and then each voxel on the time courses."""

    def __init__(self, maps: Array, limits: Resources) -> None:
        self._limits = limits
        means = maps.mean(axis=0, dtype=float)  # are taken off, so a volume's mean has no say
        gram = np.zeros((len(means), len(means)))
        for rows in row_blocks(len(maps)):
            centred = maps[rows] - means
            gram += centred.T @ centred
        inverse = _inverse_gram(gram)
        self._filters = scratch_array(maps.shape, np.float32, limits)
        for rows in row_blocks(len(maps)):
            self._filters[rows] = (maps[rows] - means) @ inverse

    def __call__(self, subject: Array) -> SubjectFit:
        """Return the fit of a subject whose voxels have no mean."""
        timecourses = (subject.T @ self._filters).astype(float)
        weights = timecourses @ _inverse_gram(timecourses.T @ timecourses)
        return SubjectFit(timecourses, _product(subject, weights, self._limits))


def _inverse_gram(gram: Floats) -> Floats:
    """Return the pseudo-inverse of XᵀX, for a design X whose columns may be of any sizes."""
    norms = np.sqrt(gram.diagonal())
    norms[norms == 0] = 1
    scales = np.outer(norms, norms)
    return np.linalg.pinv(gram / scales, _EMPTY**2, hermitian=True) / scales


def _independent_voxels(reduced: Array) -> float:
    """Return how many independent voxels these are worth, if they have been smoothed.

    Neighbours mostly follow one another. Under a Gaussian kernel, a correlation ρ between them is
    ρ^(d²) at distance d. The variance of a kurtosis grows by the sum of its fourth powers over all
    distances (Lomnicki 1961), along each of three axes.
    """
    noise = reduced[:, reduced.shape[1] // 2 :]  # the weaker half
    correlations = np.einsum("vk,vk->k", noise[1:], noise[:-1])
    correlations /= np.einsum("vk,vk->k", noise, noise)
    distances = np.arange(-_WIDEST_KERNEL, _WIDEST_KERNEL + 1)
    along_an_axis = np.sum(float(np.median(correlations)) ** (4 * distances**2))
    return max(len(reduced) / along_an_axis**3, 1)


def _leading(X: Array, count: int, limits: Resources) -> Array:
    """Return up to ``count`` principal components of centred columns, with their variances."""
    variances, axes = np.linalg.eigh((X.T @ X).astype(float))
    axes = axes[:, variances > _EMPTY * variances[-1]][:, ::-1][:, :count]
    return _product(X, axes, limits)


def _product(X: Array, weights: Array, limits: Resources) -> Array:
    """Return ``X @ weights`` in the type of X."""
    product = scratch_array((len(X), weights.shape[1]), X.dtype, limits)
    np.matmul(np.ascontiguousarray(weights.T, X.dtype), X.T, out=product.T)
    return product


def _side_by_side(parts: list[Array], limits: Resources) -> Array:
    if len(parts) == 1:
        return parts[0]
    shape = len(parts[0]), sum(part.shape[1] for part in parts)
    return np.concatenate(parts, axis=1, out=scratch_array(shape, np.result_type(*parts), limits))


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


def _subjects(arrays: Sequence[Any], n_components: int | str, limits: Resources) -> Iterator[Array]:
    """Yield a copy of each subject, less each voxel's mean."""
    n_voxels = None
    for index in range(len(arrays)):
        subject = _centred(arrays[index], f"arrays[{index}]", n_components, limits)
        if n_voxels not in (None, len(subject)):
            raise ValueError(
                f"arrays[{index}] has shape {subject.shape}, and arrays[0] has {n_voxels:,} rows; "
                "each must be (n_voxels, n_volumes), with the same voxels"
            )
        n_voxels = len(subject)
        yield subject
        del subject


def _centred(X: Any, name: str, n_components: int | str, limits: Resources) -> Array:
    if kinds.SCANS.recognises(X):
        raise ValueError(f"{name} is a scan; give scans to separate, which finds one mask for all")
    recording = as_recording(X, limits)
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
    subject = scratch_array(recording.shape, recording.result_dtype, limits)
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
