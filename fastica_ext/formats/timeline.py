"""Which model of a mixture holds when: as a file, as lines of the summary and as a picture."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._base.phrases import counted, listed
from ..mixtures import Mixture
from ..mixtures.timeline import Timeline
from .base import Findings, Format

FILE = "models_over_time.csv"
_STRIP_WIDTH = 64  # characters
_SHADES = " .:#"  # for a model that holds none, some, most and nearly all of a part of the time
_SHADE_BOUNDS = (0.02, 0.5, 0.9)


def added_to(findings: Findings, fit: Mixture, opened: Format, folder: Path | None) -> Findings:
    """Return the findings with the mixture's timeline, which is written if there is a folder."""
    fit = findings.attributes.get("fit", fit)  # a format may have put it into other units
    timeline = findings.attributes.get("timeline") or fit.timeline(opened.recording)
    if folder is not None:
        _write(folder / FILE, timeline, opened.rate)
    return replace(
        findings,
        files=findings.files if folder is None else [*findings.files, FILE],
        remarks=[*_described(timeline, fit), *findings.remarks],
        attributes={**findings.attributes, "timeline": timeline},
    )


def draw(ax: Any, timeline: Timeline, n_models: int, rate: float | None) -> None:
    """Draw a lane for each model on matplotlib's axes, filled where it holds."""
    for model in range(n_models):
        starts, stops = timeline.stretches(timeline.models == model).T / (rate or 1)
        bars = np.column_stack([starts, stops - starts])
        ax.broken_barh(bars, (model - 0.4, 0.8), color=f"C{model % 10}", linewidth=0.3)
    ax.set_yticks(range(n_models), [f"model {model + 1}" for model in range(n_models)])
    ax.set_xlim(0, timeline.edges[-1] / (rate or 1))
    ax.set_ylim(n_models - 0.5, -0.5)
    ax.set_xlabel("seconds" if rate else "samples")


def _write(path: Path, timeline: Timeline, rate: float | None) -> None:
    """Write a row for each stretch, with the models counted from 1 as in the summary."""
    starts, stops = timeline.edges[:-1], timeline.edges[1:]
    columns = {"start": starts, "stop": stops, "model": timeline.models + 1}
    if rate:
        columns |= {"start_seconds": starts / rate, "stop_seconds": stops / rate}
    with open(path, "wb") as file:
        table = np.column_stack(list(columns.values()))
        np.savetxt(file, table, "%.15g", ",", header=",".join(columns), comments="")


def _described(timeline: Timeline, fit: Mixture) -> list[str]:
    n_rows = int(timeline.edges[-1])
    shares = listed([f"{count / n_rows:.0%}" for count in timeline.counts(fit.n_models)])
    lines = [
        f"{counted(fit.n_models, 'model')}, for {shares} of the time, with "
        f"{counted(len(timeline.changes), 'change')}; judged in blocks of {fit.block:,} samples",
        f"Held-out log-likelihood of the fit: {fit.log_likelihood:.3f} (higher is better)",
    ]
    cuts = np.linspace(0, n_rows, _STRIP_WIDTH + 1)
    for model in range(fit.n_models):
        so_far = np.append(0, np.cumsum(np.diff(timeline.edges) * (timeline.models == model)))
        held = np.diff(np.interp(cuts, timeline.edges, so_far)) / np.diff(cuts)
        strip = "".join(_SHADES[shade] for shade in np.digitize(held, _SHADE_BOUNDS))
        lines.append(f"model {model + 1:<2} |{strip}|")
    return lines
