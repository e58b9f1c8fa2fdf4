"""Preconditioned L-BFGS on relative updates of W (Ablin, Cardoso and Gramfort 2018)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol, Self, TypeVar

import numpy as np

from .._base.linalg import largest
from .._base.types import Floats

MEMORY = 10  # steps
_SHORT_MEMORY = 4  # where each takes tens of megabytes
_MOST_FOR_LONG_MEMORY = 1024  # components
_MOST_IN_FLOAT64 = 48  # components, whose steps stay in cache in either precision
_LOSS_NOISE = 1e-6  # per component: smaller changes of the loss may be float32 rounding
_HALVINGS = 12


class Point(Protocol):
    """A value of W, and a loss around it as a function of a relative step."""

    W: Floats
    gain: float  # by which the step to here lowered the loss
    short_step: float  # along which the loss is as good as quadratic, and need not be computed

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


class Memory:
    """The last steps s and the changes y of the gradient that they made, in a ring.

    The two loops of L-BFGS are triangular solves with Rᵢⱼ = sᵢᵀyⱼ for i no later than j (Byrd,
    Nocedal and Schnabel 1994). Its inverse is kept, so they become a few matrix products.
    """

    def __init__(self, k: int) -> None:
        self.length = MEMORY if k <= _MOST_FOR_LONG_MEMORY else _SHORT_MEMORY
        # The steps only shape the next direction, so where their size counts, float32 will do.
        dtype = np.float64 if k <= _MOST_IN_FLOAT64 else np.float32
        self._S, self._Y = np.zeros((2, self.length, k * k), dtype)
        self._inverse = np.zeros((self.length, self.length), dtype)
        self._curvatures = np.zeros(self.length, dtype)
        self.count = 0

    def add(self, s: Floats, y: Floats) -> None:
        """Remember a step, in place of the oldest, if the loss curves upwards along it."""
        if (curvature := float(np.vdot(s, y))) > 0:
            new, inverse = self.count % self.length, self._inverse
            self._S[new], self._Y[new], self._curvatures[new] = s.ravel(), y.ravel(), curvature
            inverse[new] = inverse[:, new] = 0
            inverse[:, new] = inverse.dot(self._S.dot(self._Y[new])) / -curvature
            inverse[new, new] = 1 / curvature
            self.count += 1

    def forget(self) -> None:
        """Start again."""
        self._inverse[:], self.count = 0, 0

    def newton_step(self, point: Point) -> Floats:
        """Return −H⁻¹G, where H is the point's Hessian, corrected to fit the steps."""
        G = point.gradient()
        if not self.count:
            return -point.precondition(G)
        last = (self.count - 1) % self.length
        y = self._Y[last].reshape(G.shape)
        scale = self._curvatures[last] / np.vdot(y, point.precondition(y))
        alpha = self._inverse.dot(self._S.dot(self._stored(G)))
        r = scale * point.precondition(G - alpha.dot(self._Y).reshape(G.shape))
        beta = (self._Y.dot(self._stored(r)) - self._curvatures * alpha).dot(self._inverse)
        return beta.dot(self._S).reshape(G.shape) - r

    def _stored(self, A: Floats) -> Floats:
        return A.astype(self._S.dtype, copy=False).ravel()


def lbfgs(point: PointT, memory: Memory | None = None, gradual: bool = False) -> Iterator[PointT]:
    """Yield the point after each step; end when no step lowers the loss.

    A new model of the sources clears the memory, unless models change by ``gradual`` amounts.
    """
    memory = memory or Memory(len(point.W))
    while True:
        found = line_search(point, memory.newton_step(point))
        if found is None:
            if not memory.count:
                yield point
                return
            memory.forget()
            continue
        new, s, gain = found
        old, point = point, new.adapted()
        point.gain = gain
        if point is new or gradual:
            memory.add(s, new.gradient() - old.gradient())
        else:
            memory.forget()
        yield point


def line_search(point: PointT, step: Floats) -> tuple[PointT, Floats, float] | None:
    """Halve ``step`` until it lowers the loss; return the new point, the step and its gain."""
    if (size := largest(step)) > 1:  # no quadratic model reaches that far
        step, size = step / size, 1
    for _ in range(_HALVINGS):
        new = point.moved(step)
        change = 0.0 if size < point.short_step else new.loss() - point.loss()
        if abs(change) < _LOSS_NOISE * len(step):
            # The trapezoid rule: near the optimum, gradients know what losses no longer do.
            change = float(np.vdot(point.gradient() + new.gradient(), step)) / 2
        if change < 0:
            return new, step, -change
        step, size = step / 2, size / 2
    return None
