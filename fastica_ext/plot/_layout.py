"""Figures, panels and names, as every plot makes them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Text properties under which a user's name is drawn as it is, and never parsed as TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST = 40  # characters; a longer name would squeeze the picture out of the figure


def grid(rows: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Figure, Any]:
    """Return a figure of ``size`` inches and its ``[row, column]`` axes."""
    return plt.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained", **options)


def panels(data: Any) -> dict[str, Any]:
    """Return the entries of a dictionary, or anything else as one entry with no name."""
    if not isinstance(data, Mapping):
        return {"": data}
    if not data:
        raise ValueError("the dictionary is empty; give it at least one entry to draw")
    return {str(name): value for name, value in data.items()}


def shown(name: object) -> str:
    """Return a name as one printable line of bounded length; draw it with ``LITERAL``."""
    line = "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in str(name))
    half = _LONGEST // 2
    return line if len(line) <= _LONGEST else f"{line[: half - 1]}…{line[-half:]}"


def names(labels: Iterable[object] | None, count: int, most: int) -> list[str]:
    """Return a name for each of ``count`` signals, of which a plot has room for ``most``."""
    if count > most:
        raise ValueError(
            f"this plot has room for {most} signals, not {count:,}; pick some columns, "
            "or transpose the array if its rows are the signals"
        )
    if labels is None:
        labels = range(count)
    elif isinstance(labels, str):
        labels = [labels]
    found = [shown(label) for label in labels]
    if len(found) != count:
        raise ValueError(f"there are {len(found)} labels for {count} signals; give one each")
    return found


def colour(signal: int) -> str:
    """Return a signal's colour, which is the same in every plot."""
    return f"C{signal}"  # matplotlib goes round its colour cycle


def whole_number_ticks(axes: Axes) -> None:
    """Put the ticks of the x axis on whole numbers only."""
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def legend(axes: Axes, handles: Sequence[Artist], labels: Iterable[object]) -> None:
    """Add a legend of literal names."""
    # The names go in afterwards, since matplotlib may drop those that start with an underscore.
    box = axes.legend(handles, ["?"] * len(handles), frameon=False, fontsize="small")
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=shown(label), **LITERAL)
