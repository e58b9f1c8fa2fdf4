"""MNE's ways to name a method, and ours."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import contrasts
from .._base.types import warn
from ..fitting.arguments import checked_settings
from ..solvers import METHODS, Settings

DEFAULT = "adaptive"  # the most independent sources on real recordings, at about Infomax's cost
# These steer another solver's way to the optimum, and do not change what the optimum is.
_IDLE = frozenset(
    {"l_rate", "block", "w_change", "anneal_deg", "anneal_step", "n_subgauss", "kurt_size"}
    | {"ext_blocks", "blowup", "blowup_fac", "n_small_angle", "use_bias", "verbose"}
    | {"m", "ls_tries", "lambda_min", "check_fun", "fastica_it", "centering", "whiten_solver"}
)
# The parameters that choose the model, for each of MNE's methods.
_READ = {
    "infomax": {"extended"},
    "picard": {"extended", "ortho", "fun"},
    "fastica": {"algorithm", "fun", "fun_args"},
}


def asked_for(method: str | None, fit_params: Mapping[str, Any] | None) -> str:
    """Return the user's method, or else the default; but ``extended`` is Infomax's parameter."""
    if method is not None:
        return method
    return "infomax" if "extended" in (fit_params or {}) else DEFAULT


def settings_for(
    method: str,
    fit_params: Mapping[str, Any] | None,
    tol: float | None,
    max_iter: int | str | None,
    lags: Any,
) -> Settings:
    """Return the settings that fit the model that MNE would with these arguments."""
    if not isinstance(method, str) or method not in [*METHODS, "picard"]:
        raise ValueError(f"method is {method!r}; give one of {', '.join([*METHODS, 'picard'])}")
    params = dict(fit_params or {})
    known = {"tol", "max_iter", *_READ.get(method, ())}
    if unknown := params.keys() - known - _IDLE:
        raise ValueError(
            f"fit_params has {', '.join(sorted(map(repr, unknown)))}, which {method} does not "
            f"take here; it takes {', '.join(sorted(known))}"
        )
    method, contrast = _model(method, params)
    max_iter = params.get("max_iter", max_iter)
    max_iter = None if max_iter == "auto" else max_iter
    return checked_settings(method, contrast, params.get("tol", tol), max_iter, None, lags)


def _model(method: str, params: Mapping[str, Any]) -> tuple[str, Any]:
    """Return our method and contrast."""
    fun = params.get("fun", "tanh")
    if fun not in ("tanh", "logcosh", "exp", "cube"):
        raise ValueError(
            f"fit_params has fun={fun!r}; give 'logcosh', 'tanh', 'exp' or 'cube', or use "
            "fastica_ext.ica(contrast=...) on the array"
        )
    contrast = None if fun in ("tanh", "logcosh") else fun
    if method == "fastica":
        algorithm = params.get("algorithm", "parallel")
        if algorithm not in ("parallel", "deflation"):
            raise ValueError(
                f"fit_params has algorithm={algorithm!r}; give 'parallel' or 'deflation'"
            )
        alpha = (params.get("fun_args") or {}).get("alpha", 1)
        if contrast is None and alpha != 1:
            contrast = contrasts.scaled_logcosh(alpha)
        return "deflation" if algorithm == "deflation" else "fastica", contrast
    if method == "picard" and params.get("ortho", True):
        if params.get("extended") is False:
            warn("ortho=True is always extended here; for plain Infomax, add ortho=False")
        return "fastica", contrast
    if method in ("infomax", "picard"):
        # Without ortho, Picard is plain unless told otherwise. Plain Infomax's logistic function
        # is tanh at half the scale, and the likelihood sets the scale itself.
        extended = params.get("extended", method == "infomax")
        if contrast is None and not extended:
            contrast = "logcosh"
        return "infomax", contrast
    return method, None


def as_mne_names_it(asked: str, settings: Settings, used: str) -> tuple[str, dict[str, Any]]:
    """Return MNE's ``method`` and ``fit_params`` for a fit by the method that was ``used``."""
    extended = settings.contrast is None
    if asked == "picard":
        ortho = used == "fastica"
        return asked, {"ortho": ortho, "extended": ortho or extended}
    if used in ("fastica", "deflation"):
        algorithm = "parallel" if used == "fastica" else used
        form = settings.contrast.form if settings.contrast else None
        fun = settings.contrast.name if settings.contrast else "logcosh"
        fun_args = None
        if form and form.score == "tanh":
            fun, fun_args = "logcosh", {"alpha": form.gamma}
        return "fastica", {"algorithm": algorithm, "fun": fun, "fun_args": fun_args}
    if used in ("infomax", "natural-gradient"):
        return "infomax", {"extended": extended}
    if used == "adaptive":  # Infomax's likelihood with densities of any kind, as ICLabel asks
        return "infomax", {"extended": True, "densities": "adaptive"}
    return used, {}
