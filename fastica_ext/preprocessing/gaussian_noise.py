"""Leave out the directions that hold only Gaussian noise, whatever its colour.

Noise that is correlated between the features has directions of large variance, which a threshold
on variances takes for sources. But every direction of Gaussian noise is Gaussian. So the sources
are the components that projection pursuit finds to be further from Gaussian than chance allows
(Virta, Nordhausen and Oja 2016).
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .._base.linalg import eigh, svd
from .._base.types import Floats
from ..recordings import Recording
from .judge import PLAIN, chance, negentropies, rough_unmixing
from .projection import Projection
from .subsample import spread
from .whitening import Whitening

_MOST_ROWS = 1 << 15  # with more, the bound on chance is little but its floor
_FEW = 3  # Gaussian directions may well be sources, and cost little; coloured noise gives many
_FEW_SHARE = 1 / 6  # of many directions: the weakest sources of a real table look Gaussian too
# The best of all directions in k dimensions of noise is 1.8 √k standard errors from Gaussian.
_SEARCH_GAIN = 1.8
_STANDARD_ERRORS = 3  # more, for the spread of that best one
_CLEAR = 0.05  # nats from Gaussian, which the test must be able to see: a Laplacian is 0.07
# A direction with under this share of its variance in the sample has the rest in a few other rows.
_SEEN_SHARE = 0.5
_HELD_SHARE = 0.9  # of every source's variance: the rest is the error of its estimated direction


def without_gaussian_noise(
    whitening: Whitening, subsample: Recording, n_independent: float = math.inf
) -> Whitening:
    """Return a PCA whitening of the non-Gaussian subspace, or the same one if that is in doubt.

    ``n_independent`` is how many independent rows the subsample is worth, if it is known.
    """
    rows = spread(subsample, _MOST_ROWS)
    k, n = len(whitening.scaled), int(min(len(rows), n_independent))
    # The more directions are searched, the more chance finds. So few rows allow only the leading.
    searched = sum(_chance_negentropy(size, n) < _CLEAR for size in range(1, k + 1))
    if searched <= _FEW + 1:
        return whitening
    Z = Projection(whitening.standardizer, whitening.scaled[:searched])(rows)
    sources = _non_gaussian_directions(Z, _chance_negentropy(searched, n))
    n_gaussian = searched - len(sources)
    # Weaker directions that were not searched are taken for noise only if most of these are.
    needed = max(_FEW, _FEW_SHARE * k if searched == k else searched / 2)
    if n_gaussian <= needed or not len(sources):
        return whitening
    sources = np.pad(sources, [(0, 0), (0, k - searched)])
    Q = _basis(sources, whitening.inverse / whitening.total_std)
    return replace(whitening, scaled=Q @ whitening.scaled, inverse=whitening.inverse @ Q.T)


def _chance_negentropy(k: int, n: int) -> float:
    """Return the negentropy that a search finds in n rows of noise; z errors are z² / 2n nats."""
    standard_errors = _SEARCH_GAIN * math.sqrt(k) + _STANDARD_ERRORS
    return standard_errors**2 / (2 * n) + chance(1, n)


def _non_gaussian_directions(Z: Floats, by_chance: float) -> Floats:
    """Return rows that span what is not Gaussian in ``[direction, row]``, some white rows."""
    variances, axes = eigh(np.cov(Z))
    is_seen = variances > _SEEN_SHARE
    seen, unseen = axes.T[is_seen], axes.T[~is_seen]
    if not len(seen):
        return unseen
    W = rough_unmixing(seen @ Z, PLAIN) @ seen
    return np.vstack([W[negentropies(W @ Z) > by_chance], unseen])


def _basis(sources: Floats, inverse: Floats) -> Floats:
    """Return orthonormal rows that span the sources, in order of the variance that they explain."""
    count, k = sources.shape
    Q = np.linalg.qr(sources.T)[0].T
    # Sources that are stronger than all noise lie in the leading directions, which are exact.
    if svd(Q[:, :count])[1][-1] ** 2 > _HELD_SHARE:
        return np.eye(count, k)
    return svd(inverse @ Q.T)[2] @ Q
