"""Joint diagonalisation of the covariances of short blocks (Pham and Cardoso 2001)."""

from __future__ import annotations

import numpy as np

from .._base.linalg import largest, log_det
from .._base.types import Array, Floats
from ..contrasts import LOGCOSH
from ..sums.blocks import Sums
from ..sums.white import WhiteData
from .driver import Driver
from .fastica import fastica
from .hessian import Blocks
from .lbfgs import lbfgs
from .problem import Problem, Solution

_BLOCK = 256  # rows: a few milliseconds of sound, within which its loudness is steady
_BLOCKS_WANTED = (
    32  # a short recording gets shorter blocks, and many components fewer, down to this
)
_FLOOR = 1e-6  # of a source's variance: a block quieter than this is not trusted to be so
_PAUSE = 1e-3, 0.1  # of the mean power: a block below the first is a pause, none above the second
_QUIETEST = 50  # one block in so many shows the level of the noise
_OVER_NOISE = 4  # times that power, which is 6 dB: a block below it is a pause
_LEAST_BLOCKS, _MOST_BLOCKS = 8, 2048  # fewer show no change of loudness, and more add little
_MOST_VALUES = 1 << 19  # in all the blocks' covariances, which each step multiplies
_GAUSSIAN_FOURTH = 3  # E[y⁴]
# Below this hᵢⱼhⱼᵢ, a pair's errors hᵢⱼ / (hᵢⱼhⱼᵢ − 1) / n are about FastICA's, or larger.
_VARIED = 4.0
_FEW_CYCLES = 0.2  # a mean squared correlation in blocks: that of five independent samples
_CHANCE = 0.05  # the correlation that unrelated sounds seldom pass
_NOISE_MARGIN = 10.0  # times the squared correlation that noise alone would give
_TRIAL_TOL, _TRIAL_STEPS = 1e-3, 10  # enough to show where a pair is heading


def nonstationary(problem: Problem, start: Solution) -> Solution:
    """Run FastICA, and sharpen the pairs of sources whose loudness changes."""
    C = block_covariances(problem.data)
    if (rough := problem.rough()) is not None:
        start = fastica(rough, start)
        pairs = varied_pairs(C, start.W, start.sums or rough.data.sums(start.W, LOGCOSH))
        if _all(pairs):  # FastICA's passes over all samples would be wasted
            return _sharpened(C, start, pairs, problem.driver)
    if problem.driver.steps_left > 1:
        start = fastica(problem._replace(driver=problem.driver.early()), start)
        pairs = varied_pairs(C, start.W, start.sums or problem.data.sums(start.W, LOGCOSH))
        if pairs.any():
            return _sharpened(C, start, pairs, problem.driver)
        if start.converged:
            return start
    return fastica(problem, start)


def _all(pairs: Array) -> bool:
    return bool(0 < pairs.sum() == pairs.size - len(pairs))


def _sharpened(C: Floats, start: Solution, pairs: Array, driver: Driver) -> Solution:
    point, converged = driver.exact()(lbfgs(Diagonaliser(C, start.W, pairs)))
    # Pairs that are not sharpened keep FastICA's answer, and with it any failure to converge.
    return Solution(point.W, "nonstationary", converged and (start.converged or _all(pairs)))


