"""The leading principal directions of a table, without the covariance of its many features."""

from __future__ import annotations

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._base.krylov import Ritz, block_lanczos
from .._base.linalg import leading_eigh, peak_signs
from .._base.types import Array, Floats, NoSignalError, warn
from ..recordings import MAX_CHANNELS, Recording, Selection
from ..solvers import NOISE
from ..sums.centred import Centred, Extent
from . import dimension
from .survey import finite_peaks

# Bounds on |C v − λ v| / λ. The rough one also yields to a fraction of the sampling noise.
ROUGH, EXACT = 1e-3, 1e-9

_SPARE = 10  # more directions than are wanted, which the last wanted ones converge against
_LEAST_PASSES = 6  # that Lanczos must be able to take for the cost of the whole Gram matrix
_MOST_PASSES = 300  # only a bound: a gapless spectrum takes tens
_FIRST_GUESS = 48  # directions, where their number is yet to be found
_NOISE_ROWS = 1024  # whose whole spectrum is quickly found, and shows the noise well
_LEAST_FOR_FLOAT32 = 1 << 18  # values: with fewer, it saves no time
_CLEAR_OF_ROUNDING = 100  # times its error: a weaker eigenvalue is found again in float64
# The errors of a product with the Gram matrix, relative to its largest eigenvalue.
_FLOAT32_ERROR, _FLOAT64_ERROR = 3e-7, 1e-14


class Subspace(NamedTuple):
    """Principal directions, in the units in which the recording is stored."""

    basis: Floats  # [feature, direction], orthonormal
    mean: Floats
    total_std: float  # of all features
    flat: Array  # the features that never change


def principal_subspace(
    recording: Recording, selection: Selection, n_components: float | str, accuracy: float
) -> Subspace:
    """Return the directions that ``n_components`` asks for, less those that are empty."""
    n = selection.count()
    if not isinstance(n_components, str) and min(n_components, *recording.shape) > MAX_CHANNELS:
        raise ValueError(f"n_components is {n_components:,}; give at most {MAX_CHANNELS:,}")
    extent = finite_extent(recording, selection)
    if (extent.least == extent.greatest).all():
        raise NoSignalError(
            f"{recording.name} holds no signal: every channel is constant; check that it is the "
            "recording you meant"
        )
    in_float32 = accuracy >= ROUGH and n * recording.shape[1] > _LEAST_FOR_FLOAT32
    Z = Centred(recording, selection, extent, np.float32 if in_float32 else np.float64)
    values, vectors = _wanted(Z, selection, n_components, accuracy)
    if Z.dtype == np.float32 and values[-1] < _CLEAR_OF_ROUNDING * _rounding(Z) * values[0]:
        del Z  # before its successor takes the memory
        Z = Centred(recording, selection, extent, np.float64)
        values, vectors = _wanted(Z, selection, n_components, accuracy)
    vectors = vectors[:, : max(int((values > _empty(Z, values[0])).sum()), 1)]
    if n < recording.shape[1]:
        vectors = Z.transposed_times(vectors)
    total_std = math.sqrt(Z.sum_of_squares / n) / Z.scale
    return Subspace(_orthonormal(vectors, Z.flat), Z.mean, total_std, Z.flat.nonzero()[0])


def finite_extent(recording: Recording, selection: Selection) -> Extent:
    """Return the features' extent, or refuse NaN and infinity by their place."""
    extent = Extent.of(recording, selection)
    if not np.isfinite(extent.total).all():
        finite_peaks(recording, selection)
        raise ValueError(f"{recording.name} holds values too large to work with; scale it down")
    return extent


def _wanted(
    Z: Centred, selection: Selection, n_components: float | str, accuracy: float
) -> tuple[Floats, Floats]:
    """Return eigenpairs of the Gram matrix; if their count is not given, raise it until found."""
    n, p = Z.shape
    most = min(n - 1, p, MAX_CHANNELS)
    if not isinstance(n_components, str) and n_components >= 1:
        return _leading(Z, min(int(n_components), most), accuracy)
    if isinstance(n_components, str):
        bound = n * dimension.threshold(_noise(Z, selection), n, p)
    count = min(_FIRST_GUESS, most)
    while True:
        values, vectors = _leading(Z, count, accuracy)
        if isinstance(n_components, str):
            found = max(int((values > max(bound, _empty(Z, values[0]))).sum()), 1)
        else:
            found = int(np.cumsum(values).searchsorted(n_components * Z.sum_of_squares)) + 1
        if found < count or count == min(n - 1, p):
            return values[:found], vectors[:, :found]
        if count == most:
            raise ValueError(
                f"n_components={n_components!r} takes more than {MAX_CHANNELS:,} components, which "
                "is the limit; give their number"
            )
        count = min(4 * count, most)


