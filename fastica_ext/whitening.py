"""From a covariance to its rank and its whitening."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ._linalg import eigh, inverse_root, svd
from ._types import Floats
from .statistics import Frame, Moments


def _shared_noise(k: Floats | int) -> Floats:
    """Return the noise variance along the sum of k channels whose average was subtracted.

    The average's error is the same in every channel, so it adds up in amplitude; and it comes
    from log₂ k rounded additions.
    """
    return np.asarray(k * np.log2(k) / 2)


class Directions(NamedTuple):
    """The principal directions of channels that were each divided by their noise floor."""

    strength: Floats  # rising variances, where 1 is that of the noise
    axes: Floats  # [direction, channel], acting on a frame's units

    @classmethod
    def of(cls, covariance: Floats, floors: Floats) -> Directions:
        """Find them; ``floors`` are the channels' noise amplitudes in the covariance's units."""
        strength, E = eigh(covariance / floors / floors[:, None])
        if strength[0] < _shared_noise(len(E)):
            shared = E.sum(axis=0) ** 2  # the number of channels, for a direction that is their sum
            is_sum = shared > np.maximum(0.9 * np.abs(E).sum(axis=0) ** 2, 2)
            noise = _shared_noise(np.where(is_sum, shared, 2))
            noise = np.where(strength < noise, noise, 1)
            order = (strength / noise).argsort(kind="stable")
            strength, E = (strength / noise)[order], (E / np.sqrt(noise))[:, order]
        return cls(strength, E.T / floors)

    def whitener(self) -> Floats:
        """Return K with K C Kᵀ = I, for the directions that stand above the noise."""
        dead = self.strength.searchsorted(1.0, side="right")
        return self.axes[dead:] / np.sqrt(self.strength[dead:, None])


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

    frame: Frame
    scaled: Floats  # the matrix, acting on the frame's units
    inverse: Floats
    total_std: float
    rank: int
    unit: float  # the user's values are the stored ones times this

    @property
    def mean(self) -> Floats:
        """The channels' means."""
        return self.frame.centre * self.unit

    @property
    def matrix(self) -> Floats:
        """The whitening matrix, of shape (n_outputs, n_channels)."""
        return self.scaled * (self.frame.scale / self.unit)

    def symmetric(self) -> Whitening:
        """Return ZCA whitening, E D^-½ Eᵀ: this one turned back onto the channels' axes."""
        U, _, Vt = svd(self.inverse)
        E = U @ Vt
        return replace(self, scaled=E @ self.scaled, inverse=self.inverse @ E.T)


def check_components(n_components: float | None) -> None:
    """Refuse anything but None, a count from 1 or a share of the variance."""
    if n_components is None:
        return
    count = isinstance(n_components, numbers.Integral) and n_components >= 1
    share = isinstance(n_components, numbers.Real) and 0 < n_components < 1
    if isinstance(n_components, bool) or not (count or share):
        raise ValueError(
            f"n_components is {n_components!r}; give a whole number from 1, "
            "a share of the variance between 0 and 1, or None"
        )


def principal(moments: Moments, K: Floats, n_components: float | None, unit: float) -> Whitening:
    """Turn any whitener K into PCA whitening in the user's units, and keep its first rows.

    With C Kᵀ = U D Vᵀ that is VᵀK. Unlike the eigenvectors of C, it stays white when the channels'
    units are many orders of magnitude apart.
    """
    # Noise floors that are far apart cost K up to twelve digits, which a second round restores.
    root, d = inverse_root(K @ moments.covariance @ K.T)
    if d[0] > 0 and max(1 - d[0], d[-1] - 1) > 1e-12:
        K = root @ K
    inverse = moments.covariance @ K.T / (moments.frame.scale / unit)[:, None]
    _, d, Vt = svd(inverse)
    total = _total_std(moments) * unit
    if n_components is not None and n_components < 1:
        n_components = int(np.cumsum((d / total) ** 2).searchsorted(n_components)) + 1
    Vt = Vt[: None if n_components is None else int(n_components)]
    K = Vt @ K
    # LAPACK's signs differ between machines: make each row's first real entry positive.
    size = np.abs(K)
    first = (size > 1e-6 * size.max(axis=1, keepdims=True)).argmax(axis=1)
    signs = np.sign(K[np.arange(len(K)), first])
    return Whitening(moments.frame, K * signs[:, None], inverse @ Vt.T * signs, total, len(d), unit)


def already_white(moments: Moments, unit: float) -> Whitening:
    """Return the whitening that changes nothing."""
    frame = Frame(np.zeros_like(moments.frame.scale), moments.frame.scale)
    scale = frame.scale / unit
    C = moments.covariance / scale / scale[:, None]
    return Whitening(frame, np.diag(1 / scale), C, _total_std(moments) * unit, len(scale), unit)


def _total_std(moments: Moments) -> float:
    std = moments.std() / moments.frame.scale
    return float(np.hypot.reduce(std))  # squares could overflow
