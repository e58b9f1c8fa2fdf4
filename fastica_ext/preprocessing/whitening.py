"""From a covariance to its whitening."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._base.linalg import eigh, inverse_root, largest, svd
from .._base.types import Floats
from ..sums.moments import Frame, Moments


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


def principal(moments: Moments, K: Floats, n_components: float | None, unit: float) -> Whitening:
    """Turn any whitener K into PCA whitening in the user's units, and keep its first rows.

    With C Kᵀ = U D Vᵀ that is VᵀK. Unlike the eigenvectors of C, it stays white when the channels'
    units are many orders of magnitude apart.
    """
    # Noise floors that are far apart cost K up to twelve digits, which a second round restores.
    M = K @ moments.covariance @ K.T
    if largest(M - np.eye(len(M))) > 1e-12 and (found := inverse_root(M))[1][0] > 0:
        K = found[0] @ K
    inverse = moments.covariance @ K.T / (moments.frame.scale / unit)[:, None]
    total = _total_std(moments, unit)
    shares, V = eigh((scaled := inverse / total).T @ scaled)
    if n_components is not None and n_components < 1:
        n_components = int(shares[::-1].cumsum().searchsorted(n_components)) + 1
    rank, kept = len(K), min(int(n_components or len(K)), len(K))
    # Eigenvectors take half the time, but lose twice the digits.
    Vt = (V.T[::-1] if shares[-kept] > 1e-5 * shares[-1] else svd(scaled)[2])[:kept]
    inverse = inverse @ Vt.T
    K = Vt @ K
    if rank < np.count_nonzero(live := K.any(axis=0)):
        # Many whiteners then give the same rows. Take the plain one, D⁻¹Uᵀ, where it is as exact.
        with np.errstate(all="ignore"):
            plain = (inverse / np.square(inverse).sum(axis=0)).T * live * unit / moments.frame.scale
            error = plain @ moments.covariance @ plain.T - np.eye(len(K))
        K = plain if np.abs(error).max() < 1e-9 else K
    # LAPACK's signs differ between machines: make each row's first real entry positive.
    size = np.abs(K)
    first = (size > 1e-6 * size.max(axis=1, keepdims=True)).argmax(axis=1)
    signs = np.sign(K[np.arange(len(K)), first])
    return Whitening(moments.frame, K * signs[:, None], inverse * signs, total, rank, unit)


def already_white(moments: Moments, unit: float) -> Whitening:
    """Return the whitening that changes nothing."""
    frame = Frame(np.zeros_like(moments.frame.scale), moments.frame.scale)
    scale = frame.scale / unit
    C = moments.covariance / scale / scale[:, None]
    return Whitening(frame, np.diag(1 / scale), C, _total_std(moments, unit), len(scale), unit)


def _total_std(moments: Moments, unit: float) -> float:
    std = moments.std() / moments.frame.scale
    return float(np.hypot.reduce(std)) * unit  # squares could overflow
