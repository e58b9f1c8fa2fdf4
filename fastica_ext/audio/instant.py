"""The instantaneous model: FastICA, sharpened where the sources' loudness varies."""

from __future__ import annotations

import math

import numpy as np

from .._checks import warn_of_missing_components
from .._ica import finish, observer, random_start
from .._runtime import single_blas
from .._types import Array, Floats
from ..contrasts import LOGCOSH
from ..recordings import Recording
from ..screening import screen
from ..solvers import METHODS, Driver, Settings, Solution, solve
from ..solvers.nonstationary import block_covariances, sharpen, varied_pairs
from ..unmixing import Unmixing
from ..white_data import WhiteData

_ROUGH = 0.2  # of the subsample's sampling noise
_ROUGH_STEPS = 200


def fit_instant(recording: Recording, n_sources: int | None, progress: bool) -> Unmixing:
    """Return what `ica` gives with ``method="nonstationary"``, or by default for steady sources."""
    rng = np.random.default_rng(0)
    with single_blas(), observer(None, progress) as observe:
        settings = Settings(observe=observe)
        screened = screen(recording, rng, n_sources)
        warn_of_missing_components(n_sources, screened.whitening.rank)
        data, subsample = screened.white(settings.tol), screened.white_subsample()
        C, W = block_covariances(data), random_start(data.k, rng)

        pairs = None
        if subsample is not None:
            rough = settings._replace(tol=_ROUGH / math.sqrt(subsample.n), max_iter=_ROUGH_STEPS)
            W, pairs = _judged(C, subsample, solve(subsample, W, rough))
        # If every pair will be sharpened, FastICA's passes over all samples would be wasted.
        if pairs is None or pairs.sum() < data.k * (data.k - 1) or data.k == 1:
            solution = solve(data, W, settings, subsample)
            W, pairs = _judged(C, data, solution)
        if pairs.any():
            settings = settings._replace(method="nonstationary")
            driver = Driver(settings.tol, METHODS[settings.method].max_iter, observe)
            W = sharpen(C, W, pairs, driver)
            solution = Solution(W, driver.converged, driver.history, None)
        return finish(screened, data, solution, settings)


def _judged(C: Floats, data: WhiteData, solution: Solution) -> tuple[Floats, Array]:
    """Return FastICA's W, and the pairs of its sources that are worth sharpening."""
    W = solution.W
    return W, varied_pairs(C, W, solution.sums or data.sums(W, LOGCOSH))
