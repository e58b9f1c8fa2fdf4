"""How a fit went, and how far it can be trusted."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ._layout import grid, legend, panels

_MOST_ESTIMATES = 2048  # more than the picture has pixels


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
        ax.plot(np.arange(1, len(history) + 1), history, ".-" if len(history) <= 100 else "-")
    if any(histories):
        legend(ax, ax.lines[:], histories)
    if tol:
        ax.axhline(tol, color="0.4", linestyle="--", linewidth=1)
    ax.set(xlabel="iteration", ylabel="gradient norm", yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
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
    index = np.asarray(result.index)
    k, labels = len(index), np.asarray(result.labels)
    if (shown := max(_MOST_ESTIMATES // k, 2) * k) < len(labels):
        labels, rows = labels[:shown], result.estimates[:shown]
        similarity, title = np.abs(rows @ rows.T), f"Estimates of the first {shown // k} runs"
    else:
        similarity, title = np.asarray(result.similarity), "Estimates of all runs"
    order = np.argsort(labels, kind="stable")
    figure, [[bars, matrix]] = grid(1, 2, (10.5, 4.4))
    bars.bar(range(k), index, width=0.8 if k <= 64 else 1)
    bars.set(title="Stability index", xlabel="component", ylim=(min(0, index.min()), 1))
    bars.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    bars.spines[["top", "right"]].set_visible(False)

    grouped = similarity[np.ix_(order, order)]
    figure.colorbar(matrix.imshow(grouped, cmap="Blues", vmin=0, vmax=1), label="|correlation|")
    counts, marked = np.bincount(labels, minlength=k), slice(None, None, -(-k // 12))
    middles = np.cumsum(counts) - (counts + 1) / 2
    for axis in (matrix.xaxis, matrix.yaxis):
        axis.set_ticks(middles[marked], map(str, range(k)[marked]))
    matrix.set(title=title, xlabel="component", ylabel="component")
    return figure
