"""``report.html``: each source's map, time course and spectrum, in a page that needs no other."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats, Paragraph
from ..page import as_html
from .scan import Scan
from .slices import Slice, Slicer, threshold

_MOST_RUNS = 6  # whose time courses are drawn; the spectrum is that of all
_LONE_SIDE, _PEAK_SIDE, _AXIAL_SIDE = 380, 190, 130  # pixels, for the largest slice of a row
_LANE = 44  # pixels, for one time course
_LEAST_HEIGHT = 110
_MARGIN, _AXIS_HEIGHT = 14, 36
_MOST_TICKS = 7

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1120px; margin: 2em auto; color: #222;
  padding: 0 1em; overflow-wrap: anywhere }
section { border-top: 1px solid #ccc; margin-top: 1.5em; break-inside: avoid }
h2 { font-size: 1.15em } h2 small { font-weight: normal; color: #555; margin-left: 1em }
nav a { display: inline-block; min-width: 2em } .mb-3 { margin-bottom: 1em }
td, th { text-align: right; padding: 0 0.8em }
.row { display: flex; flex-wrap: wrap; gap: 0 12px; align-items: flex-end }
.slices { background: #000; color: #ddd; font-size: 12px; padding: 8px; justify-content: center }
figure { margin: 0; text-align: center } img { image-rendering: pixelated }
svg { max-width: 100%; height: auto; font-size: 12px; margin-top: 8px }
polyline { fill: none; stroke: #1f5fa8; stroke-width: 1.1 } line { stroke: #ddd }
text { fill: #444 } .name { paint-order: stroke; stroke: #fff; stroke-width: 3 }
"""


class Report(NamedTuple):
    """What the page shows."""

    scan: Scan  # lies under the maps
    mask: Array
    maps: Array  # [voxel, source]
    names: list[str]  # of the runs
    timecourses: list[Floats]
    rates: list[float | None]

    def write(self, path: Path, summary: Sequence[Paragraph]) -> None:
        """Draw each source, and write the page."""
        slicer = Slicer(self.scan, self.mask)
        table = next(part for part in summary if isinstance(part, dict))
        numbers = range(1, self.maps.shape[1] + 1)
        links = " ".join(f'<a href="#source_{number}">{number}</a>' for number in numbers)
        shown = f" The first {_MOST_RUNS} runs are drawn." if len(self.names) > _MOST_RUNS else ""
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>Independent components</title><style>{_STYLE}</style>",
            "<h1>Independent components</h1>",
            *map(as_html, summary),
            "<p>Maps show positive z in red to yellow, and negative z in blue, "
            "over the first volume. The right of the head is on the right. Spectra are the mean "
            f"of all runs.{shown}</p><nav>Source {links}</nav>",
            *(self._section(number - 1, slicer, table) for number in numbers),
        ]
        path.write_text("\n".join(parts), "utf-8", "replace")

    def _section(self, source: int, slicer: Slicer, table: dict[str, list[str]]) -> str:
        facts = "; ".join(f"{name} {cells[source]}" for name, cells in list(table.items())[1:])
        facts += f"; drawn from |z| = {threshold(self.maps[:, source]):.2g}"
        at_peak, axial = slicer.through_peak(self.maps[:, source])
        rows = [_row(at_peak, _LONE_SIDE)]
        if axial:
            rows = [_row(at_peak, _PEAK_SIDE), _row(axial, _AXIAL_SIDE)]
        return (
            f'<section id="source_{source + 1}">'
            f"<h2>Source {source + 1}<small>{html.escape(facts)}</small></h2>"
            f"{''.join(rows)}"
            f'<div class="row">{self._charts(source)}</div></section>'
        )

    def _charts(self, source: int) -> str:
        """Return the time courses, and beside them their spectrum."""
        is_timed = all(self.rates)
        rates = [rate if rate and is_timed else 1.0 for rate in self.rates]
        courses = [timecourses[:, source] for timecourses in self.timecourses]
        lanes = [
            _Line(name if len(courses) > 1 else "", np.arange(len(course)) / rate, course)
            for name, course, rate in zip(self.names[:_MOST_RUNS], courses, rates, strict=False)
        ]
        height = max(_LANE * len(lanes), _LEAST_HEIGHT)
        time, frequency = ("seconds", "Hz") if is_timed else ("volumes", "cycles a volume")
        traces = _chart(lanes, f"time course ({time})", 740, height)
        return traces + _chart([_spectrum(courses, rates)], f"spectrum ({frequency})", 360, height)


class _Line(NamedTuple):
    name: str
    x: Array  # from zero
    y: Floats


def _spectrum(courses: list[Floats], rates: list[float]) -> _Line:
    """Return the mean periodogram of runs, which may differ in length and rate."""
    hertz = np.fft.rfftfreq(max(map(len, courses)), 1 / max(rates))
    power = np.zeros(len(hertz))
    for course, rate in zip(courses, rates, strict=True):
        density = np.abs(np.fft.rfft(course)) ** 2 / (len(course) * rate)
        power += np.interp(hertz, np.fft.rfftfreq(len(course), 1 / rate), density, right=0)
    return _Line("", hertz, power / len(courses))


def _row(slices: list[Slice], pixels: int) -> str:
    scale = pixels / max(max(each.width, each.height) for each in slices)
    figures = "".join(
        f'<figure><img alt="map at {each.caption}" width="{each.width * scale:.0f}" '
        f'height="{each.height * scale:.0f}" src="data:image/png;base64,{each.png}">'
        f"<figcaption>{each.caption}</figcaption></figure>"
        for each in slices
    )
    return f'<div class="row slices">{figures}</div>'


def _chart(lines: list[_Line], title: str, width: int, height: int) -> str:
    """Return lines one above another and on one scale, over an axis."""
    end = max(line.x[-1] for line in lines)
    low, high = min(line.y.min() for line in lines), max(line.y.max() for line in lines)
    lane = height / len(lines)
    per_x, per_y = (width - 2 * _MARGIN) / end, (lane - 2) / ((high - low) or 1)

    parts = []
    for tick in _ticks(end):
        x = f"{_MARGIN + tick * per_x:.1f}"
        parts.append(f'<line x1="{x}" x2="{x}" y2="{height}"/>')
        parts.append(f'<text x="{x}" y="{height + 14}" text-anchor="middle">{tick:g}</text>')
    for place, line in enumerate(lines):
        xs, ys = _MARGIN + line.x * per_x, place * lane + 1 + (high - line.y) * per_y
        points = " ".join(map("{:.1f},{:.1f}".format, xs.tolist(), ys.tolist()))
        parts.append(f'<polyline points="{points}"/>')
        name = html.escape(line.name)
        parts.append(f'<text class="name" x="{_MARGIN}" y="{place * lane + 10:.0f}">{name}</text>')
    parts.append(f'<text x="{width // 2}" y="{height + 31}" text-anchor="middle">{title}</text>')
    box = f"0 0 {width} {height + _AXIS_HEIGHT}"
    return f'<svg role="img" width="{width}" viewBox="{box}">{"".join(parts)}</svg>'


def _ticks(end: float) -> Floats:
    """Return round numbers from zero to ``end``."""
    decade = 10.0 ** math.floor(math.log10(end / _MOST_TICKS))
    step = next(size * decade for size in (1, 2, 5, 10) if size * decade * _MOST_TICKS >= end)
    return step * np.arange(int(end / step) + 1.0)
