"""ICLabel (Pion-Tonachini, Kreutz-Delgado and Makeig 2019), through mne-icalabel."""

from __future__ import annotations

import importlib.util
import math
from typing import Any

import mne
import numpy as np

from ..._base.types import Array, Floats
from ...mne.matrices import Linear
from .channels import placed
from .excerpt import RawExcerpt

CLASSES = ("brain", "muscle", "eye", "heartbeat", "mains", "channel noise", "other")
_BAND = 1.0, 100.0  # hertz, of the recordings that it learned from
_FEWEST_PLACES = 12  # a 14-channel headset may lose two; a coarser map is mostly interpolation
_BATCH = 8  # sources: fewer than any map has places, and the network then needs little memory
_LOWEST_RATE = 100  # hertz, at which it takes the autocorrelation
_SHORTEST = 10  # seconds; it takes a median of one-second spectra


def obstacle(fit: Linear, excerpt: RawExcerpt) -> str:
    """Return why ICLabel cannot label these sources, or "" if it can."""
    raw = excerpt.raw
    if set(raw.get_channel_types(fit.names)) != {"eeg"}:
        return "it knows only scalp EEG"
    if len(_electrodes(fit, raw.info)["ch_names"]) < _FEWEST_PLACES:
        return f"it needs the positions of {_FEWEST_PLACES} electrodes"
    if raw.info["sfreq"] < _LOWEST_RATE or raw.times[-1] < _SHORTEST:
        return f"it needs {_SHORTEST} s at {_LOWEST_RATE} Hz or more"
    if not all(map(importlib.util.find_spec, ["mne_icalabel", "onnxruntime"])):
        return 'it needs pip install "fastica_ext[iclabel]"'
    return ""


def probabilities(fit: Linear, excerpt: RawExcerpt) -> Floats:
    """Return ``[source, class]``, for the sources as ICLabel's training data had them.

    Those were filtered, their maps had an average reference, and EEGLAB scales each map to a root
    mean square of one, so that its source is in microvolts.
    """
    from mne_icalabel.iclabel import get_iclabel_features, run_iclabel

    info = _electrodes(fit, excerpt.raw.info)
    maps = fit.mixing[[fit.names.index(name) for name in info["ch_names"]]]
    maps = maps - maps.mean(axis=0)
    sizes = np.sqrt(np.mean(maps**2, axis=0))

    # It finds the sources again from the channels, which after the reference are too few to hold
    # them all. So it is shown a few at a time.
    result = []
    for batch in np.array_split(np.arange(len(sizes)), math.ceil(len(sizes) / _BATCH)):
        sources = _filtered(excerpt, batch)
        raw = mne.io.RawArray(maps[:, batch] @ sources, info)
        features = get_iclabel_features(raw, _as_ica(maps[:, batch] / sizes[batch], info))
        result.append(run_iclabel(*features, backend="onnx"))
    return np.vstack(result).astype(float)


def _electrodes(fit: Linear, info: Any) -> Any:
    """Return the header of the fit's working electrodes that have a position."""
    info = mne.pick_info(info, mne.pick_channels(info["ch_names"], fit.heard()))
    picks = placed(info, "eeg")
    own = mne.create_info([info["ch_names"][i] for i in picks], info["sfreq"], "eeg")
    places = {info["ch_names"][i]: info["chs"][i]["loc"][:3] for i in picks}
    return (
        own.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))
        if places
        else own
    )


def _filtered(excerpt: RawExcerpt, batch: Array) -> Floats:
    """Return these sources within `_BAND`."""
    info = excerpt.raw.info
    low = _BAND[0] if info["highpass"] < _BAND[0] else None
    high = _BAND[1] if info["sfreq"] > 2 * _BAND[1] else None
    return mne.filter.filter_data(excerpt.sources[batch], info["sfreq"], low, high)


def _as_ica(maps: Floats, info: Any) -> Any:
    """Return as much of an MNE object with these maps as ICLabel reads."""
    count = maps.shape[1]
    ica = mne.preprocessing.ICA(method="infomax", fit_params={"extended": True})
    ica.info, ica.ch_names, ica.current_fit, ica.n_components_ = (
        info,
        info["ch_names"],
        "raw",
        count,
    )
    ica.pca_components_, ica.pca_explained_variance_ = np.linalg.pinv(maps), np.ones(count)
    ica.unmixing_matrix_ = np.eye(count)
    return ica
