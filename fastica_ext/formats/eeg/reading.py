"""Open an EEG or MEG file, or refuse it with the cause."""

from __future__ import annotations

import copy
import functools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mne

from ...mne.mixed_rates import at_rate_of, readable_in_pieces
from ...recordings.kinds import EEG, ends_in
from . import brainvision, channels, edf, eeglab, epochs


def _read_fif(path: Path) -> Any:
    return mne.read_epochs(path, proj=False) if epochs.are_in_fif(path) else mne.io.read_raw(path)


def _read_eeg(path: Path) -> Any:
    """Read Nihon Kohden's file, whose ending BrainVision's bare samples also have."""
    if path.with_suffix(".vhdr").exists():
        raise ValueError(f"it holds bare samples; give {path.with_suffix('.vhdr').name}")
    return mne.io.read_raw(path)


# MNE reads them all; these add the checks and corrections that a format needs.
_READERS: dict[str, Callable[[Path], Any]] = {
    ".edf": edf.read,
    ".bdf": edf.read,
    ".data": functools.partial(mne.io.read_raw, ch_type="eeg"),  # Nicolet's has no types
    ".eeg": _read_eeg,
    ".fif": _read_fif,
    ".gz": _read_fif,
    ".set": eeglab.read,
    ".vhdr": brainvision.read,
}
# MNE's warnings of what does not matter to a fit, or is dealt with here.
_HARMLESS = (
    "(?s).*(MNE naming conventions|Channels contain different|'boundary' events|preload"
    "|At least one epoch has multiple events|contains no event information)"
)
_FIF_ENDS_EARLY = "Invalid tag with only"  # MNE warns, and goes on with what there is


def read(path: Path) -> Any:
    """Return the file as a Raw that is not loaded, or as loaded Epochs."""
    os.stat(path)  # a missing file gets the usual error
    if not ends_in(path, (*EEG, ".dat")):
        raise ValueError(f"{path} is not an EEG or MEG file; those end in {', '.join(EEG)} or .dat")
    reader = _READERS.get(path.suffix.lower(), mne.io.read_raw)
    try:
        with mne.use_log_level("warning"), warnings.catch_warnings():
            warnings.filterwarnings("ignore", _HARMLESS)
            warnings.filterwarnings("error", _FIF_ENDS_EARLY)
            return readable_in_pieces(reader(path))
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # each reader fails in ways of its own
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        if cause.startswith(_FIF_ENDS_EARLY):
            cause = "it ends early, as if it had been cut"
        raise ValueError(
            f"{path} cannot be read as an EEG or MEG recording ({cause}); check that it "
            "is whole, and that the files saved with it are beside it"
        ) from error


def adopted(raw: Any) -> Any:
    """Return the user's own Raw, ready to be read in pieces, or their Epochs, loaded."""
    if isinstance(raw, mne.BaseEpochs):
        return raw if raw.preload else raw.copy().load_data()
    edf.warn_of_hidden_gaps(raw)
    raw = readable_in_pieces(raw)
    try:
        raw.get_data([0], raw.n_times - 1, verbose="error")
    except (ValueError, RuntimeError, AttributeError, EOFError) as error:
        raise ValueError(
            f"the end of the Raw cannot be read from {raw.filenames[-1]}, as if that had been cut; "
            "check that it is whole, or crop the Raw"
        ) from error
    return raw


def files_of(raw: Any, path: Path | None) -> tuple[str, ...]:
    """Return every file that a recording is read from."""
    files = [path, *(raw.filenames if isinstance(raw, mne.io.BaseRaw) else [raw.filename])]
    if path and path.suffix == ".vhdr":
        files.append(brainvision.marker_file(path))
    return tuple(os.path.realpath(file) for file in files if file)


def for_fit(raw: Any, path: Path | None, types: dict[str, str], names: list[str]) -> Any:
    """Return the same recording for a fit of ``names``: with these types, and standard places.

    An EDF file also gets the rate and the high-pass that it gives those channels.
    """
    highpass = edf.stated_highpass(raw, names)
    if path and len(set(channels.rates(raw).values())) > 1:
        _check_one_rate(raw, path, names)
        raw = at_rate_of(raw, names[0])
    else:
        raw = _with_own_header(raw)
    with raw.info._unlock():
        raw.info["highpass"] = highpass
    # What is to be fitted counts as EEG if MNE would not fit it.
    types = types | {name: "eeg" for name in names if types[name] not in channels.BRAIN}
    given = zip(raw.ch_names, raw.get_channel_types(), strict=True)
    changed = {name: types[name] for name, kind in given if kind != types[name]}
    raw.set_channel_types(changed, on_unit_change="ignore")
    channels.place_electrodes(raw)
    return raw


def _check_one_rate(raw: Any, path: Path, names: list[str]) -> None:
    """Refuse channels whose samples do not line up."""
    own = channels.rates(raw)
    slow, fast = min(names, key=own.__getitem__), max(names, key=own.__getitem__)
    if own[slow] != own[fast]:
        raise ValueError(
            f"{slow} and {fast} of {path} have different sample rates; use channels of one rate"
        )


def _with_own_header(raw: Any) -> Any:
    """Return a Raw that shares the samples, and whose header may be changed."""
    twin = copy.copy(raw)
    twin.info = raw.info.copy()
    return twin
