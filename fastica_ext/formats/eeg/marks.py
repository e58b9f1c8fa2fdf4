"""An excerpt of a recording, and the sources in it that look like eyes or the heart."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import mne
import numpy as np
from scipy.stats import kurtosis

from ..._base.types import Array, Floats
from ...mne.matrices import Linear
from ...mne.samples import stretches
from ...preprocessing.highpass import Highpass, bridged, unbroken_stretches
from ...recordings.selection import Selection, no_spans
from .channels import electrode

_SECONDS, _WINDOWS = 30, 20  # ten minutes in all: over a hundred blinks, and a steady spectrum
_BRIDGED = 0.5  # seconds: a shorter gap, such as a glitch, does not end a window
_BEATS_SECONDS = 20  # over fewer beats, any source keeps time with them by chance
_RATE_FOR_EYES = 21  # hertz: MNE looks for them between 1 and 10
_RATE_FOR_HEARTS = 33  # and for beats between 8 and 16
_FOREHEAD = ("fp1", "fpz", "fp2")
_ALIKE = 0.5  # the correlation with an eye's channel, in MNE's band, that is worth a mark
_BRIEF = 5.0  # excess kurtosis: blinks fill a few percent of the time, and rhythms stay far under


class RawExcerpt(NamedTuple):
    """Evenly spread windows of a recording, high-passed as its fit was, and joined."""

    raw: Any
    sources: Floats  # [source, sample]
    times: Floats  # each sample's, in the whole recording
    edges: Array  # where each window starts, and the last one ends

    @classmethod
    def of(
        cls, raw: Any, fit: Linear, highpass: Highpass | None, left_out: Array | None
    ) -> RawExcerpt:
        """Read it, from outside bad segments and the rows that the fit ``left_out``."""
        windows = _windows(raw, left_out)
        kinds = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))
        guides = [name for name in raw.ch_names if kinds[name] in ("eog", "ecg")]
        picks = mne.pick_channels(raw.ch_names, [*{*fit.names, *guides}], ordered=False)
        selection = Selection(raw.n_times, gaps=no_spans() if left_out is None else left_out)
        parts = []
        for start, stop in windows:
            rows = selection.rows(start, stop)
            part = bridged(np.nan_to_num(raw.get_data(picks, start, stop))[:, rows - start], rows)
            parts.append((rows[0], highpass.apply(part) if highpass else part))

        joined = mne.io.RawArray(
            np.hstack([part for _, part in parts]), mne.pick_info(raw.info, picks)
        )
        sources = fit.sources(joined.get_data(fit.names))
        sources -= sources.mean(axis=1, keepdims=True)
        samples = [first + np.arange(part.shape[1]) for first, part in parts]
        edges = np.cumsum([0, *map(len, samples)])
        return cls(joined, sources, np.concatenate(samples) / raw.info["sfreq"], edges)


def _windows(raw: Any, left_out: Array | None) -> Array:
    """Return ``[start, stop)`` pairs of about `_SECONDS` each, spread over the good stretches."""
    rate = raw.info["sfreq"]
    good = stretches(raw, 0, raw.n_times)
    if not len(good):
        raise ValueError("all of the recording is annotated as bad; remove some annotations")
    if left_out is not None:
        selection = Selection(raw.n_times, gaps=left_out)
        good = np.array(unbroken_stretches(selection, good[1:, 0], round(_BRIDGED * rate)))
    windows = []
    for start, stop in good:
        count = max(round((stop - start) / rate / _SECONDS), 1)
        cuts = np.linspace(start, stop, count + 1).astype(int)
        windows += list(itertools.pairwise(cuts))
    step = max(np.diff(windows).sum() / rate / (_SECONDS * _WINDOWS), 1)
    return np.array(windows)[np.arange(0, len(windows), step).astype(int)]


def find_marks(ica: Any, excerpt: RawExcerpt) -> list[str]:
    """Return for each source what it likely is, or "", and note it in ``ica.labels_``."""
    ica.labels_ = {}
    eyes = _eyes(ica, excerpt)
    hearts = [source for source in _hearts(ica, excerpt.raw) if source not in eyes]
    ica.labels_ = {"eog": sorted(eyes), "ecg": hearts}
    marks = eyes | dict.fromkeys(hearts, "heartbeat")
    return [marks.get(source, "") for source in range(ica.n_components_)]


def _eyes(ica: Any, excerpt: RawExcerpt) -> dict[int, str]:
    """Return the sources that follow an EOG channel or the forehead, each with its mark."""
    raw = excerpt.raw
    leads = [raw.ch_names[i] for i in mne.pick_types(raw.info, eog=True, exclude=[])]
    channels = [name for name in ica.ch_names if electrode(name) in _FOREHEAD] + leads
    if not channels or raw.info["sfreq"] <= _RATE_FOR_EYES:
        return {}
    outliers, scores = ica.find_bads_eog(raw, channels)
    correlations = np.abs(np.nan_to_num(np.atleast_2d(scores)))
    is_brief = kurtosis(excerpt.sources, axis=1) > _BRIEF
    marks = {}
    for name, correlation in zip(channels, correlations, strict=True):
        # With few sources none can be an outlier, and with many a weak one can.
        for source in map(int, {*outliers, correlation.argmax()}):
            if correlation[source] > _ALIKE and is_brief[source]:
                marks[source] = "blink"
            elif correlation[source] > _ALIKE and name in leads:
                marks[source] = "eye movement"
    return marks


def _hearts(ica: Any, raw: Any) -> list[int]:
    """Return the sources that keep time with an ECG channel, or with the beats in MEG."""
    kinds = raw.get_channel_types()
    if raw.times[-1] <= _BEATS_SECONDS or raw.info["sfreq"] <= _RATE_FOR_HEARTS:
        return []
    if not {"ecg", "mag", "grad"} & {*kinds}:
        return []
    lead = raw.ch_names[kinds.index("ecg")] if "ecg" in kinds else None
    try:
        return [int(source) for source in ica.find_bads_ecg(raw, lead)[0]]
    except (ValueError, IndexError, RuntimeError):  # MNE found no beats, as in a loose lead
        return []
