"""An excerpt of a recording, and the sources in it that look like eyes or the heart."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

import mne
import numpy as np

from ..._base.types import Array, Floats
from ...mne.matrices import Linear
from ...mne.samples import highpassed, stretches
from .reading import electrode

_SECONDS, _WINDOWS = 30, 20  # ten minutes in all: over a hundred blinks, and a steady spectrum
_BEATS_SECONDS = 20  # over fewer beats, any source keeps time with them by chance
_FOREHEAD = ("fp1", "fpz", "fp2")
_ALIKE = 0.5  # the correlation with an eye's channel, in MNE's band, that is worth a mark
_BRIEF = 5.0  # excess kurtosis: blinks fill a few percent of the time, and rhythms stay far under


class Excerpt(NamedTuple):
    """Evenly spread windows of a recording, high-passed as its fit was, and joined."""

    raw: Any
    sources: Floats  # [source, sample]
    times: Floats  # each sample's, in the whole recording
    edges: Array  # where each window starts, and the last one ends

    @classmethod
    def of(cls, raw: Any, fit: Linear, hertz: float, heard: Array | None) -> Excerpt:
        """Read it; ``heard`` marks which of the samples outside bad segments are no dropout."""
        rate = raw.info["sfreq"]
        windows = []
        for start, stop in _narrowed(stretches(raw, 0, raw.n_times), heard):
            cuts = np.linspace(start, stop, max(round((stop - start) / rate / _SECONDS), 1) + 1)
            windows += [*np.column_stack([cuts[:-1], cuts[1:]]).astype(int)]
        if not windows:
            raise ValueError("all of the recording is annotated as bad; remove some annotations")
        step = max(np.diff(windows).sum() / rate / (_SECONDS * _WINDOWS), 1)
        windows = [windows[int(i)] for i in np.arange(0, len(windows), step)]
        kinds = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))
        guides = [name for name in raw.ch_names if kinds[name] in ("eog", "ecg")]
        picks = mne.pick_channels(raw.ch_names, [*{*fit.names, *guides}], ordered=False)
        parts = [np.nan_to_num(raw.get_data(picks, *window)) for window in windows]
        data = np.hstack([highpassed(part, rate, hertz) if hertz else part for part in parts])
        joined = mne.io.RawArray(data, mne.pick_info(raw.info, picks))
        sources = fit.sources(joined.get_data(fit.names))
        sources -= sources.mean(axis=1, keepdims=True)
        times = np.concatenate([np.arange(*window) for window in windows]) / rate
        return cls(joined, sources, times, np.cumsum([0, *np.diff(windows).ravel()]))


def _narrowed(good: Array, keep: Array | None) -> Array:
    """Return the parts of the stretches that ``keep`` marks."""
    if keep is None:
        return good
    parts = np.split(keep, np.diff(good).cumsum()[:-1])
    edges = [np.flatnonzero(np.diff(part, prepend=False, append=False)) for part in parts]
    return np.concatenate(
        [own + start for own, start in zip(edges, good[:, 0], strict=True)]
    ).reshape(-1, 2)


def find_marks(ica: Any, excerpt: Excerpt, kurtosis: Floats) -> list[str]:
    """Return for each source what it likely is, or "", and note it in ``ica.labels_``."""
    raw, marks = excerpt.raw, [""] * ica.n_components_
    kinds = dict(zip(raw.ch_names, raw.get_channel_types(), strict=True))
    forehead = [name for name in ica.ch_names if electrode(name) in _FOREHEAD]
    eyes = forehead + [name for name, kind in kinds.items() if kind == "eog"]
    ica.labels_ = {}
    if eyes and raw.info["sfreq"] > 21:  # MNE looks between 1 and 10 Hz
        outliers, scores = ica.find_bads_eog(raw, eyes)
        scores = np.abs(np.nan_to_num(np.atleast_2d(scores)))
        for name, score in zip(eyes, scores, strict=True):
            # With few sources none can be an outlier, and with many a weak one can.
            for source in {*outliers, score.argmax()} & {*np.flatnonzero(score > _ALIKE)}:
                if kurtosis[source] > _BRIEF:
                    marks[source] = "blink"
                elif kinds[name] == "eog":
                    marks[source] = "eye movement"
    eye_sources, hearts = [i for i, mark in enumerate(marks) if mark], []
    enough = raw.times[-1] > _BEATS_SECONDS and raw.info["sfreq"] > 33  # for 8 to 16 Hz
    if enough and {"ecg", "mag", "grad"} & {*kinds.values()}:
        lead = next((name for name, kind in kinds.items() if kind == "ecg"), None)
        # MNE fails in several ways where it finds no beats, as in a lead that was not connected.
        with contextlib.suppress(ValueError, IndexError, RuntimeError):
            hearts = [int(i) for i in ica.find_bads_ecg(raw, lead)[0] if not marks[i]]
    for source in hearts:
        marks[source] = "heartbeat"
    ica.labels_ = {"eog": eye_sources, "ecg": hearts}
    return marks
