"""Rewrite the tables and the chart in docs/performance.md from the last saved run."""

import json
import re
import sys
from pathlib import Path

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
    figure, axes = plt.subplots(figsize=(8, 3.6), layout="constrained")
    rows = groups["Real data"]
    bars = axes.barh([row["case"] for row in rows], list(map(ratio, rows)), 0.6)
    axes.bar_label(bars, fmt="%.1f×", padding=2, fontsize=8)
    axes.set(xlabel="times faster than scikit-learn, default call against default call")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=100)


def main(path=None):
    path = path or max(ROOT.glob(".benchmarks/*/*.json"), key=lambda path: path.stat().st_mtime)
    run, groups = json.loads(Path(path).read_text("utf-8")), {}
    for entry in run["benchmarks"]:
        if "case" in entry["extra_info"]:
            row = {**entry["extra_info"], "seconds": entry["stats"]["min"]}
            groups.setdefault(entry["group"], []).append(row)
    machine = run["machine_info"]
    parts = [
        f"One run of `make bench` at commit {run['commit_info']['id'][:7]}, on "
        f"{machine['cpu']['count']} cores of an {machine['cpu']['brand_raw']} "
        f"(family {machine['cpu']['family']}), with {machine['software']}."
    ]
    for title in sorted(groups, key=lambda title: (not title.startswith("Real"), title)):
        parts += [f"### {title}", table(groups[title])]
    made = "\n\n".join([START, *parts, END])
    page = re.sub(f"{START}.*{END}", lambda _: made, PAGE.read_text("utf-8"), flags=re.S)
    PAGE.write_text(page, "utf-8")
    chart(groups)


if __name__ == "__main__":
    main(*sys.argv[1:])
