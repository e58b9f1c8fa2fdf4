"""The header of an EDF or BDF file, kept as its bytes so that it can be written back unchanged.

A file is a header of fixed-width text fields and a run of data records. Each record holds a fixed
number of integers for each signal in turn: of two bytes in EDF, and three in BDF.
"""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np

from ...._base.types import Array

# The fields in their order, with their widths. Each of the second kind comes once for each signal.
_FILE_FIELDS = {
    "version": 8,
    "patient": 80,
    "recording": 80,
    "date": 8,
    "time": 8,
    "header_bytes": 8,
    "variant": 44,
    "n_records": 8,
    "record_seconds": 8,
    "n_signals": 4,
}
_SIGNAL_FIELDS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "physical_min": 8,
    "physical_max": 8,
    "digital_min": 8,
    "digital_max": 8,
    "filters": 80,
    "n_samples": 8,
    "reserved": 32,
}
ANNOTATION_LABELS = ("EDF Annotations", "BDF Annotations")
_VOLTS = {"v": 1.0, "uv": 1e-6, "µv": 1e-6, "mv": 1e-3, "nv": 1e-9}
_HERTZ = {"": 1.0, "hz": 1.0, "mhz": 1e-3, "khz": 1e3}
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3}
# As in "0.1Hz", "0,5" and "10 s". Letters before a colon are the next filter's name, and no unit.
_CUTOFF = r":\s*(\d*[.,]?\d+(?:e[+-]?\d+)?)\.?\s*([a-z]+\b(?!:))?"


class Header:
    """The fields of a file's header, and where its records keep each signal."""

    def __init__(self, path: Path) -> None:
        self.sample_bytes = 3 if path.suffix.lower() == ".bdf" else 2
        with path.open("rb") as file:
            self._fields = {name: [file.read(width)] for name, width in _FILE_FIELDS.items()}
            self.signals = range(int(self.text("n_signals")))
            for name, width in _SIGNAL_FIELDS.items():
                self._fields[name] = [file.read(width) for _ in self.signals]
        self._lay_out()

    def _lay_out(self) -> None:
        sizes = [self.n_samples(signal) * self.sample_bytes for signal in self.signals]
        self._starts = np.cumsum([0, *sizes]).tolist()
        self.record_bytes: int = self._starts[-1]

    def __bytes__(self) -> bytes:
        return b"".join(b"".join(values) for values in self._fields.values())

    def text(self, name: str, signal: int = 0) -> str:
        """Return a field without its padding, which some recorders make of NULs."""
        return self._fields[name][signal].decode("latin-1").partition("\0")[0].strip()

    def number(self, name: str, signal: int = 0) -> float:
        """Return a field's number, which may have a decimal comma."""
        return float(self.text(name, signal).replace(",", "."))

    def set(self, name: str, value: object, signal: int = 0) -> None:
        """Replace a field."""
        width = len(self._fields[name][signal])
        text = str(value).encode("ascii")
        if len(text) > width:
            raise ValueError(f"{value} is too long for the {width} characters of {name}")
        self._fields[name][signal] = text.ljust(width)
        if name == "n_samples":
            self._lay_out()

    def n_samples(self, signal: int) -> int:
        """Return a signal's samples in one record."""
        return int(self.text("n_samples", signal))

    def span(self, signal: int) -> slice:
        """Return a signal's bytes in a record."""
        return slice(self._starts[signal], self._starts[signal + 1])

    def annotation_signals(self) -> list[int]:
        """Return the signals that hold text. The first of them starts each record with its time."""
        return [i for i in self.signals if self.text("label", i) in ANNOTATION_LABELS]

    def records(self, path: Path, first: int, end: int) -> Array:
        """Read some records of the file, as ``[record, byte]``."""
        offset = len(bytes(self)) + first * self.record_bytes
        values = np.fromfile(path, np.uint8, (end - first) * self.record_bytes, offset=offset)
        return values.reshape(end - first, self.record_bytes)

    def volts(self, signal: int) -> float | None:
        """Return a signal's unit in volts, if it is a voltage."""
        return _VOLTS.get(self.text("unit", signal).lower())

    def cutoff(self, kind: str, signal: int) -> float | None:
        """Return the hertz of a signal's "HP" or "LP" filter, if the header gives them."""
        found = re.search(kind + _CUTOFF, self.text("filters", signal), re.IGNORECASE)
        if not found:
            return None
        value, unit = float(found[1].replace(",", ".")), (found[2] or "").lower()
        if unit in _SECONDS and value:  # a time constant
            return 1 / (2 * math.pi * value * _SECONDS[unit])
        return value * _HERTZ[unit] if unit in _HERTZ else None
