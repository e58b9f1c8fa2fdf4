"""Warnings that a fit may not have separated the sources."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Array, Floats
from ..contrasts import Contrast
from ..preprocessing import Prepared
from ..preprocessing.channels import RepeatedValue
from ..preprocessing.judge import chance, negentropies
from ..preprocessing.subsample import spread
from ..preprocessing.wide import Reduced
from ..solvers import Solution
from ..solvers.sobi import coloured
from ..sums.blocks import Sums
from ..sums.stretches import runs_from
from .carriers import share_a_carrier
from .gain import gain_change

SAMPLES_PER_COMPONENT = 50  # with fewer, a component can be fitted to a few chance samples

# For white Gaussian y, √n times the standard error of E[sech² y − y tanh y] and of E[y⁴].
_STEIN_ERROR, _FOURTH_ERROR = 0.3535, math.sqrt(24)
_STANDARD_ERRORS = 3  # that are significant, beside √k more for the search over k directions
# Slow Gaussian noise seldom strays further than this in kurtosis. A tone is slow too, but at −1.5.
_NEAR_GAUSSIAN = 0.7
_CLEAR_SHAPE = 0.05  # nats from Gaussian: a Laplacian is 0.07, and slow noise strays up to 0.04
_ROWS_FOR_A_SHAPE = 4096
_CLIPPED = 0.08  # of a channel's values: from here on, sources fall below a correlation of 0.99
_STRETCH = 1024  # rows, in which correlation times of up to a quarter of that show
_ROUGH_SUMS = 1e-4  # an accuracy that is enough to tell white noise from coloured


def warnings_for(
    prepared: Prepared, solution: Solution, prior: Contrast | None, drifting: int | None
) -> list[str]:
    """Return the reasons not to trust these sources, found with ``prior`` as their density.

    ``drifting`` is the channel that drifts most, if drift was found to bend the fit.
    """
    flaw = _gain(prepared, solution.W) if drifting is None else _drift(prepared, drifting)
    assert solution.sums is not None
    if solution.alike is None:
        identifiable = _too_few_samples(prepared) or _gaussian(prepared, solution.W, solution.sums)
    else:  # the method went by spectra, and does not mind Gaussian sources
        identifiable = _too_few_samples(prepared) or _alike_spectra(solution)
    wrong_prior = _wrong_prior(prior, solution.sums, prepared.moments.n)
    messages = [
        _clipping(prepared),
        flaw,
        identifiable,
        wrong_prior,
        _carrier(prepared, solution),
    ]
    return [message for message in messages if message]


def tail_scores(sums: Sums, n: int) -> tuple[Floats, Floats]:
    """Return how heavy each source's tails are by log cosh and by kurtosis; ±1 is significant.

    ``sums`` are those of log cosh, for sources of unit variance.
    """
    unit = math.sqrt(n) / (_STANDARD_ERRORS + math.sqrt(len(sums.slope)))
    stein = (sums.products.diagonal().real - sums.slope) * (unit / _STEIN_ERROR)
    return stein, (sums.fourth - 3) * (unit / _FOURTH_ERROR)


def non_gaussianity(sums: Sums, n: int) -> Floats:
    """Return the larger of each source's two `tail_scores`, in size."""
    stein, kurtosis = tail_scores(sums, n)
    return np.maximum(np.abs(stein), np.abs(kurtosis))


def _name(prepared: Prepared, channel: int) -> str:
    names = prepared.recording.channels
    return names[channel] if names else f"{channel // prepared.recording.parts} (counted from 0)"


def _clipping(prepared: Prepared) -> str | None:
    if isinstance(prepared.recording, Reduced):
        return None
    repeated, values = prepared.summary.repeated, prepared.summary.values
    stuck = {each.channel for each in repeated if not each.clipped}

    def is_a_rail(each: RepeatedValue) -> bool:
        # Amounts gather by nature at zero, or at what it became if most of them are zero.
        is_a_zero = not each.value or (each.share >= 0.5 and each.value != values[each.channel, -1])
        return each.channel not in stuck and not is_a_zero

    worst = max(filter(is_a_rail, repeated), key=lambda each: each.share, default=None)
    if worst is None or worst.share < _CLIPPED:
        return None
    return (
        f"channel {_name(prepared, worst.channel)} is clipped in about {worst.share:.0%} of its "
        "samples, so it is no linear mixture of the sources, and they may stay mixed; record at a "
        "lower level, or drop the clipped channels"
    )


def _drift(prepared: Prepared, channel: int) -> str:
    remedy = "raise highpass="
    if prepared.highpass is None:
        rate = "" if prepared.recording.rate else " and rate="
        remedy = f"if the samples are in time order, give highpass={rate} to fit on a filtered copy"
    return (
        f"channel {_name(prepared, channel)} drifts or jumps, which uses up components and leaves "
        f"sources mixed; {remedy}"
    )


