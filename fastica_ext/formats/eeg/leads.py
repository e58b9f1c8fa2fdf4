"""The sources that follow the eyes or the heart, as other channels show them."""

from __future__ import annotations

import re
from typing import Any

import mne
import numpy as np
from scipy.stats import kurtosis

from ..._base.columns import standardized
from ..._base.types import Array, Floats
from ...mne.matrices import Linear
from .channels import place_and_reference, placed
from .excerpt import RawExcerpt

_EYE_BAND = 1, 10  # hertz, as in MNE's `find_bads_eog`
_EYE_CORRELATION = (
    0.5  # with an EOG or frontal channel, in that band, from which a source is marked
)
_BLINK_KURTOSIS = 5.0  # excess: blinks fill a few percent of the time, and rhythms stay far under
_FRONTAL_ROWS = r"fp(z|\d)", r"af(z|\d+)", r"f(z|\d+)"  # from the eyes backwards
_OTHER_ROWS = r"(fc|ft|c|cp|t|p|po|o)(z|\d+)"
_FOREHEAD = 0.85  # of the frontmost electrode's distance from the line between the ears

_BEATS_SECONDS = 20  # over fewer beats, any source keeps time with them by chance
_FEWEST_BEATS = 10  # the mean of n beats holds 1/n of any source's variance
_RATE_FOR_HEARTS = 70  # hertz: MNE looks for beats between 5 and 35
# The share of a source's variance that its mean beat must hold, so that removing the source takes
# out more of the heart than of all else. Brain sources pick up the heart too, and reach a third.
LOCKED_SHARE = 0.5
_PEAKED = 1.0  # excess kurtosis of the mean beat; a rhythm that set off the detector has −1.5


def eyes(fit: Linear, excerpt: RawExcerpt) -> dict[int, str]:
    """Return the sources that follow an EOG channel or the forehead, each with its mark."""
    raw = excerpt.raw
    leads = [raw.ch_names[i] for i in mne.pick_types(raw.info, eog=True)]
    forehead = _forehead(fit, raw.info)
    if not (leads or forehead) or raw.info["sfreq"] <= 2 * _EYE_BAND[1]:
        return {}

    def in_band(signals: Floats) -> Floats:
        return standardized(mne.filter.filter_data(signals, raw.info["sfreq"], *_EYE_BAND).T)

    channels = in_band(raw.get_data([*leads, *forehead]))
    correlations = in_band(excerpt.sources).T @ channels / len(channels)
    follows = np.abs(correlations) > _EYE_CORRELATION
    marks = {}
    for source in np.flatnonzero(follows.any(axis=1)).tolist():
        if is_blink(fit, excerpt, source):
            marks[source] = "blink"
        elif follows[source, : len(leads)].any():
            marks[source] = "eye movement"
    return marks


def is_blink(fit: Linear, excerpt: RawExcerpt, source: int) -> bool:
    """Whether a source has rare, slow peaks, and a map that is large and of one sign in front."""
    hertz, power = excerpt.spectrum(excerpt.sources[source])
    is_smooth = power[hertz <= _EYE_BAND[1]].sum() > power.sum() / 2
    if not is_smooth or kurtosis(excerpt.sources[source]) <= _BLINK_KURTOSIS:
        return False
    forehead = np.isin(fit.names, _forehead(fit, excerpt.raw.info))
    if not forehead.any():
        return True
    # Against the head's median, since the reference may be as near the eyes as the forehead is.
    kinds = np.array(excerpt.raw.get_channel_types(fit.names))
    pattern = fit.mixing[:, source] - np.median(fit.mixing[kinds == "eeg", source])
    largest = np.abs(pattern[kinds == "eeg"]).max()
    return bool(abs(pattern[forehead].mean()) > largest / 2)


def _forehead(fit: Linear, info: Any) -> list[str]:
    """Return the frontmost of the fit's electrodes, by their names or else by their positions."""
    info = fit.live_info(info)
    names = [info["ch_names"][i] for i in mne.pick_types(info, eeg=True, exclude=[])]

    def named(row: str) -> list[str]:
        return [name for name in names if re.fullmatch(row, place_and_reference(name)[0])]

    for row in _FRONTAL_ROWS:
        if frontal := named(row):
            return frontal
    if named(_OTHER_ROWS):  # a cap with the usual names, and none of them frontal
        return []
    forwards = {info["ch_names"][i]: info["chs"][i]["loc"][1] for i in placed(info, "eeg")}
    front = max(forwards.values(), default=0)
    return [name for name, forward in forwards.items() if forward > max(_FOREHEAD * front, 0)]


def hearts(excerpt: RawExcerpt, suspects: list[int]) -> list[int]:
    """Return the sources that are mostly the heartbeat.

    If no channel shows the beats, only the ``suspects`` are tried, each against its own peaks.
    """
    beats = _beats(excerpt.raw)
    if len(beats) >= _FEWEST_BEATS:
        return [i for i, values in enumerate(excerpt.sources) if _is_locked(values, beats)]
    info = mne.create_info(1, excerpt.raw.info["sfreq"], "ecg")
    return [
        source
        for source, values in zip(suspects, excerpt.sources[suspects], strict=True)
        if _is_locked(values, _beats(mne.io.RawArray(values[None], info)))
    ]


def _is_locked(values: Floats, beats: Array) -> bool:
    """Whether the mean over the beats is a sharp wave that holds most of a source's variance."""
    if len(beats) < _FEWEST_BEATS:
        return False
    period = int(np.median(np.diff(beats)))
    cycle = np.arange(period) - period // 3  # from before the P wave to after the T wave
    beats = beats[(beats + cycle[0] >= 0) & (beats + cycle[-1] < len(values))]
    cycles = values[beats[:, None] + cycle]
    mean_beat = cycles.mean(axis=0)
    return bool(mean_beat.var() > LOCKED_SHARE * cycles.var() and kurtosis(mean_beat) > _PEAKED)


def _beats(raw: Any) -> Array:
    """Return the samples of the R waves in an ECG channel, or else in MEG."""
    leads = [raw.ch_names[i] for i in mne.pick_types(raw.info, ecg=True)]
    has_meg = bool({"mag", "grad"} & {*raw.get_channel_types()})
    can_show_beats = raw.times[-1] > _BEATS_SECONDS and raw.info["sfreq"] > _RATE_FOR_HEARTS
    if not (can_show_beats and (leads or has_meg)):
        return np.empty(0, int)
    if not leads:  # MNE would take a bad lead before the MEG
        raw = raw.copy().pick("meg")
    try:
        events = mne.preprocessing.find_ecg_events(raw, ch_name=leads[0] if leads else None)[0]
    except (ValueError, IndexError, RuntimeError):  # MNE found no beats, as in a loose lead
        return np.empty(0, int)
    return events.reshape(-1, 3)[:, 0]
