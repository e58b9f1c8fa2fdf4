"""Write a recording in the format that a name asks for, a piece at a time.

A file that keeps its format keeps its header too, and only the samples are replaced. Any other gets
the header that MNE's exporter writes for a moment of the same channels. The samples and the
annotations do not go through that exporter, which needs them all in memory. Annotations and breaks
stay on their samples, but may be renamed, and EDF's last record is padded. The file is then read
back, and refused if a value has changed by more than the format's rounding.
"""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF

from ..._base.extras import require
from ..._base.phrases import counted
from ..._base.types import warn
from ...mne.matrices import Linear
from ...recordings.kinds import FIF, ends_in
from . import brainvision, edf, eeglab, epochs
from .pieces import pieces, start_of
from .reading import read
from .runs import Run

BESIDE = {".set": (".fdt",), ".vhdr": (".eeg", ".vmrk")}
# For each ending, the package that MNE exports it with, and what then writes the whole file.
_EXPORTS: dict[str, tuple[str, Callable[..., None]]] = {
    ".edf": ("edfio", edf.export),
    ".bdf": ("edfio", edf.export),
    ".set": ("eeglabio", eeglab.export),
    ".vhdr": ("pybv", brainvision.export),
}
_LOWER_CASE_ONLY = (*FIF, ".set", ".vhdr")  # MNE stumbles over these endings in capitals
_MOST_CHANGE = 1e-3  # of a channel's peak: 16 bits round by 1e-5, so more is a value lost
_NO_VOLTAGE = 1e-13  # volts: far below any noise, and above what rounding adds to a flat channel


def check_name(path: Path) -> None:
    """Refuse a name that gives no format, or a file that MNE could not open."""
    endings = (*FIF, *_EXPORTS)
    if not ends_in(path, endings):
        raise ValueError(f"{path.name} is no EEG file; end its name in {', '.join(endings)}")
    for ending in _LOWER_CASE_ONLY:
        if ends_in(path, (ending,)) and not path.name.endswith(ending):
            raise ValueError(f"MNE cannot use the name {path.name}; end it in lower-case {ending}")


def keeps_format(path: Path | None, target: Path) -> bool:
    """Whether the target is of the format of the file that is read, if there is one."""
    return path is not None and path.suffix.lower() == target.suffix.lower()


def can_keep_format(path: Path) -> bool:
    """Whether a cleaned file can have the format of this one."""
    if ends_in(path, (".set",)):
        return eeglab.can_rewrite(path)
    if ends_in(path, (".vhdr",)):
        return brainvision.can_rewrite(path)
    return edf.is_edf(path) or ends_in(path, FIF)


def samples_for(run: Run, target: Path) -> Any:
    """Return the Raw to clean for this file. Only EDF keeps each channel's rate."""
    return run.raw if edf.is_edf(target) and keeps_format(run.path, target) else run.original


def write(run: Run, cleaned: Any, kept: Linear, target: Path) -> None:
    """Write what was made of `samples_for`, in the format of the target's name.

    ``kept`` is the fit of the sources that are still in it.
    """
    path = run.path
    if run.epochs is not None:
        _write_epochs(run, cleaned, kept, target)
    elif ends_in(target, FIF):
        write_fif(cleaned, target, "double" if run.original.orig_format == "double" else "single")
    elif path is None or not keeps_format(path, target):
        _export(cleaned, kept, target)
    elif edf.is_edf(path):
        edf.rewrite(cleaned, kept.names, run.raw, target)
    elif ends_in(path, (".set",)):
        eeglab.rewrite(cleaned, kept, path, target)
    else:
        brainvision.rewrite(cleaned, path, target)


def _write_epochs(run: Run, cleaned: Any, kept: Linear, target: Path) -> None:
    if ends_in(target, FIF):
        epochs.with_samples(run.epochs, cleaned).save(target, verbose="error")
    elif run.path and keeps_format(run.path, target):  # a .fdt file holds them end to end too
        eeglab.rewrite(cleaned, kept, run.path, target)
    else:
        raise ValueError(f"{run.name} holds epochs; end the name {target.name} in -epo.fif")


def write_fif(raw: Any, target: Path, precision: str = "single") -> None:
    """Write a FIF file, and warn if it cannot keep the annotations on their samples."""
    onsets = raw.annotations.onset
    shifts = np.abs(onsets.astype(np.float32) - onsets) * raw.info["sfreq"]
    if n_moved := int(np.count_nonzero(shifts >= 0.5)):
        warn(
            f"FIF keeps times to seven digits, so {counted(n_moved, 'annotation')} in "
            f"{target.name} moved by up to {counted(round(shifts.max() + 0.5), 'sample')}; "
            "take the times of events from the input"
        )
    raw.save(target, fmt=precision, verbose="error")  # it wants names that end in raw.fif


def _export(raw: Any, kept: Linear, target: Path) -> None:
    """Write another format than the input's, unless it would lose a channel."""
    ending = target.suffix.lower()
    package, write = _EXPORTS[ending]
    require(package, "mne", f"writing {target.name}")
    if ending == ".set":
        write = functools.partial(write, kept=kept)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            template = Path(folder, "template" + ending)
            _export_template(raw, template)
            write(raw, template, target)
        _check_unchanged(raw, read(target))
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"{target.name} cannot hold this recording ({error}); name a .fif file to write"
        ) from error


def _export_template(raw: Any, path: Path) -> None:
    """Let MNE write the recording's header, over as few samples as the format can have."""
    # EDF needs a whole record, and with one sample the others' matrix would be read as a vector.
    n_samples = int(raw.info["sfreq"]) if edf.is_edf(path) else 2
    ramps = np.tile(np.linspace(0, 1e-6, n_samples), (len(raw.ch_names), 1))  # no range is empty
    template = mne.io.RawArray(ramps, raw.info.copy())
    template.set_meas_date(start_of(raw))
    template.orig_format = "single"  # or MNE warns that BrainVision gets float32
    template.export(path, physical_range="channelwise")


def _check_unchanged(raw: Any, written: Any) -> None:
    """Compare a file, as it is read back, with what was to be written."""
    for name in raw.ch_names:
        if name not in written.ch_names:
            raise ValueError(f"the channel {name} would be lost or renamed")
    picks = [written.ch_names.index(name) for name in raw.ch_names]
    peaks, changes = np.zeros(len(picks)), np.zeros(len(picks))
    for ours, padded in zip(pieces(raw), pieces(written, picks), strict=False):
        ours, theirs = np.nan_to_num(ours), np.nan_to_num(padded[:, : ours.shape[1]])
        peaks = np.maximum(peaks, np.abs(ours).max(axis=1))
        changes = np.maximum(changes, np.abs(theirs - ours).max(axis=1))
    for channel, peak, change in zip(raw.info["chs"], peaks, changes, strict=True):
        floor = _NO_VOLTAGE if channel["unit"] == FIFF.FIFF_UNIT_V else 0
        if change > max(_MOST_CHANGE * peak, floor):
            raise ValueError(f"the values of {channel['ch_name']} would change")
