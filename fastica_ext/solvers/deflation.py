"""FastICA one row at a time (Hyvärinen 1999)."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from .._base.linalg import largest
from .._base.types import Floats
from ..contrasts import LOGCOSH
from .problem import Problem, Solution

_PATIENCE = 8  # overshoots without a better gradient before the step is halved


class Row:
    """A unit vector w after the rows already ``found``."""

    def __init__(self, problem: Problem, found: Floats, w: Floats, before: Floats) -> None:
        self.problem, self.found, self.w = problem, found, w
        self.W = np.concatenate([found, w[None]])
        self.previous = np.concatenate([found, before[None]])
        self._step: Floats | None = None

    def step(self) -> Floats:
        """Return E[z g(wᵀz)] − E[g′(wᵀz)] w, less its parts along the rows found."""
        if self._step is None:
            data, contrast = self.problem.data, self.problem.contrast or LOGCOSH
            sums = data.sums(self.w[None], contrast, against_input=True)
            self._step = _without(self.found, sums.slope * self.w - sums.products[0])
        return self._step

    def gradient_norm(self) -> float:
        """Return the largest entry of E[z g(wᵀz)] orthogonal to w and the rows found."""
        return largest(_without(self.w[None], self.step()))

    def overshot(self) -> bool:
        """Return whether the next step turns back towards where the last one began."""
        step, before = self.step(), self.previous[-1]
        signs = (step @ self.w) * (before @ self.w)  # a step may flip w
        return bool(_without(self.w[None], step) @ before * signs > 0)


def _without(rows: Floats, w: Floats) -> Floats:
    return w - (rows @ w) @ rows


def _unit(w: Floats, found: Floats) -> Floats:
    """Normalise w; where nothing is left of it, any direction not yet found will do."""
    w = _without(found, w)  # a second time: the first may have cancelled nearly everything
    if not w @ w > 0:
        w = _without(found, np.eye(len(w))[(found**2).sum(axis=0).argmin()])
    return w / math.sqrt(w @ w)


def one_unit(problem: Problem, found: Floats, w: Floats, warm: bool) -> Iterator[Row]:
    """Yield the fixed-point steps of one row; shorter ones once full steps go round in circles."""
    row = Row(problem, found, _unit(w, found if warm else found[:0]), w)
    share, stuck, best = 1.0, 0, math.inf
    while True:
        w = _unit(row.step(), found)
        if share < 1:
            w = _unit(row.w + share * (math.copysign(1, w @ row.w) * w - row.w), found)
        row = Row(problem, found, w, row.w)
        yield row
        if problem.textbook:
            continue
        norm = row.gradient_norm()
        if norm < best / 2:
            best, stuck = norm, 0
        elif row.overshot():
            stuck += 1
        if stuck == _PATIENCE:
            share, stuck = share / 2, 0


def deflation(problem: Problem, start: Solution) -> Solution:
    """Find a row from each row of the start in turn."""
    found, converged = start.W[:0], True
    with problem.driver.side_by_side(len(start.W)) as drivers:
        for w, driver in zip(start.W, drivers, strict=True):
            row, settled = driver(one_unit(problem, found, w, start.warm))
            found, converged = row.W, converged and settled
    return Solution(found, "deflation", converged)
