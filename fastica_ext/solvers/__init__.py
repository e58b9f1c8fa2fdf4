"""The methods, and the user's choices among them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from .._base.types import Floats
from ..contrasts import Contrast
from ..sums.white import WhiteData
from .adaptive import adaptive, auto
from .deflation import deflation
from .driver import Driver, Iterate
from .fastica import fastica
from .likelihood import infomax
from .natural_gradient import natural_gradient
from .nonstationary import nonstationary
from .problem import Problem, Solution, Solver, subsample_first
from .sobi import sobi

__all__ = ["METHODS", "Method", "Problem", "Settings", "Solution"]

DEFAULT_TOL = 1e-6
NOISE = 0.05  # over √n: a quarter or less of the sampling error of an entry of the gradient


class Method(NamedTuple):
    """A solver, and what the rest of the package must know of it."""

    solver: Solver
    max_iter: int = 2000
    few: int = 6  # steps that are worth taking to get from the sampling noise down to tol
    likelihood: bool = False  # whether the contrast is taken for the sources' density
    orthogonal: bool = False  # whether its sources are exactly uncorrelated
    checked: bool = True  # whether its contrast may be blind, so that its answer needs a check
    ordered: bool = False  # whether it learns from the order of the samples
    by_spectra: bool = False  # whether it goes by that alone, and so separates Gaussian sources
    takes_complex: bool = False
    noise: float = NOISE  # over √n: the gradient at which a slow fit may stop


METHODS = {
    "auto": Method(auto, checked=False, takes_complex=True),
    "fastica": Method(subsample_first(fastica), orthogonal=True, takes_complex=True),
    "deflation": Method(subsample_first(deflation), orthogonal=True),
    "natural-gradient": Method(subsample_first(natural_gradient), 20_000, 60, likelihood=True),
    "infomax": Method(subsample_first(infomax), likelihood=True),
    # Each fit of the densities moves the gradient by about this much.
    "adaptive": Method(adaptive, checked=False, noise=0.3),
    "nonstationary": Method(nonstationary, ordered=True),
    "sobi": Method(sobi, orthogonal=True, checked=False, ordered=True, by_spectra=True),
}


class Settings(NamedTuple):
    """The user's choices for a solver."""

    method: str = "fastica"
    contrast: Contrast | None = None
    tol: float = DEFAULT_TOL
    max_iter: int | None = None
    learning_rate: float | None = None
    observe: Callable[[Floats, float], None] | None = None
    measure: Callable[[Iterate], float] | None = None  # another library's, to stop as it does
    to_noise: bool = False  # whether a slow fit may stop short of tol, at the sampling noise
    lags: tuple[int, ...] | None = None

    @property
    def textbook(self) -> bool:
        """Whether to take the published steps and no others."""
        return self.tol == 0 or self.measure is not None

    @property
    def exact_steps(self) -> bool:
        """Whether each step is to be taken on all samples, in the input's precision."""
        return self.textbook or self.learning_rate is not None

    def problem(self, data: WhiteData, subsample: WhiteData | None = None) -> Problem:
        """Return what a solver needs to work on ``data`` in this way."""
        method = METHODS[self.method]
        max_iter = self.max_iter or method.max_iter
        driver = Driver(self.tol, max_iter, self.observe, self.measure, few=method.few)
        if not self.exact_steps:
            driver.precision = data.precision
            driver.noise = method.noise / math.sqrt(data.n) if self.to_noise else 0.0
        choices = self.contrast, self.learning_rate, self.textbook, self.lags
        return Problem(data, driver, subsample, *choices)
