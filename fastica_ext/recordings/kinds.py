"""The kinds of file that are read, by the endings of their names."""

from __future__ import annotations

import os
from typing import Any

from .storage import is_path

TABLES = (".csv", ".tsv", ".txt", ".dat")
EEG = (".edf", ".bdf", ".gdf", ".fif", ".fif.gz", ".set", ".vhdr")

READ = (
    "the kinds that are read are sound (WAV, FLAC, AIFF, Ogg, MP3, …), NumPy arrays (.npy), "
    f"tables ({', '.join(TABLES)}; save a spreadsheet as CSV) and EEG or MEG ({', '.join(EEG)})"
)


def ends_in(path: Any, endings: tuple[str, ...]) -> bool:
    """Whether ``path`` is a path, with one of these endings in any letter case."""
    return is_path(path) and os.fspath(path).lower().endswith(endings)


def is_frame(X: Any) -> bool:
    """Whether ``X`` is a pandas DataFrame."""
    return hasattr(X, "iloc") and hasattr(X, "columns") and not hasattr(X, "npartitions")
