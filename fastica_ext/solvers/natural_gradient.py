"""MacKay's covariant algorithm (Information Theory, Inference, and Learning Algorithms, 34.4)."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .lbfgs import line_search
from .likelihood import Likelihood
from .problem import Problem, Solution

_FIRST_RATE = 0.5  # half of Newton's step, for sources whose Hessian is near the identity
_VISIBLE = 10  # rounding errors: the least change of the gradient that a step must make
_DIVERGED = 1e12  # a gradient that no step recovers from


def fixed_rate(point: Likelihood, eta: float) -> Iterator[Likelihood]:
    """Yield W ← W + η(W + E[z x′ᵀ]), where a = Wx, z = φ(a) and x′ = Wᵀa."""
    while True:
        # W + E[z x′ᵀ] = (I + E[z aᵀ]) W
        point = point.moved(-eta * point.gradient()).adapted()
        if not point.gradient_norm() < _DIVERGED:
            raise ValueError(
                f"the natural gradient diverged at learning_rate={eta:g}; "
                "lower it, or leave it out to have the step chosen for you"
            )
        yield point


def own_rate(point: Likelihood) -> Iterator[Likelihood]:
    """Yield the same steps, each with the η of Barzilai and Borwein, halved until it descends."""
    eta = _FIRST_RATE
    while (found := line_search(point, -eta * point.gradient())) is not None:
        new, s, _ = found
        y = new.gradient() - point.gradient()
        curvature = float(np.vdot(s, y))
        eta = curvature / float(np.vdot(y, y)) if curvature > 0 else 2 * eta
        point = new.adapted()
        # A step must change the gradient by more than its rounding error, or η never recovers.
        visible = _VISIBLE * point.problem.data.precision.error
        eta = max(eta, visible / max(point.gradient_norm(), visible))
        yield point
    yield point


def natural_gradient(problem: Problem, start: Solution) -> Solution:
    """Maximise the likelihood along its natural gradient."""
    first, eta = Likelihood(problem, start.W), problem.learning_rate
    point, converged = problem.driver(own_rate(first) if eta is None else fixed_rate(first, eta))
    return Solution(point.W, "natural-gradient", converged)
