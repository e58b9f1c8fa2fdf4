"""How many principal directions stand above the noise (Gavish and Donoho 2014).

The model is a low-rank signal plus white noise of the same variance in every feature. The spectrum
of such noise follows the Marchenko-Pastur law, whose shape depends only on the aspect ratio β of
the data matrix: its shorter side over its longer. Centring takes one degree of freedom, so the
sides for n samples of p features are n − 1 and p.
"""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Floats

# With fewer directions than this, most may well be signal. The median is then taken for noise only
# if the variances below it look like noise.
_MIN_DIRECTIONS_FOR_MEDIAN = 16

# The smallest variances count as a floor of noise only if there is a clear step down to them.
_MIN_FLOOR_STEP = 2  # the ratio of the variance just above the floor to the largest within it
# In a matrix that is nearer to square, the variances of noise itself spread out towards zero. Steps
# of that size then occur by chance.
_MAX_FLOOR_ASPECT = 0.5
# The largest of m noise variances passes the edge of the Marchenko-Pastur law by chance, by an
# amount of the order of m^(−2/3) (Tracy-Widom). So many of these widths are allowed.
_EDGE_WIDTHS = 2
# The law is a limit for large matrices. A few directions are allowed so many times its spread.
_SPREAD_MARGIN = 2

_QUADRATURE_POINTS = 2048  # for the median of the law, which has no closed form


def above_noise(variances: Floats, n: int, p: int) -> int:
    """Return how many directions hold signal, for ``n`` centred samples of ``p`` features.

    ``variances`` are those of all principal directions that are not empty, the largest first. The
    count is at least 1.
    """
    noise = noise_variance(variances, n, p)
    count = int(np.count_nonzero(variances > threshold(noise, n, p)))
    return max(count, 1)


def threshold(noise: float, n: int, p: int) -> float:
    """Return the variance above which keeping a direction adds more signal than noise.

    This is the paper's optimal hard threshold λ(β) √(longer side) σ on singular values, squared
    and divided by n. ``noise`` is σ², the noise variance of one feature.
    """
    long_side = max(n - 1, p)
    beta = min(n - 1, p) / long_side
    lambda_squared = 2 * (beta + 1) + 8 * beta / (beta + 1 + math.sqrt(beta**2 + 14 * beta + 1))
    return lambda_squared * noise * long_side / n


def noise_variance(variances: Floats, n: int, p: int) -> float:
    """Return the noise variance of one feature, from the spectrum that `above_noise` takes.

    The paper estimates it from the median variance, which is noise only if most directions are.
    So a floor of white noise below the median is used instead, if there is one. Where the spectrum
    shows no noise, the result is 0, and all directions are kept.
    """
    count = len(variances)
    if 2 * count <= min(n - 1, p):  # half of the directions are empty, so the median is zero
        return 0.0
    floor = _noise_floor(variances, n, p)
    if floor is not None:
        return floor

    long_side = max(n - 1, p)
    beta = count / long_side
    if count >= _MIN_DIRECTIONS_FOR_MEDIAN:
        median = float(np.median(variances))
    else:
        smaller_half = variances[count // 2 :]
        if not _is_as_flat_as_noise(smaller_half, beta):
            return 0.0
        median = float(smaller_half[0])
    return median * n / long_side / _marchenko_pastur_median(beta)


def _noise_floor(variances: Floats, n: int, p: int) -> float | None:
    """Return the variance of a floor of white noise below the median, or None if there is none.

    Each split of the spectrum into signal and floor is tried, from the widest floor to one of two
    directions. A floor must lie clearly below the signal, and be as flat as white noise.
    """
    count = len(variances)
    for n_signal in range(count // 2, count - 1):
        floor = variances[n_signal:]
        # The signal's directions take their degrees of freedom from the noise.
        long_side = max(n - 1, p) - n_signal
        beta = len(floor) / long_side
        noise = floor.mean() * n / long_side

        weakest_signal = variances[n_signal - 1]
        is_apart = weakest_signal > max(threshold(noise, n, p), _MIN_FLOOR_STEP * floor[0])
        is_flat = floor[0] < _upper_edge(beta, len(floor)) * floor.mean()
        if is_apart and is_flat and beta < _MAX_FLOOR_ASPECT:
            return float(noise)
    return None


def _upper_edge(beta: float, count: int) -> float:
    """Return how large the largest of ``count`` noise variances can be, relative to their mean.

    This is the upper edge (1 + √β)² of the Marchenko-Pastur law, widened for a finite count.
    """
    widening = 1 + _EDGE_WIDTHS * count ** (-2 / 3)
    return (1 + math.sqrt(beta) * widening) ** 2


def _is_as_flat_as_noise(smaller_half: Floats, beta: float) -> bool:
    """Return whether the variances from the median down fall no further than those of noise.

    In the Marchenko-Pastur law, the median is near 1 and the lower edge is (1 − √β)².
    """
    if len(smaller_half) <= 1:  # one value shows no slope
        return False
    spread = min(_SPREAD_MARGIN * math.sqrt(beta), 1)
    lower_edge = smaller_half[0] * (1 - spread) ** 2
    return bool(smaller_half[-1] > lower_edge)


def _marchenko_pastur_median(beta: float) -> float:
    """Return the median of the Marchenko-Pastur law with a mean of 1.

    With x = 1 + β − 2√β cos t, for t from 0 to π, the density in t is proportional to sin²t / x.
    """
    t = (np.arange(_QUADRATURE_POINTS) + 0.5) * (math.pi / _QUADRATURE_POINTS)
    x = 1 + beta - 2 * math.sqrt(beta) * np.cos(t)
    cumulative = np.cumsum(np.sin(t) ** 2 / x)
    return float(np.interp(cumulative[-1] / 2, cumulative, x))
