"""The judge, which says whether a fit loses sources that a rival fit finds.

The rival is a fit of trusted rows alone, and both fits are scored on those rows. The score is the
log-likelihood of independent sources, each with its own best density. Real sources are never quite
independent, and then leaving out any rows changes the fit. So the rival's gain must outweigh the
dependence that remains among its own sources, by a margin that the caller chooses.

Sources are ``[source, row]`` throughout, and all measures are in nats.
"""

from __future__ import annotations

import math

import numpy as np

from .._base.columns import standardized
from .._base.information import dependence, entropies, fixed_noise, gaussian_entropy
from .._base.linalg import eigh, log_det, orthonormal, whitener
from .._base.resources import Resources
from .._base.types import Array, Floats
from ..recordings import ArrayRecording
from ..solvers import METHODS, Settings, Solution
from ..sums.moments import Moments, Standardizer
from ..sums.white import WhiteData

ROWS_PER_COMPONENT = 10  # the least for a trial: with fewer, its fits find only chance patterns
EMPTY = 1e-10  # of the largest variance: a direction with less holds only rounding

# A quick fit finds clearly independent sources. A thorough one also finds counts and switches, to
# which FastICA's contrast is blind. Sources that take longer than that to emerge prove nothing.
QUICK = Settings("fastica", tol=1e-3, max_iter=15)
THOROUGH = Settings("auto", tol=3e-5, max_iter=60)
# The fit on trial. Learned densities may get round damage in a sample, and not in the whole.
PLAIN = THOROUGH._replace(method="fastica")
# This finds even many counts at once, but gains on real sources by its method alone.
BEST = THOROUGH._replace(method="adaptive")

_RIDGE = EMPTY / 1000  # far above the rounding of a correlation, so that the factor exists
_BLUR = 0.1  # of a deviation: a repeated value then counts finitely, and slight leakage not at all
_SAME_SOURCE = 0.997  # a correlation that two fits of the same source reach
_FAINT = 0.25  # of the largest variance: a component with less belongs to the suspects
_LOST = 0.5  # of an average source's negentropy; blinks and loud takes cost up to 0.4
_LEAST_GAIN = 0.01  # what a Laplacian source loses to a leak that nobody would notice
_LEAST_DEPENDENCE = 0.005  # the estimates' own error, so a margin asks something of any sources
_LEAST_NEGENTROPY = 0.01  # with less, a source's direction is too vague to be lost
_ESTIMATE_ERROR = 20  # over the number of rows: that of the entropies themselves
_BETTER_FIT = 1.5  # times the likelihood of a quick fit, which a thorough one may reach


def rough_unmixing(Z: Array, effort: Settings, start: Floats | None = None) -> Floats:
    """Return an unmixing matrix for ``[direction, row]``, with a row for each that is not empty.

    ``start`` is a guess at it. No seed is involved, so none can decide a verdict.
    """
    n = Z.shape[1]
    centred = Z - Z.mean(axis=1, keepdims=True)
    variances, axes = eigh(centred @ centred.T / n)
    live = variances > EMPTY * variances[-1]
    deviations, axes = np.sqrt(variances[live]), axes[:, live]
    K, k = axes.T / deviations[:, None], len(deviations)
    if k < 2:
        return K

    if start is not None and len(start) == k:
        W = start @ axes * deviations
    else:
        W = fixed_noise(1, k * k).reshape(k, k).astype(float)
    white = ArrayRecording((K @ centred).astype(np.float32).T, Resources())
    as_it_is = Standardizer.identity(k)
    moments = Moments(as_it_is, n, np.eye(k))
    data = WhiteData(white, None, moments, as_it_is, np.eye(k), effort.tol)
    solution = METHODS[effort.method].solver(effort.problem(data), Solution(orthonormal(W)))
    at_unit_variance = solution.W / np.linalg.norm(solution.W, axis=1, keepdims=True)
    return at_unit_variance @ K


def loses_sources(fitted: Array, rival: Array, margin: float, lenient: bool = True) -> bool:
    """Return whether the ``rival`` sources explain the same rows clearly better than ``fitted``.

    ``fitted`` has the scale at which it has unit variance in all rows, trusted or not. A
    ``lenient`` verdict allows that what the rival did not see is a source too. The fit is then
    imprecise in these rows for a good reason, and only the loss of whole sources counts.
    """
    k, n = rival.shape
    rival = standardized(rival.T).T
    fitted = _on_their_own(fitted, _FAINT if lenient else 0)
    best = likelihood(rival)
    gain = best - likelihood(fitted)
    needed = chance(k, n) + margin * max(dependence(rival), _LEAST_DEPENDENCE)
    if lenient:
        gain = min(gain, best)  # the rest comes from correlation, which noise may cause
        needed = max(needed, _LOST * best / k)
    if not gain > needed:
        return False
    # Choosing rows gives the rival some gain even if both fits have the same sources.
    correlations = np.abs(rival @ fitted.T).max(axis=1) / n
    changed = rival[correlations < _SAME_SOURCE]
    return bool((negentropies(changed) > _LEAST_NEGENTROPY + chance(k, n) / k).any())


def largest_margin(rival: Array) -> float:
    """Return a margin by which no lenient verdict goes to these sources, of unit variance."""
    shared = dependence(rival - rival.mean(axis=1, keepdims=True))
    return _BETTER_FIT * max(likelihood(rival), 0) / shared if shared else math.inf


def chance(k: int, n: int) -> float:
    """Return the gain that k sources in n rows may show for no reason.

    A fit finds half a nat for each of its k² weights, in any rows.
    """
    return _LEAST_GAIN + (k * k / 2 + _ESTIMATE_ERROR) / n


def likelihood(Y: Array) -> float:
    """Return by how much independent sources explain their rows better than one joint Gaussian."""
    k, n = Y.shape
    blurred = _blurred(Y)
    log_volume = log_det((blurred @ blurred.T).astype(float) / n) / 2
    return float(k * gaussian_entropy(n) + log_volume - entropies(blurred).sum())


def negentropies(Y: Array) -> Floats:
    """Return how far each source of unit variance is from Gaussian."""
    if not len(Y):
        return np.zeros(0)
    blurred = _blurred(Y)
    return gaussian_entropy(Y.shape[1]) + np.log(blurred.std(axis=1)) - entropies(blurred)


def _blurred(Y: Array) -> Array:
    """Return the sources at unit variance, with a little noise."""
    return standardized(Y.T).T.astype(np.float32) + np.float32(_BLUR) * fixed_noise(*Y.shape)


def _on_their_own(fitted: Array, faint: float) -> Array:
    """Return the fitted sources at unit variance, each faint one less what the louder ones explain.

    A source that sounds mostly in other rows has under a ``faint`` share of the largest variance
    in these, and much of that is leakage. One that is nothing but leakage is dropped.
    """
    variances = fitted.var(axis=1)
    loudest_first = np.argsort(-variances)
    is_faint = variances[loudest_first] < faint * variances.max()
    sources = standardized(fitted[loudest_first].T).T
    k, n = sources.shape
    # Row i of an inverse Cholesky factor takes out of source i what those before it explain.
    K = whitener(sources @ sources.T / n + _RIDGE * np.eye(k))
    assert K is not None
    sources[is_faint] = K[is_faint] @ sources
    own_variances = 1 / np.square(K.diagonal())
    return sources[own_variances > EMPTY]
