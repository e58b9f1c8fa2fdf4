"""The names of the channels of sound files, and of the sources' files."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .tracks import AudioFile


def of_channels(files: Sequence[AudioFile]) -> list[str]:
    """Return each channel's file name, with its number if the file has several."""
    return [
        Path(file.name).name + (f" ({channel + 1})" if file.channels > 1 else "")
        for file in files
        for channel in range(file.channels)
    ]


def numbered(count: int) -> list[str]:
    """Return the names of the files of ``count`` sources."""
    return [f"source_{number}.wav" for number in range(1, count + 1)]


def after_inputs(files: Sequence[AudioFile], microphones: Sequence[int]) -> list[str]:
    """Return names for tracks after their microphones' files.

    Where these would be alike, even but for their case, each has its microphone's number too.
    """
    channels = [Path(file.name).stem for file in files for _ in range(file.channels)]
    stems = [channels[microphone] for microphone in microphones]
    while True:
        counts = Counter(map(str.casefold, stems))
        if len(counts) == len(stems):
            return [f"{stem}.wav" for stem in stems]
        stems = [
            f"{stem}_{microphone + 1}" if counts[stem.casefold()] > 1 else stem
            for stem, microphone in zip(stems, microphones, strict=True)
        ]
