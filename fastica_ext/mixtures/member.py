"""One model of a mixture, fitted to its own rows of the common whitened space."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from .._base.linalg import inverse_root, log_det, orthonormal
from .._base.types import Floats
from ..contrasts import LOGCOSH
from ..recordings import Recording, Selection
from ..solvers import Settings, Solution
from ..solvers.adaptive import learn
from ..solvers.densities import Densities
from ..solvers.fastica import fastica
from ..solvers.pairs import still_mixed, turned
from ..sums.moments import Moments, MomentSums, Standardizer, moment_sums
from ..sums.white import WhiteData
from .scoring import Scorer

_ACCURACY = 1e-4  # of a gradient: under the sampling noise of a hundred million rows
_FASTICA_STEPS = 30  # at the most, as they only have to find the basin
_GAUSSIAN_ENTROPY = math.log(2 * math.pi * math.e) / 2
_SHAPELESS = 0.01  # nats from Gaussian, for the mean source: a Laplacian is 0.07


class Member:
    """The sources are ``W @ (z - mean)``, and ``solution`` has their densities."""

    def __init__(
        self,
        rows: Recording,
        selection: Selection,
        start: Floats,
        steps: int,
        afresh: bool,
        observe: Callable[[Floats, float], None] | None,
    ) -> None:
        """Take up to so many ``steps`` from the unmixing ``start``.

        Learned densities adapt to a wrong unmixing, and then hold it in place. So unless the start
        is from much the same rows, begin ``afresh`` with FastICA.
        """
        k = rows.shape[1]
        units = Standardizer.identity(k)
        total = rows.reduce(lambda block: moment_sums(block, units), selection)
        moments = Moments.of(MomentSums.from_buffer(total, k), units)
        K, _ = inverse_root(moments.covariance)
        # Made anew when needed, as it may hold a copy of the rows.
        self._data = partial(
            WhiteData, rows, selection, moments, moments.standardizer, K, _ACCURACY
        )
        data = self._data()

        W = start @ moments.covariance @ K  # on the rows' own whitening
        if afresh:
            W /= np.linalg.norm(W, axis=1, keepdims=True)
            rough = Settings(max_iter=2 * _FASTICA_STEPS).problem(data).roughly(data)
            W = turned(rough, fastica(rough, Solution(orthonormal(W))).W)
        settings = Settings("adaptive", max_iter=steps, observe=observe, to_noise=True)
        problem = settings.problem(data)
        solution = learn(problem, Solution(W))

        self.W: Floats = solution.W @ K
        self.mean: Floats = moments.standardizer.centre
        self.std: Floats = np.linalg.norm(solution.W, axis=1)
        self.selection, self.n_rows = selection, moments.n
        self.power = float(moments.covariance.trace())  # of its rows; that of all rows is k
        self.solution = solution._replace(memory=None)
        self.history: Floats = np.array(problem.driver.history)

    def is_mixed(self) -> bool:
        """Return whether some pair of sources would be clearly more independent if turned."""
        return still_mixed(Settings().problem(self._data()), self.solution.W / self.std[:, None])

    def is_shapeless(self) -> bool:
        """Return whether its rows are Gaussian noise, and so hold no sources."""
        assert self.solution.log_density is not None
        negentropies = self.solution.log_density + np.log(self.std) + _GAUSSIAN_ENTROPY
        by_chance = len(self.W) / self.n_rows
        return bool(negentropies.mean() < _SHAPELESS + by_chance)

    @cached_property
    def diagnosed(self) -> Solution:
        """The solution in the common space, at unit variance and with the sums of log cosh."""
        sums = self._data().sums(self.solution.W / self.std[:, None], LOGCOSH)
        return self.solution._replace(W=self.W / self.std[:, None], sums=sums)

    @cached_property
    def scorer(self) -> Scorer:
        """The log-likelihood of whitened rows."""
        assert self.solution.table is not None
        densities = Densities(self.solution.table, np.ones(len(self.W)))
        return Scorer(self.W, self.mean, densities, -log_det(self.W))
