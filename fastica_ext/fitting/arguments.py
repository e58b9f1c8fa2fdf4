"""Quick refusals of solver settings that cannot work, each with its remedy."""

from __future__ import annotations

import math
import numbers
from itertools import islice
from typing import Any

import numpy as np

from .. import contrasts
from .._base.linalg import eigh, transformed
from .._base.types import Floats, warn
from ..preprocessing.whitening import Whitening
from ..solvers import DEFAULT_TOL, METHODS, Settings
from ..sums.moments import Moments

MAX_LAGS = 4096

# Data count as white if means and deviations are within this, and a few standard errors.
_OFF_WHITE = 0.1
_STANDARD_ERRORS = 3
_FAR_OUT = 30.0  # deviations, where a prior shows its tails


def checked_settings(
    method: str,
    contrast: Any = None,
    tol: float | None = None,
    max_iter: int | None = None,
    learning_rate: float | None = None,
    lags: Any = None,
) -> Settings:
    """Return the solver's settings."""
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method is {method!r}; give one of {', '.join(METHODS)}")
    if contrast is not None:
        contrast = _checked_contrast(contrast, method)
    if tol is not None and not (isinstance(tol, numbers.Real) and 0 <= tol < math.inf):
        raise ValueError(f"tol is {tol!r}; give a number that is 0 or more, or None")
    if max_iter is not None and not (isinstance(max_iter, numbers.Integral) and max_iter >= 1):
        raise ValueError(f"max_iter is {max_iter!r}; give a whole number from 1, or None")
    if learning_rate is not None:
        _check_learning_rate(learning_rate, method)
    return Settings(
        method=method,
        contrast=contrast,
        tol=DEFAULT_TOL if tol is None else tol,
        max_iter=max_iter,
        learning_rate=learning_rate,
        to_noise=tol is None,
        lags=None if lags is None else _checked_lags(lags, method),
    )


def check_complex(settings: Settings) -> None:
    """Refuse settings that have no meaning for complex samples."""
    if not METHODS[settings.method].takes_complex:
        raise ValueError(f"{settings.method} has no form for complex samples; use method='fastica'")
    if settings.contrast is not None:
        raise ValueError(
            f"the {settings.contrast.name} contrast has no form for complex samples; leave "
            "contrast= out"
        )


def check_white(moments: Moments, whitening: Whitening, settings: Settings) -> None:
    """Refuse data that were said to be centred and white, and are too far from it to separate."""
    if settings.exact_steps:  # the published steps, on whatever they are given
        return
    K = whitening.scaled
    allowed = _OFF_WHITE + _STANDARD_ERRORS * math.sqrt(len(K) / moments.n)
    centre, scale = moments.standardizer
    if (np.abs(centre * scale) > allowed * moments.std()).any():
        raise ValueError("X is not centred, as whiten=False needs; leave whiten=True")
    if METHODS[settings.method].likelihood:  # these search all matrices, not only rotations
        return
    with np.errstate(over="ignore", invalid="ignore"):
        covariance = transformed(moments.covariance, K)
    if np.isfinite(covariance).all():
        deviations = np.sqrt(np.abs(eigh(covariance)[0]))
        if np.abs(deviations - 1).max() <= allowed:
            return
    raise ValueError(
        f"X is not white in the {moments.n:,} samples that are fitted, as whiten=False needs; "
        "leave whiten=True"
    )


def _checked_contrast(given: Any, method: str) -> contrasts.Contrast:
    contrast = contrasts.get(given)
    if method == "adaptive":
        raise ValueError("adaptive learns each source's contrast; leave contrast out")
    if method == "sobi":
        raise ValueError("sobi separates by spectra, and has no contrast; leave contrast= out")
    if METHODS[method].likelihood:
        _check_prior(contrast, method)
    if contrast.form is None and contrast.linear:
        warn(
            "the contrast is linear: that is a Gaussian prior, which fits every mixture alike "
            "and cannot separate; give a nonlinear one, such as lambda a: -np.tanh(a)"
        )
    return contrast


def _check_prior(contrast: contrasts.Contrast, method: str) -> None:
    """Refuse a φ whose density does not fall off to both sides."""
    a = np.array([[-_FAR_OUT, _FAR_OUT]])
    with np.errstate(all="ignore"):
        exponent = a * contrast.phi(a)  # p(a) falls as |a| to this power
    if (exponent >= -1).any():  # so it cannot be integrated
        remedy = "use it with fastica or deflation, or choose another contrast"
        if (exponent > 1).all():
            remedy = "φ is the slope of log p, so change its sign, as in lambda a: -np.tanh(a)"
        raise ValueError(
            f"the {contrast.name} contrast has no proper prior, which {method} needs; {remedy}"
        )


def _check_learning_rate(learning_rate: Any, method: str) -> None:
    if method != "natural-gradient":
        raise ValueError(
            "learning_rate= is only for method='natural-gradient'; give that, or leave it out"
        )
    if not (isinstance(learning_rate, numbers.Real) and 0 < float(learning_rate) < math.inf):
        raise ValueError(f"learning_rate is {learning_rate!r}; give a number above 0, or None")


def _checked_lags(lags: Any, method: str) -> tuple[int, ...]:
    """Return rising lags from a list of them, or from the last of 1, 2, 3 and so on."""
    if method != "sobi":
        raise ValueError("lags= is only for method='sobi'; give that method, or leave lags= out")
    if isinstance(lags, numbers.Integral) and not isinstance(lags, bool) and int(lags) >= 1:
        lags = range(1, int(lags) + 1)
    # They are counted before all are made, as a range may be of any length.
    if np.iterable(lags) and len(list(islice(lags, MAX_LAGS + 1))) > MAX_LAGS:
        raise ValueError(f"the lags are past the limit of {MAX_LAGS:,}; list fewer of them")
    given = np.asarray(lags)
    if given.dtype.kind not in "iu" or given.ndim != 1 or not given.size or given.min() < 1:
        raise ValueError(
            f"lags is {lags!r}; give a whole number from 1, a list of such numbers, or None"
        )
    return tuple(np.unique(given).tolist())


def checked_start(w_init: Any, k: int, is_complex: bool = False) -> Floats:
    """Return a copy of the user's first W."""
    W = np.array(w_init, dtype=complex if is_complex else float)
    if W.shape != (k, k):
        raise ValueError(f"w_init has shape {W.shape}; for {k} components it must be {(k, k)}")
    if not np.isfinite(W).all() or np.linalg.matrix_rank(W) < k:
        raise ValueError("w_init is singular or not finite; give independent rows")
    return W
