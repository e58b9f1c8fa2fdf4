"""The names of the sources in an output folder."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .reading import AudioFile

ARRAY_NAME = "sources.npy"
_SOURCE_NAME = re.compile(r"source_[1-9][0-9]*\.wav|sources\.npy")


def wav_names(count: int) -> list[str]:
    """Return the names of the files of ``count`` sources."""
    return [f"source_{number}.wav" for number in range(1, count + 1)]


def input_names(files: Sequence[AudioFile], microphones: Sequence[int]) -> list[str]:
    """Return names for tracks after their microphones' files.

    Where these would be alike, even but for their case, each has its microphone's number too.
    """
    channels = [Path(file.name).stem for file in files for _ in range(file.channels)]
    stems = [channels[microphone] for microphone in microphones]
    while max((counts := Counter(map(str.casefold, stems))).values()) > 1:
        stems = [
            f"{stem}_{microphone + 1}" if counts[stem.casefold()] > 1 else stem
            for stem, microphone in zip(stems, microphones, strict=True)
        ]
    return [f"{stem}.wav" for stem in stems]


def is_source_name(name: str) -> bool:
    """Whether a run may write a file of this name."""
    return bool(_SOURCE_NAME.fullmatch(name))
