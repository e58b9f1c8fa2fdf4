"""What a BIDS data set says of a recording: in its name, and in its sidecar files."""

from __future__ import annotations

import csv
import os
import re
from pathlib import Path
from typing import NamedTuple

_TYPES = {
    "EEG": "eeg",
    "ECOG": "ecog",
    "SEEG": "seeg",
    "DBS": "dbs",
    "EOG": "eog",
    "HEOG": "eog",
    "VEOG": "eog",
    "ECG": "ecg",
    "EKG": "ecg",
    "EMG": "emg",
    "TRIG": "stim",
}
_LEFT_TO_MNE = ("MEG", "N/A")  # types that begin so stay as the recording's own file has them
_NAME = re.compile(r"sub-.*_(?:eeg|ieeg|meg)\.[^_]+")
# The endings of the sidecars that are as true of a cleaned recording as of the original.
_SIDECAR = re.compile(
    r"(?:.*_)?(?:(?:eeg|ieeg|meg|coordsystem)\.json"
    r"|(?:channels|electrodes|events|physio|stim)\.(?:json|tsv|tsv\.gz))"
)
_OF_SIDECARS_ONLY = ("space", "recording")  # entities that no recording's name has
_LEVELS = 4  # folders in which a sidecar may stand: modality, session, subject and root


class ChannelTable(NamedTuple):
    """The types and the bad channels of a ``channels.tsv`` file."""

    path: Path
    types: dict[str, str]  # in MNE's words
    bads: list[str]


def entities(path: Path) -> dict[str, str]:
    """Return the key-value pairs in a name such as ``sub-01_task-rest_eeg.edf``."""
    return dict(part.split("-", 1) for part in path.name.split("_")[:-1] if "-" in part)


def channel_table(recording: Path, names: list[str]) -> ChannelTable | None:
    """Return the table of a recording with these channels, if it is in a BIDS data set."""
    tables = [path for path in sidecars(recording) if path.name.endswith("channels.tsv")]
    if not tables:
        return None
    path = tables[0]
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", restval="n/a"))
    rows = [row for row in rows if row.get("name") in names]
    if not rows:
        raise ValueError(
            f"{path} names none of the channels of {recording.name}; correct its column 'name'"
        )
    stated = {row["name"]: row.get("type", "n/a").strip().upper() for row in rows}
    types = {
        name: _TYPES.get(kind, "misc")
        for name, kind in stated.items()
        if kind and not kind.startswith(_LEFT_TO_MNE)
    }
    bads = [row["name"] for row in rows if row.get("status", "").strip().lower() == "bad"]
    return ChannelTable(path, types, bads)


def is_recording(path: Path) -> bool:
    """Whether a file is named as BIDS names a recording."""
    return bool(_NAME.fullmatch(path.name))


def sidecars(recording: Path) -> list[Path]:
    """Return the sidecars of a recording, the nearest and most specific first.

    By BIDS' rule of inheritance, a sidecar applies to the recordings in or below its folder whose
    names have all its entities. It hides one of the same name in a higher folder.
    """
    if not is_recording(recording):
        return []
    found: dict[str, Path] = {}
    for folder in Path(os.path.abspath(recording)).parents[:_LEVELS]:  # a link keeps its place
        applying = [path for path in sorted(folder.glob("*")) if _applies(path, recording)]
        for path in sorted(applying, key=lambda path: -len(entities(path))):
            found.setdefault(path.name, path)
        is_root = not folder.name.startswith(("sub-", "ses-", "eeg", "ieeg", "meg"))
        if is_root:
            break
    return list(found.values())


def _applies(sidecar: Path, recording: Path) -> bool:
    if not _SIDECAR.fullmatch(sidecar.name) or sidecar.name.startswith("."):
        return False
    own = entities(recording)
    stated = entities(sidecar).items()
    return all(own.get(key) == value for key, value in stated if key not in _OF_SIDECARS_ONLY)
