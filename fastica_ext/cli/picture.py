"""The command's picture of mixtures and sources."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import plot
from .._base.files import atomic
from ..formats import Format, timeline
from ..plot._layout import LITERAL
from ..recordings.subset import FirstChannels
from ..separation import Separation

_MOST_LANES = 64
_FORMATS = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")


def check_format(path: Path) -> None:
    """Refuse a name whose ending is no kind of picture."""
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"{path} does not name a kind of picture; end it in .png, .pdf or .svg")


def draw(
    path: Path, opened: Format, result: Separation, truth: Any = None, names: Sequence[str] = ()
) -> None:
    """Write a picture of the first mixtures and sources, whole or not at all."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")  # no window, whatever the user's settings ask for
    mixtures, sources = opened.recording, result.sources
    if mixtures.shape[1] > _MOST_LANES:
        mixtures = FirstChannels(mixtures, _MOST_LANES)
    if sources.shape[1] > _MOST_LANES:
        sources = sources[:, :_MOST_LANES]
    channels = opened.channel_names()[:_MOST_LANES]
    titles = [file.name for file in result.paths if file.suffix == ".wav"]
    titles = titles or [f"source_{number + 1}" for number in range(sources.shape[1])]
    figure = plot.compare(mixtures, sources, truth, rate=result.rate, labels=channels)
    if names:
        figure.axes[1].set_yticklabels(names)
    lanes = figure.axes[-1]
    columns = [label.get_text() for label in lanes.get_yticklabels()]
    lanes.set_yticklabels([column and titles[int(column)] for column in columns], **LITERAL)
    if result.timeline is not None:
        strip = lanes.inset_axes((0, -0.4, 1, 0.18))
        timeline.draw(strip, result.timeline, result.fit.n_models, result.rate)
        strip.xaxis.set_visible(False)  # it is that of the sources above
    try:
        with atomic(path) as partial:
            # Given a file, Pillow's encoders do not notice if their last write is cut short.
            picture = io.BytesIO()
            figure.savefig(picture, format=path.suffix[1:].lower())
            partial.write_bytes(picture.getvalue())
    finally:
        pyplot.close(figure)
