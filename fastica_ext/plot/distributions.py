"""How values are spread: alone, in pairs, and under each prior."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._base.columns import as_columns
from .._base.types import Floats
from ..contrasts import Contrast
from ..contrasts import get as get_contrast
from ..solvers.densities import Densities
from ._layout import LITERAL, colour, grid, legend, names, panels, shown

_ACROSS = 6  # histograms in a row
_DOTS = 4000  # in one scatter plot; more only make it solid
_NUMBERED = 8  # the widest covariance matrix whose entries are written out
_NEGLIGIBLE = 0.005  # a correlation under this is written as 0
_DARK = 0.6  # of the largest entry: from here on a cell needs white text
_MOST_TICKS = 32
_MOST_UPRIGHT = 16  # names of up to two characters that fit side by side

# The signals that each kind of plot has room for.
_MOST_HISTOGRAMS = 128
_MOST_SCATTERED = 16
_MOST_IN_A_MATRIX = 4096


class _Panel(NamedTuple):
    title: str
    signals: Floats
    names: list[str]


def _read(X: Any, labels: Collection[object] | None, most: int) -> list[_Panel]:
    found = []
    for title, values in panels(X).items():
        signals = as_columns(values, title or "X")
        found.append(_Panel(shown(title), signals, names(labels, signals.shape[1], most)))
    return found


def _widest(groups: list[_Panel]) -> int:
    return max(len(group.names) for group in groups)


def _histogram(ax: Axes, x: Floats, bins: int, signal: int) -> Floats:
    """Draw the density of all of x, and return the edges of its bins."""
    density, edges = np.histogram(x, bins, density=True)
    ax.stairs(density, edges, fill=True, color=colour(signal), alpha=0.7)
    return edges


def histograms(
    X: Any,
    prior: str | Contrast | Densities | None = None,
    *,
    bins: int = 60,
    log: bool = False,
    labels: Collection[object] | None = None,
) -> Figure:
    """Draw the density of each signal, optionally under a prior.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_signals), or a dictionary of them
        Up to 128 signals each.
    prior : str, Contrast or Densities, optional
        A contrast's density is drawn over each histogram, at that signal's mean and variance. An
        adaptive fit's ``densities`` are drawn over its sources as they are.
    bins : int
        The number of bars, which span the whole range of the signal.
    log : bool
        Whether densities are on a logarithmic axis, which shows the tails.
    labels : sequence of str, optional
        A name for each signal; by default its column number.

    Returns
    -------
    matplotlib.figure.Figure
    """
    groups = _read(X, labels, _MOST_HISTOGRAMS)
    counts = [len(group.names) for group in groups]
    name, density = ("", None) if prior is None else _density(prior, counts)
    across = min(max(counts), _ACROSS)
    heights = [math.ceil(count / across) for count in counts]
    size = (max(2.1 * across, 4), 1.7 * sum(heights) + 0.3)
    figure = plt.figure(figsize=size, layout="constrained")
    cells = figure.add_gridspec(sum(heights), across)
    for row, (title, signals, tags) in zip(np.cumsum([0, *heights]), groups, strict=False):
        for i, tag in enumerate(tags):
            ax = figure.add_subplot(cells[row * across + i])
            x = np.ascontiguousarray(signals[:, i])
            edges = _histogram(ax, x, bins, i)
            if log:
                ax.set_yscale("log")
                ax.set_ylim(bottom=0.5 / (len(x) * (edges[1] - edges[0])))  # half a sample
            else:
                ax.set_yticks([])
            if density and np.ptp(x):
                a = np.linspace(edges[0], edges[-1], 400)
                curve = ax.plot(a, density(i, x, a), "k", linewidth=1, scaley=not log)
                if row == i == 0:
                    legend(ax, curve, [name])
            if i == 0:
                ax.set_ylabel(title, **LITERAL)
            ax.set_title(tag, fontsize="medium", **LITERAL)
            ax.spines[["top", "right"]].set_visible(False)
    return figure


def _density(
    prior: str | Contrast | Densities, counts: list[int]
) -> tuple[str, Callable[[int, Floats, Floats], Floats]]:
    """Return the prior's name, and its density at a for signal i, whose values are x."""
    if isinstance(prior, Densities):
        if set(counts) != {len(prior.scale)}:
            raise ValueError(f"there are {len(prior.scale)} densities; give the fit's own sources")
        return "learned", lambda i, x, a: prior.pdf(a[:, None])[:, i]
    model = get_contrast(prior)
    variance = model.variance
    if model.normalizer is None or variance is None:
        raise ValueError(
            f"the {model.name} contrast has no density to draw; "
            "name another, or give a Contrast its normalizer and variance"
        )

    def density(i: int, x: Floats, a: Floats) -> Floats:
        scale = np.sqrt(variance) / x.std()
        return scale * model.pdf(scale * (a - x.mean()))

    return model.name, density


