"""Open an EEG or MEG file, with its channels' types and places as far as their names show them."""

from __future__ import annotations

import copy
import os
import re
import warnings
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.io.edf.edf import _prefilter_float

from ...recordings.kinds import FIF, ends_in
from ...recordings.storage import StrPath

BRAIN = ("eeg", "mag", "grad", "ecog", "seeg", "dbs", "csd")

# Most formats have no types, so MNE takes every channel for EEG. The first match counts.
_TYPES = {
    "eog": r"eog|(?<![a-z])[lr]oc(?![a-z])",
    "ecg": r"e[ck]g",
    "emg": r"emg|chin",
    "misc": r"(?<![a-z])(resp|s[ap]o2|pulse|plet|temp\b|gsr|erg\d|acc|gyro|phot|trig|event|mark)",
}
# As in "EEG Fp1-REF" and "Fc5..". "Fp1-F7" is the difference of two places, and does not match.
_ELECTRODE = re.compile(r"(?:eeg[ _-]*)?([a-z]+\d*h?)\.*(?:[-:](?:ref|le|ar|avg?|[am][12]))?")
_VOLTS = ("V", "mV", "µV", "uV", "nV")
_HARMLESS = (
    "(?s).*(MNE naming conventions|Channels contain different|'boundary' events|be preloaded)"
)


def read(path: StrPath, **options: Any) -> Any:
    """Return the file as MNE reads it, not loaded."""
    os.stat(path)  # a missing file gets the usual error
    try:
        with mne.use_log_level("warning"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", _HARMLESS)
            try:
                return mne.io.read_raw(path, **options)
            except Exception as error:
                if not isinstance(error.__cause__, UnicodeDecodeError):
                    raise
                return mne.io.read_raw(path, encoding="latin1", **options)  # older EDF annotations
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each reader fails in ways of its own
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ValueError(
            f"{path} cannot be read as a continuous EEG or MEG recording ({cause}); check that it "
            "is whole, and that the files saved with it are beside it"
        ) from error


def companions(path: Path) -> list[Path]:
    """Return the marker file that goes with a BrainVision header, which MNE does not name."""
    if path.suffix.lower() != ".vhdr":
        return []
    named = re.findall(rb"(?im)^MarkerFile *= *([^\r\n]+)", path.read_bytes())
    files = [path.parent / name.decode(errors="replace").strip() for name in named]
    return [file for file in (*files, path.with_suffix(".vmrk")) if file.is_file()][:1]


def files_of(raw: Any, path: Path | None) -> tuple[str, ...]:
    """Return every file that a recording is read from."""
    named = [path, *companions(path)] if path else []
    return tuple(os.path.realpath(file) for file in (*named, *raw.filenames) if file)


def is_edf(path: StrPath) -> bool:
    """Whether the name is that of an EDF or BDF file."""
    return Path(path).suffix.lower() in (".edf", ".bdf")


def is_fif(path: StrPath) -> bool:
    """Whether the name is that of a FIF file."""
    return ends_in(path, FIF)


def _edf_header(raw: Any) -> dict[str, Any] | None:
    """Return what MNE holds of an EDF or BDF header, while the samples are still in the file."""
    header = raw._raw_extras[0] or {}
    return header if header.get("subtype") in ("edf", "bdf") and not raw.preload else None


def _per_channel(raw: Any, values: Any) -> dict[str, Any]:
    """Return a field of an EDF header by the channels' names."""
    in_file = raw._raw_extras[0]["sel"][raw._read_picks[0]]
    return dict(zip(raw.ch_names, values[in_file].tolist(), strict=True))


def rates(raw: Any) -> dict[str, int]:
    """Return each channel's samples in one record of an EDF file; 1 for other formats."""
    header = _edf_header(raw)
    return (
        dict.fromkeys(raw.ch_names, 1) if header is None else _per_channel(raw, header["n_samps"])
    )


def _check_one_rate(raw: Any, path: Path, names: list[str]) -> None:
    """Refuse channels whose samples do not line up."""
    own = rates(raw)
    slow, fast = min(names, key=own.__getitem__), max(names, key=own.__getitem__)
    if own[slow] != own[fast]:
        raise ValueError(
            f"{slow} and {fast} of {path} have different sample rates; use channels of one rate"
        )


def _as_stated_for(raw: Any, path: Path, names: list[str]) -> Any:
    """Return an EDF file at the rate, and with the high-pass, that it gives these channels.

    MNE brings all channels to the fastest one's rate, and gives all the highest high-pass.
    """
    _check_one_rate(raw, path, names)
    stated = _per_channel(raw, raw._raw_extras[0]["highpass"])
    highpass = np.nan_to_num([_prefilter_float(stated[name]) for name in names]).min()
    own = rates(raw)
    faster = [name for name in own if own[name] > own[names[0]]]
    raw = read(path, exclude=faster, exclude_after_unique=True) if faster else _with_own_header(raw)
    with raw.info._unlock():
        raw.info["highpass"] = float(highpass)
    return raw


def _with_own_header(raw: Any) -> Any:
    """Return a Raw that shares the samples, and whose header may be changed."""
    twin = copy.copy(raw)
    twin.info = raw.info.copy()
    return twin


def for_fit(raw: Any, path: Path | None, types: dict[str, str], names: list[str]) -> Any:
    """Return the same samples with these types and standard places, for a fit of ``names``."""
    raw = _as_stated_for(raw, path, names) if path and is_edf(path) else _with_own_header(raw)
    # What is to be fitted counts as EEG if MNE would not fit it.
    types = types | {name: "eeg" for name in names if types[name] not in BRAIN}
    given = zip(raw.ch_names, raw.get_channel_types(), strict=True)
    changed = {name: types[name] for name, kind in given if kind != types[name]}
    raw.set_channel_types(changed, on_unit_change="ignore")
    _place_electrodes(raw)
    raw.info["subject_info"] = None  # the outputs get passed around, and need no patient's name
    return raw


def types(raw: Any) -> dict[str, str]:
    """Return each channel's type: MNE's, unless its name, unit or rate shows that it is no EEG."""
    found = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))

    def eeg() -> list[str]:
        return [name for name, kind in found.items() if kind == "eeg"]

    for name in eeg():
        matches = (kind for kind, pattern in _TYPES.items() if re.search(pattern, name.lower()))
        found[name] = next(matches, "eeg")
    in_volts = {name for name in eeg() if raw._orig_units.get(name) in _VOLTS}
    if in_volts:
        found.update({name: "misc" for name in eeg() if name not in in_volts})
    own = rates(raw)
    if len(set(own.values())) > 1 and eeg():
        # The rate with the most samples: a night's file has many slow channels beside the EEG.
        counts = [own[name] for name in eeg()]
        usual = np.bincount(counts, weights=counts).argmax()
        found.update({name: "misc" for name in eeg() if own[name] != usual})
    return found


