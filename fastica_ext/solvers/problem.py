"""What a solver is given, and what it returns."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .._base.types import Floats
from ..contrasts import Contrast
from ..sums.blocks import Sums
from ..sums.white import WhiteData
from .driver import LEVEL, Driver
from .hessian import Curvature
from .lbfgs import Memory

# A start needs no more than these: it is then as near to its answer as that is to the next stage's.
_ROUGH_TOL, _ROUGH_NOISE = 0.2, 0.08  # over √n
_ROUGH_LEVEL = 4 * LEVEL


class Problem(NamedTuple):
    """The data, the user's choices, and the driver that takes the solver's iterates."""

    data: WhiteData
    driver: Driver
    subsample: WhiteData | None = None  # some of the rows, in the same coordinates
    contrast: Contrast | None = None  # None: the method's best
    learning_rate: float | None = None
    textbook: bool = False  # take the published steps and no others
    lags: tuple[int, ...] | None = None  # of SOBI; None: its default

    def rough(self) -> Problem | None:
        """Return the problem on the subsample, if that is a shortcut."""
        if self.subsample is None or self.driver.steps_left < 2:
            return None
        return self.roughly(self.subsample)

    def roughly(self, data: WhiteData) -> Problem:
        """Return the problem of finding a start on ``data``, which need not beat their noise."""
        tol = max(self.driver.tol, _ROUGH_TOL / math.sqrt(data.n))
        noise = _ROUGH_NOISE / math.sqrt(data.n)
        early = self.driver.early()
        driver = replace(early, tol=tol, precision=data.precision, noise=noise, level=_ROUGH_LEVEL)
        return self._replace(data=data, driver=driver, subsample=None)


class Solution(NamedTuple):
    """Where a solver starts or stops."""

    W: Floats  # acts on the whitened data
    method: str | None = None  # whose answer it is; None for a mere guess
    converged: bool = False
    sums: Sums | None = None  # of log cosh at W, if the solver had them
    memory: Memory | None = None  # of L-BFGS, and the Hessian, for the same method's next stage
    curvature: Curvature = Curvature()
    table: Floats | None = None  # of the densities of W z, if they were learned
    log_density: Floats | None = None  # and each source's E[log p] under them
    alike: int | None = None  # sources with another's spectrum, if it went by spectra

    @property
    def warm(self) -> bool:
        """Whether W is already the answer to a problem like this one."""
        return self.method is not None

    def taught(self, memory: Memory, curvature: Curvature) -> Solution:
        """Return it with what L-BFGS learned, if that took long.

        A short run means that the sources are nearly independent. Their Hessian is then known,
        and steps from far away, on fewer rows, would only blur it.
        """
        if memory.count < memory.length:
            return self
        return self._replace(memory=memory, curvature=curvature)


Solver = Callable[[Problem, Solution], Solution]


def subsample_first(solver: Solver) -> Solver:
    """Return the method that runs ``solver`` on the subsample, and from there on all rows."""

    def staged(problem: Problem, start: Solution) -> Solution:
        rough = problem.rough()
        return solver(problem, start if rough is None else solver(rough, start))

    return staged
