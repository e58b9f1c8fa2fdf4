"""What a BIDS data set says of a recording: in its name, and in ``channels.tsv``."""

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
_LEFT_TO_MNE = ("MEG", "N/A")  # how such types begin; a MEG file names its own sensors
_NAME = re.compile(r"sub-.*_(?:eeg|ieeg|meg)\.[^_]+")
_LEVELS = 4  # folders in which a table may stand: the modality's, session's, subject's and root


class ChannelTable(NamedTuple):
    """The types and the bad channels of a ``channels.tsv`` file."""

    path: Path
    types: dict[str, str]  # in MNE's words
    bads: list[str]


def entities(path: Path) -> dict[str, str]:
    """Return the pairs in a name such as ``sub-01_task-rest_eeg.edf``."""
    return dict(part.split("-", 1) for part in path.name.split("_")[:-1] if "-" in part)


def channel_table(recording: Path, names: list[str]) -> ChannelTable | None:
    """Return the table of a recording with these channels, if it is in a BIDS data set."""
    path = _find_table(recording)
    if path is None:
        return None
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


def _find_table(recording: Path) -> Path | None:
    """Return the nearest table whose name's pairs are all the recording's, as BIDS inherits."""
    if not _NAME.fullmatch(recording.name):
        return None
    own = entities(recording).items()
    for folder in Path(os.path.abspath(recording)).parents[:_LEVELS]:  # a link keeps its place
        tables = [*folder.glob("*_channels.tsv"), *folder.glob("channels.tsv")]
        tables = [path for path in tables if entities(path).items() <= own]
        if tables:
            return max(tables, key=lambda path: len(entities(path)))
        if not folder.name.startswith(("sub-", "ses-", "eeg", "ieeg", "meg")):  # the root
            break
    return None
