"""Symmetric FastICA (Hyvärinen 1999), handing over to Picard-O when it crawls."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from .._base.linalg import cayley, largest, orthonormal, orthonormal_in_turn, product
from .._base.types import Floats
from ..contrasts import LOGCOSH
from ..sums.blocks import Sums
from .hessian import DUE, MIN_CURVATURE, Curvature
from .lbfgs import Memory, lbfgs
from .problem import Problem, Solution

_MANY = 128  # components: beyond, the eigenvectors of a symmetric step cost much of a pass
_NEAR = 0.2  # radians: the longest step from a start that is near the answer
_LEAP = 0.1  # radians: a shorter step of the fixed point stays by the same optimum
_QUICK = 0.2  # of the gradient, left by a step there: with more, L-BFGS converges sooner
_PATIENCE = 2  # slow steps in a row before the fixed point is given up, at the least
_PATIENCE_FOR_TAILS = 300  # more, times the share of the sources that have the rarer kind of tail
_TRIES = 4  # steps for each source at the most, as few sources have few assignments
_PROGRESS = 1.05  # the growth of Σκ² in a step that is not slow
_FIRST_GRADIENT = 3e-3  # at a random start it is seldom less, even for hundreds of sources
_TRUST = 0.2  # of the curvature of independent sources: a pair is never taken to be flatter
_MIXED = 0.5  # of the same, downwards: halfway between two Laplacian sources it is about 2


class Rotation:
    """An orthogonal W, with the loss Σᵢ sᵢ E[G(yᵢ)], where G′ = g = −φ and sᵢ = ±1."""

    short_step = 0.03
    gain = math.inf  # unknown after a fixed-point step

    def __init__(
        self,
        problem: Problem,
        W: Floats,
        detail: bool,
        signs: Floats | None = None,
        curvature: Curvature = Curvature(),  # noqa: B008 (a tuple)
    ) -> None:
        self.problem, self.W, self.detail, self._signs = problem, W, detail, signs
        self.curvature = curvature
        self.previous = W  # where the last step started
        self._sums: Sums | None = None
        self._kappa: Floats | None = None
        self._gradient: Floats | None = None
        self._norm: float | None = None
        self._hessian: Floats | None = None

    def sums(self) -> Sums:
        """Return the sums at W, from one pass."""
        if self._sums is None:
            data, contrast = self.problem.data, self.problem.contrast or LOGCOSH
            self._sums = data.sums(self.W, contrast, detail=self.detail, pairs=self.curvature.due)
            if (pairs := self._sums.pairs) is not None:
                # hᵢⱼ = sᵢ (E[g′(yᵢ) yⱼ²] − E[g(yᵢ) yᵢ]), symmetrised
                h = (self._sums.products.diagonal()[:, None] - pairs) * (self.signs() / 2)[:, None]
                h.flat[:: len(h) + 1] = 0
                self.curvature = Curvature.measured(h + h.T)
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

    @property
    def progress(self) -> float:
        """The last step's gain, as a share of how far the sources are from Gaussian."""
        if self.gain == math.inf:
            return math.inf
        return self.gain / max(float(np.abs(self.kappa()).sum()), MIN_CURVATURE)

    def patience(self) -> float:
        """Return the slow steps in a row after which the fixed point is given up.

        L-BFGS keeps each source's kind of tail. Where there are both kinds, the fixed point's long
        leaps of nearly Gaussian sources try many assignments, and find a better optimum.
        """
        k = len(self.W)
        light = np.count_nonzero(self.signs() < 0) / k
        return _PATIENCE + min(_PATIENCE_FOR_TAILS * min(light, 1 - light), _TRIES * k)

    @property
    def by_a_saddle(self) -> bool:
        """Whether the loss curves down along some pair, or is not known to curve up.

        Among the pairs of hundreds of real sources, some always curve down a little. There it
        must be as steeply as between two sources that are mixed.
        """
        if self.curvature.h is None:
            return True
        least: Floats | float = MIN_CURVATURE
        if len(self.W) > _MANY:
            least = np.maximum(least, _MIXED * self._independent_hessian())
        return bool((self.curvature.h < -least).any())

    def _independent_hessian(self) -> Floats:
        """Return the curvature along each pair, were the sources independent: (|κᵢ| + |κⱼ|) / 2."""
        half = np.abs(self.kappa()) / 2
        return half[:, None] + half

    def precondition(self, G: Floats) -> Floats:
        """Divide by the Hessian of pairs."""
        if self._hessian is None:
            h = self._independent_hessian()
            if self.curvature.h is not None:
                h = np.maximum(self.curvature.h, _TRUST * h)
            self._hessian = np.maximum(h, MIN_CURVATURE)
        return G / self._hessian

    def reach(self) -> float:
        """Return the largest angle of a Newton step from here."""
        return largest(self.precondition(self.gradient()))

    def moved(self, step: Floats) -> Rotation:
        """Turn W by the Cayley transform of a skew-symmetric step."""
        W = cayley(step, self.W, self.problem.data.threads)
        # After a long step the next may be long too, and will want this point's loss.
        detail = largest(step) > self.short_step / 3
        return Rotation(self.problem, W, detail, self.signs(), self.curvature.aged())

    def adapted(self) -> Rotation:
        """Let the signs follow the sources."""
        if (self.kappa() * self.signs()).min() >= 0:
            return self
        new = Rotation(self.problem, self.W, self.detail, None, self.curvature)
        new._sums = self._sums
        return new


