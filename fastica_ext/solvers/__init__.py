"""The methods, and the order in which they meet the subsample and the whole recording."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from .._base.types import Array, Floats
from ..contrasts import LOGCOSH, Contrast
from ..sums.blocks import Sums
from ..sums.white import WhiteData
from .deflation import deflation
from .driver import Driver
from .fastica import fastica
from .likelihood import infomax
from .natural_gradient import natural_gradient
from .nonstationary import block_covariances, sharpen, varied_pairs
from .problem import Problem

__all__ = ["METHODS", "Driver", "Method", "Problem", "Settings", "Solution", "solve"]

DEFAULT_TOL = 1e-6


class Method(NamedTuple):
    """A solver, which returns W and, if it has them, the log cosh sums there."""

    solver: Callable[[Problem, Floats], tuple[Floats, Sums | None]]
    max_iter: int = 2000
    likelihood: bool = False  # whether the contrast is taken for the sources' density
    sharpened: bool = False  # whether joint diagonalisation goes on from the solver's answer


METHODS = {
    "fastica": Method(fastica),
    "deflation": Method(deflation),
    "natural-gradient": Method(natural_gradient, 20_000, likelihood=True),
    "infomax": Method(infomax, likelihood=True),
    "nonstationary": Method(fastica, sharpened=True),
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
    method: str | None = None  # whose answer it is, if not that of the method asked for


def solve(
    data: WhiteData, W: Floats, settings: Settings, subsample: WhiteData | None = None
) -> Solution:
    """Run a method from W: on the ``subsample`` first, if there is one, and then on ``data``."""
    method = METHODS[settings.method]
    max_iter = settings.max_iter or method.max_iter
    C = block_covariances(data) if method.sharpened else None
    history: list[float] = []
    if subsample is not None and max_iter > 1 and not settings.exact_steps:
        # Past a fraction of its sampling noise, the subsample has nothing more to tell.
        tol = max(settings.tol, 0.2 / math.sqrt(subsample.n))
        rough = _run(subsample, W, settings._replace(tol=tol, max_iter=max_iter // 2))
        W, history = rough.W, rough.history
        if C is not None:
            pairs = varied_pairs(C, W, rough.sums or subsample.sums(W, LOGCOSH))
            # If every pair will be sharpened, FastICA's passes over all samples would be wasted.
            if 0 < pairs.sum() == data.k * (data.k - 1):
                return _sharpened(C, rough, pairs, settings)
    solution = _run(data, W, settings._replace(max_iter=max_iter - len(history)), bool(history))
    solution = solution._replace(history=history + solution.history)
    if C is None:
        return solution
    pairs = varied_pairs(C, solution.W, solution.sums or data.sums(solution.W, LOGCOSH))
    if not pairs.any():
        return solution._replace(method="fastica")
    return _sharpened(C, solution, pairs, settings)


def _run(data: WhiteData, W: Floats, settings: Settings, warm: bool = False) -> Solution:
    driver = _driver(settings)
    if not settings.exact_steps:
        driver.margin = lambda: data.error
    textbook = settings.tol == 0
    problem = Problem(data, driver, settings.contrast, settings.learning_rate, textbook, warm)
    W, sums = METHODS[settings.method].solver(problem, W)
    return Solution(W, driver.converged, driver.history, sums)


def _sharpened(C: Floats, start: Solution, pairs: Array, settings: Settings) -> Solution:
    driver = _driver(settings)
    W = sharpen(C, start.W, pairs, driver)
    # Pairs that are not sharpened keep FastICA's answer, and with it any failure to converge.
    settled = start.converged or pairs.sum() == len(W) * (len(W) - 1)
    return Solution(W, driver.converged and bool(settled), driver.history, None)


def _driver(settings: Settings) -> Driver:
    max_iter = settings.max_iter or METHODS[settings.method].max_iter
    return Driver(settings.tol, max_iter, settings.observe)
