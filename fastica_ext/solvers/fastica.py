"""Symmetric FastICA (Hyvärinen 1999), handing over to Picard-O when it crawls."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._base.linalg import largest, orthonormal, solve
from .._base.types import Floats
from ..contrasts import LOGCOSH
from ..sums.blocks import Sums
from .lbfgs import MIN_CURVATURE, SHORT_STEP, lbfgs
from .problem import Problem, Solution

_NEAR = 0.2  # radians: the longest step from a start that is near the answer
_PATIENCE = 3  # slow steps in a row before the fixed point is given up


class Rotation:
    """An orthogonal W, with the loss Σᵢ sᵢ E[G(yᵢ)], where G′ = g = −φ and sᵢ = ±1."""

    def __init__(
        self, problem: Problem, W: Floats, detail: bool, signs: Floats | None = None
    ) -> None:
        self.problem, self.W, self.detail, self._signs = problem, W, detail, signs
        self.previous = W  # where the last step started
        self._sums: Sums | None = None
        self._kappa: Floats | None = None
        self._gradient: Floats | None = None
        self._norm: float | None = None

    def sums(self) -> Sums:
        """Return the sums at W, from one pass."""
        if self._sums is None:
            data, contrast = self.problem.data, self.problem.contrast or LOGCOSH
            self._sums = data.sums(self.W, contrast, detail=self.detail)
        return self._sums

    def kappa(self) -> Floats:
        """Return E[g′(y) − y g(y)], which is zero for a Gaussian."""
        if self._kappa is None:
            sums = self.sums()
            self._kappa = sums.products.diagonal() - sums.slope
        return self._kappa

    def signs(self) -> Floats:
        """Return s."""
        if self._signs is None:
            self._signs = np.copysign(1.0, self.kappa())
        return self._signs

    def loss(self) -> float:
        """Return Σᵢ sᵢ E[G(yᵢ)]."""
        if not self.detail:
            self.detail, self._sums = True, None
        return -float(self.signs() @ self.sums().log_density)

    def gradient(self) -> Floats:
        """Return (G − Gᵀ) / 2, where G = diag(s) E[g(y) yᵀ]."""
        if self._gradient is None:
            half = self.sums().products * (0.5 * self.signs())[:, None]
            self._gradient = half.T - half
        return self._gradient

    def gradient_norm(self) -> float:
        """Return the gradient's largest entry."""
        if self._norm is None:
            self._norm = largest(self.gradient())
        return self._norm

    def precondition(self, G: Floats) -> Floats:
        """Divide by the Hessian of independent sources, (|κᵢ| + |κⱼ|) / 2."""
        half = np.abs(self.kappa()) / 2
        return G / np.maximum(half[:, None] + half, MIN_CURVATURE)

    def moved(self, step: Floats) -> Rotation:
        """Turn W by the Cayley transform of a skew-symmetric step."""
        W = 2 * solve(np.eye(len(step)) - step / 2, self.W) - self.W
        # After a long step the next may be long too, and will want this point's loss.
        return Rotation(self.problem, W, largest(step) > SHORT_STEP / 3, self.signs())

    def adapted(self) -> Rotation:
        """Let the signs follow the sources."""
        if (self.kappa() * self.signs()).min() >= 0:
            return self
        new = Rotation(self.problem, self.W, self.detail)
        new._sums = self._sums
        return new


def fixed_point(point: Rotation) -> Iterator[Rotation]:
    """Yield W ← E[g(y) zᵀ] − diag(E[g′(y)]) W, decorrelated, for ever."""
    while True:
        W, sums = point.W, point.sums()
        new = orthonormal(sums.slope[:, None] * W - sums.products.dot(W))
        point = Rotation(point.problem, new, detail=False)
        point.previous = W
        yield point


def iterates(problem: Problem, start: Solution) -> Iterator[Rotation]:
    """Yield fixed-point steps while they do well, and L-BFGS steps from then on."""
    point = Rotation(problem, start.W if start.warm else orthonormal(start.W), detail=start.warm)
    if start.warm and largest(point.precondition(point.gradient())) < _NEAR:
        # From near the answer, the first step of L-BFGS is FastICA's, and the later are better.
        yield from lbfgs(point)
        return
    steps = fixed_point(point)
    if problem.textbook:
        yield from steps
    slow, best_norm, best_contrast = 0, np.inf, 0.0
    for point in steps:
        yield point
        # Far from the answer the sources should grow less Gaussian; near it, the gradient fall.
        norm, contrast = point.gradient_norm(), point.kappa().dot(point.kappa())
        slow = 0 if norm < best_norm / 2 or contrast > 1.02 * best_contrast else slow + 1
        best_norm, best_contrast = min(norm, best_norm), max(contrast, best_contrast)
        if slow == _PATIENCE:
            break
    yield from lbfgs(Rotation(problem, point.W, detail=True))


def fastica(problem: Problem, start: Solution) -> Solution:
    """Find an orthogonal W."""
    point, converged = problem.driver(iterates(problem, start))
    sums = point._sums if problem.contrast in (None, LOGCOSH) else None
    return Solution(point.W, "fastica", converged, sums)