def electrode(name: str) -> str:
    """Return the place that a channel is named for, in lower case."""
    found = _ELECTRODE.fullmatch(name.lower().strip())
    return found[1] if found else ""


def _place_electrodes(raw: Any) -> None:
    """Give EEG without positions those of the 10-05 system, if most channels have its names."""
    eeg = [raw.info["chs"][i] for i in mne.pick_types(raw.info, eeg=True, exclude=[])]
    if any(has_position(channel) for channel in eeg):
        return
    newer = "colin27_1005" in mne.channels.get_builtin_montages()
    standard = mne.channels.make_standard_montage("colin27_1005" if newer else "standard_1005")
    frame = standard.get_positions()
    known = {name.lower(): place for name, place in frame.pop("ch_pos").items()}
    places = {channel["ch_name"]: known.get(electrode(channel["ch_name"])) for channel in eeg}
    places = {name: place for name, place in places.items() if place is not None}
    if 2 * len(places) > len(eeg):  # other caps also have an A1 and a C3, elsewhere
        raw.set_montage(mne.channels.make_dig_montage(places, **frame), on_missing="ignore")


def has_position(channel: Any) -> bool:
    """Whether an entry of ``info["chs"]`` says where the sensor is."""
    return bool(np.isfinite(channel["loc"][:3]).all() and channel["loc"][:3].any())
