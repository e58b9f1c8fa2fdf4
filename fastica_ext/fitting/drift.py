"""Detect drift that keeps sources mixed, by comparing a fit with one of detrended rows."""

from __future__ import annotations

import math

import numpy as np

from .._base.information import fixed_noise
from .._base.linalg import eigh, inverse_root
from .._base.parts import from_parts
from .._base.types import Array, Floats
from ..preprocessing import Prepared, Preprocessing, judge
from ..preprocessing.channels import is_sorted
from ..preprocessing.highpass import Highpass
from ..preprocessing.subsample import RUN, spread
from ..sums.stretches import even_starts, runs_from

_PERIOD = 250  # samples: slower waves are drift, which is 1 Hz at a usual rate of EEG
_MOST_HERTZ = 20  # faster waves are sound, at any rate

_WINDOWS, _ROWS_IN_A_WINDOW = 64, 16  # whose means show the slow waves
_MOST_DEVIATIONS = 3  # that a row counts with there, or one peak would pass for a wave
_SLOW_SHARE = 0.3  # of a direction's variance: less turns a source by about 5° at the most
_BY_CHANCE = 1.2  # times the Marchenko–Pastur edge, which white noise stays under

_LINE = 32  # rows, over which even a strong drift is a straight line
_LEAST_ROWS, _ROWS_PER_COMPONENT = 2048, 48  # of a trial: drift that matters shows in few
_LEAST_PER_COMPONENT = 100  # rows in the recording: a shorter one differs by chance from its rival
_RUNS_WITHOUT_JUMPS = 0.97  # the share of them; the others may hold a step
_MARGIN = 3  # real EEG has other sources at high frequencies, which gain up to twice


def with_filter(options: Preprocessing, rate: float | None) -> Preprocessing | None:
    """Return the options with a filter against drift; None if it is not ours to add one.

    ``rate`` is given only if the rows are a signal in time, and the user has named no filter.
    """
    if not (rate and options.whiten and options.clean):
        return None
    return options._replace(highpass=Highpass.checked(min(rate / _PERIOD, _MOST_HERTZ), rate))


def drifting_channel(prepared: Prepared, W: Floats) -> int | None:
    """Return the recording's column that drifts most, if drift makes the fit W lose sources."""
    n, k = prepared.moments.n, len(W)
    if prepared.recording.sensors.highpassed:
        return None
    if k < 2 or n < max(_WINDOWS * _ROWS_IN_A_WINDOW, _LEAST_PER_COMPONENT * k):
        return None
    # The subsample's runs are at hand, and clear most tables; the windows must be fetched.
    runs = spread(prepared.summary.subsample, _WINDOWS * _ROWS_IN_A_WINDOW)
    if not _vary(_means(prepared, runs[: len(runs) // RUN * RUN], RUN), RUN):
        return None
    means = _means(prepared, _windows(prepared), _ROWS_IN_A_WINDOW)
    if not _vary(means, _ROWS_IN_A_WINDOW):
        return None
    rows = runs_of(prepared, _ROWS_PER_COMPONENT * k)
    if is_sorted(rows) or prepared.summary.is_discrete:
        return None  # a table in the order of a key, not of time

    Z = prepared.projection(rows)
    if prepared.is_complex:
        # The rival is a real fit of the parts, which would gain by the sources' phases alone. So
        # the fit that it is compared with must be one too.
        W = judge.rough_unmixing(Z, judge.QUICK)
        means = from_parts(means.T).T
    Z = _without_jumps(detrended(Z)).reshape(len(Z), -1)
    rival = judge.rough_unmixing(Z, judge.QUICK, start=W) @ Z
    if len(rival) < 2 or not judge.loses_sources(W @ Z, rival, _MARGIN):
        return None
    inverse = prepared.channel_whitening().inverse
    deviations = np.maximum(np.linalg.norm(inverse, axis=1), np.finfo(float).tiny)
    channel = int((np.linalg.norm(inverse @ means, axis=1) / deviations).argmax())
    return channel * prepared.recording.parts


def runs_of(prepared: Prepared, wanted: int = _LEAST_ROWS) -> Array:
    """Return about so many rows in consecutive runs, spread evenly over those that count."""
    affordable = prepared.recording.resources.count("kept", 32 * prepared.recording.shape[1])
    n_rows = max(min(wanted, affordable), _LEAST_ROWS)
    starts = even_starts(prepared.moments.n, _LINE, n_rows // _LINE)
    return prepared.recording.take(prepared.selection.locate(runs_from(starts, _LINE)))


def detrended(Z: Floats) -> Floats:
    """Return ``[direction, run, row]`` of `runs_of`, less the straight line through each run."""
    runs = Z.reshape(len(Z), -1, _LINE)
    ramp = np.arange(_LINE) - (_LINE - 1) / 2
    ramp /= np.linalg.norm(ramp)
    return runs - runs.mean(axis=2, keepdims=True) - (runs @ ramp)[:, :, None] * ramp


def _windows(prepared: Prepared) -> Array:
    """Return a few rows from each of many windows that are one period long."""
    n = prepared.moments.n
    span = min(_PERIOD, n // _WINDOWS)
    step = span // _ROWS_IN_A_WINDOW
    # At uneven steps, so that they keep no time with a fast wave.
    jitter = (fixed_noise(1, _ROWS_IN_A_WINDOW)[0] % 1 * step).astype(int) % step
    offsets = np.arange(_ROWS_IN_A_WINDOW) * step + jitter
    ranks = (even_starts(n, span, _WINDOWS)[:, None] + offsets).ravel()
    return prepared.recording.take(prepared.selection.locate(ranks))


def _means(prepared: Prepared, rows: Array, length: int) -> Floats:
    """Return ``[direction, group]``: the whitened means of so many rows at a time."""
    Z = prepared.projection(rows).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    return Z.reshape(len(Z), -1, length).mean(axis=2)


def _vary(means: Floats, length: int) -> bool:
    """Return whether means of so many rows vary clearly more than those of white noise do."""
    k, count = means.shape
    chance = _BY_CHANCE * (1 + math.sqrt(k / count)) ** 2 / length
    return bool(eigh(means @ means.T / count)[0][-1] >= _SLOW_SHARE + chance)


def _without_jumps(runs: Floats) -> Floats:
    """Return ``[direction, run, row]`` less its loudest runs, which may hold a step."""
    rows = runs.reshape(len(runs), -1)
    covariance = rows @ rows.T
    least_variance = max(judge.EMPTY * covariance.trace(), np.finfo(float).tiny)
    K, _ = inverse_root(covariance, least_variance)
    white = K @ rows
    energies = np.square(white).reshape(runs.shape).sum(axis=(0, 2))
    return runs[:, energies <= np.quantile(energies, _RUNS_WITHOUT_JUMPS)]
