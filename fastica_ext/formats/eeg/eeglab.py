"""EEGLAB files: a MATLAB structure (``.set``) that holds the samples, or names their ``.fdt``.

Samples are read in pieces from a ``.fdt`` file, and from a ``.set`` file in which they are a
variable of their own and not compressed. MNE loads all others whole. A cleaned file always gets
a ``.fdt`` file, and the weights of the sources that remain in it.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import mne
import numpy as np
import scipy.io
from mne._fiff.utils import _read_segments_file
from scipy.io.matlab import MatlabFunction, MatlabOpaque, matfile_version

from ..._base.extras import require
from ..._base.phrases import listed
from ..._base.types import Array, Floats, warn
from ...mne.matrices import Linear
from ...mne.samples import first_sample_after, is_break
from .matfile import find_values
from .pieces import annotations_from_start, write_floats
from .sizes import check_size

_MICROVOLT = 1e-6  # EEGLAB's unit for every channel
_FLOAT_BYTES = 4
_EMPTY = np.empty((0, 0))  # MATLAB's []
_HOLDS_EPOCHS = "The number of trials is"  # how MNE's reader of continuous data refuses them
_REPLACED = ("data", "icaact")  # the two large variables, which a cleaned file does not inherit
# What EEGLAB and its plug-ins note for each component, in these structures.
_OF_COMPONENTS = {
    "reject": "gcompreject|icarej.*",
    "stats": "comp.*|ica.*",
    "etc": "ic_classification|icaweights_beforerms|icasphere_beforerms|amica",
    "dipfit": "model",
}


class _SingleFile(mne.io.BaseRaw):
    """A Raw that reads its samples where they stand in the ``.set`` file."""

    def _read_segment_file(
        self, data: Floats, idx: Any, fi: int, start: int, stop: int, cals: Any, mult: Any
    ) -> None:
        offset, dtype, _ = self._raw_extras[fi]["values"]
        _read_segments_file(self, data, idx, fi, start, stop, cals, mult, dtype, offset=offset)


def read(path: Path) -> Any:
    """Return the file as Epochs, or as a Raw that is not loaded unless MNE has to load it."""
    if _is_hdf5(path):
        require("pymatreader", "mne", f"reading {path.name}, a MATLAB 7.3 file,")
    try:
        raw = mne.io.read_raw(path)
    except TypeError as error:
        if not str(error).startswith(_HOLDS_EPOCHS):
            raise
        return mne.read_epochs_eeglab(path)
    data = Path(raw.filenames[0])
    n_values = int(raw.n_times) * len(raw.ch_names)
    if data.suffix.lower() == ".fdt":
        check_size(data, n_values * _FLOAT_BYTES)
    elif not (raw.preload or _is_hdf5(path)) and (values := find_values(path, "data")):
        if values.size != n_values:
            raise ValueError(f"it holds {values.size:,} values where its header needs {n_values:,}")
        raw.__class__ = _SingleFile  # MNE's own would load them all for the first piece
        raw._raw_extras[0]["values"] = values
    return raw


def _is_hdf5(path: Path) -> bool:
    major, _ = matfile_version(path)
    return bool(major > 1)


def can_rewrite(path: Path) -> bool:
    """Whether `rewrite` takes this file."""
    return not _is_hdf5(path)


def rewrite(cleaned: Any, kept: Linear, path: Path, target: Path) -> None:
    """Copy a file's fields, with the weights of the ``kept`` sources, and write these samples."""
    if not can_rewrite(path):
        raise ValueError(f"{path} is in MATLAB's HDF5 format; name a .fif file to write")
    _write(cleaned, path, _weights(cleaned, kept), target)


