"""The instantaneous model: FastICA, sharpened where the sources' loudness varies."""

from __future__ import annotations

import numpy as np

from .._checks import warn_of_missing_components
from .._ica import finish, observer, random_start
from .._runtime import single_blas
from ..contrasts import LOGCOSH
from ..recordings import Recording
from ..screening import screen
from ..solvers import METHODS, Driver, Settings, Solution, solve
from ..solvers.nonstationary import block_covariances, sharpen, varied_pairs
from ..unmixing import Unmixing


def fit_instant(recording: Recording, n_sources: int | None, progress: bool) -> Unmixing:
    """Return what `ica` gives with ``method="nonstationary"``, or by default for steady sources."""
    rng = np.random.default_rng(0)
    with single_blas(), observer(None, progress) as observe:
        settings = Settings(observe=observe)
        screened = screen(recording, rng, n_sources)
        warn_of_missing_components(n_sources, screened.whitening.rank)
        data = screened.white(settings.tol)
        solution = solve(data, random_start(data.k, rng), settings, screened.white_subsample())

        C, W = block_covariances(data), solution.W
        pairs = varied_pairs(C, W, solution.sums or data.sums(W, LOGCOSH))
        if pairs.any():
            settings = settings._replace(method="nonstationary")
            driver = Driver(settings.tol, METHODS[settings.method].max_iter, observe)
            W = sharpen(C, W, pairs, driver)
            solution = Solution(W, driver.converged, driver.history, None)
        return finish(screened, data, solution, settings)
