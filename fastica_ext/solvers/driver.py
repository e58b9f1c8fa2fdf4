"""The one loop around every solver: stopping, history, callbacks and progress."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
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
    """Takes a solver's steps until ``measure`` of one is under ``tol``, at most ``max_iter``.

    ``measure`` is the gradient norm unless given. ``margin`` returns the rounding error of the
    last measure, which must fit under ``tol`` too. Deflation calls the driver once per row.
    """

    tol: float
    max_iter: int
    observe: Callable[[Floats, float], None] | None = None
    measure: Callable[[Iterate], float] | None = None
    margin: Callable[[], float] = float
    converged: bool = True
    traces: list[list[float]] = field(default_factory=list)

    def __call__(self, iterates: Iterator[IterateT]) -> IterateT:
        """Return the iterate at which the run stopped. A solver yields at least one."""
        trace: list[float] = []
        self.traces.append(trace)
        for iterate in islice(iterates, self.max_iter):
            trace.append(self.measure(iterate) if self.measure else iterate.gradient_norm())
            if self.observe:
                self.observe(iterate.W, trace[-1])
            if trace[-1] + self.margin() < self.tol:
                return iterate
        self.converged = False
        return iterate

    @property
    def history(self) -> list[float]:
        """The measure at each iteration: the largest, if there were several runs."""
        if len(self.traces) == 1:
            return self.traces[0]
        length = max(map(len, self.traces))
        padded = (trace + trace[-1:] * (length - len(trace)) for trace in self.traces)
        return [max(values) for values in zip(*padded, strict=True)]
