"""Names for the outputs of several inputs."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path


def distinct_names(paths: Sequence[str], endings: tuple[str, ...]) -> list[str]:
    """Return each file's name without its ending; with its folders, if they alone differ."""
    ending = re.compile(f"(?i)(?<=[^./\\\\])({'|'.join(map(re.escape, endings))})$")
    parts = [Path(ending.sub("", os.path.abspath(path))).parts for path in paths]
    names = [own[-1] for own in parts]
    if _repeats(names):
        levels = zip(*(own[:-1] for own in parts), strict=False)
        n_shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        names = ["_".join(own[max(n_shared, 1) :]) for own in parts]
    if _repeats(names):
        names = [f"{name}_{place + 1}" for place, name in enumerate(names)]
    return names


def _repeats(names: list[str]) -> bool:
    """Whether two names would be one on a file system that ignores case."""
    return len({name.casefold() for name in names}) < len(names)
