"""Guesses at how a model's rows divide between two mixings.

The gradient of the likelihood, E[φ(y) yᵀ] off its diagonal, is zero over all of a model's rows. If
they hold two mixings, it points one way in the blocks of the one and the opposite way in those of
the other. So the blocks are divided along the first principal component of their gradients. This
also tells mixings apart that have the same covariance, and is blind to a source's loudness.

Real recordings also have states that differ mostly in how lively they are. So another guess divides
the blocks by their loudness.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from .._base.types import Array, Floats

_SHORTEST = 16  # rows in a block; also no fewer than components, or the gradients outgrow the rows
_LONGER = 4  # times: the next length of block to try
_LEAST_BLOCKS = 16
_CLIP = 3.0  # deviations, so that no few rows decide
_POWER_STEPS = 12
_TINY = np.finfo(np.float32).tiny


def splits(Y: Array, least: int, rng: np.random.Generator) -> list[Array]:
    """Return splits of the sources ``[row, source]``, in the order in which to try them.

    Each marks the second model's rows, and leaves either side the ``least`` number.
    Y has unit variance, and is overwritten.
    """
    n_rows, k = Y.shape
    length = max(_SHORTEST, min(k, n_rows // _LEAST_BLOCKS))
    blocks = Y[: n_rows // length * length].reshape(-1, length, k)
    np.clip(blocks, -_CLIP, _CLIP, out=blocks)
    gradients = (np.tanh(blocks).transpose(0, 2, 1) @ blocks).reshape(len(blocks), k * k)
    gradients[:, :: k + 1] = 0

    if len(blocks) < 2 * math.ceil(least / length):
        return []
    loudness = np.log(np.einsum("bri,bri->bi", blocks, blocks) + _TINY).mean(axis=1)
    by_loudness = _upper_group(loudness, math.ceil(least / length))

    found = enumerate(_by_gradients(gradients, least / length, rng))
    ranked = sorted(found, key=lambda each: -_persistence(each[1]))
    ranked.insert(1, (0, by_loudness))
    rows = [np.repeat(split, length * _LONGER**level) for level, split in ranked]
    return [np.pad(each, (0, n_rows - len(each)), "edge") for each in rows]


def _by_gradients(gradients: Array, least: float, rng: np.random.Generator) -> Iterator[Array]:
    """Yield a split of the blocks, and then of ever longer ones while there are enough."""
    while True:
        # Only by their directions, or a few blocks with an artefact would decide.
        sizes = np.sqrt(np.einsum("ij,ij->i", gradients, gradients))
        gradients /= np.maximum(sizes, _TINY)[:, None]
        gradients -= gradients.mean(axis=0)
        yield _upper_group(_first_component(gradients, rng), math.ceil(least))
        count, least = len(gradients) // _LONGER, least / _LONGER
        if count < max(_LEAST_BLOCKS, 2 * math.ceil(least)):
            return
        gradients = gradients[: count * _LONGER].reshape(count, _LONGER, -1).sum(axis=1)


def _persistence(split: Array) -> float:
    """Return the correlation of neighbouring blocks' sides, less two standard errors."""
    centred = split - split.mean()
    return float(centred[1:] @ centred[:-1] / (centred @ centred)) - 2 / math.sqrt(len(split))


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
