"""The types, rates and places of a recording's channels, as far as their names show them."""

from __future__ import annotations

import re
from typing import Any

import mne
import numpy as np

from . import edf

BRAIN = ("eeg", "mag", "grad", "ecog", "seeg", "dbs", "csd")

# Most formats have no types, so MNE takes every channel for EEG. The first match counts.
_TYPES = {
    "eog": r"eog|(?<![a-z])[lr]oc(?![a-z])",
    "ecg": r"e[ck]g",
    "emg": r"emg|chin",
    "misc": (
        r"(?<![a-z])(resp|s[ap]o2|pulse|plet|temp\b|gsr|erg\d|acc|gyro|phot|trig|event|mark"
        r"|counter|interpolated|battery|cq(?![a-z]))"  # a headset's own, and its contact qualities
    ),
}
# As in "EEG Fp1-REF" and "Fc5..". "Fp1-F7" is the difference of two places, and does not match.
_ELECTRODE = re.compile(r"(?:eeg[ _-]*)?([a-z]+\d*h?)\.*(?:[-:](?:ref|le|ar|avg?|[am][12]))?")
_VOLTS = ("V", "mV", "µV", "uV", "nV")


def rates(raw: Any) -> dict[str, int]:
    """Return each channel's samples in one record of an EDF file; 1 if loaded, or not EDF."""
    header = raw._raw_extras[0] or {}
    if raw.preload or header.get("subtype") not in ("edf", "bdf"):
        return dict.fromkeys(raw.ch_names, 1)
    counts = header["n_samps"][edf.signals_of(raw, raw.ch_names)]
    return dict(zip(raw.ch_names, counts.tolist(), strict=True))


def channel_types(raw: Any) -> dict[str, str]:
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


def place_electrodes(raw: Any) -> None:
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
