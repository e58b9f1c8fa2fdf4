"""Quick refusals of solver settings that cannot work, each with its remedy."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from .. import contrasts
from .._base.linalg import eigh
from .._base.types import Floats, warn
from ..preprocessing.whitening import Whitening
from ..solvers import DEFAULT_TOL, METHODS, Settings
from ..sums.moments import Moments

MAX_LAGS = 4096


def check_white(moments: Moments, whitening: Whitening, settings: Settings) -> None:
    """Refuse data that were said to be centred and white, and are too far from it to separate."""
    if settings.exact_steps:  # the published steps, on whatever they are given
        return
    allowed = 0.1 + 3 * math.sqrt(len(whitening.scaled) / moments.n)  # a sample is never exact
    K, C = whitening.scaled, moments.covariance
    offset = np.abs(moments.frame.centre * moments.frame.scale)
    if (offset > allowed * moments.std()).any():
        raise ValueError("X is not centred, as whiten=False needs; leave whiten=True")
    if METHODS[settings.method].likelihood:  # these search all matrices, not only rotations
        return
    with np.errstate(over="ignore", invalid="ignore"):
        C = K @ C @ K.T
    if not np.isfinite(C).all() or np.abs(np.sqrt(np.abs(eigh(C)[0])) - 1).max() > allowed:
        raise ValueError(
            f"X is not white in the {moments.n:,} samples that count, as whiten=False needs; "
            "leave whiten=True"
        )


def _check_prior(contrast: contrasts.Contrast, method: str) -> None:
    """Refuse a φ whose density does not fall off to both sides."""
    with np.errstate(all="ignore"):
        a = np.array([[-30.0, 30.0]])
        pull = a * contrast.phi(a)
    # p(a) can be integrated only if it falls faster than 1/|a|, that is, if a φ(a) < −1 far out.
    if (pull >= -1).any():
        remedy = "use it with fastica or deflation, or choose another contrast"
        if (pull > 1).all():
            remedy = "φ is the slope of log p, so change its sign, as in lambda a: -np.tanh(a)"
        raise ValueError(
            f"the {contrast.name} contrast has no proper prior, which {method} needs; {remedy}"
        )


def checked_settings(
    method: str,
    contrast: Any,
    tol: float | None,
    max_iter: int | None,
    rate: float | None,
    lags: Any = None,
) -> Settings:
    """Return the solver's settings."""
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method is {method!r}; give one of {', '.join(METHODS)}")
    if contrast is not None:
        contrast = contrasts.get(contrast)
        if method == "adaptive":
            raise ValueError("adaptive learns each source's contrast; leave contrast out")
        if method == "sobi":
            raise ValueError("sobi goes by the sources' spectra; leave contrast out")
        if METHODS[method].likelihood:
            _check_prior(contrast, method)
        if contrast.form is None and contrast.linear:
            warn(
                "the contrast is linear: that is a Gaussian prior, which fits every mixture alike "
                "and cannot separate; give one that bends, such as lambda a: -np.tanh(a)"
            )
    if tol is not None and not (isinstance(tol, numbers.Real) and 0 <= tol < math.inf):
        raise ValueError(f"tol is {tol!r}; give a number from 0, or None")
    if max_iter is not None and not (isinstance(max_iter, numbers.Integral) and max_iter >= 1):
        raise ValueError(f"max_iter is {max_iter!r}; give a whole number from 1, or None")
    if rate is not None and method != "natural-gradient":
        raise ValueError(f"{method} takes no learning_rate; use method='natural-gradient'")
    if rate is not None and not (isinstance(rate, numbers.Real) and 0 < rate < math.inf):
        raise ValueError(f"learning_rate is {rate!r}; give a number above 0, or None")
    if lags is not None and method != "sobi":
        raise ValueError(f"{method} takes no lags; use method='sobi'")
    lags = None if lags is None else _checked_lags(lags)
    bound = DEFAULT_TOL if tol is None else tol
    return Settings(method, contrast, bound, max_iter, rate, to_noise=tol is None, lags=lags)


def _checked_lags(lags: Any) -> tuple[int, ...]:
    """Return rising lags from a list of them, or from the last of 1, 2, 3 and so on."""
    given = np.asarray(lags)
    if given.dtype.kind not in "iu" or given.ndim > 1 or not given.size or given.min() < 1:
        raise ValueError(
            f"lags is {lags!r}; give a whole number from 1, a list of such numbers, or None"
        )
    if (count := given.size if given.ndim else int(given)) > MAX_LAGS:
        raise ValueError(f"{count:,} lags are past the limit of {MAX_LAGS:,}; list fewer of them")
    return tuple(np.unique(given).tolist() if given.ndim else range(1, count + 1))


def checked_start(w_init: Any, k: int) -> Floats:
    """Return a copy of the user's first W."""
    W = np.array(w_init, dtype=float)
    if W.shape != (k, k):
        raise ValueError(f"w_init has shape {W.shape}; for {k} components it must be {(k, k)}")
    if not np.isfinite(W).all() or np.linalg.matrix_rank(W) < k:
        raise ValueError("w_init is singular or not finite; give independent rows")
    return W
