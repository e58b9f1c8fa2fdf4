"""Maximum likelihood with a density learned for each source.

W and the densities barely interact, so a few steps of L-BFGS on W alternate with a fit of the
densities to the sources' histograms.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base.linalg import largest, log_det
from .._base.types import Floats
from ..contrasts import tabulated
from ..sums.white import WhiteData
from .fastica import fastica
from .hessian import Blocks
from .lbfgs import Memory, lbfgs
from .pairs import still_mixed, turned
from .problem import Problem, Solution, subsample_first
from .splines import MEAN_SIZE, Splines

_ROUND = 4  # steps between two fits of the densities
_STALE = 0.2  # the gradient has fallen to this share since the last fit: the densities now lag
_WORTH_A_FIT = 0.25  # nats for a source over all samples: half of what a parameter gains by luck
_CHOICES = (4, 2, 2)  # steps in the choice of smoothing, in the first rounds
_RUN, _RUNS = 128, 128  # rows from which their likeness is judged
_LEAST_RUNS = 32  # a short recording gets shorter runs, so that their means still show a scatter
_NEARLY_THERE = 0.7  # of the gradient at which the fit may stop: time for the last densities


class Round(NamedTuple):
    """What holds for a round of steps."""

    splines: Splines
    table: Floats
    sharpness: Floats  # −E[φ′]
    worth: Floats
    rounds: int
    final: bool = False  # whether the densities stay as they are


class Learned:
    """The loss −log |det W| − Σᵢ E[log pᵢ(yᵢ)]. The densities take up the scales of the rows."""

    short_step = 0.0
    gain = 0.0
    _hessian: Blocks
    _unit: Floats

    def __init__(self, problem: Problem, W: Floats, model: Round, before: Learned | None) -> None:
        """Without a point ``before``, this one begins a round."""
        self.problem, self.W, self.model = problem, W, model
        self.sums = problem.data.sums(W, tabulated(model.table), detail=True, pairs=not before)
        self._gradient = -self.sums.products
        self._gradient.flat[:: len(W) + 1] = 0
        self._loss = -log_det(W) - float(self.sums.log_density.sum())
        self._hessian, self._unit = (before._hessian, before._unit) if before else self._curvature()
        self._norm = largest(self._gradient * self._unit)
        self._age: int = before._age + 1 if before else 0
        self._first: float = before._first if before else self._norm

    def _curvature(self) -> tuple[Blocks, Floats]:
        """Return the Hessian hᵢⱼ = −E[φᵢ′ yⱼ²], and the inverse of the gradient's scatter."""
        # The kernel gives E[φᵢ² yⱼ²], which is the same where a density fits and is never negative.
        # It is too small for a source that sits on a few points, where φ is steep but nearly zero.
        power = (self.W @ self.problem.data.covariance() * self.W).sum(axis=1)
        h = np.maximum(-np.array(self.sums.pairs), self.model.sharpness[:, None] * power)
        return Blocks(h), 1 / np.sqrt(np.maximum(h, 1))

    @classmethod
    def fitted(
        cls, problem: Problem, W: Floats, splines: Splines, worth: Floats, done: int
    ) -> Learned:
        """Return the point at W, with densities that fit its sources; ``done`` rounds are past."""
        histograms = problem.data.histograms(W)
        splines = splines.fitted(histograms, worth, _CHOICES[done] if done < len(_CHOICES) else 0)
        model = Round(splines, splines.table(), splines.sharpness(histograms), worth, done + 1)
        return cls(problem, W, model, None)

    def loss(self) -> float:
        """Return the negative log-likelihood per sample."""
        return self._loss

    def gradient(self) -> Floats:
        """Return −E[φ(y) yᵀ], less its diagonal."""
        return self._gradient

    def gradient_norm(self) -> float:
        """Return the largest Gᵢⱼ / √hᵢⱼ: the gradient's noise grows with that root."""
        return self._norm

    def precondition(self, G: Floats) -> Floats:
        """Invert the Hessian of pairs."""
        return self._hessian.solve(G)

    def moved(self, step: Floats) -> Learned:
        """Return the loss at (I + step) W, with the same densities."""
        return Learned(self.problem, self.W + step @ self.W, self.model, self)

    @property
    def provisional(self) -> bool:
        """Whether the densities were fitted elsewhere, so that the gradient proves nothing."""
        return self._age > 0 and not self.model.final

    def adapted(self) -> Learned:
        """Fit the densities again, if they have served their round or may be the last."""
        driver = self.problem.driver
        last = driver.tol
        if self._first >= driver.noise:
            last = max(last, _NEARLY_THERE * driver.noise)
        fresh = self._age < _ROUND and self._norm > max(_STALE * self._first, last)
        if fresh or self.model.final:
            return self
        model = self.model
        new = Learned.fitted(self.problem, self.W, model.splines, model.worth, model.rounds)
        gain = (self._loss - new._loss) * self.problem.data.n / len(self.W)
        if model.rounds >= len(_CHOICES) and gain < _WORTH_A_FIT:
            new.model = new.model._replace(final=True)
        return new


def _worth(data: WhiteData, W: Floats) -> Floats:
    """Return how many independent samples each one is worth, by the scatter of means over runs."""
    length = min(_RUN, data.n // _LEAST_RUNS + 1)
    size = np.minimum(np.abs(data.sample(W, length, _RUNS)), 2 * MEAN_SIZE)
    between = size.reshape(len(W), -1, length).mean(axis=2).var(axis=1, ddof=1)
    return np.minimum((size.var(axis=1) + 1e-12) / (length * between + 1e-12), 1).astype(float)


def learn(problem: Problem, start: Solution) -> Solution:
    """Alternate fits of the densities with L-BFGS, from a start in the right basin."""
    data = problem.data
    histograms = data.histograms(start.W)
    W = start.W * (MEAN_SIZE * data.n / histograms[:, :, 1].sum(axis=1))[:, None]
    first = Learned.fitted(problem, W, Splines.first(len(W)), _worth(data, W), 0)
    memory = start.memory or Memory(len(W))
    point, converged = problem.driver(lbfgs(first, memory, gradual=True))
    table, means = point.model.table, point.sums.log_density
    return Solution(point.W, "adaptive", converged, None, memory, table=table, log_density=means)


def _refined(problem: Problem, W: Floats) -> Solution:
    return subsample_first(learn)(problem, Solution(turned(problem, W)))


def adaptive(problem: Problem, start: Solution) -> Solution:
    """Start from a rough FastICA, turn pairs out of wrong basins, and learn the densities."""
    if problem.driver.steps_left > 1:
        start = fastica(problem.rough() or problem.roughly(problem.data), start)
    return _refined(problem, start.W)


def auto(problem: Problem, start: Solution) -> Solution:
    """Run FastICA, check its answer, and learn the densities only if the check fails."""
    answer = subsample_first(fastica)(problem, start)
    unfinished = not (answer.converged or problem.driver.steps_left)
    if problem.textbook or unfinished or not still_mixed(problem, answer.W):
        return answer
    if not problem.driver.steps_left:  # FastICA is done, but the method is not
        return answer._replace(converged=False)
    return _refined(problem, answer.W)
