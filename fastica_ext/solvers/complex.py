"""Complex FastICA, as symmetric FastICA on the real and imaginary parts.

The solver is given each complex number as a 2 × 2 block. Its steps are sums, products and inverses
of such matrices, so W keeps that form, and is unitary wherever the solver makes it orthogonal.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._base.parts import as_blocks, from_blocks
from .._base.types import Floats
from ..contrasts import Contrast
from ..sums.blocks import Sums
from ..sums.complex import ComplexData
from .fastica import fastica
from .problem import Problem, Solution, subsample_first


class _InBlocks:
    """Complex data that answer the real solver."""

    def __init__(self, data: ComplexData) -> None:
        self._data = data
        self.n, self.threads, self.precision = data.n, data.threads, data.precision

    def sums(self, W: Floats, contrast: Contrast, *, detail: bool, pairs: bool) -> Sums:
        """Return each source's sums once for either part.

        The correction for non-circular sources belongs to no loss, so `log_density` is zero. The
        line search then judges a step by the gradients at its two ends.
        """
        sums = self._data.sums(from_blocks(W), pairs=pairs)
        return Sums(
            products=as_blocks(sums.products),
            slope=sums.slope.repeat(2),
            fourth=sums.fourth.repeat(2),
            curvature=np.zeros(len(W)),
            log_density=np.zeros(len(W)),
            pairs=None if sums.pairs is None else sums.pairs.repeat(2, axis=0).repeat(2, axis=1),
        )


def complex_fastica(problem: Problem, start: Solution) -> Solution:
    """Find a unitary W, for a problem whose data are `ComplexData`."""
    driver, observe = problem.driver, problem.driver.observe
    if observe is not None:
        driver = replace(driver, observe=lambda W, gradient: observe(from_blocks(W), gradient))
    in_blocks = problem._replace(
        data=_in_blocks(problem.data), driver=driver, subsample=_in_blocks(problem.subsample)
    )
    solution = subsample_first(fastica)(in_blocks, Solution(as_blocks(start.W)))

    sums = solution.sums
    if sums is not None:
        products = from_blocks(sums.products)
        sums = Sums(products, *(each[0::2] for each in sums[1:5]))
    return Solution(from_blocks(solution.W), solution.method, solution.converged, sums)


def _in_blocks(data: Any) -> Any:
    return None if data is None else _InBlocks(data)
