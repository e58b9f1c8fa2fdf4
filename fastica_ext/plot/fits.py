"""How a fit went, and how far it can be trusted."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._base.types import Array, Floats
from ..fitting.clusters import similarity
from ._layout import grid, legend, panels, whole_number_ticks

_MOST_ESTIMATES = 2048  # more than the picture has pixels
_MOST_DOTS = 100  # iterations that each get a dot; more would only thicken the line
_MOST_SPACED_BARS = 64  # the gaps between more would show as stripes
_MOST_TICKS = 12


def convergence(fit: Any, *, tol: float | None = None) -> Figure:
    """Draw the gradient norm at each iteration, on a logarithmic axis.

    Parameters
    ----------
    fit : Unmixing or array_like of shape (n_iter,), or a dictionary of them
        Anything with a ``history``, or the history itself.
    tol : float, optional
        A level to mark.

    Returns
    -------
    matplotlib.figure.Figure
    """
    histories = {
        name: np.asarray(getattr(each, "history", each), np.float64)
        for name, each in panels(fit).items()
    }
    if any(history.ndim != 1 for history in histories.values()):
        raise ValueError("a history must be a vector; to compare fits, pass a dictionary of them")
    figure, [[ax]] = grid(1, 1, (6.5, 3.6))
    for history in histories.values():
        style = ".-" if len(history) <= _MOST_DOTS else "-"
        ax.plot(np.arange(1, len(history) + 1), history, style)
    if any(histories):  # a lone fit has no name
        legend(ax, ax.lines[:], histories)
    if tol:
        ax.axhline(tol, color="0.4", linestyle="--", linewidth=1)
    ax.set(xlabel="iteration", ylabel="gradient norm", yscale="log")
    whole_number_ticks(ax)
    ax.grid(alpha=0.3)
    return figure


def stability(result: Any) -> Figure:
    """Draw each component's stability index, and how alike the estimates of all runs are.

    Estimates are grouped by component. A stable component is a solid square on the diagonal;
    shading off the diagonal shows which components the runs confuse.

    Parameters
    ----------
    result : object
        What `fastica_ext.stability` returns: ``index`` for each component, the ``similarity`` of
        each pair of estimates, and in ``labels`` each estimate's component. Of more than 2,048
        ``estimates``, the first runs' are drawn.

    Returns
    -------
    matplotlib.figure.Figure
    """
    index, labels = np.asarray(result.index), np.asarray(result.labels)
    k = len(index)
    figure, [[bars, matrix]] = grid(1, 2, (10.5, 4.4))
    _draw_index(bars, index)

    n_runs = max(_MOST_ESTIMATES // k, 2)
    if n_runs * k < len(labels):
        estimates = result.estimates[: n_runs * k]
        _draw_similarity(matrix, similarity(estimates, estimates), labels[: n_runs * k], k)
        matrix.set_title(f"Estimates of the first {n_runs} runs")
    else:
        _draw_similarity(matrix, np.asarray(result.similarity), labels, k)
        matrix.set_title("Estimates of all runs")
    return figure


def _draw_index(ax: Axes, index: Floats) -> None:
    ax.bar(range(len(index)), index, width=0.8 if len(index) <= _MOST_SPACED_BARS else 1)
    ax.set(title="Stability index", xlabel="component", ylim=(min(0, index.min()), 1))
    whole_number_ticks(ax)
    ax.spines[["top", "right"]].set_visible(False)


def _draw_similarity(ax: Axes, correlations: Array, labels: Array, k: int) -> None:
    """Draw the correlations between estimates, grouped by which of k components each belongs to."""
    order = np.argsort(labels, kind="stable")
    image = ax.imshow(correlations[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, label="|correlation|")

    counts = np.bincount(labels, minlength=k)
    middles = np.cumsum(counts) - (counts + 1) / 2
    marked = range(0, k, math.ceil(k / _MOST_TICKS))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(middles[marked], map(str, marked))
    ax.set(xlabel="component", ylabel="component")
