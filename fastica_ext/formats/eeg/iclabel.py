"""ICLabel (Pion-Tonachini, Kreutz-Delgado and Makeig 2019), through mne-icalabel."""

from __future__ import annotations

import importlib.util
import math
from types import SimpleNamespace
from typing import Any

import mne
import numpy as np
from scipy.special import xlogy

from ..._base.types import Array, Floats
from ...mne.matrices import Linear
from .channels import placed
from .excerpt import RawExcerpt

CLASSES = ("brain", "muscle", "eye", "heartbeat", "mains", "channel noise", "other")
_BAND = 1.0, 100.0  # hertz, of the recordings that it learned from
_FEWEST_PLACES = 12  # a 14-channel headset may lose two; a coarser map is mostly interpolation
_BATCH = 8  # sources at a time, so that their features and the network need little memory
_LOWEST_RATE = 100  # hertz, at which it takes the autocorrelation
_SHORTEST = 10  # seconds; it takes a median of one-second spectra
# As in ICLabel's own code: the side of a map, the room around its outermost electrode, and the
# factor on all features.
_PIXELS, _RIM_MARGIN, _FEATURE_SCALE = 32, 1.02, 0.99


def obstacle(fit: Linear, excerpt: RawExcerpt) -> str:
    """Return why ICLabel cannot label these sources, or "" if it can."""
    raw = excerpt.raw
    if set(raw.get_channel_types(fit.names)) != {"eeg"}:
        return "it knows only scalp EEG"
    if len(_electrodes(fit, raw.info)) < _FEWEST_PLACES:
        return f"it needs the positions of {_FEWEST_PLACES} electrodes"
    if raw.info["sfreq"] < _LOWEST_RATE or raw.times[-1] < _SHORTEST:
        return f"it needs {_SHORTEST} s at {_LOWEST_RATE} Hz or more"
    if not all(map(importlib.util.find_spec, ["mne_icalabel", "onnxruntime"])):
        return 'it needs pip install "fastica_ext[iclabel]"'
    return ""


def probabilities(fit: Linear, excerpt: RawExcerpt) -> Floats:
    """Return ``[source, class]``, for the sources as ICLabel's training data had them.

    Those were filtered, their maps had an average reference, and EEGLAB scales each map to a root
    mean square of one, so that its source is in microvolts. The scale matters, since the network
    sees spectra in decibels.
    """
    from mne_icalabel.iclabel import run_iclabel

    places = _electrodes(fit, excerpt.raw.info)
    maps = fit.mixing[[fit.names.index(name) for name in places]]
    maps = maps - maps.mean(axis=0)
    microvolts = 1e6 * np.sqrt(np.mean(maps**2, axis=0))
    images = scalp_images(maps, np.array([*places.values()]))

    result = []
    n_sources = len(microvolts)
    for batch in np.array_split(np.arange(n_sources), math.ceil(n_sources / _BATCH)):
        sources = microvolts[batch, None] * _filtered(excerpt, batch)
        features = [images[..., batch], *_time_features(sources, excerpt.raw.info["sfreq"])]
        scaled = [_FEATURE_SCALE * feature for feature in features]
        result.append(run_iclabel(*scaled, backend="onnx"))
    return np.vstack(result).astype(float)


def scalp_images(maps: Floats, places: Floats) -> Array:
    """Return ``[forwards, rightwards, 1, source]``: the maps as EEGLAB draws them for ICLabel.

    ``places`` are the electrodes' head coordinates. The images are biharmonic splines (Sandwell
    1987). mne-icalabel computes the same one pixel at a time, which is most of its work.
    """
    right, forward, up = places.T
    # The head is flattened so that the vertex is at 0, and the equator at a radius of 1.
    radii = np.arctan2(np.hypot(right, forward), up) / (np.pi / 2)
    rim = np.clip(_RIM_MARGIN * radii.max(), 1, 2)
    # As complex numbers, in an image whose side is 1.
    electrodes = radii / rim / 2 * np.exp(1j * np.arctan2(right, forward))
    side = np.linspace(-0.5, 0.5, _PIXELS)
    pixels = side[:, None] + 1j * side

    def green(points: Array) -> Floats:
        distances = np.abs(points[..., None] - electrodes)
        return np.asarray(xlogy(distances**2, distances) - distances**2)

    weights = np.linalg.lstsq(green(electrodes), maps, rcond=None)[0]
    images = green(pixels) @ weights
    images[np.abs(pixels) > 0.5] = 0
    images /= np.abs(images).max(axis=(0, 1))
    return images[:, :, None].astype(np.float32)


def _time_features(sources: Floats, rate: float) -> tuple[Array, Array]:
    """Return ICLabel's spectra and autocorrelations of ``[source, sample]``."""
    from mne_icalabel.iclabel.features import _eeg_autocorr_welch, _eeg_rpsd

    raw = mne.io.RawArray(sources, mne.create_info(len(sources), rate))
    ica = SimpleNamespace(n_components_=len(sources))  # all that they read of a fit
    return _eeg_rpsd(raw, ica, sources), _eeg_autocorr_welch(raw, ica, sources)


def _electrodes(fit: Linear, info: Any) -> dict[str, Floats]:
    """Return the position of each of the fit's working electrodes that has one."""
    info = fit.live_info(info)
    return {info["ch_names"][i]: info["chs"][i]["loc"][:3] for i in placed(info, "eeg")}


def _filtered(excerpt: RawExcerpt, batch: Array) -> Floats:
    """Return these sources within `_BAND`."""
    info = excerpt.raw.info
    low = _BAND[0] if info["highpass"] < _BAND[0] else None
    high = _BAND[1] if info["sfreq"] > 2 * _BAND[1] else None
    return mne.filter.filter_data(excerpt.sources[batch], info["sfreq"], low, high)
