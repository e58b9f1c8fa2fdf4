"""From a covariance to its whitening."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from .._base.linalg import (
    adjoint,
    inverse_root,
    largest,
    leading_eigh,
    peak_signs,
    product,
    svd,
    transformed,
)
from .._base.types import Array, Floats
from ..recordings import Recording
from ..sums.moments import Moments, Standardizer

_WHITE = 1e-12  # the error in a covariance that another round of whitening would not lessen
_NEARLY_WHITE = 1e-9  # an error that is still far under any solver's tolerance
_RESOLVED_SHARE = 1e-6  # of the largest variance: eigenvectors above it keep ten digits
_CLEAR_ENTRY = 1e-6  # of a row's largest: the sign of a smaller entry may be rounding


@dataclass(frozen=True, eq=False)
class Whitening:
    """A map to uncorrelated channels of unit variance: ``Z = (X - mean) @ matrix.T``.

    Attributes
    ----------
    inverse : ndarray of shape (n_channels, n_outputs)
        The way back: ``X ≈ Z @ inverse.T + mean``.
    total_std : float
        The square root of the channels' summed variance.
    rank : int
        The number of directions that hold signal, whether kept or not.
    """

    standardizer: Standardizer
    scaled: Floats  # the matrix, acting on standardized channels
    inverse: Floats
    total_std: float
    rank: int
    unit: Floats | float  # the user's values are the stored ones times this

    @property
    def mean(self) -> Floats:
        """The channels' means."""
        return self.standardizer.centre * self.unit

    @property
    def matrix(self) -> Floats:
        """The whitening matrix, of shape (n_outputs, n_channels)."""
        return self.scaled * (self.standardizer.scale / self.unit)

    def shares(self) -> Floats:
        """Return each output's share of the channels' summed variance."""
        return np.square(np.abs(self.inverse) / self.total_std).sum(axis=0)

    def symmetric(self) -> Whitening:
        """Return ZCA whitening, E D^-½ Eᵀ: this one, rotated back to the channels' axes."""
        U, _, Vt = svd(self.inverse)
        E = U @ Vt
        return replace(self, scaled=E @ self.scaled, inverse=self.inverse @ adjoint(E))

    def by_peaks(self) -> Whitening:
        """Return it with the signs that make each output's largest weight in `inverse` positive."""
        signs = peak_signs(self.inverse)
        return replace(self, scaled=self.scaled * signs[:, None], inverse=self.inverse * signs)


def principal(
    moments: Moments, K: Floats, n_components: float | None, unit: Floats | float, threads: int = 1
) -> Whitening:
    """Return PCA whitening in the user's units, within the directions that K whitens."""
    rank, total_std = len(K), _total_std(moments, unit)
    to_shares = unit / moments.standardizer.scale / total_std  # squares then add up to 1
    C = moments.covariance
    leading = _by_eigenvectors(C, to_shares, n_components) if rank == len(C) else None
    if leading is None:
        K = _by_rotation(_refined(K, C, threads), C, to_shares, n_components)
    else:
        K = _refined(leading, C, threads)
    inverse = product(C, adjoint(K), threads) / (moments.standardizer.scale / unit)[:, None]
    if rank < np.count_nonzero(K.any(axis=0)):
        K = _shortest(K, inverse, moments, unit)

    # LAPACK's signs differ between machines: make each row's first clear entry positive.
    size = np.abs(K)
    first = (size > _CLEAR_ENTRY * size.max(axis=1, keepdims=True)).argmax(axis=1)
    entries = K[np.arange(len(K)), first]
    signs = entries / np.abs(entries)
    return Whitening(
        moments.standardizer, K / signs[:, None], inverse * signs, total_std, rank, unit
    )


def _refined(K: Floats, covariance: Floats, threads: int) -> Floats:
    """Whiten a second time, as noise floors that are far apart cost K up to twelve digits."""
    nearly_white = transformed(covariance, K, threads)
    error = nearly_white - np.eye(len(K))
    if largest(error) <= _WHITE:
        return K
    if largest(error) <= _NEARLY_WHITE:  # then (I + error)^-½ is I − error / 2
        return K - product(error, K, threads) / 2
    correction, variances = inverse_root(nearly_white)
    return correction @ K if variances[0] > 0 else K


