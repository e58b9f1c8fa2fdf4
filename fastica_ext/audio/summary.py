"""What the command says and draws of a `Separation`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .._base.types import Paragraph
from .recorders import shared_span, were_joined

_MODELS = {
    "instant": "instant (each channel is a weighted sum of the sources)",
    "room": "room (sound arrives with delays and echoes)",
}


def describe(result: Any) -> list[Paragraph]:
    """Describe the inputs, the model, what was left out of its fit, and the outputs."""
    how = "as asked" if result.asked else "from the saved fit"
    if result.asked == "auto":
        how = "chosen from the data" if result.rate else "since there is no sample rate"
    notes = [f"Model: {_MODELS[result.model]}, {how}"]
    if were_joined(result.files):
        start, stop = map(_clock, shared_span(result.files))
        first = result.files[0].name
        notes += [f"Put on the clock and length of {first}; all files run from {start} to {stop}"]
    if result.asked:
        notes += [f"Left out: {line}" for line in result.fit.left_out.describe() or ["nothing"]]
    return [_inputs(result), notes, _outputs(result)]


def labels(result: Any) -> tuple[list[str], list[str]]:
    """Return the names of the channels and of the sources, where files give them any."""
    channels = [
        Path(file.name).name + (f" ({channel + 1})" if file.channels > 1 else "")
        for file in result.files
        for channel in range(file.channels)
    ]
    return channels, [path.name for path in result.paths if path.suffix == ".wav"]


def _inputs(result: Any) -> Paragraph:
    if not (files := result.files):
        return [f"Read {len(result.sources):,} samples"]
    clocks = {
        "offset": [f"{file.offset:+.3f} s" for file in files],
        "drift": [f"{file.drift:+.2f} ppm" for file in files],
    }
    return {
        "input": [file.name for file in files],
        "channels": [str(file.channels) for file in files],
        "rate": [f"{file.rate} Hz" for file in files],
        "encoding": [file.subtype for file in files],
        "samples": [f"{file.frames:,}" for file in files],
        "length": [_clock(file.frames / file.rate) for file in files],
        **(clocks if were_joined(files) else {}),
    }


def _clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def _outputs(result: Any) -> Paragraph:
    if not (names := list(map(str, result.paths))):
        return []
    if result.paths[0].suffix == ".npy":
        names = [f"{result.paths[0]}[:, {column}]" for column in range(len(result.gains))]
    return {"source": names, **(result.fit.describe_sources() if result.asked else {})}