def _noise(Z: Centred, selection: Selection) -> float:
    """Return the noise variance in Z, from the whole spectrum of a bounded number of its rows."""
    n, p = Z.shape
    if min(n, p) > _NOISE_ROWS:
        mask = np.zeros(selection.length, bool)
        mask[selection.locate(np.arange(_NOISE_ROWS) * n // _NOISE_ROWS)] = True
        selection, n = Selection(len(mask), mask), _NOISE_ROWS
    part = Centred(Z.recording, selection, Extent.of(Z.recording, selection), np.float64)
    values = np.linalg.eigvalsh(part.gram())[::-1][: n - 1]
    values = values[values > _empty(part, values[0])] / n * (Z.scale / part.scale) ** 2
    return dimension.noise_variance(values, n, p - int(part.flat.sum()))


def _leading(Z: Centred, count: int, accuracy: float) -> tuple[Floats, Floats]:
    """Return the largest eigenvalues of the Gram matrix, and their vectors as columns."""
    size = min(Z.shape)
    width = min(count + _SPARE, size)
    passes = _affordable_passes(Z.shape, width)
    if size > MAX_CHANNELS or passes >= _LEAST_PASSES:
        ritz, excess = _lanczos(Z, count, width, accuracy, None if size > MAX_CHANNELS else passes)
        if excess <= 1 or size > MAX_CHANNELS:
            if excess * accuracy > ROUGH:
                warn(f"the last of {count} principal directions are not exact; lower n_components=")
            return ritz.values[:count], ritz.images[:, :count]
    return leading_eigh(Z.gram(), count)


def _affordable_passes(shape: tuple[int, int], width: int) -> int:
    """Return the passes of Lanczos that cost as much as forming and decomposing the Gram matrix.

    Costs are in multiply-adds of a large product; the factors for the small algebra are measured.
    """
    size, values = min(shape), math.prod(shape)
    whole_matrix = size * values + 4 * size**3
    one_pass = 4 * values * width + 100 * size * width**2 + 5000 * width**3
    return whole_matrix // one_pass


def _lanczos(
    Z: Centred, count: int, width: int, accuracy: float, passes: int | None
) -> tuple[Ritz, float]:
    """Return the pairs, and their worst residual over its bound; early, if ``passes`` won't do."""
    start, excess = np.random.default_rng(0).standard_normal((min(Z.shape), width)), []
    for ritz in islice(block_lanczos(Z.gram_times, start), passes or _MOST_PASSES):
        allowed = np.maximum(accuracy * ritz.values, _rounding(Z) * ritz.values[0])
        if accuracy >= ROUGH:  # what is left outside the directions disturbs them by chance
            outside = max(Z.sum_of_squares - ritz.values.sum(), 0) / max(Z.shape)
            allowed = np.maximum(allowed, NOISE * np.sqrt(np.abs(ritz.values) * outside))
        excess.append(float((ritz.residuals / allowed)[:count].max()))
        rate = min(excess[-1] / excess[-3], 1) ** 0.5 if len(excess) > 4 else 0
        if excess[-1] <= 1 or (passes and excess[-1] * rate ** (passes - len(excess)) > 1):
            break
    return ritz, excess[-1]


def _rounding(Z: Centred) -> float:
    """Return the error of a product with the Gram matrix, relative to its largest eigenvalue."""
    return _FLOAT32_ERROR if Z.dtype == np.float32 else _FLOAT64_ERROR


def _empty(Z: Centred, largest: float) -> float:
    """Return the eigenvalue up to which a direction holds only rounding errors."""
    stored = Z.recording.dtype
    eps = float(np.finfo(stored).eps) if stored.kind == "f" else 0.0
    n, p = Z.shape
    # Each value is off by up to eps times its size; such noise reaches (√n + √p)² times its mean.
    square = Z.sum_of_squares / n / p + np.mean(np.square(np.where(Z.flat, 0, Z.mean) * Z.scale))
    return max(_FLOAT64_ERROR * largest, eps**2 * square * (math.sqrt(n) + math.sqrt(p)) ** 2)


def _orthonormal(vectors: Floats, flat: Array) -> Floats:
    """Return nearly orthogonal columns made exactly so, in order, each with a positive peak."""
    V = vectors / np.linalg.norm(vectors, axis=0)
    V[flat] = 0
    V = V @ np.linalg.inv(np.linalg.cholesky(V.T @ V)).T
    return V * peak_signs(V)
