"""BrainVision files: a text header (``.vhdr``), markers (``.vmrk``) and the samples (``.eeg``).

MNE would misread big-endian samples, a ``DataOffset``, a ``TrailerSize``, too small a
``NumberOfChannels``, CR line ends and text above the first line, so such files are refused.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import mne

from ...mne.samples import first_sample_after, is_break
from .pieces import annotations_from_start, start_of, write_floats
from .sizes import check_size

_VALUE_BYTES = {"short": 2, "int": 4, "single": 4}
# Settings of the binary layout that MNE ignores, with the values that it takes them to have.
_ASSUMED = {"UseBigEndianOrder": "NO", "DataOffset": "0", "TrailerSize": "0"}
_GREEK_MICROVOLT = "\N{GREEK SMALL LETTER MU}V".encode()
_MARKER_TYPES = ("Stimulus", "Response", "Comment", "Bad Interval", "DC Correction", "SyncStatus")
_NO_MARKERS = """\
Brain Vision Data Exchange Marker File, Version 1.0

[Common Infos]
Codepage=UTF-8
DataFile={data}

[Marker Infos]
"""


class _Settings:
    """The ``key=value`` lines of a header or a marker file, whose other bytes stay as they are."""

    def __init__(self, path: Path) -> None:
        self._path, self._text = path, path.read_bytes()
        is_unicode = re.search(rb"(?im)^Codepage *= *UTF-8", self._text)
        self._encoding = "utf-8" if is_unicode else "cp1252"

    def _find(self, key: str) -> re.Match[bytes] | None:
        return re.search(rb"(?im)^%b *= *([^\r\n]*)" % key.encode(), self._text)

    def get(self, key: str, default: str = "") -> str:
        found = self._find(key)
        return found[1].decode(self._encoding, "replace").strip() if found else default

    def channels(self) -> dict[int, list[bytes]]:
        """Return each channel's name, reference, resolution and unit, by its number from 1."""
        section = re.search(rb"(?ims)^\[Channel Infos\](.*?)(?=^\[|\Z)", self._text)
        lines = re.findall(rb"(?im)^Ch(\d+) *=(.*)", section[1] if section else b"")
        return {int(number): [*map(bytes.strip, line.split(b","))] for number, line in lines}

    def check_layout(self) -> None:
        """Raise the cause if MNE would not find the lines."""
        if b"\r" in self._text and b"\n" not in self._text:
            raise ValueError("its lines end in CR alone; save it with LF or CRLF line ends")
        if re.search(rb"(?i)\n *Brain ?Vision.*Header File", self._text.partition(b"\n[")[0]):
            raise ValueError("something stands above its line 'Brain Vision …'; delete that")

    def set(self, key: str, value: str) -> None:
        """Change a line, if it is there."""
        try:
            encoded = value.encode(self._encoding)
        except UnicodeEncodeError:
            raise ValueError(
                f"{self._path.name} is in {self._encoding}, which cannot spell {value}; "
                "choose a plainer name to write"
            ) from None
        if found := self._find(key):
            self._text = self._text[: found.start(1)] + encoded + self._text[found.end(1) :]

    def write(self, path: Path) -> None:
        path.write_bytes(self._text)


def read(path: Path) -> Any:
    """Return the file as a Raw that is not loaded, unless its samples are not as MNE assumes."""
    if path.suffix != ".vhdr":
        raise ValueError("MNE needs its name to end in .vhdr, in lower case")
    header = _Settings(path)
    header.check_layout()
    n_listed, n_stated = len(header.channels()), header.get("NumberOfChannels")
    if n_stated.isdecimal() and int(n_stated) < n_listed:  # MNE would drop the last ones
        raise ValueError(f"it lists {n_listed} channels, but says NumberOfChannels={n_stated}")
    raw = mne.io.read_raw(path)
    _mend_greek_units(raw, header)
    for key, assumed in _ASSUMED.items():
        if header.get(key, assumed).upper() != assumed:
            raise ValueError(f"MNE cannot follow its {key}={header.get(key)}")

    data = Path(raw.filenames[0])
    if _is_binary(header):
        n_samples = int(header.get("DataPoints") or 0) or raw.n_times
        expected = n_samples * len(raw.ch_names) * _VALUE_BYTES[raw.orig_format]
        check_size(data, expected)
    return raw


