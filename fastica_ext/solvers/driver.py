"""The one loop around every solver: stopping, history, callbacks and progress."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Protocol, TypeVar

import numpy as np

from .._base.types import Floats
from ..sums.precision import Precision

_FIRST_RATE = 0.1
# The sampling error of an entry of the gradient is about five times the bound `Driver.noise`.
_TYPICAL = 1.4  # times that bound, for the root mean square of the entries
_OUTSTANDING = 20  # times that bound: such an entry is worth further steps by itself
_RECENT = 3  # steps whose gains are added up, as one may be short by chance
LEVEL = 7e-4  # their gain over Σ|κ|, which is about 0.3% of FastICA's objective


class Iterate(Protocol):
    """Where a solver stands after a step.

    The driver also reads these, from the methods that have them:

    - ``progress``, the last step's gain as a share of the objective, and with it ``gradient()``;
    - ``by_a_saddle``, true while a small gradient may be about to grow;
    - ``provisional``, true while the gradient proves nothing about the answer.
    """

    W: Floats

    def gradient_norm(self) -> float:
        """Return the largest entry of the method's gradient; the first call may cost a pass."""


IterateT = TypeVar("IterateT", bound=Iterate)


@dataclass
class Driver:
    """Takes steps until ``measure`` of one is under ``tol``, and counts those of all stages.

    ``measure`` is the gradient norm unless given. A run that is more than a ``few`` steps from
    ``tol`` also stops under ``noise``, a fraction of the gradient's sampling error. The rounding
    error of sums made with ``precision`` must fit under either bound too.
    """

    tol: float
    max_iter: int
    observe: Callable[[Floats, float], None] | None = None
    measure: Callable[[Iterate], float] | None = None
    precision: Precision | None = None
    noise: float = 0.0
    few: int = 0
    level: float = LEVEL
    history: list[float] = field(default_factory=list)

    @property
    def steps_left(self) -> int:
        """The steps that may still be taken."""
        return self.max_iter - len(self.history)

    def __call__(self, iterates: Iterator[IterateT]) -> tuple[IterateT, bool]:
        """Return the last iterate, and whether it converged. A solver yields at least one."""
        sizes: list[float] = []
        gains = [math.inf]
        for iterate in islice(iterates, self.steps_left):
            size = self.measure(iterate) if self.measure else iterate.gradient_norm()
            sizes.append(size)
            gains.append(getattr(iterate, "progress", math.inf))
            self.history.append(size)
            if self.observe:
                self.observe(iterate.W, size)
            bound = size + (self.precision.error if self.precision else 0)
            rate = _rate(sizes, max(self.few // 3, 2))
            slow = size * rate**self.few > self.tol
            at_noise = slow and self._is_at_noise(iterate, bound, gains) and _settled(iterate, rate)
            met = bound < self.tol or at_noise
            if met and not getattr(iterate, "provisional", False):
                return iterate, True
            if self.precision:
                self.precision.expect(size * min(rate or _FIRST_RATE, 1))
        # The steps ran out, or no step lowers the loss: tol is out of reach after all.
        return iterate, self._is_at_noise(iterate, bound, gains) and _settled(iterate, 0)

    def _is_at_noise(self, iterate: Iterate, largest: float, gains: list[float]) -> bool:
        """Return whether further steps would fit only this sample's luck.

        The largest entry of a gradient grows with their number. So where a method reports its
        ``gains``, it is enough that they have stopped and that the typical entry is small.
        """
        if largest < self.noise:
            return True
        if largest >= _OUTSTANDING * self.noise or sum(gains[-_RECENT:]) >= self.level:
            return False
        G = iterate.gradient()  # type: ignore[attr-defined]
        return bool(np.sqrt(np.vdot(G, G) / G.size) < _TYPICAL * self.noise)

    def exact(self) -> Driver:
        """Return the driver of a stage that makes no passes, and so has no reason to stop early."""
        return replace(self, precision=None, noise=0.0)

    def early(self) -> Driver:
        """Return the driver of a stage that leaves half of the steps to later ones."""
        return replace(self, max_iter=self.max_iter - (self.steps_left + 1) // 2)

    @contextmanager
    def side_by_side(self, count: int) -> Iterator[list[Driver]]:
        """Yield a driver for each of several runs, whose steps count as those of the longest."""
        drivers = [replace(self, max_iter=self.steps_left, history=[]) for _ in range(count)]
        yield drivers
        traces = [driver.history for driver in drivers]
        length = max(map(len, traces))
        padded = (trace + trace[-1:] * (length - len(trace)) for trace in traces)
        self.history += map(max, zip(*padded, strict=True))


def _rate(sizes: list[float], steps: int) -> float:
    """Return the factor by which each of the last ``steps`` shrank the gradient; 0 until known."""
    if len(sizes) <= steps or not sizes[-1 - steps]:
        return 0.0
    return min((sizes[-1] / sizes[-1 - steps]) ** (1 / steps), 2)


def _settled(iterate: Iterate, rate: float) -> bool:
    """Return whether a small gradient is that of a minimum: by a saddle it is about to grow."""
    return rate < 1 and not getattr(iterate, "by_a_saddle", False)
