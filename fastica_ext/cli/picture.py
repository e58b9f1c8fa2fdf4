"""The command's picture of mixtures and sources."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import plot
from .._base.files import atomic
from .._separate import Result
from ..plot._layout import LITERAL

_FORMATS = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")


def check_format(path: Path) -> None:
    """Refuse a name whose ending is no kind of picture."""
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"{path} does not name a kind of picture; end it in .png, .pdf or .svg")


def draw(
    path: Path, inputs: Any, result: Result, truth: Any = None, names: Sequence[str] = ()
) -> None:
    """Write a picture of the mixtures and the sources found, whole or not at all."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")  # no window, whatever the user's settings ask for
    mixtures, sources, channels, titles = result.traces()
    mixtures = inputs if mixtures is None else mixtures
    figure = plot.compare(mixtures, sources, truth, rate=result.rate, labels=channels or None)
    if names:
        figure.axes[1].set_yticklabels(names)
    if titles:
        lanes = figure.axes[-1]
        columns = [label.get_text() for label in lanes.get_yticklabels()]
        lanes.set_yticklabels([column and titles[int(column)] for column in columns], **LITERAL)
    try:
        with atomic(path) as partial:
            figure.savefig(partial, format=path.suffix[1:].lower())
    finally:
        pyplot.close(figure)
