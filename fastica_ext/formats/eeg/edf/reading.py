"""Open an EDF or BDF file with MNE, and correct what MNE misreads in it.

That is decimal commas, NUL padding, nanovolts, Latin-1 annotations, gaps in time, and filters that
are given with a unit, such as the time constant in "HP:10 s". A file whose recorder stopped short
is read to its last whole record.
"""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.io.edf.edf import _prefilter_float

from ...._base.types import warn
from ....mne.samples import is_break
from ....recordings.kinds import ends_in
from .annotations import AnnotationTrack
from .header import ANNOTATION_LABELS, Header

# MNE's warnings about the filters and the annotations, which are read again here.
_SUPERSEDED = r"Channels contain different|Highpass cutoff|(Omitted|Limited) \d+ annotation"


def is_edf(path: Any) -> bool:
    """Whether this is the name of an EDF or BDF file."""
    return ends_in(path, (".edf", ".bdf"))


def read(path: Path) -> Any:
    """Return the file as a Raw that is not loaded."""
    header = Header(path)
    track = _checked_track(path, header)
    padded_labels = [label + "\0" for label in ANNOTATION_LABELS]  # MNE takes them for channels
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _SUPERSEDED)
        raw = mne.io.read_raw(path, exclude=padded_labels, encoding="latin-1")  # any bytes decode

    signals = signals_of(raw, raw.ch_names)
    padded = [name for name in raw.ch_names if "\0" in name]
    labels = {name: name.partition("\0")[0].strip() for name in padded}
    raw.rename_channels(labels, allow_duplicates=True)
    for row, signal in enumerate(signals):
        volts = header.volts(signal)
        if volts and row not in raw._raw_extras[0]["stim_channel_idxs"]:
            raw._raw_extras[0]["units"][row] = volts  # MNE takes nV and uv for volts
            raw._orig_units[raw.ch_names[row]] = "V"

    # The Raw has one pair of filters, so it gets the band that holds every channel's.
    nyquist = raw.info["sfreq"] / 2
    lowpass = max(header.cutoff("LP", signal) or nyquist for signal in signals)
    with raw.info._unlock():
        raw.info["highpass"] = _lowest_highpass(header, signals)
        raw.info["lowpass"] = min(lowpass, nyquist)
    return raw.set_annotations(track.annotations(raw))


def _checked_track(path: Path, header: Header) -> AnnotationTrack:
    """Return the annotations, unless the samples may not be where the header puts them.

    A recorder that stops short leaves a wrong count of records, which does no harm. A transfer that
    converts line ends adds or drops bytes throughout, and shifts the samples into other channels.
    """
    data_bytes = path.stat().st_size - len(bytes(header))
    n_records, left_over = divmod(data_bytes, header.record_bytes)
    track = AnnotationTrack(path, header, n_records)
    if n_records == header.number("n_records") and not left_over:
        return track

    is_bdf = header.text("version").endswith("BIOSEMI")
    ending = ".bdf" if is_bdf else ".edf"
    if not ends_in(path, (ending,)):
        raise ValueError(f"its header is that of a {ending} file, so its name must end in that")
    times = track.record_times()
    is_in_step = np.isfinite(times[-1]) if len(times) else not left_over
    if not is_in_step:
        raise ValueError(
            f"its {data_bytes:,} bytes of samples do not divide into the header's records, as if "
            "it had been cut or its line ends converted"
        )
    return track


def signals_of(raw: Any, names: list[str]) -> list[int]:
    """Return the numbers that these channels have among the signals of their file."""
    rows = raw._read_picks[0][[raw.ch_names.index(name) for name in names]]
    return list(raw._raw_extras[0]["sel"][rows])


def _lowest_highpass(header: Header, signals: list[int]) -> float:
    return min(header.cutoff("HP", signal) or 0.0 for signal in signals)


def _file_of(raw: Any) -> Path | None:
    """Return the EDF file that all of a Raw's channels came from, if it is still there."""
    path = raw.filenames[0]
    if not (is_edf(path) and Path(path).is_file()):
        return None
    has_added_channels = raw._read_picks[0].max() >= len(raw._raw_extras[0]["sel"])
    return None if has_added_channels else Path(path)


def stated_highpass(raw: Any, names: list[str]) -> float:
    """Return the high-pass that all these channels of any Raw are known to have had.

    MNE gives an EDF file its channels' highest, and reads 10 s and 10 mHz as 10 Hz.
    """
    highpass: float = raw.info["highpass"]
    path = _file_of(raw)
    if path is None:
        return highpass
    as_mne_read_them = [_prefilter_float(text) for text in raw._raw_extras[0]["highpass"]]
    if raw.preload and highpass not in as_mne_read_them:  # it has been filtered since
        return highpass
    return _lowest_highpass(Header(path), signals_of(raw, names))


def warn_of_hidden_gaps(raw: Any) -> None:
    """Warn of a Raw that MNE read from a file with gaps, of which it shows no sign."""
    path = _file_of(raw)
    if path is None or any(map(is_break, raw.annotations.description)):
        return
    track = AnnotationTrack(path, Header(path), raw._raw_extras[0]["n_records"])
    if len(track.joins(raw.info["sfreq"])):
        warn(
            f"{path.name} has gaps in time (EDF+D). The Raw does not mark them, and its "
            "annotations after a gap are late; give the file's path in place of the Raw"
        )
