"""What the command prints."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..audio import Separation

_MODELS = {
    "instant": "instant (each channel is a weighted sum of the sources)",
    "room": "room (sound arrives with delays and echoes)",
}


def printable(text: object) -> str:
    """Return text as one line that the terminal can encode, and will not take as commands."""
    line = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return line.encode(encoding, "backslashreplace").decode(encoding)


def table(rows: Sequence[Sequence[object]]) -> str:
    """Line up rows under the first: names to the left, and the other columns to the right."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip()
        for name, *others in cells
    )


def summary(result: Separation, asked: object, extras: Sequence[Path]) -> str:
    """Describe the inputs, the model, what was left out of its fit, and the outputs."""
    fitted = isinstance(asked, str)
    how = "from the saved fit" if not fitted else "as asked"
    if asked == "auto":
        how = "chosen from the data" if result.rate else "since there is no sample rate"
    notes = [f"Model: {_MODELS[result.model]}, {how}"]
    if fitted:
        notes += [f"Left out: {line}" for line in result.fit.left_out.describe() or ["nothing"]]
    parts = [
        _inputs(result),
        "\n".join(map(printable, notes)),
        _outputs(result, fitted),
        "\n".join(f"Also wrote {printable(path)}" for path in extras),
    ]
    return "\n\n".join(filter(None, parts))


def _inputs(result: Separation) -> str:
    if not result.files:
        return f"Read {len(result.sources):,} samples"
    rows = [
        (f.name, f.channels, f"{f.rate} Hz", f.subtype, f"{f.frames:,}", _clock(f.frames / f.rate))
        for f in result.files
    ]
    return table([("input", "channels", "rate", "encoding", "samples", "length"), *rows])


def _clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def _outputs(result: Separation, fitted: bool) -> str:

    names: Sequence[object] = result.paths
    if result.paths[0].suffix == ".npy":
        names = [f"{result.paths[0]}[:, {column}]" for column in range(len(result.gains))]
    columns = {"source": names, **(result.fit.describe_sources() if fitted else {})}
    return table([list(columns), *zip(*columns.values(), strict=True)])
