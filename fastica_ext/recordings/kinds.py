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
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
NIFTI = (".nii", ".nii.gz")
PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
FIF = (".fif", ".fif.gz")
# What MNE's `read_raw` takes for EEG or MEG, but for ".dat", which is more often a table.
EEG = (
    *(".edf", ".bdf", ".gdf", *FIF, ".set", ".vhdr", ".ahdr", ".eeg", ".cnt", ".mff", ".mefd"),
    *(".cdt", ".cdt.dpa", ".cdt.cef", ".cef", ".dap", ".rs3", ".nedf", ".nxe", ".lay", ".ns3"),
    *(".data", ".ds", ".sqd", ".con", ".bin"),
)


def ends_in(path: Any, endings: tuple[str, ...]) -> bool:
    """Whether ``path`` is a path, with one of these endings in any letter case."""
    return is_path(path) and os.path.normpath(path).lower().endswith(endings)


def is_frame(X: Any) -> bool:
    """Whether ``X`` is a pandas DataFrame."""
    return hasattr(X, "iloc") and hasattr(X, "columns") and not hasattr(X, "npartitions")


def is_from_mne(X: Any) -> bool:
    """Whether ``X`` is an MNE Raw or Epochs."""
    raw = getattr(sys.modules.get("mne.io"), "BaseRaw", ())
    return isinstance(X, (raw, getattr(sys.modules.get("mne.epochs"), "BaseEpochs", ())))


def is_from_nibabel(X: Any) -> bool:
    """Whether ``X`` is one of nibabel's images."""
    return isinstance(X, getattr(sys.modules.get("nibabel.spatialimages"), "SpatialImage", ()))


class Kind(NamedTuple):
    """A kind of input, and how to recognise it."""

    name: str  # in messages
    format_name: str  # "module:class", within `fastica_ext.formats`
    endings: tuple[str, ...] = ()  # of its files' names
    is_object: Callable[[Any], bool] | None = None  # recognises it in memory
    several: str = ""  # what several of them are, if they go together

    def recognises(self, X: Any) -> bool:
        """Return whether a path or an object is of this kind."""
        return ends_in(X, self.endings) or bool(self.is_object and self.is_object(X))

    def format(self) -> Any:
        """Return its subclass of `Format`."""
        return pkgutil.resolve_name(f"fastica_ext.formats.{self.format_name}")


SOUND = Kind("sound", "sound:SoundFormat")  # any other file: the decoders know it by its content
ARRAY = Kind("an array", "array:ArrayFormat", (".npy",))  # and any other object
SCANS = Kind("a scan", "scans:ScanFormat", NIFTI, is_from_nibabel, several="scans")
KINDS = [
    ARRAY,
    Kind("a table", "table:TableFormat", TABLES, is_frame),
    Kind("EEG or MEG", "eeg:EegFormat", EEG, is_from_mne, several="its runs"),
    Kind("a workbook", "table.workbook:WorkbookFormat", WORKBOOKS),
    Kind("a Parquet table", "table.parquet:ParquetFormat", PARQUET),
    Kind("a MATLAB file", "matrices.matlab:MatlabFormat", (".mat",)),
    Kind("a NumPy archive", "matrices.npz:NpzFormat", (".npz",)),
    Kind("a picture", "pictures:PictureFormat", PICTURES, several="pictures"),
    SCANS,
]

READ = "the kinds that are read are sound (WAV, FLAC, AIFF, Ogg, MP3, …), " + ", ".join(
    f"{kind.name} ({', '.join(kind.endings)})" for kind in KINDS
)


def as_list(inputs: Any) -> list[Any]:
    """Return several paths, MNE objects or scans as they are, and all else as a list of one."""
    is_list = isinstance(inputs, list | tuple) and inputs
    tests = is_path, is_from_mne, is_from_nibabel
    several = is_list and all(any(test(one) for test in tests) for one in inputs)
    return list(inputs) if several else [inputs]


def kind_of(inputs: list[Any]) -> Kind:
    """Return the kind of an input, or of several files that go together."""
    for one in inputs:
        for kind in KINDS:
            if not kind.recognises(one):
                continue
            if len(inputs) > 1 and not (kind.several and all(map(kind.recognises, inputs))):
                remedy = (
                    f"give only {kind.several}" if kind.several else "put all channels in one file"
                )
                raise ValueError(
                    f"{one} is {kind.name}, and cannot be combined with other files; {remedy}"
                )
            return kind
    return SOUND if is_path(inputs[0]) else ARRAY
