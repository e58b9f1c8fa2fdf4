"""How many directions stand above the noise (Gavish and Donoho 2014)."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Floats

_LEAST_FOR_MEDIAN = 16  # directions: among fewer, there is no telling that most are noise


def above_noise(variances: Floats, n: int, p: int) -> int:
    """Return the count for ``n`` centred samples of ``p`` features.

    ``variances`` are those of all principal directions that are not empty, the largest first.
    """
    bound = threshold(noise_variance(variances, n, p), n, p)
    return max(int(np.count_nonzero(variances > bound)), 1)


def threshold(noise: float, n: int, p: int) -> float:
    """Return the variance from which a direction holds more signal than it brings in noise."""
    beta = min(n - 1, p) / max(n - 1, p)
    optimal = 2 * (beta + 1) + 8 * beta / (beta + 1 + math.sqrt(beta**2 + 14 * beta + 1))
    return optimal * noise * max(n - 1, p) / n


def noise_variance(variances: Floats, n: int, p: int) -> float:
    """Return the noise in one feature, from the spectrum that `above_noise` takes.

    The paper takes it from the median, which is noise only if most directions are. So a floor of
    white noise that lies wholly below the median is used in its place.
    """
    count, long = len(variances), max(n - 1, p)
    if 2 * count <= min(n - 1, p):  # the median direction is empty
        return 0.0
    for signal in range(count // 2, count - 1):
        rest = variances[signal:]
        beta = len(rest) / (long - signal)
        noise = rest.mean() * n / (long - signal)
        # The edge of the Marchenko-Pastur law, and a few of its Tracy-Widom widths.
        edge = (1 + math.sqrt(beta) * (1 + 2 * len(rest) ** (-2 / 3))) ** 2
        apart = variances[signal - 1] > max(threshold(noise, n, p), 2 * rest[0])
        if apart and rest[0] < edge * rest.mean() and beta < 0.5:
            return float(noise)
    if count < _LEAST_FOR_MEDIAN:
        return _white_median(variances, n, long)
    return float(np.median(variances)) * n / long / _median_of_law(count / long)


def _white_median(variances: Floats, n: int, long: int) -> float:
    """Return the median's noise if the smaller half is as level as white noise; else none."""
    half = variances[len(variances) // 2 :]
    beta = len(variances) / long
    level = len(half) > 1 and half[0] * (1 - min(2 * math.sqrt(beta), 1)) ** 2 < half[-1]
    return float(half[0]) * n / long / _median_of_law(beta) if level else 0.0


def _median_of_law(beta: float) -> float:
    """Return the median of the Marchenko-Pastur law, with x = 1 + β − 2√β cos t."""
    t = (np.arange(2048) + 0.5) * (math.pi / 2048)
    x = 1 + beta - 2 * math.sqrt(beta) * np.cos(t)
    mass = np.cumsum(np.sin(t) ** 2 / x)
    return float(np.interp(mass[-1] / 2, mass, x))
