"""Write a recording's sources, or the recording without some of them.

A file that keeps its format keeps its header too, and only the samples are replaced. MNE's
exporters would write a new header, from the part of the old one that MNE holds.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mne
import numpy as np
import scipy.io

from ..._base.extras import require
from ..._base.types import Floats
from ...mne.matrices import Linear
from ...mne.samples import PIECE
from .reading import companions, is_edf, is_fif, rates, read

KINDS = (".fif", ".fif.gz", ".edf", ".bdf", ".set", ".vhdr")
BESIDE = {".set": (".fdt",), ".vhdr": (".eeg", ".vmrk")}


class _Computed(mne.io.BaseRaw):
    """A Raw whose samples are computed from another's as they are read."""

    def __init__(self, raw: Any, info: Any, compute: Callable[[int, int], Floats]) -> None:
        first = raw.first_samp
        super().__init__(
            info,
            first_samps=[first],
            last_samps=[raw.last_samp],
            raw_extras=[{"compute": lambda start, stop: compute(start - first, stop - first)}],
            buffer_size_sec=max(PIECE // len(raw.ch_names), 1) / info["sfreq"],
        )
        self._annotations = raw.annotations.copy()

    def _read_segment_file(
        self, data: Floats, idx: Any, fi: int, start: int, stop: int, *_: Any
    ) -> None:
        data[:] = self._raw_extras[fi]["compute"](start, stop)[idx]

    def plain(self) -> Any:
        """Return an ordinary Raw that holds the samples, and no longer needs the other."""
        raw = mne.io.RawArray(self.get_data(), self.info, self.first_samp, verbose="error")
        raw._annotations = self.annotations.copy()
        return raw

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self.plain(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> _Computed:
        twin = object.__new__(_Computed)  # as by default, which would otherwise load the samples
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin


def sources(raw: Any, fit: Linear) -> Any:
    """Return the sources as a Raw, not loaded, with the recording's times and annotations."""
    names = [f"source_{i + 1}" for i in range(len(fit.unmixing))]
    info = mne.create_info(names, raw.info["sfreq"], "misc")
    info.set_meas_date(raw.info["meas_date"])
    picks = fit.picks(raw)
    result = _Computed(raw, info, lambda *span: fit.sources(raw.get_data(picks, *span)))
    for i in range(len(result.annotations)):
        result.annotations.ch_names[i] = ()  # those channels are not here
    return result


def _without(raw: Any, fit: Linear) -> Any:
    """Return the recording less the fit's sources, as a Raw that is not loaded."""
    if len(set(rates(raw).values())) > 1:
        raw = raw.copy().load_data()  # MNE can bring channels to one rate only if it has the whole
    picks = fit.picks(raw)

    def compute(start: int, stop: int) -> Floats:
        data = raw.get_data(None, start, stop)
        # Where a channel has a gap the sources are unknown, and the other channels stay.
        data[picks] -= fit.mixing @ np.nan_to_num(fit.sources(data[picks]))
        return data

    return _Computed(raw, raw.info.copy(), compute)


def loaded_without(raw: Any, fit: Linear) -> Any:
    """Return the recording less the fit's sources, as a new Raw in memory."""
    return _without(raw, fit).plain()


def write_without(raw: Any, path: Path | None, fit: Linear, target: Path) -> None:
    """Write the recording less the fit's sources, in the format of the target's name.

    ``path`` is the file that the recording is read from, if it is as it was there.
    """
    suffix = target.suffix.lower()
    if is_fif(target):
        fmt = "double" if raw.orig_format == "double" else "single"
        _without(raw, fit).save(target, fmt=fmt, verbose="error")  # it wants names in raw.fif
    elif path is None or path.suffix.lower() != suffix:
        _export(_without(raw, fit), target)
    elif is_edf(path):
        _rewrite_edf(raw, path, fit, target)
    elif suffix == ".set":
        _rewrite_eeglab(_without(raw, fit), path, target)
    else:
        _rewrite_brainvision(_without(raw, fit), path, target)


def _export(raw: Any, target: Path) -> None:
    """Write another format than the input's, unless it would lose a channel."""
    writer = {".set": "eeglabio", ".vhdr": "pybv"}.get(target.suffix.lower(), "edfio")
    require(writer, "mne", f"writing {target.name}")
    try:
        raw.load_data().export(target, physical_range="channelwise")
        written = read(target, preload=True)
        for i, name in enumerate(raw.ch_names):
            ours = raw.get_data([i])[0]
            theirs = written.get_data([written.ch_names.index(name)], 0, raw.n_times)[0]
            if not np.allclose(theirs, ours, 0, np.abs(np.nan_to_num(ours)).max() / 1000, True):
                raise ValueError(f"the values of {name} would change")
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"{target.name} cannot hold this recording ({error}); name a .fif file to write"
        ) from error


def _rewrite_edf(raw: Any, path: Path, fit: Linear, target: Path) -> None:
    """Change the fit's channels one at a time, each at the rate and in the unit that it has."""
    edfio = require("edfio", "mne", f"writing {target.name}")
    file = (edfio.read_edf if path.suffix.lower() == ".edf" else edfio.read_bdf)(path)
    picks = fit.picks(raw)
    channels = [signal for signal in file.signals if signal.label[1:] != "DF Annotations"]
    signals, volts = [channels[i] for i in picks], raw._raw_extras[0]["units"][picks]
    removed = np.zeros((len(fit.unmixing), len(signals[0].digital)))
    for signal, unit, mean, weights in zip(signals, volts, fit.mean, fit.unmixing.T, strict=True):
        centred = signal.data * unit - mean
        for source, weight in zip(removed, weights, strict=True):
            source += weight * centred
    for signal, unit, shares in zip(signals, volts, fit.mixing, strict=True):
        values = signal.data - shares @ removed / unit
        (bottom, top), (least, most) = signal.physical_range, signal.digital_range
        digital = np.rint((values - bottom) * ((most - least) / (top - bottom))) + least
        if least <= digital.min() and digital.max() <= most:
            signal.digital[:] = digital
        else:  # a wider range, and nothing clipped
            signal.update_data(values)
    file.write(target)


def _write_floats(raw: Any, target: Path) -> None:
    """Write ``[sample, channel]`` in float32, in the units that the header gives."""
    length = max(PIECE // len(raw.ch_names), 1)
    with target.open("wb") as file:
        for start in range(0, raw.n_times, length):
            (raw.get_data(None, start, start + length).T / raw._cals).astype("<f4").tofile(file)


def _rewrite_brainvision(raw: Any, path: Path, target: Path) -> None:
    data, markers = target.with_suffix(".eeg"), target.with_suffix(".vmrk")

    def changed(text: bytes, **values: str) -> bytes:
        code = "utf-8" if re.search(rb"(?im)^Codepage=UTF-8", text) else "cp1252"
        for key, value in values.items():
            line = f"{key}={value}".encode(code).replace(b"\\", b"\\\\")
            text = re.sub(rb"(?im)^%b *=[^\r\n]*" % key.encode(), line, text, count=1)
        return text

    header = path.read_bytes()
    if not re.search(rb"(?im)^DataFormat *= *BINARY", header):
        raise ValueError(f"{path} holds its samples as text; name a .fif file to write")
    layout = {"DataOrientation": "MULTIPLEXED", "BinaryFormat": "IEEE_FLOAT_32"}
    target.write_bytes(changed(header, DataFile=data.name, MarkerFile=markers.name, **layout))
    for old in companions(path):
        markers.write_bytes(changed(old.read_bytes(), DataFile=data.name))
    _write_floats(raw, data)


def _rewrite_eeglab(raw: Any, path: Path, target: Path) -> None:
    if scipy.io.matlab.matfile_version(path)[0] > 1:
        raise ValueError(f"{path} is in MATLAB's HDF5 format; name a .fif file to write")
    loaded = scipy.io.loadmat(path, mat_dtype=True)
    fields = {name: value for name, value in loaded.items() if not name.startswith("__")}
    if nested := "EEG" in fields:
        fields = {name: loaded["EEG"][0, 0][name] for name in loaded["EEG"].dtype.names}
    data = target.with_suffix(".fdt")
    fields.update(data=data.name, datfile=data.name, filename=target.name, icaact=np.empty((0, 0)))
    with target.open("wb") as file:
        scipy.io.savemat(file, {"EEG": fields} if nested else fields, long_field_names=True)
    _write_floats(raw, data)