def _weights(raw: Any, fit: Linear) -> dict[str, Any]:
    """Return EEGLAB's fields for a fit: its activations are icaweights · icasphere · data."""
    order = np.argsort(fit.picks(raw))
    mixing, unmixing = fit.mixing[order], fit.unmixing[:, order]
    sizes = np.sqrt(np.mean(mixing**2, axis=0))  # EEGLAB's activations are in microvolts
    return {
        "icaweights": unmixing * sizes[:, None],
        "icasphere": np.eye(len(order)),
        "icawinv": mixing / sizes,
        "icachansind": np.sort(fit.picks(raw))[None] + 1.0,
    }


def _forget_components(fields: dict[str, Any]) -> None:
    """Empty what a file says of its earlier components, such as their labels and dipoles."""
    fields["icaact"] = _EMPTY  # EEGLAB computes them again
    for structure, pattern in _OF_COMPONENTS.items():
        value = fields.get(structure)
        names = value.dtype.names if isinstance(value, np.ndarray) and value.size else None
        for name in filter(re.compile(pattern).fullmatch, names or ()):
            fields[structure][name].flat[0] = _EMPTY


def export(raw: Any, template: Path, target: Path, kept: Linear) -> None:
    """Write all channels and annotations, with the other fields of a file of a few samples."""
    changes = {
        "setname": target.stem,
        "pnts": float(raw.n_times),
        "xmax": (raw.n_times - 1) / raw.info["sfreq"],
        "event": _events(raw),
    }
    _write(raw, template, changes | _weights(raw, kept), target)


def _events(raw: Any) -> Array:
    """Return the annotations as EEGLAB's events, whose latencies count samples from 1."""
    rate = raw.info["sfreq"]
    events = []
    for annotation in annotations_from_start(raw, rate):
        name, position = annotation["description"], annotation["onset"] * rate
        if is_break(name):  # EEGLAB puts it midway between two samples
            name, position = "boundary", max(first_sample_after(position) - 0.5, 0)
        events.append((str(name), position + 1, annotation["duration"] * rate))
    fields = [("type", object), ("latency", float), ("duration", float)]
    return np.array(events, fields) if events else _EMPTY


def _write(raw: Any, source: Path, changes: dict[str, Any], target: Path) -> None:
    """Write the fields of ``source`` with these changes, and the samples as a ``.fdt`` file."""
    names = [name for name, _, _ in scipy.io.whosmat(source) if name not in _REPLACED]
    loaded = scipy.io.loadmat(source, mat_dtype=True, variable_names=names)
    fields = {name: value for name, value in loaded.items() if not name.startswith("__")}
    is_nested = "EEG" in fields
    if is_nested:
        fields = {name: loaded["EEG"][0, 0][name] for name in loaded["EEG"].dtype.names}
    lost: list[str] = []
    fields = {name: _writable(value, f"EEG.{name}", lost) for name, value in fields.items()}
    if lost:
        warn(
            f"only MATLAB can write function handles and objects, so {target.name} has nothing in "
            f"{listed(list(dict.fromkeys(lost)))}; copy that over in MATLAB if you need it"
        )

    data = target.with_suffix(".fdt")
    fields.update(changes, data=data.name, datfile=data.name, filename=target.name)
    _forget_components(fields)
    with target.open("wb") as file:
        scipy.io.savemat(file, {"EEG": fields} if is_nested else fields, long_field_names=True)
    write_floats(raw, _MICROVOLT, data)


def _writable(value: Any, name: str, lost: list[str]) -> Any:
    """Return a field with nothing in it that SciPy reads but cannot write, and list what went."""
    if isinstance(value, MatlabFunction | MatlabOpaque):
        lost.append(name)
        return _EMPTY
    if not isinstance(value, np.ndarray) or not value.dtype.hasobject:
        return value
    if value.dtype.names:  # a structure
        for field in value.dtype.names:
            _writable(value[field], f"{name}.{field}", lost)
    elif value.size and value.flat[0] is None:  # a structure with no fields
        return {}
    else:  # a cell array, or one field of a structure
        for index in np.ndindex(value.shape):
            value[index] = _writable(value[index], name, lost)
    return value
