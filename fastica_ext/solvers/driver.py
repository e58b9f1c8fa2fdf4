"""The one loop around every solver: stopping, history, callbacks and progress."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Protocol, TypeVar

from .._base.types import Floats


class Iterate(Protocol):
    """Where a solver stands after a step."""

    W: Floats

    def gradient_norm(self) -> float:
        """Return the largest entry of the method's gradient; the first call may cost a pass."""


IterateT = TypeVar("IterateT", bound=Iterate)


@dataclass
class Driver:
    """Takes steps until ``measure`` of one is under ``tol``, and counts those of all stages.

    ``measure`` is the gradient norm unless given. ``margin`` returns the rounding error of the
    last measure, which must fit under ``tol`` too.
    """

    tol: float
    max_iter: int
    observe: Callable[[Floats, float], None] | None = None
    measure: Callable[[Iterate], float] | None = None
    margin: Callable[[], float] = float
    history: list[float] = field(default_factory=list)

    @property
    def steps_left(self) -> int:
        """The steps that may still be taken."""
        return self.max_iter - len(self.history)

    def __call__(self, iterates: Iterator[IterateT]) -> tuple[IterateT, bool]:
        """Return the last iterate, and whether it converged. A solver yields at least one."""
        for iterate in islice(iterates, self.steps_left):
            size = self.measure(iterate) if self.measure else iterate.gradient_norm()
            self.history.append(size)
            if self.observe:
                self.observe(iterate.W, size)
            if size + self.margin() < self.tol:
                return iterate, True
        return iterate, False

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
