"""How far signals are from Gaussian, and how close a separation is to the truth."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._base.columns import as_columns, standardized
from ._base.information import entropies
from ._base.linalg import log_volume
from ._base.types import Array, Floats

__all__ = ["Match", "amari_distance", "kurtosis", "match", "mutual_information_reduction"]

_MAX_SIGNALS = 4096


def _signals(X: ArrayLike, name: str, complex_too: bool = False) -> Floats:
    """Return standardized columns."""
    columns = as_columns(X, name, complex_too)
    if columns.shape[1] > _MAX_SIGNALS:
        raise ValueError(
            f"{name} has {columns.shape[1]:,} signals, past the limit of {_MAX_SIGNALS:,}; "
            "if its rows are the signals, transpose it"
        )
    return standardized(columns)


def kurtosis(X: ArrayLike) -> Floats:
    """Return the excess kurtosis of each signal: positive for heavy tails, 0 for a Gaussian.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_signals) or (n_samples,)

    Returns
    -------
    ndarray of shape (n_signals,), or a scalar for a vector
        E[z⁴] − 3 of the standardized signal; NaN for a constant one.
    """
    squares = _signals(X, "X")
    squares *= squares
    fourth = np.einsum("ij,ij->j", squares, squares) / len(squares)
    excess = np.where(fourth > 0, fourth - 3, np.nan)
    return excess[0] if np.ndim(X) == 1 else excess


def amari_distance(unmixing: ArrayLike, mixing: ArrayLike) -> float:
    """Return how far ``unmixing @ mixing`` is from a scaled permutation, from 0 to 1.

    Each row of the product's magnitudes is scaled to a peak of 1, so that the order, sign and
    scale of the estimates do not count. The distance is the mean, over rows and columns, of the
    other entries relative to the largest: 0.01 is crosstalk about 40 dB down.

    Parameters
    ----------
    unmixing : array_like of shape (n_sources, n_channels)
        The estimate.
    mixing : array_like of shape (n_channels, n_sources)
        The true mixing of sources of equal variance, or that of another fit.

    Returns
    -------
    float
    """
    W = as_columns(unmixing, "unmixing", complex_too=True)
    A = as_columns(mixing, "mixing", complex_too=True)
    if W.shape != A.shape[::-1]:
        raise ValueError(f"unmixing has shape {W.shape}, so mixing must have {W.shape[::-1]}")
    P = np.abs(W @ A)
    if not (P.any(axis=0).all() and P.any(axis=1).all()):
        return 1.0  # a source is lost altogether
    P /= P.max(axis=1, keepdims=True)
    k = len(P)
    crosstalk = P.sum() + (P / P.max(axis=0)).sum() - 2 * k
    return float(crosstalk / max(2 * k * (k - 1), 1))


def mutual_information_reduction(X: ArrayLike, unmixing: ArrayLike) -> float:
    """Return how much less the sources share than the channels do (Delorme and others 2012).

    It is Σ h(xᵢ) − Σ h(yᵢ) + log₂ abs(det W), each entropy h being taken from the spacings of the
    sorted values. It needs no true sources, and the order, sign and scale of the rows do not count.
    With r components of more channels, the channels count with r times their mean entropy, and
    volume is measured in the space that the components span. So compare fits of one rank only.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_channels)
    unmixing : array_like of shape (n_components, n_channels)

    Returns
    -------
    float
        Bits per sample; higher is better. Flat channels do not count.
    """
    X, W = as_columns(X, "X"), as_columns(unmixing, "unmixing")
    if not len(W) <= W.shape[1] == X.shape[1] < len(X):
        raise ValueError(
            f"X has shape {X.shape} and unmixing {W.shape}; give (n_samples, n_channels) with more "
            "samples than channels, and (n_components, n_channels)"
        )
    X = X - X.mean(axis=0)
    Y = W @ X.T
    sign, log_power = np.linalg.slogdet(Y @ Y.T)
    if not sign > 0:
        raise ValueError("some sources repeat the others; give independent rows of unmixing")
    # The mixing matrix is A = Xᵀ Yᵀ (Y Yᵀ)⁻¹, and 1 / √det AᵀA is |det W| if W is square.
    log_det = log_power - log_volume((Y @ X).T)
    channels = np.mean([_entropy(x) for x in X.T if np.ptp(x)])
    return float(len(W) * channels - sum(map(_entropy, Y)) + log_det) / np.log(2)


def _entropy(x: Floats) -> float:
    """Return the entropy in nats; a repeated value is as wide as the step between values."""
    values = np.sort(x)
    gaps = np.diff(values)
    return float(entropies(values, gaps[gaps > 0].min()))


@dataclass(frozen=True, eq=False)
class Match:
    """Pairs of a true source and its estimate, in the order of the sources.

    Attributes
    ----------
    source, estimate : ndarray of int
        The columns that make up each pair. With too few estimates, some sources have no pair.
    sign : ndarray
        −1 where the estimate is upside down, or else 1; for complex signals, the phase factor.
    correlation : ndarray
        The magnitude of each pair's correlation; 0 if either is constant.
    sdr : ndarray
        The scale-invariant signal-to-distortion ratio in dB, 10 log₁₀(r² / (1 − r²)).
    """

    source: Array
    estimate: Array
    sign: Floats
    correlation: Floats
    sdr: Floats


def match(estimates: ArrayLike, sources: ArrayLike) -> Match:
    """Pair estimates with true sources, one to one, for the greatest total correlation.

    Offset, sign and scale do not count. A delay or a filter does, so this is no score for the
    sources of a room.

    Parameters
    ----------
    estimates : array_like of shape (n_samples, n_estimates)
    sources : array_like of shape (n_samples, n_sources)

    Returns
    -------
    Match
        ``estimates[:, m.estimate] * m.sign`` lines up with ``sources[:, m.source]``.
    """
    from scipy.optimize import linear_sum_assignment

    Y = _signals(estimates, "estimates", complex_too=True)
    S = _signals(sources, "sources", complex_too=True)
    if len(Y) != len(S):
        raise ValueError(
            f"estimates has {len(Y):,} samples and sources {len(S):,}; cut them to one length"
        )
    R = S.conj().T @ Y / len(S)
    source, estimate = linear_sum_assignment(np.abs(R), maximize=True)
    r = R[source, estimate]
    size = np.minimum(np.abs(r), 1)  # rounding can give a little more
    # The residual itself, since 1 − r² is rounding noise for a good estimate.
    residual = [np.var(Y[:, j] - R[i, j] * S[:, i]) for i, j in zip(source, estimate, strict=True)]
    with np.errstate(divide="ignore"):
        sdr = 10 * np.log10(size**2 / np.where(r == 0, 1, residual))
    sign = np.divide(np.abs(r), r, out=np.ones_like(r), where=r != 0)
    return Match(source, estimate, sign, size, sdr)
