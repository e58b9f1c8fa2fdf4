"""Test signals and mixtures of them.

With no phase, every waveform crosses zero upwards at ``t = 0``, as a sine does.
"""

from __future__ import annotations

import numbers

import numpy as np
from numpy.typing import ArrayLike

from ._base.columns import as_columns, standardized
from ._base.types import Floats

__all__ = ["mix", "random_mixing", "sawtooth", "sine_wave", "square_wave", "triangle_wave"]


def _cycle(t: ArrayLike, period: float, phase: float) -> Floats:
    """Return how far through its period each time is, from 0 to 1."""
    if not 0 < period < np.inf:
        raise ValueError(f"period is {period}; it must be positive and finite")
    return (np.asarray(t, np.float64) / period - phase) % 1


def sine_wave(t: ArrayLike, period: float = 1.0, amp: float = 1.0, phase: float = 0.0) -> Floats:
    """Return ``amp * sin(2π(t / period - phase))``.

    Parameters
    ----------
    t : array_like
        Times.
    period : float
        The length of one cycle, in the units of ``t``.
    amp : float
        The peak value.
    phase : float
        The delay, in periods.

    Returns
    -------
    ndarray
        The wave, in the shape of ``t``.
    """
    return amp * np.sin(2 * np.pi * _cycle(t, period, phase))


def square_wave(t: ArrayLike, period: float = 1.0, amp: float = 1.0, phase: float = 0.0) -> Floats:
    """Return ``amp`` for the first half of each period and ``-amp`` for the second.

    The parameters are those of `sine_wave`.
    """
    return amp * np.where(_cycle(t, period, phase) < 0.5, 1.0, -1.0)


def sawtooth(t: ArrayLike, period: float = 1.0, amp: float = 1.0, phase: float = 0.0) -> Floats:
    """Return a ramp that rises to ``amp`` and drops to ``-amp`` halfway through each period.

    The parameters are those of `sine_wave`.
    """
    return amp * (2 * _cycle(t, period, phase - 0.5) - 1)


def triangle_wave(
    t: ArrayLike, period: float = 1.0, amp: float = 1.0, phase: float = 0.0
) -> Floats:
    """Return straight lines between the peaks and troughs of `sine_wave`.

    The parameters are those of `sine_wave`.
    """
    return amp * (np.abs(4 * _cycle(t, period, phase + 0.25) - 2) - 1)


def random_mixing(
    k: int, *, max_condition: float = 10.0, random_state: int | np.random.Generator | None = 0
) -> Floats:
    """Return a random square matrix that is safely invertible.

    Parameters
    ----------
    k : int
        The number of sources, and of channels.
    max_condition : float
        The bound on the ratio of the largest to the smallest singular value.
    random_state : int, Generator or None
        The seed; None gives a new matrix at each call.

    Returns
    -------
    ndarray of shape (k, k)
        Its singular vectors are random, and its singular values lie between ``1 / max_condition``
        and 1.
    """
    if not isinstance(k, numbers.Integral) or k < 1:
        raise ValueError(f"k is {k!r}; it must be a whole number, at least 1")
    if not 1 <= max_condition < np.inf:
        raise ValueError(f"max_condition is {max_condition}; it must be finite and at least 1")
    rng = np.random.default_rng(random_state)
    U, _, Vt = np.linalg.svd(rng.standard_normal((k, k)))
    singular_values = max_condition ** -rng.random(k)
    return (U * singular_values) @ Vt


def mix(
    S: ArrayLike,
    A: ArrayLike,
    *,
    level: bool = False,
    noise: float = 0.0,
    random_state: int | np.random.Generator | None = 0,
) -> Floats:
    """Return the mixtures ``S @ A.T``.

    Parameters
    ----------
    S : array_like of shape (n_samples, n_sources)
        The sources.
    A : array_like of shape (n_channels, n_sources)
        The mixing matrix.
    level : bool
        Whether to give each source zero mean and unit variance first.
    noise : float
        The standard deviation of Gaussian noise added to each channel, as a fraction of that
        channel's own: 0.1 is 20 dB down.
    random_state : int, Generator or None
        The seed of the noise.

    Returns
    -------
    ndarray of shape (n_samples, n_channels)
    """
    sources, mixing = as_columns(S, "S"), as_columns(A, "A")
    if sources.shape[1] != mixing.shape[1]:
        raise ValueError(
            f"S has shape {sources.shape} and A {mixing.shape}; each needs one column per source"
        )
    if not 0 <= noise < np.inf:
        raise ValueError(f"noise is {noise}; it must be finite and not negative")
    if level:
        sources = standardized(sources)
    X = sources @ mixing.T
    if noise:
        # A stream of its own: sources drawn from the same seed must not come back as the noise.
        seed = np.random.default_rng(random_state).integers(1 << 63)
        rng = np.random.default_rng(seed)
        X += rng.normal(scale=noise * X.std(axis=0), size=X.shape)
    return X
