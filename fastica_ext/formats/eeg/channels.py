"""The types, rates and places of a recording's channels, as far as their names show them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import mne
import numpy as np

from ..._base.types import Array
from . import edf

BRAIN = ("eeg", "mag", "grad", "ecog", "seeg", "dbs", "csd")

# Most formats have no types, so MNE takes every channel for EEG. The first match counts.
_TYPES = {
    "eog": r"eog|(?<![a-z])([lr]oc|[hv]eo)(?![a-z])",
    "ecg": r"e[ck]g",
    "emg": r"emg|chin",
    "misc": (
        r"(?<![a-z])(resp|s[ap]o2|pulse|plet|temp\b|gsr|erg\d|acc|gyro|phot|trig|event|mark"
        # A headset's own, and its contact qualities.
        r"|counter|interpolated|battery|time.?stamp|sync|packet|sample|imped|quality|[ce]q(?![a-z]))"
        r"|^pol(?![a-z])"  # Nihon Kohden's polygraphic inputs
    ),
}
# A place and its reference, as in "EEG Fp1-REF", "Fp1-F7" and "Fc5..".
_ELECTRODE = re.compile(r"(?:eeg[ _-]*)?([a-z]+\d*h?)\.*(?: *[-:_/] *(\w[\w+]*)\.*)?")
_REFERENCE = re.compile(r"|ref|le|ar|avg?|[am][12]")  # none, or one that stands for no scalp place
_PLACE_DECIMALS = 5  # of a metre: sensors that are closer than this are at one place
_VOLTS = ("V", "mV", "µV", "μV", "uV", "nV")


def rates(raw: Any) -> dict[str, int]:
    """Return each channel's samples in a record of its EDF file, or else 1 for every channel."""
    header = raw._raw_extras[0] or {}
    if raw.preload or header.get("subtype") not in ("edf", "bdf"):
        return dict.fromkeys(raw.ch_names, 1)
    counts = header["n_samps"][edf.signals_of(raw, raw.ch_names)]
    return dict(zip(raw.ch_names, counts.tolist(), strict=True))


def channel_types(raw: Any, stated: Mapping[str, str] | None = None) -> dict[str, str]:
    """Return each channel's type: MNE's, unless its name, unit or rate shows that it is no EEG.

    A type that is ``stated`` in a BIDS table overrules the name and the unit, but not the rate.
    """
    found = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))

    def eeg() -> list[str]:
        return [name for name, kind in found.items() if kind == "eeg"]

    for name in eeg():
        matches = (kind for kind, pattern in _TYPES.items() if re.search(pattern, name.lower()))
        found[name] = next(matches, "eeg")
    in_volts = {name for name in eeg() if raw._orig_units.get(name) in _VOLTS}
    if in_volts:
        found.update({name: "misc" for name in eeg() if name not in in_volts})
    found.update(stated or {})
    own = rates(raw)
    if len(set(own.values())) > 1 and eeg():
        # The rate with the most samples: a night's file has many slow channels beside the EEG.
        counts = [own[name] for name in eeg()]
        eeg_rate = np.bincount(counts, weights=counts).argmax()
        found.update({name: "misc" for name in eeg() if own[name] != eeg_rate})
    return found


def place_and_reference(name: str) -> tuple[str, str]:
    """Return the two parts of a channel's name in lower case, or "" for those that it lacks."""
    found = _ELECTRODE.fullmatch(name.lower().strip())
    return (found[1], found[2] or "") if found else ("", "")


def electrodes(names: Sequence[str]) -> dict[str, str]:
    """Return the place of each channel that is one electrode against the common reference.

    "Fp1-F7" is the difference of two places, and has none, unless most channels end in F7.
    """
    parts = {name: place_and_reference(name) for name in names}
    counts = Counter(reference for _, reference in parts.values())
    return {
        name: place
        for name, (place, reference) in parts.items()
        if place and (_REFERENCE.fullmatch(reference) or 2 * counts[reference] > len(names))
    }


def place_electrodes(raw: Any) -> None:
    """Give EEG without positions those of the 10-05 system, if most channels have its names."""
    eeg = [raw.info["chs"][i] for i in mne.pick_types(raw.info, eeg=True, exclude=[])]
    if any(has_position(channel) for channel in eeg):
        return
    newer = "colin27_1005" in mne.channels.get_builtin_montages()  # MNE has renamed it
    standard = mne.channels.make_standard_montage("colin27_1005" if newer else "standard_1005")
    frame = standard.get_positions()
    known = {name.lower(): place for name, place in frame.pop("ch_pos").items()}
    named = electrodes([channel["ch_name"] for channel in eeg])
    places = {name: known[place] for name, place in named.items() if place in known}
    if 2 * len(places) > len(eeg):  # other caps also have an A1 and a C3, elsewhere
        raw.set_montage(mne.channels.make_dig_montage(places, **frame), on_missing="ignore")


def placed(info: Any, kind: str) -> Array:
    """Return the channels of this type that a map can show: one for each known place."""
    of_kind = mne.channel_indices_by_type(info)[kind]
    picks = np.array([i for i in of_kind if has_position(info["chs"][i])], int)
    if kind == "grad":  # MNE draws pairs, and only where there is nothing better
        return picks[:0] if "mag" in info.get_channel_types() else picks
    places = np.reshape([info["chs"][i]["loc"][:3] for i in picks], (-1, 3))
    _, first_at_each = np.unique(places.round(_PLACE_DECIMALS), axis=0, return_index=True)
    return picks[np.sort(first_at_each)]


def has_position(channel: Any) -> bool:
    """Whether an entry of ``info["chs"]`` says where the sensor is."""
    return bool(np.isfinite(channel["loc"][:3]).all() and channel["loc"][:3].any())
