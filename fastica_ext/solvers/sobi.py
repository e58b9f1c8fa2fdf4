"""Second-order blind identification (Belouchrani, Abed-Meraim, Cardoso and Moulines 1997)."""

from __future__ import annotations

import math

import numpy as np

from .._base.linalg import cayley, largest, orthonormal
from .._base.types import Array, Floats
from ..sums.white import WhiteData
from .lbfgs import lbfgs
from .problem import Problem, Solution

# Neighbouring lags tell broad spectra apart; far ones, slow and narrow rhythms.
DEFAULT_LAGS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 31, 41, 55, 74, 100)

_LEAST_CURVATURE = 1e-6  # keeps the step finite along a pair with one spectrum
_CHANCE = 12.0  # times its mean: two sources with one spectrum seldom seem to differ by more
_SPECTRUM_ROWS, _SPECTRA = 1024, 16  # that are averaged, for a rough spectrum of each source
_SHORT_LAGS = (1, 2, 3, 4)  # at one of which nearly any colour shows
_STANDARD_ERRORS = 6  # that white noise does not reach, even in thousands of sources


def sobi(problem: Problem, start: Solution) -> Solution:
    """Find the rotation that makes the lagged covariances most nearly diagonal."""
    data, lags = problem.data, np.array(problem.lags or DEFAULT_LAGS)
    if problem.lags and lags[-1] >= data.n:
        raise ValueError(
            f"a lag of {lags[-1]:,} needs more than {data.n:,} samples; give shorter lags"
        )
    C, pairs = data.lagged_covariances(lags)
    # The default lags are those that the recording's unbroken stretches can bear.
    usable = pairs >= (0 if problem.lags else pairs[0] / 2)
    if not pairs[usable].all():
        raise ValueError(
            f"no unbroken stretch of the samples that count spans a lag of {lags[pairs == 0][0]:,}"
            "; give shorter lags, or a mask that keeps longer stretches"
        )
    C, lags, pairs = C[usable], lags[usable], pairs[usable]
    # What all sources share turns nothing; the rest is scaled so that tol means the same for any.
    spread = C - np.einsum("lii->l", C)[:, None, None] / data.k * np.eye(data.k)
    spread /= math.sqrt(np.vdot(spread, spread) / data.k) or 1
    point, converged = problem.driver.exact()(lbfgs(Lagged(spread, orthonormal(start.W))))
    correlations = np.einsum("lij,ij->il", point.W @ C, point.W)
    alike = _alike(data, point.W, correlations, lags, pairs)
    return Solution(point.W, "sobi", converged, alike=int(alike.sum()))


class Lagged:
    """An orthogonal W, with the loss −½ Σₗ Σᵢ Dᵢᵢ², where D = W Cₗ Wᵀ."""

    short_step = 0.0  # the loss costs nothing more
    gain = 0.0

    def __init__(self, C: Floats, W: Floats) -> None:
        self.C, self.W, k = C, W, len(W)
        self._D = W @ (C.reshape(-1, k) @ W.T).reshape(C.shape)
        self._diagonals = np.einsum("lii->il", self._D).copy()
        half = np.einsum("il,lij->ij", self._diagonals, self._D)
        self._gradient = half.T - half
        self._hessian: Floats | None = None

    def loss(self) -> float:
        """Return the loss."""
        return -float(np.vdot(self._diagonals, self._diagonals)) / 2

    def gradient(self) -> Floats:
        """Return −Σₗ (Dᵢᵢ − Dⱼⱼ) Dᵢⱼ."""
        return self._gradient

    def gradient_norm(self) -> float:
        """Return the gradient's largest entry."""
        return largest(self._gradient)

    def precondition(self, G: Floats) -> Floats:
        """Divide by Σₗ (Dᵢᵢ − Dⱼⱼ)² + 4Dᵢⱼ², which bounds a pair's curvature at any angle."""
        if self._hessian is None:
            off = np.einsum("lij,lij->ij", self._D, self._D)
            self._hessian = _square_distances(self._diagonals) + 4 * off + _LEAST_CURVATURE
        return G / self._hessian

    def moved(self, step: Floats) -> Lagged:
        """Turn W by the Cayley transform of a skew-symmetric step."""
        return Lagged(self.C, cayley(step, self.W))

    def adapted(self) -> Lagged:
        """Return this point: the model has nothing to choose."""
        return self


def _square_distances(rows: Floats) -> Floats:
    products = rows @ rows.T
    return np.abs(products.diagonal()[:, None] + products.diagonal() - 2 * products)


def _stretches(data: WhiteData, W: Floats) -> Array:
    """Return ``[source, stretch, row]`` of a bounded sample."""
    length = min(_SPECTRUM_ROWS, data.n)
    return data.sample(W, length, _SPECTRA).reshape(len(W), -1, length)


def coloured(data: WhiteData, W: Floats) -> bool:
    """Return whether any of these sources is clearly correlated with its own recent past."""
    Y = _stretches(data, W)
    sums = [np.einsum("ist,ist->i", Y[..., lag:], Y[..., :-lag]) for lag in _SHORT_LAGS]
    return bool(np.abs(sums).max() > _STANDARD_ERRORS * math.sqrt(Y[0].size))


def _alike(data: WhiteData, W: Floats, rho: Floats, lags: Array, pairs: Array) -> Array:
    """Mark the sources whose autocorrelations ``rho`` differ from another's only as by chance.

    For a spectrum f of mean 1, Bartlett's formula gives n Var ρ(l) = 2 mean f² (cos ωl − ρ(l))².
    """
    Y = _stretches(data, W)
    length = Y.shape[2]
    f = np.square(np.abs(np.fft.rfft(Y * np.hanning(length + 2)[1:-1]))).mean(axis=1)
    f /= f.mean(axis=1, keepdims=True) + 1e-300
    cosines = np.cos(np.outer(lags, 2 * math.pi * np.fft.rfftfreq(length)))
    # Σₗ (cos ωl − ρ(l))² / n(l) for each source and frequency, multiplied out
    squares = (1 / pairs) @ cosines**2 - 2 * (rho / pairs) @ cosines
    squares += (rho**2 @ (1 / pairs))[:, None]
    errors = f * np.sqrt(np.abs(squares))
    alike = _square_distances(rho) < _CHANCE * 4 * (errors @ errors.T) / f.shape[1]
    np.fill_diagonal(alike, False)
    return np.asarray(alike.any(axis=1))