def _mend_greek_units(raw: Any, header: _Settings) -> None:
    """Make EEG of channels whose μV has a Greek letter. MNE knows only the micro sign."""
    for number, fields in header.channels().items():
        row = number - 1
        name = raw.ch_names[row]
        if fields[3:4] == [_GREEK_MICROVOLT] and raw.get_channel_types([row]) == ["misc"]:
            raw.set_channel_types({name: "eeg"}, on_unit_change="ignore")
            raw.info["chs"][row]["range"] *= 1e-6
            raw._cals[row] *= 1e-6
            raw._orig_units[name] = "µV"


def _is_binary(header: _Settings) -> bool:
    return header.get("DataFormat").upper() == "BINARY"


def marker_file(path: Path) -> Path | None:
    """Return the marker file that goes with a header, which MNE does not name."""
    named = path.parent / _Settings(path).get("MarkerFile")
    return next(filter(os.path.isfile, [named, path.with_suffix(".vmrk")]), None)


def can_rewrite(path: Path) -> bool:
    """Whether `rewrite` takes this file."""
    return _is_binary(_Settings(path))


def rewrite(cleaned: Any, path: Path, target: Path) -> None:
    """Copy a header and its markers, and write these samples beside them."""
    header = _Settings(path)
    if not _is_binary(header):
        raise ValueError(f"{path} holds its samples as text; name a .fif file to write")
    _write_header_and_samples(header, cleaned, cleaned._cals, target)
    if old_markers := marker_file(path):
        markers = _Settings(old_markers)
        markers.set("DataFile", target.with_suffix(".eeg").name)
        markers.write(target.with_suffix(".vmrk"))
    else:
        _write_markers(cleaned, target)


def export(raw: Any, template: Path, target: Path) -> None:
    """Write all channels and annotations, under the header of a file of a few samples."""
    _write_header_and_samples(_Settings(template), raw, read(template)._cals, target)
    _write_markers(raw, target)


def _write_header_and_samples(header: _Settings, raw: Any, units: Any, target: Path) -> None:
    header.set("DataFile", target.with_suffix(".eeg").name)
    header.set("MarkerFile", target.with_suffix(".vmrk").name)
    header.set("DataOrientation", "MULTIPLEXED")
    header.set("BinaryFormat", "IEEE_FLOAT_32")
    header.write(target)
    write_floats(raw, units, target.with_suffix(".eeg"))


def _write_markers(raw: Any, target: Path) -> None:
    """Write each annotation at its nearest sample. MNE's exporter rounds down, and moves many."""
    rate, start = raw.info["sfreq"], start_of(raw)
    date = f",{start:%Y%m%d%H%M%S%f}" if start else ""
    markers = [f"New Segment,,1,1,0{date}"]  # samples count from 1, and channel 0 is all of them
    for annotation in annotations_from_start(raw, rate):
        kind, text = _type_and_text(annotation["description"])
        position, length = annotation["onset"] * rate, round(annotation["duration"] * rate)
        sample = round(position)
        if is_break(annotation["description"]):
            sample, length = first_sample_after(position), 1
        if (kind, sample) == ("New Segment", 0):  # it is there already
            continue
        channels = [raw.ch_names.index(name) + 1 for name in annotation.get("ch_names", ())]
        markers += [f"{kind},{text},{sample + 1},{length},{channel}" for channel in channels or [0]]
    lines = [f"Mk{number}={marker}\n" for number, marker in enumerate(markers, 1)]
    opening = _NO_MARKERS.format(data=target.with_suffix(".eeg").name)
    target.with_suffix(".vmrk").write_text(opening + "".join(lines), "utf-8")


def _type_and_text(description: str) -> tuple[str, str]:
    """Return a marker's first two fields, which MNE reads as "type/text"."""
    escaped = " ".join(description.splitlines()).replace(",", r"\1")
    kind, slash, text = escaped.partition("/")
    if slash and kind in _MARKER_TYPES:
        return kind, text
    if is_break(description):
        return "New Segment", ""
    return "Bad Interval" if description.lower().startswith("bad") else "Comment", escaped
