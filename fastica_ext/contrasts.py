"""Contrasts: the activation φ(a) = d/da log p(a) of a prior p, and the prior's constants."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._base.types import Array

__all__ = ["NAMES", "Contrast", "get"]

Function = Callable[[Array], Array]

# Where sources of unit variance lie. It has no round numbers, at which a φ might have a kink.
_GRID = np.linspace(-4.001, 4.002, 801)[None]


class KernelForm(NamedTuple):
    """φ(a) = αa + β f(γa), where f is one of the compiled scores."""

    score: str
    alpha: float = 0.0
    beta: float = -1.0
    gamma: float = 1.0
    table: Array | None = None  # for the score "table": a piecewise cubic ∫f for each row


class Contrast:
    """An activation φ, with as much as is known of its prior.

    Parameters
    ----------
    phi : callable
        φ(a) = d/da log p(a), applied to each element of an array.
    derivative : callable, optional
        φ′. By default, a central difference of φ.
    log_density : callable, optional
        log p(a), up to a constant. By default, the integral of φ from zero.
    name : str, optional
        What plots and messages call it.
    normalizer, variance, kurtosis : float, optional
        The integral of ``exp(log_density)``, and the prior's variance and excess kurtosis.
    """

    form: KernelForm | None = None  # set where the compiled kernel can evaluate φ

    def __init__(
        self,
        phi: Function,
        derivative: Function | None = None,
        log_density: Function | None = None,
        *,
        name: str = "custom",
        normalizer: float | None = None,
        variance: float | None = None,
        kurtosis: float | None = None,
    ) -> None:
        self._phi, self._derivative, self._log_density = phi, derivative, log_density
        self.name = name
        self.normalizer, self.variance, self.kurtosis = normalizer, variance, kurtosis

    def __repr__(self) -> str:
        return f"Contrast({self.name!r})"

    def phi(self, a: ArrayLike) -> Array:
        """Return φ(a)."""
        a = np.array(a, dtype=float)  # a copy, which the function may overwrite
        z = np.asarray(self._phi(a))
        if z.shape != a.shape:
            raise ValueError(
                f"the contrast turned an array of shape {a.shape} into one of shape {z.shape}; "
                "it must return φ of each element, like lambda a: -np.tanh(a)"
            )
        return z

    def derivative(self, a: ArrayLike) -> Array:
        """Return φ′(a)."""
        a = np.array(a, dtype=float)
        if self._derivative is not None:
            return self._derivative(a)
        return self._chord(a, 1e-5)  # near ε^⅓, which balances rounding against truncation

    def _chord(self, a: Array, step: float) -> Array:
        return (self.phi(a + step) - self.phi(a - step)) / (2 * step)

    @functools.cached_property
    def _jumps(self) -> bool:
        """Whether φ′ fails to add up to φ, as for sign a, whose whole slope lies at one point."""
        rises = np.diff(self.phi(_GRID))
        slopes = self.derivative((_GRID[:, 1:] + _GRID[:, :-1]) / 2)
        return bool(np.abs(rises - slopes * np.diff(_GRID)).sum() > 0.02 * np.abs(rises).sum())

    @property
    def linear(self) -> bool:
        """Whether φ is a straight line: a Gaussian prior, which fits every rotation alike."""
        phi = self.phi(_GRID)
        line = np.linspace(phi[0, 0], phi[0, -1], phi.size)
        return bool(np.abs(phi - line).max() <= 1e-4 * np.abs(phi).max())

    def log_density(self, a: ArrayLike) -> Array:
        """Return log p(a), up to a constant."""
        a = np.array(a, dtype=float)
        if self._log_density is not None:
            return self._log_density(a)
        # The midpoint rule on a grid even in u = asinh a, read off by linear interpolation.
        per_unit = 512
        u = np.arcsinh(a) * per_unit
        reach = int(np.abs(u).max(initial=0, where=np.isfinite(u))) + 2
        edges = np.sinh(np.arange(-reach, reach + 1) / per_unit)
        pieces = self.phi((edges[1:] + edges[:-1]) / 2) * np.diff(edges)
        table = np.concatenate([[0], np.cumsum(pieces)])
        cell = np.nan_to_num(u + reach).clip(0, 2 * reach - 1).astype(np.intp)
        return table[cell] - table[reach] + pieces[cell] * (u + reach - cell)

    def pdf(self, a: ArrayLike) -> Array:
        """Return the prior's density p(a), which is finite for any argument.

        Raises
        ------
        ValueError
            If the contrast has no ``normalizer``, as ``"exp"`` has not.
        """
        if self.normalizer is None:
            raise ValueError(f"the {self.name} contrast has no proper prior, and so no density")
        return (
            np.exp(self.log_density(np.clip(np.asarray(a, float), -1e60, 1e60))) / self.normalizer
        )

    def evaluate(self, Y: Array, detail: bool) -> tuple[Array, Array, Array | None]:
        """Return φ, φ′ and, in ``detail``, log p of a block ``[component, sample]``."""
        # Solvers need only the mean of φ′, in which a wide chord counts the jumps too.
        slope = self._chord(Y, 0.1) if self._jumps else self.derivative(Y)
        return self.phi(Y), slope, self.log_density(Y) if detail else None


def _log_cosh(a: Array) -> Array:
    return np.logaddexp(a, -a) - math.log(2)


def _compiled(form: KernelForm, contrast: Contrast) -> Contrast:
    contrast.form = form
    return contrast


def scaled_logcosh(gamma: float) -> Contrast:
    """Return the contrast φ(a) = −tanh γa, whose prior is p(a) ∝ cosh(γa)^(−1/γ)."""
    contrast = Contrast(
        lambda a: -np.tanh(gamma * a),
        lambda a: gamma * (np.tanh(gamma * a) ** 2 - 1),
        lambda a: -_log_cosh(gamma * a) / gamma,
        name="logcosh",
    )
    return _compiled(KernelForm("tanh", gamma=gamma), contrast)


def tabulated(table: Array) -> Contrast:
    """Return the kernels' contrast whose −log p is a row of ``table`` for each source."""
    return _compiled(KernelForm("table", table=table), Contrast(np.negative, name="learned"))


