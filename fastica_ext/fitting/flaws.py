"""Flaws of a recording that no choice of rows mends: clipping, drift, and a change of gain."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from .._base.linalg import inverse_root
from .._base.types import Array, Floats
from ..preprocessing import Prepared
from ..preprocessing.outliers import judge
from ..preprocessing.outliers.distances import Metric, entangled
from ..preprocessing.subsample import RUN
from ..preprocessing.wide import Reduced

_CLIPPED = 0.08  # of a channel's values: from here on, sources fall below a correlation of 0.99
_SLOW = 0.05  # of a channel's variance, in the slowest waves: less does little harm
_PARTS = 16  # of the recording, whose levels are compared: six rows of a summary to each
_LEAST_GAIN = 1.5  # a smaller change does little harm, and is lost among the sources' swells


def flaws(prepared: Prepared, W: Floats) -> Iterator[str]:
    """Yield a message for each. Drift and gain are only suspected, until they harm the fit W."""
    summary = prepared.summary
    reduced = isinstance(prepared.recording, Reduced)
    names = (not reduced and prepared.recording.channels) or range(prepared.recording.shape[1])
    # Amounts pile up by nature at zero, or at what it became if most of them are zero.
    limits = [p for p in summary.piles if p.clipped and p.value and p.share >= _CLIPPED]
    lumpy = {p.channel for p in summary.piles if not p.clipped}
    limits = [p for p in limits if p.channel not in lumpy]
    limits = [p for p in limits if p.share < 0.5 or p.value == summary.values[p.channel, -1]]
    if limits:
        worst = max(limits, key=lambda pile: pile.share)
        yield (
            f"channel {names[worst.channel]} is clipped in about {worst.share:.0%} of its samples, "
            "which bends the mixture so that sources may stay mixed; record at a lower level, or "
            "drop the clipped channels"
        )
    m, k = len(summary.rows), len(prepared.whitening.scaled)
    if m < 6 * _PARTS or k < 2 or prepared.moments.n < 100 * k:  # too few for a trial
        return
    (centre, scale), C = prepared.moments.standardizer, prepared.moments.covariance
    Z = (summary.rows * scale - centre * scale) / np.sqrt(np.maximum(C.diagonal(), 1e-300))
    sizes = np.minimum(np.abs(Z), 3)  # or one peak is all of a slow wave
    # By chance, three waves hold 25/m of white noise's variance once in 60,000 channels.
    slow = np.square(_slowest_waves(m) @ np.concatenate([Z, 2 * sizes], axis=1)).sum(axis=0)
    if slow.max() < _SLOW + 25 / m or summary.sorted_table():
        return
    drifts, swells = np.split(slow > _SLOW + 25 / m, 2)
    if entangled(_white(prepared, summary.rows)):
        return
    if drifts.any() and _mixes(prepared, W, _high_passed(_white_sample(prepared))):
        yield (
            f"channel {names[slow[: len(C)].argmax()]} drifts or jumps, which uses up components "
            "and leaves sources mixed; if the samples are in time order, give highpass= and rate= "
            "(--highpass and --rate) to fit on a high-passed copy"
        )
    elif swells.any() and (change := _gain_change(prepared, W, np.abs(Z - np.median(Z, axis=0)))):
        name = names[change[0]]
        yield (
            f"the gain of channel {name} changes about {change[1]:.0%} of the way through, so "
            "no one unmixing fits the whole; fit each part alone, or rescale the channel"
        )


@functools.lru_cache(8)
def _slowest_waves(m: int) -> Floats:
    """Return cosines of up to 1.5 cycles: 80% of a step or a random walk, and little of a tone."""
    return np.cos(np.outer([1, 2, 3], np.arange(0.5, m) * np.pi / m)) * math.sqrt(2) / m


def _white(prepared: Prepared, rows: Floats) -> Floats:
    return Metric(prepared.moments.standardizer, prepared.whitening.scaled).vectors(rows)


def _white_sample(prepared: Prepared) -> Floats:
    return _white(
        prepared, judge.sample(prepared.summary.subsample, len(prepared.whitening.scaled))
    )


def _mixes(prepared: Prepared, W: Floats, T: Floats) -> bool:
    """Return whether W mixes the sources that a fit of the sound rows T finds."""
    rival = T @ judge.separate(T, prepared.recording.resources).T
    return judge.loses(rival, T @ W.T, "warning")


def _high_passed(X: Floats) -> Floats:
    """Return the rows less the mean of their run, but for the few runs in which a jump may lie."""
    runs = X[: len(X) // RUN * RUN].reshape(-1, RUN, X.shape[1])
    runs = runs - runs.mean(axis=1, keepdims=True)
    rows = runs.reshape(-1, X.shape[1])
    energy = np.square(runs @ inverse_root(rows.T @ rows, 1e-12)[0]).sum(axis=(1, 2))
    return runs[energy <= np.quantile(energy, 0.97)].reshape(-1, X.shape[1])


def _gain_change(prepared: Prepared, W: Floats, sizes: Array) -> tuple[int, float] | None:
    """Return the channel whose level alone steps once and for good; and when."""
    parts = sizes[: len(sizes) // _PARTS * _PARTS].reshape(_PARTS, -1, sizes.shape[1]).mean(axis=1)
    level = np.log(parts + 1e-3)
    level = (level - level.mean(axis=0)).T
    cuts = np.arange(1, _PARTS)
    weight = cuts * (_PARTS - cuts) / _PARTS
    steps = level.cumsum(axis=1)[:, :-1] / weight
    explained = steps**2 * weight
    channel, cut = np.unravel_index(explained.argmax(), explained.shape)
    # A source that swells and fades moves a level too, but not in one step.
    sudden = explained[channel, cut] > 0.6 * np.square(level[channel]).sum()
    size = np.abs(steps[:, cut])
    alone = np.count_nonzero(size > size[channel] / 2) <= len(size) / 2
    if not (sudden and alone and size[channel] > math.log(_LEAST_GAIN)):
        return None
    X, when = _white_sample(prepared), float(cuts[cut] / _PARTS)

    # The step lies somewhere in the parts beside the cut.
    before, _, after = np.split(X, len(X) * np.array([2 * cut + 1, 2 * cut + 3]) // (2 * _PARTS))
    # The second part is exp(−step) times as loud as the first; a source's swell looks the same.
    if not _mended(prepared, before, after, int(channel), steps[channel, cut]):
        return None
    harmed = (_mixes(prepared, W, T) for T in (before, after) if len(T) >= 50 * len(W))
    return (int(channel), when) if any(harmed) else None


def _mended(prepared: Prepared, before: Floats, after: Floats, channel: int, step: float) -> bool:
    """Return whether undoing the step makes one part's sources less correlated in the other."""
    long, short, sign = (before, after, 1) if len(before) > len(after) else (after, before, -1)
    W, K = judge.separate(long, prepared.recording.resources), prepared.whitening.scaled
    own = np.outer(W @ K[:, channel], short @ (K @ prepared.moments.covariance[channel]))
    gains = np.exp(sign * step * np.array([0, 0.7, 1, 1.3]))  # the step is only roughly known
    shared = [-np.linalg.slogdet(np.corrcoef(W @ short.T + (g - 1) * own))[1] for g in gains]
    return bool(min(shared) < shared[0] / 2)
