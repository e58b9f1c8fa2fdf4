"""Joint diagonalisation of the covariances of short blocks (Pham and Cardoso 2001)."""

from __future__ import annotations

import numpy as np

from .._linalg import largest, log_det
from .._types import Floats
from ..white_data import WhiteData
from .lbfgs import lbfgs, solve_pairs
from .problem import Problem

_BLOCK = 256
_FLOOR = 1e-4  # of a source's variance: a block quieter than this is not trusted to be so
_MOST_BLOCKS = 2048
_MOST_VALUES = 1 << 19


def block_covariances(data: WhiteData, W: Floats) -> Floats:
    """Return ``[block, source, source]`` for a bounded set of blocks spread over the data."""
    length = max(min(_BLOCK, data.n // 32), 2)
    most = max(min(_MOST_BLOCKS, _MOST_VALUES // data.k**2), 32)
    return data.block_covariances(W, length, most)


class Diagonaliser:
    """The loss Σᵢ mean_b ½ log (W C_b Wᵀ)ᵢᵢ − log |det W|."""

    def __init__(self, C: Floats, W: Floats) -> None:
        self.C, self.W = C, W
        WC = W @ C
        self._variance = np.einsum("bij,ij->bi", WC, W)
        self._gradient = np.einsum("bij,bi->ij", WC, 1 / self._variance) @ W.T / len(C)
        self._gradient.flat[:: len(W) + 1] = 0  # the scale of a row is free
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
        """Invert the Hessian at a joint diagonaliser, hᵢⱼ = mean_b Dⱼⱼ / Dᵢᵢ."""
        return solve_pairs((1 / self._variance).T @ self._variance / len(self.C), G)

    def moved(self, step: Floats) -> Diagonaliser:
        """Return the loss at (I + step) W."""
        return Diagonaliser(self.C, self.W + step @ self.W)

    def adapted(self) -> Diagonaliser:
        """Return this point: the model has nothing to choose."""
        return self


def nonstationary(problem: Problem, W: Floats) -> tuple[Floats, None]:
    """Return W sharpened by the way its sources' loudness changes."""
    identity = np.eye(len(W))
    C = block_covariances(problem.data, identity) + _FLOOR * identity
    return problem.driver(lbfgs(Diagonaliser(C, W))).W, None
