"""The methods, and the order in which they meet the subsample and the whole recording."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from .._types import Floats
from ..contrasts import Contrast
from ..statistics import Sums
from ..white_data import WhiteData
from .deflation import deflation
from .driver import Driver
from .fastica import fastica
from .likelihood import infomax
from .natural_gradient import natural_gradient
from .nonstationary import nonstationary
from .problem import Problem

__all__ = ["METHODS", "Driver", "Method", "Problem", "Settings", "Solution", "solve"]

DEFAULT_TOL = 1e-6


class Method(NamedTuple):
    """A solver, which returns W and, if it has them, the log cosh sums there."""

    solver: Callable[[Problem, Floats], tuple[Floats, Sums | None]]
    max_iter: int = 2000
    likelihood: bool = False  # whether the contrast is taken for the sources' density
    after: str | None = None  # the method whose answer it starts from


METHODS = {
    "fastica": Method(fastica),
    "deflation": Method(deflation),
    "natural-gradient": Method(natural_gradient, 20_000, likelihood=True),
    "infomax": Method(infomax, likelihood=True),
    "nonstationary": Method(nonstationary, after="fastica"),
}


class Settings(NamedTuple):
    """The user's choices for a solver."""

    method: str = "fastica"
    contrast: Contrast | None = None
    tol: float = DEFAULT_TOL
    max_iter: int | None = None
    learning_rate: float | None = None
    observe: Callable[[Floats, float], None] | None = None

    @property
    def exact_steps(self) -> bool:
        """Whether the user asked for the published steps: all samples, the input's precision."""
        return self.tol == 0 or self.learning_rate is not None


class Solution(NamedTuple):
    """Where a solver stopped."""

    W: Floats  # acts on the whitened data
    converged: bool
    history: list[float]
    sums: Sums | None  # of log cosh at W, if the solver had them


def solve(
    data: WhiteData, W: Floats, settings: Settings, subsample: WhiteData | None = None
) -> Solution:
    """Run a method from W: on the ``subsample`` first, if there is one, and then on ``data``."""
    method = METHODS[settings.method]
    max_iter = settings.max_iter or method.max_iter
    history: list[float] = []
    problem = Problem(
        data, Driver(0, 0), settings.contrast, settings.learning_rate, settings.tol == 0
    )
    if method.after:
        W = solve(data, W, Settings(method.after, settings.contrast), subsample).W
    elif subsample is not None and max_iter > 1 and not settings.exact_steps:
        # Past a fraction of its sampling noise, the subsample has nothing more to tell.
        tol = max(settings.tol, 0.2 / math.sqrt(subsample.n))
        driver = Driver(tol, max_iter // 2, settings.observe)
        W, _ = method.solver(problem._replace(data=subsample, driver=driver), W)
        history, problem = driver.history, problem._replace(warm=True)
    driver = Driver(
        settings.tol, max_iter - len(history), settings.observe, margin=lambda: data.error
    )
    if method.after or settings.exact_steps:
        driver.margin = float
    W, sums = method.solver(problem._replace(driver=driver), W)
    return Solution(W, driver.converged, history + driver.history, sums)
