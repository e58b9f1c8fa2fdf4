"""The negative log-likelihood −log |det W| − Σᵢ E[log p(yᵢ)], and Infomax by L-BFGS (Picard)."""

from __future__ import annotations

import numpy as np

from .._base.linalg import largest, log_det
from .._base.types import Floats
from ..contrasts import LOGCOSH
from ..sums.blocks import Sums
from .hessian import Blocks, Curvature
from .lbfgs import Memory, lbfgs
from .problem import Problem, Solution

_FIRST_MARGIN = 1e-6  # of heaviness, to change a source's model for the first time: just rounding
_LEAST_SLOPE = 1e-9  # of −φ′ on average, which divides the measured Hessian


class Likelihood:
    """The likelihood at W.

    With no contrast given, φᵢ(y) = −y − sᵢ tanh y, where sᵢ is 1 for a source with heavy tails and
    −1 for one with light tails: extended Infomax (Lee, Girolami and Sejnowski 1999).
    """

    short_step = 0.0
    gain = 0.0

    def __init__(
        self,
        problem: Problem,
        W: Floats,
        curvature: Curvature | None = None,
        tails: Floats | None = None,
        raw: Sums | None = None,
    ) -> None:
        """``tails`` has the signs s; its sizes are the evidence that it takes to change them.

        Without ``curvature`` there is no Hessian, which first-order methods do not need.
        """
        self.problem, self.W, self.curvature = problem, W, curvature
        detail = problem.learning_rate is None  # only a line search needs the loss
        due = curvature is not None and curvature.due
        self._raw = self.sums = raw or problem.data.sums(
            W, problem.contrast or LOGCOSH, detail=detail, pairs=due
        )
        self._yy = W @ problem.data.covariance() @ W.T
        self._power = self._yy.diagonal()
        if problem.contrast is None:
            tails = np.copysign(_FIRST_MARGIN, self._heaviness()) if tails is None else tails
            self.sums = self._raw.signed(np.sign(tails)).plus_linear(-1, self._yy, self._power)
        self.tails = tails
        self._gradient = -self.sums.products
        self._gradient.flat[:: len(W) + 1] -= 1
        self._loss: float | None = None
        self._hessian: Blocks | None = None
        if self.sums.pairs is not None:  # kept as a ratio, which holds while the scales change
            self.curvature = Curvature.measured(self.sums.pairs / self._independent())

    def _independent(self) -> Floats:
        """E[φ′(yᵢ)] E[yⱼ²]."""
        return np.minimum(self.sums.slope, -_LEAST_SLOPE)[:, None] * self._power

    def _heaviness(self) -> Floats:
        """E[sech² y] E[y²] − E[y tanh y]."""
        return self._raw.products.diagonal() - self._raw.slope * self._power

    def loss(self) -> float:
        """Return the negative log-likelihood per sample."""
        if self._loss is None:
            self._loss = -log_det(self.W) - float(self.sums.log_density.sum())
        return self._loss

    def gradient(self) -> Floats:
        """Return −(E[φ(y) yᵀ] + I)."""
        return self._gradient

    def gradient_norm(self) -> float:
        """Return the gradient's largest entry."""
        return largest(self._gradient)

    def precondition(self, G: Floats) -> Floats:
        """Invert the Hessian of pairs, hᵢⱼ = −E[φ′(yᵢ) yⱼ²]."""
        if self._hessian is None:
            h = -self._independent()
            if self.curvature is not None and self.curvature.h is not None:
                h *= self.curvature.h
            h.flat[:: len(h) + 1] = -self.sums.curvature
            self._hessian = Blocks(h)
        return self._hessian.solve(G)

    def moved(self, step: Floats) -> Likelihood:
        """Return the likelihood at (I + step) W."""
        curvature = self.curvature and self.curvature.aged()
        return Likelihood(self.problem, self.W + step @ self.W, curvature, self.tails)

    def adapted(self) -> Likelihood:
        """Let each source's model follow its tails."""
        if self.tails is None:
            return self
        change = self._heaviness() / self.tails < -1
        if not change.any():
            return self
        # Each change asks for more evidence, or a nearly Gaussian source would change for ever.
        tails = np.where(change, -2 * self.tails, self.tails)
        return Likelihood(self.problem, self.W, self.curvature, tails, self._raw)


def infomax(problem: Problem, start: Solution) -> Solution:
    """Maximise the likelihood by L-BFGS."""
    memory = start.memory or Memory(len(start.W))
    point, converged = problem.driver(lbfgs(Likelihood(problem, start.W, start.curvature), memory))
    return Solution(point.W, "infomax", converged).taught(memory, point.curvature or Curvature())
