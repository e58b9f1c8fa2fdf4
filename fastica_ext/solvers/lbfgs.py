"""Preconditioned L-BFGS on relative updates of W (Ablin, Cardoso and Gramfort 2018)."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Protocol, Self, TypeVar

import numpy as np

from .._base.linalg import largest
from .._base.types import Floats

MEMORY = 10
MIN_CURVATURE = 1e-2
SHORT_STEP = 0.03  # along which the loss is as good as quadratic, and need not be computed
_LOSS_NOISE = 1e-6  # per component: smaller changes of the loss may be float32 rounding
_HALVINGS = 12


class Point(Protocol):
    """A value of W, and a loss around it as a function of a relative step."""

    W: Floats

    def loss(self) -> float:
        """Return the loss."""

    def gradient(self) -> Floats:
        """Return the relative gradient."""

    def gradient_norm(self) -> float:
        """Return the gradient's largest entry."""

    def precondition(self, G: Floats) -> Floats:
        """Return H⁻¹G for a simple positive approximation H of the Hessian."""

    def moved(self, step: Floats) -> Self:
        """Return the point near (I + step) W, with the same model of the sources."""

    def adapted(self) -> Self:
        """Return this point, or a new one if its sources call for another model."""


PointT = TypeVar("PointT", bound=Point)


def lbfgs(point: PointT) -> Iterator[PointT]:
    """Yield the point after each step; end when no step lowers the loss."""
    memory: deque[tuple[Floats, Floats, float]] = deque(maxlen=MEMORY)
    while True:
        found = line_search(point, -_two_loops(point, memory))
        if found is None:
            if not memory:
                yield point
                return
            memory.clear()
            continue
        new, s = found
        y = new.gradient() - point.gradient()
        if (curvature := np.vdot(s, y)) > 0:
            memory.append((s, y, 1 / float(curvature)))
        point = new.adapted()
        if point is not new:
            memory.clear()
        yield point


def _two_loops(point: Point, memory: deque[tuple[Floats, Floats, float]]) -> Floats:
    q = point.gradient()
    weights = []
    for s, y, rho in reversed(memory):
        weights.append(rho * np.vdot(s, q))
        q = q - weights[-1] * y
    r = point.precondition(q)
    for (s, y, rho), weight in zip(memory, reversed(weights), strict=True):
        r += (weight - rho * np.vdot(y, r)) * s
    return r


def line_search(point: PointT, step: Floats) -> tuple[PointT, Floats] | None:
    """Halve ``step`` until it lowers the loss; return the new point and the step taken."""
    if (size := largest(step)) > 1:  # no quadratic model reaches that far
        step, size = step / size, 1
    for _ in range(_HALVINGS):
        new = point.moved(step)
        change = 0.0 if size < SHORT_STEP else new.loss() - point.loss()
        if abs(change) < _LOSS_NOISE * len(step):
            # The trapezoid rule: near the optimum, gradients know what losses no longer do.
            change = float(np.vdot(point.gradient() + new.gradient(), step)) / 2
        if change < 0:
            return new, step
        step, size = step / 2, size / 2
    return None


def solve_pairs(h: Floats, G: Floats) -> Floats:
    """Return H⁻¹G for a Hessian of blocks [[hᵢⱼ, 1], [1, hⱼᵢ]], and hᵢᵢ + 1 on its diagonal."""
    least = (h + h.T - np.hypot(h - h.T, 2)) / 2  # each block's smaller eigenvalue
    diagonal = G.diagonal() / np.maximum(h.diagonal() + 1, MIN_CURVATURE)
    h = h + np.maximum(MIN_CURVATURE - least, 0)
    solved = (h.T * G - G.T) / (h * h.T - 1)
    solved.flat[:: len(h) + 1] = diagonal
    return solved
