"""Write a Raw's channels into the data records of an EDF or BDF file, a few records at a time.

edfio, on which MNE's exporter builds, holds a whole file in memory.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mne.defaults import DEFAULTS

from ...._base.types import Array, Floats
from ....mne.samples import piece_length
from ..pieces import annotations_from_start, pieces, start_of
from .annotations import written_annotations
from .header import Header
from .reading import signals_of

_NUMBER_WIDTH = 8  # characters, of the ends of a range
_MOST_VOLTS = 1.0  # no electrode gives more; but MNE takes a saturation of 97% for 97 V of EEG


class _Channel(NamedTuple):
    """A channel of the Raw, and its place in the file."""

    name: str
    signal: int
    unit: float  # the file's, in the Raw's volts


def rewrite(cleaned: Any, names: list[str], original: Any, target: Path) -> None:
    """Copy the file of ``original``, with the samples that ``cleaned`` has for these channels.

    The header, the annotations and the other channels stay bit for bit, each at its own rate.
    Only the range of a cleaned channel changes, if its values would clip.
    """
    path = Path(original.filenames[0])
    header = Header(path)
    units = dict(zip(original.ch_names, original._raw_extras[0]["units"], strict=True))
    signals = dict(zip(names, signals_of(original, names), strict=True))
    channels = [_Channel(name, signals[name], units[name]) for name in names]

    for channel, in_volts in zip(channels, _extremes(cleaned, names), strict=True):
        extremes = in_volts / channel.unit
        if _would_clip(header, channel.signal, extremes):
            values = [*extremes, *_range(header, "physical", channel.signal)]
            _set_range(header, channel.signal, min(values), max(values))
    n_records = int(original._raw_extras[0]["n_records"])
    if n_records != header.number("n_records"):
        header.set("n_records", n_records)
    _write(cleaned, channels, header, lambda first, end: header.records(path, first, end), target)


def export(raw: Any, template: Path, target: Path) -> None:
    """Write all channels and annotations, under the header of a file that holds one record."""
    header = Header(template)
    channels = _scaled_channels(raw, header)
    per_record, seconds = header.n_samples(0), header.number("record_seconds")
    n_records = math.ceil(raw.n_times / per_record)
    header.set("n_records", n_records)
    rate = per_record / seconds  # it has only the digits that the header has room for
    annotations = annotations_from_start(raw, rate)
    if padding := n_records * per_record - raw.n_times:
        annotations.append(raw.n_times / rate, padding / rate, "BAD_ACQ_SKIP")  # MNE's name for it
    start = start_of(raw)
    fraction = start.microsecond / 1e6 if start else 0.0
    texts = written_annotations(annotations, n_records, seconds, fraction)
    (track,) = header.annotation_signals()
    header.set("n_samples", math.ceil(max(map(len, texts)) / header.sample_bytes), track)

    def annotated_records(first: int, end: int) -> Array:
        records = np.zeros((end - first, header.record_bytes), np.uint8)
        for place, text in zip(records[:, header.span(track)], texts[first:end], strict=True):
            place[: len(text)] = np.frombuffer(text, np.uint8)
        return records

    _write(raw, channels, header, annotated_records, target)


def _scaled_channels(raw: Any, header: Header) -> list[_Channel]:
    """Give each channel of a new header a unit and a range."""
    extremes = _extremes(raw, raw.ch_names)
    least, most = _widest_digital_range(header)
    channels = []
    for signal, kind in enumerate(raw.get_channel_types()):
        low, high = extremes[signal]
        is_voltage = DEFAULTS["si_units"].get(kind) == "V" and max(-low, high) < _MOST_VOLTS
        header.set("unit", "uV" if is_voltage else "", signal)
        unit = header.volts(signal) or 1.0
        if kind == "stim" and least <= low and high <= most:
            low, high = least, most  # a step of one, so that trigger codes stay whole numbers
        _set_range(header, signal, low / unit, high / unit)
        channels.append(_Channel(raw.ch_names[signal], signal, unit))
    return channels


def _write(
    raw: Any,
    channels: list[_Channel],
    header: Header,
    other_bytes: Callable[[int, int], Array],
    target: Path,
) -> None:
    """Write the header, and the ``other_bytes`` of each run of records with the channels put in."""
    picks = [raw.ch_names.index(channel.name) for channel in channels]
    per_record, n_records = header.n_samples(channels[0].signal), int(header.number("n_records"))
    samples_in_record = header.record_bytes // header.sample_bytes
    step = piece_length(samples_in_record)
    with target.open("wb") as file:
        file.write(bytes(header))
        for first in range(0, n_records, step):
            end = min(first + step, n_records)
            records = other_bytes(first, end)
            data = raw.get_data(picks, first * per_record, end * per_record)
            missing = len(records) * per_record - data.shape[1]  # in the last record of an export
            data = np.pad(data, [(0, 0), (0, missing)], "edge")
            for channel, values in zip(channels, data, strict=True):
                digital = _digital(header, channel.signal, values / channel.unit)
                low_bytes = digital.astype("<i4")[:, None].view(np.uint8)[:, : header.sample_bytes]
                records[:, header.span(channel.signal)] = low_bytes.reshape(len(records), -1)
            file.write(records.data)


def _extremes(raw: Any, names: list[str]) -> Floats:
    """Return each channel's lowest and highest value."""
    picks = [raw.ch_names.index(name) for name in names]
    low, high = np.full(len(picks), np.inf), np.full(len(picks), -np.inf)
    for data in pieces(raw, picks):
        low = np.minimum(low, data.min(axis=1))
        high = np.maximum(high, data.max(axis=1))
    extremes = np.column_stack([low, high])
    for name, values in zip(names, extremes, strict=True):
        if not np.isfinite(values).all():
            raise ValueError(f"{name} holds NaN or infinity")
    return extremes


def _range(header: Header, kind: str, signal: int) -> tuple[float, float]:
    """Return a signal's "physical" or "digital" range."""
    return header.number(f"{kind}_min", signal), header.number(f"{kind}_max", signal)


def _widest_digital_range(header: Header) -> tuple[int, int]:
    half = 2 ** (8 * header.sample_bytes - 1)
    return -half, half - 1


def _digital(header: Header, signal: int, values: Floats) -> Floats:
    """Return the integers that stand for these values."""
    bottom, top = _range(header, "physical", signal)
    least, most = _range(header, "digital", signal)
    step = (top - bottom or 1) / (most - least or 1)  # MNE reads an empty range as one of 1
    return np.rint((values - bottom) / step + least)


def _would_clip(header: Header, signal: int, values: Floats) -> bool:
    digital = _digital(header, signal, values)
    stated = digital.clip(*_range(header, "digital", signal))
    return bool((stated.clip(*_widest_digital_range(header)) != digital).any())


def _set_range(header: Header, signal: int, low: float, high: float) -> None:
    """Spread all the format's integers over a range that holds ``low`` and ``high``."""
    least, most = _widest_digital_range(header)
    header.set("digital_min", least, signal)
    header.set("digital_max", most, signal)
    header.set("physical_min", _rounded(low, math.floor), signal)
    header.set("physical_max", _rounded(high if high > low else low + 1, math.ceil), signal)


def _rounded(value: float, outwards: Callable[[float], int]) -> str:
    """Return a number with as many decimals as the header has room for."""
    for decimals in range(_NUMBER_WIDTH - len("0."), -1, -1):
        text = f"{outwards(value * 10**decimals) / 10**decimals:.{decimals}f}"
        if len(text) <= _NUMBER_WIDTH:
            break
    return text
