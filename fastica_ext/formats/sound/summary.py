"""What the command says and draws of a `Separation`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from ..._base.types import Paragraph
from ...rooms.detection import LOWEST_RATE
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
        if result.rate and result.rate < LOWEST_RATE:
            how = "since this sample rate is not that of sound"
    notes = [f"Model: {_MODELS[result.model]}, {how}"]
    if heard := result.microphones:
        where = "its own microphone" if len(set(heard)) > 1 else _channel(result, heard[0])
        notes += [f"Each source is as {where} hears it"]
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


def _channel(result: Any, channel: int) -> str:
    return labels(result)[0][channel] if result.files else f"channel {channel + 1}"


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
    columns = {"source": names}
    if result.paths[0].suffix == ".npy":  # `remove` counts from 1, and NumPy from 0
        places = range(len(result.gains))
        columns["source"] = [str(place + 1) for place in places]
        columns["written to"] = [f"{result.paths[0]}[:, {place}]" for place in places]
    if result.levels is not None:
        columns["level"] = [f"{x:.1f} dBFS" if x > -math.inf else "silent" for x in result.levels]
        columns["active"] = [f"{share:.0%}" for share in result.active]
    if result.nearest:
        columns["nearest microphone"] = [_channel(result, channel) for channel in result.nearest]
    return {**columns, **(result.fit.describe_sources() if result.asked else {})}
