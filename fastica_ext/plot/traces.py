"""Signals against time, read block by block and drawn as the range of each short stretch."""

from __future__ import annotations

import functools
from collections.abc import Collection
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._base.resources import Resources
from .._base.types import Array, Floats
from ..metrics import match
from ..recordings import Block, Recording, as_recording
from ..recordings.checks import every_column
from ._layout import LITERAL, colour, grid, names, panels, shown

_STRETCHES = 2000  # more than a panel has pixels across
_MOST_SIGNALS = 512  # their lanes make a figure over 90 inches high
_LANE_FILL = 0.85  # of its lane that a signal spans, so that neighbours do not touch
_MATCHED_VALUES = 1 << 20  # enough to tell which estimate is which source
_RESOURCES = Resources(memory=64 << 20)


class _Traces(NamedTuple):
    """The extremes ``[stretch, signal]`` of some signals."""

    middles: Floats  # of the stretches, in samples
    low: Floats
    high: Floats
    labels: list[str]


def _open(X: Any) -> Recording:
    """Open anything that `ica` takes, or a vector as one signal."""
    is_list_of_numbers = isinstance(X, list | tuple) and X and isinstance(X[0], Real)
    if is_list_of_numbers or getattr(X, "ndim", None) == 1:
        X = np.asanyarray(X)[:, None]
    recording = as_recording(every_column(X), _RESOURCES, complex_too=True)
    if not all(recording.shape):
        raise ValueError(f"{recording.name} has shape {recording.shape}; there is nothing to draw")
    return recording


def _extremes(edges: Array, block: Block) -> Floats:
    """Return each stretch's minima and negated maxima within a block; NaN outside it.

    With the maxima negated, one minimum combines the results of all blocks.
    """
    X = block.samples.real  # which is all that is drawn of a complex signal
    found = np.full((2, len(edges) - 1, X.shape[1]), np.nan)
    cuts = np.clip(edges - block.start, 0, len(X))
    inside = np.flatnonzero(np.diff(cuts))
    found[0, inside] = np.fmin.reduceat(X, cuts[inside])
    found[1, inside] = np.fmax.reduceat(X, cuts[inside])
    found[1] *= -1
    return found


def _traces(recording: Recording, labels: Collection[object] | None = None) -> _Traces:
    n, k = recording.shape
    tags = names(labels, k, _MOST_SIGNALS)
    count = min(n, _STRETCHES)
    edges = np.arange(count + 1, dtype=np.int64) * n // count
    found: Floats = recording.reduce(functools.partial(_extremes, edges), combine=np.fmin)
    found[np.isinf(found)] = np.nan
    return _Traces((edges[:-1] + edges[1:] - 1) / 2, found[0], -found[1], tags)


def _draw_lanes(ax: Axes, traces: _Traces, rate: float) -> None:
    """Draw signal i scaled to fill the lane around −i."""
    lanes = -np.arange(len(traces.labels))
    bottom, top = np.fmin.reduce(traces.low), np.fmax.reduce(traces.high)
    centre = (bottom + top) / 2
    span = np.where(top > bottom, top - bottom, 1)
    low = _LANE_FILL * (traces.low - centre) / span + lanes
    high = _LANE_FILL * (traces.high - centre) / span + lanes
    time = traces.middles / rate
    for i in range(len(lanes)):
        ax.fill_between(time, low[:, i], high[:, i], color=colour(i), linewidth=0.7)
    ax.set_yticks(lanes, traces.labels, **LITERAL)


def _draw(columns: dict[str, _Traces], rate: float | None) -> Figure:
    if rate is not None and not 0 < rate < np.inf:
        raise ValueError(f"rate is {rate}; it must be a positive number of samples a second")
    lanes = max(len(traces.labels) for traces in columns.values())
    size = (5 + 3 * len(columns), 1 + max(min(0.8 * lanes, 7), 0.18 * lanes))
    figure, axes = grid(1, len(columns), size)
    for ax, (title, traces) in zip(axes[0], columns.items(), strict=True):
        _draw_lanes(ax, traces, rate or 1)
        ax.set(ylim=(0.5 - lanes, 0.5), xlabel="time (s)" if rate else "sample")
        ax.set_title(shown(title), **LITERAL)
        ax.margins(x=0.005)
        ax.tick_params(left=False)
        ax.spines[["left", "top", "right"]].set_visible(False)
    return figure


def signals(
    X: Any, *, rate: float | None = None, labels: Collection[object] | None = None
) -> Figure:
    """Draw signals one above the other, each scaled to fill its lane.

    A long recording is read once, in blocks, and drawn as the least and greatest value of each of
    2,000 stretches, so that no peak is lost. To see detail, pass a slice.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_signals), or a dictionary of them
        A vector, or anything that `fastica_ext.ica` takes, with up to 512 signals. NaN is skipped.
    rate : float, optional
        Samples a second, for an axis in seconds.
    labels : sequence of str, optional
        A name for each signal; by default its column number.

    Returns
    -------
    matplotlib.figure.Figure
    """
    return _draw({title: _traces(_open(x), labels) for title, x in panels(X).items()}, rate)


def compare(
    mixtures: Any,
    recovered: Any,
    truth: Any = None,
    *,
    rate: float | None = None,
    labels: Collection[object] | None = None,
) -> Figure:
    """Draw mixtures, true sources if they are known, and recovered sources side by side.

    Parameters
    ----------
    mixtures, recovered : array_like of shape (n_samples, n_signals)
        Anything that `signals` takes as one panel.
    truth : array_like of shape (n_samples, n_sources), optional
        If given, each recovered source is drawn beside the true one that it matches, the same way
        up, under its own column number.
    rate : float, optional
        Samples a second, for an axis in seconds.
    labels : sequence of str, optional
        A name for each mixture.

    Returns
    -------
    matplotlib.figure.Figure
    """
    columns = {"Mixtures": _traces(_open(mixtures), labels)}
    Y = _open(recovered)
    estimates = _traces(Y)
    if truth is not None:
        S = _open(truth)
        columns["True sources"] = _traces(S)
        estimates = _lined_up(estimates, Y, S)
    return _draw(columns | {"Recovered sources": estimates}, rate)


def _lined_up(traces: _Traces, Y: Recording, S: Recording) -> _Traces:
    """Move each trace of Y to the lane of its source in S, and those left over below them."""
    n, k = Y.shape
    lanes = max(k, S.shape[1])
    if S.shape[0] != n:
        raise ValueError(f"recovered has {n:,} samples and truth {S.shape[0]:,}; they must agree")
    # Random rows, since evenly spaced ones can fall in step with a periodic signal.
    n_rows = min(n, _MATCHED_VALUES // lanes)
    rows = np.sort(np.random.default_rng(0).choice(n, n_rows, replace=False))
    estimates, sources = Y.take(rows), S.take(rows)
    finite = np.isfinite(estimates).all(axis=1) & np.isfinite(sources).all(axis=1)
    if not finite.any():
        raise ValueError("recovered and truth have no finite rows to match; leave truth out")
    pairs = match(estimates[finite], sources[finite])

    lane = np.full(k, -1)
    lane[pairs.estimate] = pairs.source
    lane[lane < 0] = np.arange(S.shape[1], lanes)
    sign = np.ones(k)
    sign[pairs.estimate] = pairs.sign
    sides = np.full((2, len(traces.middles), lanes), np.nan)
    sides[:, :, lane] = np.sort([traces.low * sign, traces.high * sign], axis=0)
    labels = dict(zip(lane, traces.labels, strict=True))
    return _Traces(traces.middles, sides[0], sides[1], [labels.get(i, "") for i in range(lanes)])