def _by_eigenvectors(C: Floats, to_shares: Floats, n_components: float | None) -> Floats | None:
    """Return the textbook whitener; None if the channels' units are too far apart for it."""
    shares, E = _leading(C * to_shares * to_shares[:, None], n_components)
    if not shares[-1] > _RESOLVED_SHARE * shares[0]:
        return None
    return adjoint(E / np.sqrt(shares)) * to_shares


def _by_rotation(K: Floats, C: Floats, to_shares: Floats, n_components: float | None) -> Floats:
    """Turn any whitener K onto the principal axes, and keep its first rows.

    With C Kᵀ = U D Vᵀ that is VᵀK. Unlike the eigenvectors of C, it stays white when the channels'
    units are many orders of magnitude apart.
    """
    A = C @ adjoint(K) * to_shares[:, None]
    shares, V = _leading(adjoint(A) @ A, n_components)
    # Eigenvectors take half the time of the SVD, but lose twice the digits.
    if not shares[-1] > _RESOLVED_SHARE * shares[0]:
        V = adjoint(svd(A)[2][: len(shares)])
    return adjoint(V) @ K


def _leading(S: Floats, n_components: float | None) -> tuple[Floats, Floats]:
    """Return the eigenpairs that are asked for, of a matrix whose eigenvalues add up to 1."""
    if n_components is None or n_components >= 1:
        return leading_eigh(S, min(int(n_components or len(S)), len(S)))
    shares, E = leading_eigh(S, len(S))
    count = int(shares.cumsum().searchsorted(n_components)) + 1
    return shares[:count], E[:, :count]


def _shortest(K: Floats, inverse: Floats, moments: Moments, unit: Floats | float) -> Floats:
    """Return the textbook whitener D⁻¹Uᵀ, if it is as exact as K.

    Where some channels repeat others, many whiteners give the same outputs.
    """
    with np.errstate(all="ignore"):
        textbook = adjoint(inverse / np.linalg.norm(inverse, axis=0) ** 2)
        textbook = textbook * K.any(axis=0) * unit / moments.standardizer.scale
        error = transformed(moments.covariance, textbook) - np.eye(len(K))
    return textbook if np.abs(error).max() < _NEARLY_WHITE else K


def already_white(moments: Moments, unit: float) -> Whitening:
    """Return the whitening that changes nothing."""
    standardizer = moments.standardizer._replace(centre=np.zeros_like(moments.standardizer.centre))
    scale = standardizer.scale / unit
    C = moments.covariance / scale / scale[:, None]
    return Whitening(
        standardizer, np.diag(1 / scale).astype(C.dtype), C, _total_std(moments, unit), len(C), unit
    )


def unit_by_type(moments: Moments, recording: Recording) -> Floats | float:
    """Return the factor from stored values to the units in which channels are compared.

    Those are the user's, unless the sensors are of known types, such as electrodes in volts beside
    magnetometers in teslas. Then each type is brought to a standard deviation of 1.
    """
    sensors = recording.sensors
    if sensors.types is None:
        return recording.unit
    centre, scale = moments.standardizer
    return 1 / deviation_by_type(sensors.types, centre + sensors.offsets, moments.std() / scale)


def deviation_by_type(types: Array, means: Floats, deviations: Floats) -> Floats:
    """Return for each channel the standard deviation of all its type's values, as MNE does."""
    pooled = np.ones(len(types))
    for kind in set(types[deviations > 0]):
        own = types == kind
        pooled[own] = math.sqrt(np.square(deviations[own]).mean() + means[own].var())
    return pooled


def _total_std(moments: Moments, unit: Floats | float) -> float:
    deviations = moments.std() / moments.standardizer.scale * unit
    return float(np.hypot.reduce(deviations))  # squares could overflow
