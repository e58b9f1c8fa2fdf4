"""The annotations of an EDF+ file, and the times at which its records start.

Annotations count seconds on the clock. In a discontinuous file (EDF+D) the clock runs on during
the gaps between records, while MNE joins the records and counts their samples.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.io.edf.edf import _read_annotations_edf

from ...._base.types import Array, Floats
from ....mne.samples import BREAK
from .header import Header

_RECORD_TIME = re.compile(rb"[+-]\d+\.?\d*(?=[\x14\x15])")


class AnnotationTrack:
    """The annotation signals of a file's first ``n_records`` records."""

    def __init__(self, path: Path, header: Header, n_records: int) -> None:
        self._header = header
        self._texts: list[bytes] = []  # one for each record, without its padding
        spans = [header.span(signal) for signal in header.annotation_signals()]
        with path.open("rb") as file:
            file.seek(len(bytes(header)))
            for _ in range(n_records if spans else 0):
                record = file.read(header.record_bytes)
                self._texts.append(b"".join(record[span].rstrip(b"\0") + b"\0" for span in spans))

    def record_times(self) -> Floats:
        """Return when each record starts, or NaN where it does not say; none for plain EDF."""
        found = map(_RECORD_TIME.match, self._texts)
        return np.array([float(time[0]) if time else np.nan for time in found])

    def joins(self, rate: float) -> Array:
        """Return the records that come after a gap of a sample or more."""
        if not self._header.text("variant").startswith(("EDF+D", "BDF+D")):
            return np.zeros(0, int)
        times = self.record_times()
        if np.isnan(times).any():
            record = np.isnan(times).argmax() + 1
            raise ValueError(f"it is discontinuous, and record {record:,} has no time")
        gaps = np.diff(times) - self._header.number("record_seconds")
        return 1 + np.flatnonzero(np.abs(gaps) * rate >= 1)

    def annotations(self, raw: Any) -> Any:
        """Return the annotations on the samples of the joined records, with one at each join."""
        text = b"".join(self._texts)
        text += b"\0" * (len(text) % 2)
        as_samples = np.frombuffer(text, "<u2")
        found = _read_annotations_edf(as_samples, ch_names=raw.ch_names, encoding=_encoding(text))
        joins = self.joins(raw.info["sfreq"])
        if not len(joins):
            return found
        onsets = self._without_gaps(found.onset, joins)
        ends = self._without_gaps(found.onset + found.duration, joins)
        moved = mne.Annotations(onsets, ends - onsets, found.description, ch_names=found.ch_names)
        return moved + mne.Annotations(joins * self._header.number("record_seconds"), 0, BREAK)

    def _without_gaps(self, seconds: Floats, joins: Array) -> Floats:
        """Return seconds of the joined records for those on the clock. A gap shrinks to a point."""
        times, length = self.record_times(), self._header.number("record_seconds")
        firsts = np.r_[0, joins]  # the first record of each unbroken run
        on_clock = times[firsts] - times[0]
        if (np.diff(on_clock) < 0).any():
            raise ValueError("it is discontinuous, and the times of its records run backwards")
        run = on_clock[1:].searchsorted(seconds, "right")
        run_ends = np.r_[joins * length, np.inf]
        return np.minimum(seconds - on_clock[run] + firsts[run] * length, run_ends[run])


def _encoding(text: bytes) -> str:
    """Return the standard's UTF-8, or Latin-1 for the text of older recorders."""
    try:
        text.decode("utf-8")
    except UnicodeDecodeError:
        return "latin-1"
    return "utf-8"


def written_annotations(
    annotations: Any, n_records: int, record_seconds: float, start: float
) -> list[bytes]:
    """Return the text of each record: its time, and the annotations that begin in it.

    ``start`` is the fraction of a second by which the first record follows the header's time.
    """
    times = start + record_seconds * np.arange(n_records)
    texts = [f"+{_decimal(time)}\x14\x14\0" for time in times]
    for onset, duration, description, channels in zip(
        annotations.onset,
        annotations.duration,
        annotations.description,
        annotations.ch_names,
        strict=True,
    ):
        record = min(int(onset / record_seconds), n_records - 1)
        timing = f"+{_decimal(start + onset)}\x15{_decimal(duration)}"
        line = re.sub(r"[\0-\x1f]", " ", description)  # control characters delimit the fields
        for text in [f"{line}@@{channel}" for channel in channels] or [line]:  # as MNE names them
            texts[record] += f"{timing}\x14{text}\x14\0"
    return [text.encode("utf-8") for text in texts]


def _decimal(seconds: float) -> str:
    return np.format_float_positional(seconds, precision=9, trim="-")
