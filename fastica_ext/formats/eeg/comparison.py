"""The report's pictures of a recording before and after it is cleaned."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from matplotlib.figure import Figure

from ..._base.types import Array, Floats
from ...mne.matrices import Linear
from .excerpt import RawExcerpt

_COLOURS = {"before": "#d55e00", "after": "#1a1a1a"}
_UNITS = {"mag": (1e15, "fT"), "grad": (1e13, "fT/cm")}
_MICROVOLTS = 1e6, "µV"
_MOST_TRACES = 16
_SPACING = 8  # deviations of a typical cleaned channel, between two traces
_WIDTH = 9.0  # inches


class Comparison:
    """An excerpt's channels of one type, with and without some sources."""

    def __init__(self, fit: Linear, excerpt: RawExcerpt, removed: list[int]) -> None:
        self.excerpt = excerpt
        heard = fit.heard()
        kinds = excerpt.raw.get_channel_types(heard)
        kind = "eeg" if "eeg" in kinds else kinds[0]
        self.names = [name for name, own in zip(heard, kinds, strict=True) if own == kind]
        # From the front of the head to the back, where the positions are known.
        forwards = {ch["ch_name"]: np.nan_to_num(ch["loc"][1]) for ch in excerpt.raw.info["chs"]}
        self.names.sort(key=lambda name: -forwards[name])

        scale, self.unit = _UNITS.get(kind, _MICROVOLTS)
        mixing = fit.mixing[[fit.names.index(name) for name in self.names]][:, removed]
        before = excerpt.raw.get_data(self.names)
        before -= before.mean(axis=1, keepdims=True)
        before = scale * before.astype(np.float32)
        self.change = (scale * mixing @ excerpt.sources[removed]).astype(np.float32)
        self.versions = {"before": before, "after": before - self.change}

    def spectra(self) -> Figure:
        """Draw the mean spectrum, and those of the most and the least changed channel."""
        figure = Figure((_WIDTH, 2.8), layout="constrained")
        axes = figure.subplots(1, 3, sharey=True)
        changes = self.change.var(axis=1)
        shares = changes / (changes + self.versions["before"].var(axis=1))
        most, least = shares.argmax(), shares.argmin()
        panels = {
            f"mean of {len(self.names)} channels": slice(None),
            f"most changed: {self.names[most]}": slice(most, most + 1),
            f"least changed: {self.names[least]}": slice(least, least + 1),
        }
        for version, data in self.versions.items():
            hertz, power = self.excerpt.spectrum(data)
            for ax, rows in zip(axes, panels.values(), strict=True):
                ax.semilogy(hertz, power[rows].mean(axis=0), _COLOURS[version], lw=1, label=version)
        for ax, title in zip(axes, panels, strict=True):
            ax.set_title(title, size="medium", parse_math=False)
            ax.set(xlabel="Hz", xmargin=0)
        axes[0].set_ylabel(f"({self.unit})² / Hz" if "/" in self.unit else f"{self.unit}² / Hz")
        axes[0].legend(frameon=False)
        return figure

    def stretches(self, runs: Mapping[str, range]) -> Iterator[tuple[str, Figure]]:
        """Yield for each run in the excerpt a stretch in which much was removed."""
        sizes = np.sqrt(np.mean(self.change**2, axis=0))
        for name, samples in runs.items():
            if shown := self.excerpt.lively(sizes, samples):
                yield name, self._traces(shown, samples.start)

    def _traces(self, shown: slice, first: int) -> Figure:
        rows = np.unique(np.linspace(0, len(self.names) - 1, _MOST_TRACES).round().astype(int))
        spacing = _round(_SPACING * np.median(self.versions["after"][rows, shown].std(axis=1)))
        levels: Array = -spacing * np.arange(len(rows))
        figure = Figure((_WIDTH, 1.4 + 0.26 * len(rows)), layout="constrained")
        axes = figure.subplots(1, 2, sharex=True, sharey=True)
        for ax, (version, data) in zip(axes, self.versions.items(), strict=True):
            traces: Floats = data[rows, shown].T + levels
            ax.plot(self.excerpt.seconds(shown, first), traces, _COLOURS[version], lw=0.5)
            ax.set_title(version, size="medium")
            ax.set(xlabel="seconds", xmargin=0, ymargin=0.02)
            ax.ticklabel_format(axis="x", useOffset=False)
        axes[0].set_yticks(levels, [self.names[row] for row in rows], parse_math=False)
        axes[0].set_ylabel(f"{spacing:g} {self.unit} between channels")
        return figure


def _round(value: float) -> float:
    """Round to one significant digit."""
    return float(f"{value:.1g}")
