"""Saved fits of EEG and MEG: MNE's ``-ica.fif``, and our ``.npz`` with the channels' names."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF

from ..._base.choices import are_real_names
from ..._base.files import atomic
from ...mixtures import Mixture
from ...mne import matrices
from ...recordings.kinds import FIF, ends_in
from ...recordings.storage import StrPath
from ...unmixing import Unmixing
from .writing import check_name

# Times their fitted size. The sources of any real recording stay within this, and a fit that was
# made in millivolts does not.
_UNLIKE = 300
_PROBES = 16  # seconds, spread over the recording
_DROPOUT = 1e-10  # a source's deviation where the channels hold still: only float64's rounding
# What MNE needs of a header to apply a fit, and to draw its maps.
_NEEDED = (
    "chs",
    "bads",
    "projs",
    "highpass",
    "lowpass",
    "custom_ref_applied",
    "dev_head_t",
    "kit_system_id",
)
_NEEDED_POINTS = (FIFF.FIFFV_POINT_CARDINAL, FIFF.FIFFV_POINT_EEG)  # and not the shape of the head


def needed_info(info: Any) -> Any:
    """Return a new header with only the fields that a fit needs.

    Fits get passed around, and any other field may tell who was recorded, when or where.
    """
    needed = mne.create_info(info["ch_names"], info["sfreq"])
    points = [point for point in info["dig"] or () if point["kind"] in _NEEDED_POINTS]
    with needed._unlock(check_after=True):
        needed.update({field: info[field] for field in _NEEDED if field in info})
        needed["dig"] = points or None
    return needed


def save(ica: Any, fit: Unmixing | None, path: StrPath) -> None:
    """Write a fit in the format that the name asks for: MNE's ``ica``, or else our ``fit``."""
    if ends_in(path, FIF):
        check_name(Path(path))
        with atomic(path) as partial:
            ica.save(partial, verbose="error")
    elif fit is None:
        raise ValueError(f"this fit came from MNE, and keeps its format; end {path} in -ica.fif")
    else:
        fit.save(path)


def in_own_units(fit: Unmixing, same: matrices.Linear) -> Unmixing:
    """Return a fit of pre-whitened channels as one of volts and teslas."""
    return replace(
        fit, unmixing=same.unmixing, mixing=same.mixing, mean=same.mean, channels=tuple(same.names)
    )


def names_in(model: Any, raw: Any, usual: list[str], path: StrPath) -> list[str]:
    """Return the channels of the file that a fit is for; ``usual`` are those that we would fit."""
    if isinstance(model, Mixture):
        model = model.models[0]
    if not isinstance(model, Unmixing | mne.preprocessing.ICA):
        raise ValueError(f"model is a {type(model).__name__}; give a model's name, or a fit")
    names = model.channels if isinstance(model, Unmixing) else model.ch_names
    is_in_file = bool(names) and set(names) <= set(raw.ch_names)
    if not is_in_file and isinstance(model, Unmixing) and not are_real_names(names):
        count = model.n_channels
        if count not in (len(raw.ch_names), len(usual)):
            raise ValueError(
                f"the fit is for {count} unnamed channels, and {path} has {len(raw.ch_names)}, of "
                f"which {len(usual)} are EEG or MEG; use a fit of this recording"
            )
        return raw.ch_names if count == len(raw.ch_names) else usual
    missing = [name for name in names if name not in raw.ch_names]
    if missing:
        raise ValueError(
            f"{path} lacks {len(missing)} of the fit's channels, such as {missing[0]}; "
            "use a fit of a recording with the same channels"
        )
    return list(names)


def linear(model: Any, names: list[str]) -> matrices.Linear:
    """Return the matrices of a fit of either kind, or of a mixture's commonest model."""
    if isinstance(model, Mixture):
        model = model.models[0]
    if isinstance(model, Unmixing):
        return matrices.Linear(names, model.unmixing, model.mixing, model.mean)
    return matrices.Linear.of(model)


def check_units(fit: matrices.Linear, raw: Any, path: StrPath) -> None:
    """Refuse a fit that was made in other units, such as µV: its mean would swamp the channels."""
    length = max(round(raw.info["sfreq"]), 2)
    with mne.use_log_level("error"):
        starts = np.linspace(0, max(raw.n_times - length, 0), _PROBES).astype(int)
        probes = [raw.get_data(fit.picks(raw), start, start + length) for start in starts]
    # Of all sources together, since some may have been removed already.
    sizes = np.array([np.sqrt(fit.sources(probe).var(axis=1).mean()) for probe in probes])
    sizes = sizes[sizes > _DROPOUT]
    if len(sizes) and not 1 / _UNLIKE < np.median(sizes) < _UNLIKE:
        raise ValueError(
            f"in {path} the fit's sources have {np.median(sizes):.0e} times their size, as if it "
            "were made in other units; fit on volts and teslas, as MNE reads them"
        )


def as_ica(model: Any, raw: Any, names: list[str]) -> Any:
    """Return an MNE object of our own for a fit of either kind."""
    if not isinstance(model, Unmixing):
        return model.copy()
    ica = mne.preprocessing.ICA()
    picks = matrices.pick(ica, raw.info, names)
    order = [names.index(raw.ch_names[i]) for i in picks]
    with ica.info._unlock():
        ica.info["projs"] = []  # those of the fit are in its matrices
    # MNE's PCA is orthonormal, so the channels must be of one size whatever their units.
    kinds = np.array(ica.info.get_channel_types())
    power = (model.mixing[order] ** 2).sum(axis=1)
    size = np.sqrt([power[kinds == kind].mean() or 1.0 for kind in kinds])
    fit = replace(
        model,
        unmixing=model.unmixing[:, order] * size,
        mixing=model.mixing[order] / size[:, None],
        mean=model.mean[order] / size,
    )
    matrices.fill(ica, fit, fit.mixing @ fit.mixing.T)
    ica.pre_whitener_, ica.current_fit, ica.reject_ = size[:, None], "raw", None
    ica.method, ica.fit_params = fit.method, {}
    return ica
