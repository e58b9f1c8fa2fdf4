"""``report.html``: each source's map, trace and spectrum, in an ``mne.Report``."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.signal import welch
from tqdm import tqdm

from ..._base.types import Array, Floats, Paragraph
from ...mne.matrices import Linear
from .channels import has_position
from .marks import RawExcerpt

_TRACE_SECONDS = 10
_TOP_HERTZ = 80  # enough to show mains hum and muscle
_MAPPED = ("eeg", "mag", "grad")
_LEAST_FOR_A_MAP = 4  # sensors: MNE cannot interpolate between fewer


class Page(NamedTuple):
    """What the report shows."""

    title: str
    summary: Sequence[Paragraph]
    info: Any  # of the fitted channels
    fit: Linear
    excerpt: RawExcerpt
    marks: Sequence[str]

    def write(self, path: Path, progress: bool) -> None:
        """Draw each source, and write the page."""
        report = mne.Report(title=self.title, image_format="png")
        report.add_html("\n".join(map(_html, self.summary)), "Summary", tags=("summary",))
        panel = _Panel(self.info, self.fit.mixing, self.excerpt)
        marks = tqdm(self.marks, "drawing", delay=1, leave=False, disable=not progress)
        for source, mark in enumerate(marks):
            report.add_figure(
                panel.draw(source),
                f"Source {source + 1}" + (f": likely {mark}" if mark else ""),
                caption=f"source_{source + 1} in sources_raw.fif; ICA{source:03} in MNE",
                tags=(mark.replace(" ", "-") or "unmarked",),
            )
        report.save(path, open_browser=False)


def _html(paragraph: Paragraph) -> str:
    def cells(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

    if not isinstance(paragraph, Mapping):
        return f'<div class="mb-3">{cells("div", paragraph)}</div>'
    rows = [cells("td", row) for row in zip(*paragraph.values(), strict=True)]
    body = "".join(f"<tr>{row}</tr>" for row in [cells("th", paragraph), *rows])
    table = f'<table class="table table-sm">{body}</table>'
    return f'<details class="mb-3"><summary>All sources</summary>{table}</details>'


class _Panel:
    """One figure that is drawn again for each source, since making axes costs more than drawing."""

    def __init__(self, info: Any, mixing: Floats, excerpt: RawExcerpt) -> None:
        self.info, self.mixing, self.excerpt = info, mixing, excerpt
        self.rate = info["sfreq"]
        placed = (_placed(info, kind) for kind in _MAPPED)
        self.maps = [picks for picks in placed if len(picks) >= _LEAST_FOR_A_MAP]
        self.figure = Figure((8.4, 2.2), dpi=100)
        FigureCanvasAgg(self.figure)
        widths = [1.7] * len(self.maps) + [4.5, 2]
        self.figure.subplots_adjust(0.02 if self.maps else 0.07, 0.22, 0.98, 0.88, wspace=0.25)
        *self.heads, self.trace, self.spectrum = self.figure.subplots(
            1, len(widths), width_ratios=widths
        )
        self.trace.set(xlabel="seconds", title="a lively stretch, in deviations")
        self.spectrum.set(xlabel="Hz", title="spectrum, in dB")
        for ax in self.trace, self.spectrum:
            ax.plot([], linewidth=0.7)
            ax.title.set_size("medium")
            ax.margins(x=0)
            ax.locator_params(nbins=5)
            ax.ticklabel_format(useOffset=False)

    def draw(self, source: int) -> Array:
        """Return the picture of one source."""
        values, pattern = self.excerpt.sources[source], self.mixing[:, source]
        for ax, picks in zip(self.heads, self.maps, strict=True):
            ax.clear()
            info = mne.pick_info(self.info, picks)
            mne.viz.plot_topomap(pattern[picks], info, axes=ax, contours=0, res=48, show=False)
            ax.set_title(info.get_channel_types()[0], size="medium")
        shown = self._lively(values)
        hertz, power = welch(values, self.rate, nperseg=min(round(2 * self.rate), len(values)))
        band = (hertz > 0) & (hertz <= _TOP_HERTZ) & (hertz < self.rate / 2)
        with np.errstate(divide="ignore"):
            decibels = 10 * np.log10(power[band])
        for ax, x, y in (
            (self.trace, self.excerpt.times[shown], values[shown]),
            (self.spectrum, hertz[band], decibels),
        ):
            ax.lines[0].set_data(x, y)
            ax.relim()
            ax.autoscale_view()
        self.figure.canvas.draw()
        return np.array(self.figure.canvas.buffer_rgba())  # type: ignore[attr-defined]

    def _lively(self, values: Floats) -> slice:
        """Return a stretch with a higher peak than nine in ten: typical events, and no freak."""
        length = max(round(_TRACE_SECONDS * self.rate), 1)
        parts = [
            slice(at, min(at + length, stop))
            for start, stop in itertools.pairwise(self.excerpt.edges)
            for at in range(start, max(stop - length, start) + 1, length)
        ]
        return sorted(parts, key=lambda part: np.abs(values[part]).max())[len(parts) * 9 // 10]


def _placed(info: Any, kind: str) -> Array:
    """Return the channels of this type that a map can show: one for each known place."""
    picks = np.array(
        [i for i in mne.channel_indices_by_type(info)[kind] if has_position(info["chs"][i])], int
    )
    if kind == "grad":  # MNE draws pairs, and only where there is nothing better
        return picks[:0] if "mag" in info.get_channel_types() else picks
    places = np.reshape([info["chs"][i]["loc"][:3] for i in picks], (-1, 3))
    return picks[np.sort(np.unique(places.round(5), axis=0, return_index=True)[1])]
