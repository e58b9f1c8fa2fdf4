"""The kinds of input that are read, and the `Format` of each.

A format is named here and imported on first use, as a plug-in is. So the lower layers can open a
file without depending on the formats, and nobody waits for a library that they do not need.
"""

from __future__ import annotations

import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from .storage import is_path

TABLES = (".csv", ".tsv", ".txt", ".dat")
FIF = (".fif", ".fif.gz")
EEG = (".edf", ".bdf", ".gdf", *FIF, ".set", ".vhdr")


def ends_in(path: Any, endings: tuple[str, ...]) -> bool:
    """Whether ``path`` is a path, with one of these endings in any letter case."""
    return is_path(path) and os.fspath(path).lower().endswith(endings)


def is_frame(X: Any) -> bool:
    """Whether ``X`` is a pandas DataFrame."""
    return hasattr(X, "iloc") and hasattr(X, "columns") and not hasattr(X, "npartitions")


def is_raw(X: Any) -> bool:
    """Whether ``X`` is an MNE Raw."""
    return isinstance(X, getattr(sys.modules.get("mne.io"), "BaseRaw", ()))


class Kind(NamedTuple):
    """A kind of input, and how to recognise it."""

    name: str  # in messages
    format_name: str  # "module:class", within `fastica_ext.formats`
    endings: tuple[str, ...] = ()  # of its files' names
    is_object: Callable[[Any], bool] | None = None  # recognises it in memory

    def recognises(self, X: Any) -> bool:
        """Return whether a path or an object is of this kind."""
        return ends_in(X, self.endings) or bool(self.is_object and self.is_object(X))

    def format(self) -> Any:
        """Return its subclass of `Format`."""
        return pkgutil.resolve_name(f"fastica_ext.formats.{self.format_name}")


SOUND = Kind("sound", "sound:SoundFormat")  # any other file: the decoders know it by its content
ARRAY = Kind("an array", "array:ArrayFormat", (".npy",))  # and any other object
KINDS = [
    ARRAY,
    Kind("a table", "table:TableFormat", TABLES, is_frame),
    Kind("EEG or MEG", "eeg:EegFormat", EEG, is_raw),
]

READ = "the kinds that are read are sound (WAV, FLAC, AIFF, Ogg, MP3, …), " + ", ".join(
    f"{kind.name} ({', '.join(kind.endings)})" for kind in KINDS
)


def as_list(inputs: Any) -> list[Any]:
    """Return several paths as they are, and any other input as a list of one."""
    several = isinstance(inputs, list | tuple) and inputs and all(map(is_path, inputs))
    return list(inputs) if several else [inputs]


def kind_of(inputs: list[Any]) -> Kind:
    """Return the kind of an input, or of several files. Only sound may come in several."""
    for one in inputs:
        for kind in KINDS:
            if not kind.recognises(one):
                continue
            if len(inputs) > 1:
                raise ValueError(
                    f"{one} is {kind.name}, and cannot be combined with other files; "
                    "put all channels in one file"
                )
            return kind
    return SOUND if is_path(inputs[0]) else ARRAY