def scatter_matrix(X: Any, *, labels: Collection[object] | None = None) -> Figure:
    """Draw each pair of signals against each other, with histograms on the diagonal.

    Independent signals fill an upright box or cross, mixtures a sheared one, and whitened mixtures
    a rotated one. Of a long recording, 4,000 random samples and each signal's extremes are drawn.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_signals), or a dictionary of them
        Up to 16 signals each.
    labels : sequence of str, optional
        A name for each signal; by default its column number.

    Returns
    -------
    matplotlib.figure.Figure
    """
    groups = _read(X, labels, _MOST_SCATTERED)
    side = np.clip(0.85 * _widest(groups), 4, 12)
    figure = plt.figure(figsize=(side * len(groups), side))
    parts = figure.subfigures(1, len(groups), squeeze=False)[0]
    for part, (title, signals, tags) in zip(parts, groups, strict=True):
        n, k = signals.shape
        rows = np.random.default_rng(0).choice(n, min(n, _DOTS), replace=False)
        extremes = [signals.argmin(axis=0), signals.argmax(axis=0)]
        dots = signals[np.union1d(rows, extremes)]
        cells = part.add_gridspec(k, k, left=0.1, right=0.97, top=0.92, hspace=0.08, wspace=0.08)
        part.suptitle(title, **LITERAL)
        for j, i in itertools.combinations_with_replacement(range(k), 2):
            ax = part.add_subplot(cells[i, j], xticks=[], yticks=[])
            if i == j:
                _histogram(ax, signals[:, i], 40, i)
            else:
                ax.plot(dots[:, j], dots[:, i], ".", color="0.2", markersize=2, markeredgewidth=0)
            if j == 0:
                ax.set_ylabel(tags[i], **LITERAL)
            if i == k - 1:
                ax.set_xlabel(tags[j], **LITERAL)
    return figure


def covariance(X: Any, *, labels: Collection[object] | None = None) -> Figure:
    """Draw the covariance matrix of signals: red is positive, white zero and blue negative.

    Parameters
    ----------
    X : array_like of shape (n_samples, n_signals), or a dictionary of them
        Up to 4,096 signals each.
    labels : sequence of str, optional
        A name for each signal; by default its column number. Past 32, only some are shown.

    Returns
    -------
    matplotlib.figure.Figure
    """
    groups = _read(X, labels, _MOST_IN_A_MATRIX)
    side = np.clip(0.55 * _widest(groups), 3.4, 6)
    figure, axes = grid(1, len(groups), ((side + 0.7) * len(groups), side))
    for ax, (title, signals, tags) in zip(axes[0], groups, strict=True):
        k = len(tags)
        C = np.atleast_2d(np.cov(signals, rowvar=False, bias=True))
        peak = C.max() or 1.0
        figure.colorbar(ax.imshow(C, cmap="RdBu_r", vmin=-peak, vmax=peak), shrink=0.8)
        step = math.ceil(k / _MOST_TICKS)
        upright = k <= _MOST_UPRIGHT and max(map(len, tags)) <= 2
        ax.set_xticks(range(0, k, step), tags[::step], rotation=0 if upright else 90, **LITERAL)
        ax.set_yticks(range(0, k, step), tags[::step], **LITERAL)
        ax.set_title(title, **LITERAL)
        if k <= _NUMBERED:
            _write_entries(ax, C)
    return figure


def _write_entries(ax: Axes, C: Floats) -> None:
    """Write each entry of a covariance matrix in its cell."""
    for (i, j), entry in np.ndenumerate(C):
        is_negligible = abs(entry) <= _NEGLIGIBLE * np.sqrt(C[i, i] * C[j, j])
        text = "0" if is_negligible else f"{entry:.2g}"
        ink = "white" if abs(entry) > _DARK * C.max() else "black"
        ax.text(j, i, text, ha="center", va="center", color=ink, fontsize="x-small")


def activations(contrasts: Any = ("logcosh", "bimodal", "cube", "student")) -> Figure:
    """Draw activations φ(a) and their priors p(a), the latter also on a logarithmic axis.

    Parameters
    ----------
    contrasts : sequence or dictionary of str, callable or Contrast
        What `fastica_ext.ica` takes as ``contrast``. One with no ``normalizer``, such as ``"exp"``
        or a bare callable, is drawn in the first panel alone.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if isinstance(contrasts, Mapping):
        named = [(name, get_contrast(each)) for name, each in panels(contrasts).items()]
    else:
        if not isinstance(contrasts, list | tuple):
            contrasts = [contrasts]
        named = [(contrast.name, contrast) for contrast in map(get_contrast, contrasts)]
    figure, [[phi, density, tails]] = grid(1, 3, (11, 3.3))
    a = np.linspace(-5, 5, 501)
    for i, (_, contrast) in enumerate(named):
        phi.plot(a, contrast.phi(a), color=colour(i))
        if contrast.normalizer is not None:
            for ax in (density, tails):
                ax.plot(a, contrast.pdf(a), color=colour(i))
    legend(phi, phi.lines[:], [name for name, _ in named])
    phi.set(title="Activation φ(a)", ylim=(-3, 3))
    density.set(title="Prior p(a)", ylim=(0, None))
    tails.set(title="Tails of the prior", yscale="log", ylim=(1e-5, 1))
    for ax in figure.axes:
        ax.set(xlabel="a", xlim=(-5, 5))
        ax.grid(alpha=0.3)
    return figure
