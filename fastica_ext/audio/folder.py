"""The names of the sources in an output folder."""

from __future__ import annotations

import re

ARRAY_NAME = "sources.npy"
_SOURCE_NAME = re.compile(r"source_[1-9][0-9]*\.wav|sources\.npy")


def wav_names(count: int) -> list[str]:
    """Return the names of the files of ``count`` sources."""
    return [f"source_{number}.wav" for number in range(1, count + 1)]


def is_source_name(name: str) -> bool:
    """Whether a run may write a file of this name."""
    return bool(_SOURCE_NAME.fullmatch(name))