LOGCOSH = scaled_logcosh(1.0)
LOGCOSH.normalizer, LOGCOSH.variance, LOGCOSH.kurtosis = math.pi, math.pi**2 / 4, 2.0

# Of complex sources. Only the kernels evaluate it, on pairs of rows; see `sums.complex`.
RADIAL = _compiled(KernelForm("radial"), Contrast(np.negative, name="radial"))

_CUBE_VARIANCE = 2 * math.gamma(3 / 4) / math.gamma(1 / 4)
_OTHERS = (
    _compiled(
        KernelForm("tanh", alpha=-1.0, beta=1.0),
        Contrast(
            lambda a: np.tanh(a) - a,
            lambda a: -(np.tanh(a) ** 2),
            lambda a: _log_cosh(a) - a**2 / 2,
            name="bimodal",
            normalizer=math.sqrt(2 * math.e * math.pi),
            variance=2.0,
            kurtosis=-0.5,
        ),
    ),
    _compiled(
        KernelForm("cube"),
        Contrast(
            lambda a: -(a**3),
            lambda a: -3 * a**2,
            lambda a: -(a**4) / 4,
            name="cube",
            normalizer=math.gamma(1 / 4) / math.sqrt(2),
            variance=_CUBE_VARIANCE,
            kurtosis=1 / _CUBE_VARIANCE**2 - 3,
        ),
    ),
    _compiled(
        KernelForm("student"),
        Contrast(
            lambda a: -6 * a / (a**2 + 5),
            lambda a: 6 * (a**2 - 5) / (a**2 + 5) ** 2,
            lambda a: -3 * np.log(a**2 + 5),
            name="student",
            normalizer=3 * math.pi / (200 * math.sqrt(5)),
            variance=5 / 3,
            kurtosis=6.0,
        ),
    ),
    _compiled(
        KernelForm("gauss"),
        Contrast(
            lambda a: -a * np.exp(-(a**2) / 2),
            lambda a: (a**2 - 1) * np.exp(-(a**2) / 2),
            lambda a: np.expm1(-(a**2) / 2),
            name="exp",
        ),
    ),
    _compiled(
        KernelForm("square"),
        Contrast(lambda a: -(a**2), lambda a: -2 * a, lambda a: -(a**3) / 3, name="skew"),
    ),
)
_NAMED = {contrast.name: contrast for contrast in (LOGCOSH, *_OTHERS)}
NAMES = tuple(_NAMED)


def get(contrast: str | Function | Contrast) -> Contrast:
    """Return the Contrast for a name or a callable φ.

    Parameters
    ----------
    contrast : str, callable or Contrast
        ``"logcosh"``, ``"bimodal"``, ``"cube"``, ``"student"``, ``"exp"``, ``"skew"``, or φ itself.

    Returns
    -------
    Contrast
    """
    if isinstance(contrast, Contrast):
        return contrast
    if callable(contrast):
        return Contrast(contrast)
    if not isinstance(contrast, str) or contrast not in _NAMED:
        raise ValueError(f"contrast is {contrast!r}; give one of {', '.join(NAMES)}, or a callable")
    return _NAMED[contrast]
