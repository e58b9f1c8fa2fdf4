"""Rewrite the tables and the chart in docs/performance.md from the last saved run.

A table that the run does not hold stays as it is. Each names the run that it comes from.
"""

import json
import re
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

ROOT = Path(__file__).resolve().parents[1]
PAGE, CHART = ROOT / "docs" / "performance.md", ROOT / "docs" / "images" / "speed.png"
START, END = "<!-- made by bench/report.py -->", "<!-- end -->"


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def ratio(row):
    return row["peer_seconds"] / row["seconds"]


def both(row, key, form):
    return " / ".join(format(row[name], form) for name in (key, f"peer_{key}") if name in row)


def speed_up(row):
    if "peer_seconds" not in row:
        return ""
    return f"{ratio(row):.{2 if ratio(row) < 3 else 1}f}×"


COLUMNS = {
    "case": lambda row: row["case"],
    "time": lambda row: duration(row["seconds"]),
    "peer": lambda row: f"{row['peer']}, {duration(row['peer_seconds'])}" if "peer" in row else "",
    "speed-up": speed_up,
    "objective": lambda row: both(row, "objective", ".4f"),
    "gradient": lambda row: both(row, "gradient", ".0e"),
    "MB": lambda row: both(row, "megabytes", ",.1f"),
    "note": lambda row: row.get("note", ""),
}


def table(rows):
    columns = {name: cell for name, cell in COLUMNS.items() if any(map(cell, rows))}
    lines = [columns, ["---"] * len(columns), *([c(row) for c in columns.values()] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def chart(groups):
    figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    cases = [row["case"] for row in groups["Real data in float32"]]
    for dtype, offset in ("float32", -0.2), ("float64", 0.2):
        rows = groups[f"Real data in {dtype}"]
        places = [cases.index(row["case"]) + offset for row in rows]
        bars = axes.barh(places, list(map(ratio, rows)), 0.4, label=dtype)
        axes.bar_label(bars, fmt="%.1f×", padding=2, fontsize=8)
    axes.set_yticks(range(len(cases)), cases)
    axes.set(xlabel="times faster than scikit-learn, default call against default call")
    axes.invert_yaxis()
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=100)


def section(title, rows, run):
    cpu = run["machine_info"]["cpu"]
    origin = (
        f"At commit {run['commit_info']['id'][:7]}, on {cpu['count']} cores of an "
        f"{cpu['brand_raw']} (family {cpu['family']}), with {run['machine_info']['software']}."
    )
    if title.startswith("Real"):
        origin = f"The geometric mean is {geometric_mean(map(ratio, rows)):.1f}×. {origin}"
    return f"{table(rows)}\n\n{origin}"


def main(*paths):
    """Take the given runs, of which later ones overrule earlier ones, or else the last."""
    saved = ROOT.glob(".benchmarks/*/*.json")
    groups, runs = {}, {}
    for path in paths or [max(saved, key=lambda path: path.stat().st_mtime)]:
        run, own = json.loads(Path(path).read_text("utf-8")), {}
        for entry in run["benchmarks"]:
            if "case" in entry["extra_info"]:
                row = {"seconds": entry["stats"]["min"], **entry["extra_info"]}
                own.setdefault(entry["group"], []).append(row)
        groups |= own
        runs |= dict.fromkeys(own, run)
    before, _, rest = PAGE.read_text("utf-8").partition(START)
    tables, _, after = rest.partition(END)
    sections = dict(re.findall(r"### (.*?)\n\n(.*?)\n\n(?=### |\Z)", tables, flags=re.S))
    sections.update({title: section(title, rows, runs[title]) for title, rows in groups.items()})
    titles = sorted(sections, key=lambda title: (not title.startswith("Real"), title))
    parts = [f"### {title}\n\n{sections[title]}" for title in titles]
    PAGE.write_text(before + "\n\n".join([START, *parts, END]) + after, "utf-8")
    if "Real data in float32" in groups and "Real data in float64" in groups:
        chart(groups)


if __name__ == "__main__":
    main(*sys.argv[1:])