def _gain(prepared: Prepared, W: Floats) -> str | None:
    change = gain_change(prepared, W)
    if change is None:
        return None
    return (
        f"the gain of channel {_name(prepared, change.channel)} changes about {change.when:.0%} of "
        "the way through, so no one unmixing fits the whole; fit a mixture with n_models=2 "
        "(fastica_ext.mixture in Python), or rescale the channel"
    )


def _carrier(prepared: Prepared, solution: Solution) -> str | None:
    if not (prepared.is_complex and solution.converged):  # any mixtures of BPSK would share one
        return None
    pair = share_a_carrier(prepared, solution.W)
    if pair is None:
        return None
    return (
        f"components {pair[0]} and {pair[1]} (counted from 0) turn with the same carrier, so they "
        "are not independent and may be mixed; remove the frequency offset from X first"
    )


def _too_few_samples(prepared: Prepared) -> str | None:
    n, k = prepared.moments.n, len(prepared.whitening.scaled)
    per_weight = prepared.recording.sensors.samples_per_weight

    def needed(n_components: int) -> int:
        return n_components * max(SAMPLES_PER_COMPONENT, per_weight * n_components)

    if k == 1 or n >= needed(k):
        return None
    most = max((count for count in range(1, k) if needed(count) <= n), default=1)
    return (
        f"{n:,} samples are too few for {k} components, of which some may be chance patterns; ask "
        f"for at most {most}, or use at least {needed(k):,} samples (rows or voxels), or see which "
        "components `stability` finds again"
    )


def _alike_spectra(solution: Solution) -> str | None:
    if not solution.alike:
        return None
    return (
        f"{solution.alike} of {len(solution.W)} components have spectra too alike for SOBI to tell "
        "them apart; try other lags= or more samples, or method='auto' if the sources are not "
        "Gaussian"
    )


def _gaussian(prepared: Prepared, W: Floats, sums: Sums) -> str | None:
    noise = _like_gaussian_noise(prepared, W, sums)
    count = np.count_nonzero(noise)
    if count < 2:  # a single Gaussian source is still identified
        return None
    message = (
        f"{count} of {len(W)} components look like Gaussian noise, and ICA cannot tell such "
        "components apart: any rotation of them fits as well"
    )
    if not prepared.is_complex and coloured(prepared.white(_ROUGH_SUMS), W[noise]):
        message += "; they are not white, so method='sobi' may tell them apart by their spectra"
    return message


def _wrong_prior(prior: Contrast | None, sums: Sums, n: int) -> str | None:
    if prior is None or not prior.kurtosis:
        return None
    stein, kurtosis = np.multiply(tail_scores(sums, n), math.copysign(1, prior.kurtosis))
    contradicted = (np.minimum(stein, kurtosis) < -1) & (stein < 0)
    if not contradicted.any():
        return None
    wanted, seen = ("heavy", "light") if prior.kurtosis > 0 else ("light", "heavy")
    return (
        f"the {prior.name} contrast is for sources with {wanted} tails, but {contradicted.sum()} "
        f"of {len(stein)} components have {seen} tails and may still be mixtures; use contrast=None"
    )


def _like_gaussian_noise(prepared: Prepared, W: Floats, sums: Sums) -> Array:
    """Mark the sources that cannot be told from Gaussian noise, which may vary slowly."""
    scores = non_gaussianity(sums, prepared.moments.n)
    in_doubt = (scores >= 1) & (np.abs(sums.fourth - 3) < _NEAR_GAUSSIAN)
    if in_doubt.any() and np.count_nonzero(in_doubt | (scores < 1)) >= 2:
        scores[in_doubt] /= np.sqrt(_correlation_times(prepared, W[in_doubt]))
    noise = scores < 1
    if np.count_nonzero(noise) >= 2:
        # A few levels can have a Gaussian's tails, but not its entropy.
        rows = spread(prepared.summary.subsample, _ROWS_FOR_A_SHAPE)
        Y = prepared.sources(W[noise])(rows)
        noise[noise] = negentropies(Y) < _CLEAR_SHAPE + chance(1, Y.shape[1])
    return noise


def _correlation_times(prepared: Prepared, W: Floats) -> Floats:
    """Return Σ ρ⁴ over all lags, by which a Gaussian's kurtosis varies more (Lomnicki 1961)."""
    n, recording = prepared.moments.n, prepared.recording
    length = min(_STRETCH, n // 2, recording.resources.count("block", 32 * recording.shape[1]))
    starts = np.array([n // 4, 3 * n // 4]) - length // 2
    rows = prepared.selection.locate(runs_from(starts, length).clip(0, n - 1))
    Y = prepared.sources(W)(recording.take(rows))

    stretches = Y.reshape(len(W), len(starts), length)
    power = np.abs(np.fft.rfft(stretches, 2 * length)) ** 2
    autocovariance = np.fft.irfft(power.sum(axis=1))[:, : length // 4 + 1]
    variance = np.maximum(autocovariance[:, :1], np.finfo(float).tiny)
    autocorrelation = autocovariance[:, 1:] / variance
    return 1 + 2 * np.square(np.square(autocorrelation)).sum(axis=1)