def block_covariances(data: WhiteData) -> Floats:
    """Return ``[block, direction, direction]`` for a bounded set of blocks spread over the data."""
    length = max(min(_BLOCK, data.n // _BLOCKS_WANTED), 2)
    most = max(min(_MOST_BLOCKS, _MOST_VALUES // data.k**2), _BLOCKS_WANTED)
    identity = np.eye(data.k)
    return _sounding(data.block_covariances(identity, length, most)) + _FLOOR * identity


def _sounding(C: Floats) -> Floats:
    """Leave out the blocks in which every source pauses.

    The loss weighs a quiet block like a loud one, and would mix the sources to decorrelate the
    noise in these. If few are left, their mean stands for them, which moves no pair.
    """
    power = np.einsum("bii->b", C) / C.shape[1]
    noise = np.sort(power)[len(power) // _QUIETEST]
    kept = C[power > np.clip(_OVER_NOISE * noise, *_PAUSE)]
    return kept if len(kept) >= _LEAST_BLOCKS else C.mean(axis=0, keepdims=True)


def varied_pairs(C: Floats, W: Floats, sums: Sums) -> Array:
    """Mark the pairs of sources that loudness tells apart better than FastICA, whose W this is."""
    D = W @ C @ W.T
    variance = np.einsum("bii->bi", D)
    h = _variance_ratios(variance)
    # Steady waves slower than a block only seem to swell and fade. Their tails are light, and
    # any two of them are strongly correlated within a block.
    light = sums.fourth < _GAUSSIAN_FOURTH
    correlation = np.einsum("bij,bi,bj->ij", D * D, 1 / variance, 1 / variance) / len(C)
    slow = np.outer(light, light) & (correlation + correlation.T > 2 * _FEW_CYCLES)
    pairs = (h * h.T > _VARIED) & ~slow
    return pairs & ~_misled_by_noise(C, W, pairs) if pairs.any() else pairs


def _misled_by_noise(C: Floats, W: Floats, pairs: Array) -> Array:
    """Take a few trial steps, and mark the pairs that they leave correlated through noise.

    Pauses weigh most, and hold only noise; to decorrelate it, the sources are mixed again. A
    source's noise is of the order of 1 / hᵢⱼ, so a much greater correlation is the sources' own.
    """
    driver = Driver(_TRIAL_TOL, _TRIAL_STEPS)
    point, _ = driver(lbfgs(Diagonaliser(C, W, pairs)))
    W = point.W / np.linalg.norm(point.W, axis=1, keepdims=True)
    h = _variance_ratios(np.einsum("bij,ij->bi", W @ C, W))
    correlation = W @ W.T
    return (np.abs(correlation) > _CHANCE) & (correlation**2 * (h * h.T) < _NOISE_MARGIN)


def _variance_ratios(variance: Floats) -> Floats:
    """Return hᵢⱼ = mean_b Dⱼⱼ / Dᵢᵢ. If i and j rise and fall alike, hᵢⱼhⱼᵢ is 1; else more."""
    return (1 / variance).T @ variance / len(variance)


class Diagonaliser:
    """The loss Σᵢ mean_b ½ log (W C_b Wᵀ)ᵢᵢ − log |det W|, along the entries in ``pairs``."""

    short_step = 0.0
    gain = 0.0

    def __init__(self, C: Floats, W: Floats, pairs: Array) -> None:
        self.C, self.W, self._pairs = C, W, pairs
        WC = W @ C
        self._variance = np.einsum("bij,ij->bi", WC, W)
        self._gradient = np.einsum("bij,bi->ij", WC, 1 / self._variance) @ W.T / len(C)
        self._gradient *= pairs  # never the diagonal: the scale of a row is free
        self._loss = float(np.log(self._variance).sum()) / len(C) / 2 - log_det(W)

    def loss(self) -> float:
        """Return the loss."""
        return self._loss

    def gradient(self) -> Floats:
        """Return mean_b Dᵢⱼ / Dᵢᵢ − I, where D = W C_b Wᵀ."""
        return self._gradient

    def gradient_norm(self) -> float:
        """Return the gradient's largest entry."""
        return largest(self._gradient)

    def precondition(self, G: Floats) -> Floats:
        """Invert the Hessian at a joint diagonaliser."""
        return Blocks(_variance_ratios(self._variance)).solve(G)

    def moved(self, step: Floats) -> Diagonaliser:
        """Return the loss at (I + step) W."""
        return Diagonaliser(self.C, self.W + step @ self.W, self._pairs)

    def adapted(self) -> Diagonaliser:
        """Return this point: the model has nothing to choose."""
        return self
