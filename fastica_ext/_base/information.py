"""The package's one estimate of entropy, and its one measure of dependence. Both are in nats."""

from __future__ import annotations

import functools
import math

import numpy as np

from .types import Array, Floats

_CLIP = 2.5  # deviations, so that no few samples decide
_LEAST_SPREAD = 1e-3  # added to the variance of a size, which is zero for a source of ±1
_SPACING_BIAS = 0.25  # over the reach: the log of a random spacing is this much under an even one's
PAIR_TERMS = 3  # squared correlations in a pair's dependence, of which each is 1/n by chance
_NOISE_LENGTH = 1 << 14  # values that are drawn at a time


def entropies(Y: Array, least: float = 1e-30) -> Floats:
    """Return the entropy along the last axis, from the spacings of sorted values (Vasicek 1976).

    Y is sorted in place. Values closer together than ``least`` count as that far apart.
    """
    Y.sort()
    low, high, weights = _spacings(Y.shape[-1])
    spans = Y.take(high, axis=-1) - Y.take(low, axis=-1)
    np.maximum(spans, least, out=spans)
    return np.log(spans * weights.astype(Y.dtype)).sum(axis=-1, dtype=float) / len(weights)


@functools.lru_cache(16)
def _spacings(n: int) -> tuple[Array, Array, Floats]:
    """Return the ranks at either end of each spacing, and one over the share of values within."""
    reach = math.isqrt(n)
    stride = reach // 8  # neighbouring spacings overlap, so most can be skipped
    middles = np.arange(stride, n, 2 * stride + 1)
    low, high = np.maximum(middles - reach, 0), np.minimum(middles + reach, n - 1)
    return low, high, n / (high - low)


def pair_dependence(Y: Array) -> Array:
    """Return how much each white row's size says of another's size or sign, as a sum of r².

    Half of it is about their mutual information, as long as that is small.
    """
    k, n = Y.shape
    features = np.empty((2 * k, n), np.float32)
    sizes, values = features[:k], features[k:]
    np.clip(Y, -_CLIP, _CLIP, out=values)
    np.abs(values, out=sizes)
    means = features.dot(np.full(n, 1 / n, np.float32))
    squared_covariances = np.square(sizes.dot(features.T) / n - means[:k, None] * means)
    size_variances = np.sqrt(squared_covariances.diagonal()) + _LEAST_SPREAD
    size_with_value = squared_covariances[:, k:] / size_variances[:, None]
    size_with_size = squared_covariances[:, :k] / size_variances / size_variances[:, None]
    D = size_with_value + (size_with_value.T + size_with_size)
    D.flat[:: k + 1] = 0
    return D


def dependence(Y: Array) -> float:
    """Return what all pairs of white rows share, beyond chance."""
    k, n = Y.shape
    each_pair_once = float(pair_dependence(Y).sum()) / 2
    return max(each_pair_once - math.comb(k, 2) * PAIR_TERMS / n, 0) / 2


def fixed_noise(k: int, n: int) -> Array:
    """Return ``k`` rows of ``n`` standard Gaussian values, which are the same on every call.

    Added to a source, it gives a repeated value a finite entropy. The rows are one sequence at
    different delays, and must not be changed.
    """
    sequence = _noise_sequence(-(-(n + k) // _NOISE_LENGTH))
    return np.ndarray((k, n), sequence.dtype, sequence, strides=2 * sequence.strides)


@functools.lru_cache(2)
def _noise_sequence(lengths: int) -> Array:
    sequence = np.random.default_rng(0).standard_normal(lengths * _NOISE_LENGTH, np.float32)
    sequence.flags.writeable = False
    return sequence


@functools.lru_cache(16)
def gaussian_entropy(n: int) -> float:
    """Return `entropies` of ``n`` ideal standard Gaussian values, with the estimate's own bias."""
    from scipy.special import ndtri

    quantiles = ndtri((np.arange(n) + 0.5) / n)
    return float(entropies(quantiles / quantiles.std())) - _SPACING_BIAS / math.isqrt(n)
