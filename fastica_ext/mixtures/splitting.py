"""Guesses at how a model's rows divide between two mixings.

The gradient of the likelihood, E[φ(y) yᵀ] off its diagonal, is zero over all of a model's rows. If
they hold two mixings, it points one way in the blocks of the one and the opposite way in those of
the other. So the blocks are divided along the first principal component of their gradients. This
also tells mixings apart that have the same covariance, and is blind to a source's loudness.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats

_SHORTEST = 16  # rows in a block; also no fewer than components, or the gradients outgrow the rows
_LONGER = 4  # times: the next length of block to try
_LEAST_BLOCKS = 16
_CLIP = 3.0  # deviations, so that no few rows decide
_POWER_STEPS = 12


class Split(NamedTuple):
    """A division of rows in two."""

    second: Array  # whether each row goes to the second model
    promise: float  # how alike neighbouring blocks are, beyond chance


def splits(Y: Array, least: int, rng: np.random.Generator) -> list[Split]:
    """Return a split of the sources ``[row, source]`` for each length of block, the best first.

    Either side has the ``least`` number of rows. Y has unit variance, and is overwritten.
    """
    n_rows, k = Y.shape
    length = max(_SHORTEST, min(k, n_rows // _LEAST_BLOCKS))
    blocks = Y[: n_rows // length * length].reshape(-1, length, k)
    np.clip(blocks, -_CLIP, _CLIP, out=blocks)
    gradients = (np.tanh(blocks).transpose(0, 2, 1) @ blocks).reshape(len(blocks), k * k)
    gradients[:, :: k + 1] = 0

    found: list[Split] = []
    while len(gradients) >= max(_LEAST_BLOCKS if found else 0, 2 * math.ceil(least / length)):
        # Only by their directions, or a few blocks with an artefact would decide.
        sizes = np.sqrt(np.einsum("ij,ij->i", gradients, gradients))
        gradients /= np.maximum(sizes, np.finfo(np.float32).tiny)[:, None]
        gradients -= gradients.mean(axis=0)
        component = _first_component(gradients, rng)
        second = _upper_group(component, math.ceil(least / length))
        centred = second - second.mean()
        likeness = centred[1:] @ centred[:-1] / (centred @ centred)
        rows = np.pad(np.repeat(second, length), (0, n_rows - len(second) * length), "edge")
        found.append(Split(rows, likeness - 2 / math.sqrt(len(second))))
        whole = len(gradients) // _LONGER * _LONGER
        gradients = gradients[:whole].reshape(-1, _LONGER, k * k).sum(axis=1)
        length *= _LONGER
    return sorted(found, key=lambda split: -split.promise)


def _first_component(features: Array, rng: np.random.Generator) -> Floats:
    """Return the rows' first principal component, by the power method."""
    component = rng.standard_normal(len(features), np.float32)
    for _ in range(_POWER_STEPS):
        component = features @ (component @ features)
        component /= np.linalg.norm(component) or 1
    return component.astype(float)


def _upper_group(values: Floats, least: int) -> Array:
    """Mark the values above the threshold that leaves the least variance on its two sides."""
    n, order = len(values), values.argsort()
    sizes = np.arange(least, n - least + 1)
    sums = (values[order] - values.mean()).cumsum()[sizes - 1]
    size = sizes[(sums**2 / (sizes * (n - sizes))).argmax()]
    upper = np.zeros(n, bool)
    upper[order[size:]] = True
    return upper