def decorrelation(k: int, textbook: bool) -> Callable[[Floats, int], Floats]:
    """Return the symmetric decorrelation or, where that is too slow for a mere start, another."""
    return orthonormal if textbook or k <= _MANY else orthonormal_in_turn


def fixed_point(point: Rotation) -> Iterator[Rotation]:
    """Yield W ← E[g(y) zᵀ] − diag(E[g′(y)]) W, decorrelated, for ever."""
    data = point.problem.data
    threads = data.threads
    decorrelated = decorrelation(len(point.W), point.problem.textbook)
    while True:
        W, sums = point.W, point.sums()
        products = product(sums.products, W, threads, rough=data.precision.rough)
        new = decorrelated(sums.slope[:, None] * W - products, threads)
        point = Rotation(point.problem, new, detail=False)
        point.previous = W
        yield point


def iterates(problem: Problem, start: Solution, memory: Memory) -> Iterator[Rotation]:
    """Yield fixed-point steps while they do well, and L-BFGS steps from then on."""
    if not start.warm:
        problem.data.precision.expect(_FIRST_GRADIENT)
        point = Rotation(problem, orthonormal(start.W, problem.data.threads), detail=False)
    else:
        point = Rotation(problem, start.W, True, None, start.curvature)
        if memory.count or point.reach() < _NEAR:
            # From near the answer, the first step of L-BFGS is FastICA's, and the later are better.
            yield from lbfgs(point, memory)
            return
    steps = fixed_point(point)
    if problem.textbook:
        yield from steps
    slow, best_norm, best_contrast = 0, np.inf, 0.0
    for point in steps:
        yield point
        # Far from the answer the sources should grow less Gaussian; near it, the gradient fall.
        norm, contrast = point.gradient_norm(), point.kappa().dot(point.kappa())
        if norm > _QUICK * best_norm and point.reach() < _LEAP:
            break
        slow = 0 if norm < best_norm / 2 or contrast > _PROGRESS * best_contrast else slow + 1
        best_norm, best_contrast = min(norm, best_norm), max(contrast, best_contrast)
        if slow and slow >= point.patience():
            break
    yield from lbfgs(Rotation(problem, point.W, True, None, DUE), memory)


def fastica(problem: Problem, start: Solution) -> Solution:
    """Find an orthogonal W."""
    memory = start.memory or Memory(len(start.W))
    point, converged = problem.driver(iterates(problem, start, memory))
    sums = point._sums if problem.contrast in (None, LOGCOSH) else None
    return Solution(point.W, "fastica", converged, sums).taught(memory, point.curvature)
