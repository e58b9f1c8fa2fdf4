"""``report.html``: what was removed, and each source's map, trace and spectrum."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from tqdm import tqdm

from ..._base.types import Array, Paragraph
from ...mne.matrices import Linear
from ..page import as_html
from .channels import placed
from .comparison import Comparison
from .excerpt import RawExcerpt
from .marks import Labels

_MAPPED = ("eeg", "mag", "grad")
_LEAST_FOR_A_MAP = 4  # sensors: MNE cannot interpolate between fewer


class Page(NamedTuple):
    """What the report shows."""

    title: str
    summary: Sequence[Paragraph]
    info: Any  # of the fitted channels
    fit: Linear
    excerpt: RawExcerpt
    labels: Labels
    runs: Mapping[str, range]  # the samples of each in the joined recording
    removed: list[int] | None  # None if the recording was only separated

    def write(self, path: Path, progress: bool) -> None:
        """Draw what was removed and each source, and write the page."""
        report = begun(self.title, self.summary)
        if self.removed:
            self._add_comparison(report, self.removed)
        self.add_sources(report, progress)
        report.save(path, open_browser=False)

    def add_sources(self, report: Any, progress: bool, section: str | None = None) -> None:
        """Draw each source."""
        panel = _Panel(self.info, self.fit, self.excerpt)
        # What was removed comes first, since that is what has to be checked.
        first = self.removed or []
        order = sorted(range(len(self.labels.marks)), key=lambda source: source not in first)
        for source in tqdm(order, "drawing", delay=1, leave=False, disable=not progress):
            mark = self.labels.marks[source]
            named = "" if self.removed is not None else f"source_{source + 1} among the sources; "
            report.add_figure(
                panel.draw(source),
                self._heading(source),
                caption=f"{named}ICA{source:03} in MNE",
                tags=(mark.replace(" ", "-") or "unmarked",),
                section=section,
            )

    def _add_comparison(self, report: Any, removed: list[int]) -> None:
        comparison = Comparison(self.fit, self.excerpt, removed)
        figures = [("Spectra before and after", comparison.spectra())]
        for name, figure in comparison.stretches(self.runs):
            figures.append((f"Before and after: {_plain(name)}", figure))
        for title, figure in figures:
            caption = "Both are filtered as for the fit. The files are written unfiltered."
            report.add_figure(pixels(figure), title, caption=caption, tags=("comparison",))

    def _heading(self, source: int) -> str:
        heading = f"Source {source + 1}"
        if mark := self.labels.marks[source]:
            heading += (
                f": removed as {mark}" if source in (self.removed or ()) else f": likely {mark}"
            )
        return f"{heading} ({self.labels.guess(source)})" if self.labels.classes else heading


def begun(title: str, summary: Sequence[Paragraph]) -> Any:
    """Return MNE's report, with the summary at its head."""
    report = mne.Report(title=title, image_format="png")
    report.add_html("\n".join(map(as_html, summary)), "Summary", tags=("summary",))
    return report


def _plain(name: str) -> str:
    """Return a name that can stand in a heading, which MNE also puts into attributes as it is."""
    return re.sub(r"[^\w .,+-]", "_", name)


def pixels(figure: Figure) -> Array:
    """Return a figure as a picture, which MNE's report takes as it is."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    return np.array(canvas.buffer_rgba())  # type: ignore[no-untyped-call]


class _Panel:
    """One figure that is drawn again for each source, since making axes costs more than drawing."""

    def __init__(self, info: Any, fit: Linear, excerpt: RawExcerpt) -> None:
        heard = np.flatnonzero(np.isin(fit.names, fit.heard()))  # a flat channel would be a hole
        self.info = mne.pick_info(info, heard)
        self.mixing, self.excerpt = fit.mixing[heard], excerpt
        by_kind = (placed(self.info, kind) for kind in _MAPPED)
        self.maps = [picks for picks in by_kind if len(picks) >= _LEAST_FOR_A_MAP]
        self.figure = Figure((8.4, 2.2), dpi=100)
        widths = [1.7] * len(self.maps) + [4.5, 2]
        self.figure.subplots_adjust(0.02 if self.maps else 0.07, 0.22, 0.98, 0.88, wspace=0.25)
        *self.heads, self.trace, self.spectrum = self.figure.subplots(
            1, len(widths), width_ratios=widths
        )
        for ax, title, unit in (
            (self.trace, "an active stretch, in standard deviations", "seconds"),
            (self.spectrum, "spectrum, in dB", "Hz"),
        ):
            # Text at fixed places, or matplotlib measures every tick again for each source.
            ax.set_title(title, size="medium", y=1)
            ax.set_xlabel(unit)
            ax.xaxis.set_label_coords(0.5, -0.19)
            ax.yaxis.set_label_coords(0, 0.5)
            ax.plot([], linewidth=0.7)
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
            ax.set_title(info.get_channel_types()[0], size="medium", y=1)
        shown = self.excerpt.lively(values)
        assert shown is not None
        hertz, power = self.excerpt.spectrum(values)
        with np.errstate(divide="ignore"):
            decibels = 10 * np.log10(power)
        for ax, x, y in (
            (self.trace, self.excerpt.seconds(shown), values[shown]),
            (self.spectrum, hertz, decibels),
        ):
            ax.lines[0].set_data(x, y)
            ax.relim()
            ax.autoscale_view()
        return pixels(self.figure)
