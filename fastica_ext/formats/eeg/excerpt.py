"""An excerpt of a recording, from which its sources are labelled and drawn."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import mne
import numpy as np

from ..._base.types import Array, Floats
from ...mne.matrices import Linear
from ...mne.samples import stretches
from ...preprocessing.highpass import Highpass, bridged, unbroken_stretches
from ...recordings.selection import Selection, no_spans

_SECONDS, _WINDOWS = 30, 20  # ten minutes in all: over a hundred blinks, and a steady spectrum
_BRIDGED = 0.5  # seconds: a shorter gap, such as a glitch, does not end a window
_MOST_VALUES = (
    6_000_000  # six minutes of 64 channels at 256 Hz; the filters and the report copy them
)
_FEWEST_WINDOWS = 4  # however large the recording: two minutes still hold dozens of blinks
_TRACE_SECONDS = 10
_SEGMENT_SECONDS = 2  # of a spectrum, which then shows half a hertz
_TOP_HERTZ = 80  # enough to show mains hum and muscle


class RawExcerpt(NamedTuple):
    """Evenly spread windows of a recording, high-passed as its fit was, and joined."""

    raw: Any
    sources: Floats  # [source, sample]
    samples: Array  # the number of each, in the whole recording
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

        samples = [first + np.arange(part.shape[1]) for first, part in parts]
        info = mne.pick_info(raw.info, picks)
        with info._unlock():
            info["highpass"] = max(info["highpass"], highpass.hertz if highpass else 0)
        fitted = [info["ch_names"].index(name) for name in fit.names]
        sources = np.hstack([fit.sources(part[fitted]) for _, part in parts])
        sources -= sources.mean(axis=1, keepdims=True)
        joined = mne.io.RawArray(np.hstack([part for _, part in parts]), info)
        edges = np.cumsum([0, *map(len, samples)])
        return cls(joined, sources, np.concatenate(samples), edges)

    def within(self, samples: range) -> slice:
        """Return the part that comes from these samples of the recording."""
        return slice(*self.samples.searchsorted([samples.start, samples.stop]).tolist())

    def lively(self, values: Floats, samples: range | None = None) -> slice | None:
        """Return a stretch that shows a signal's typical events, and not its one largest outlier.

        Its peak is higher than those of nine in ten stretches. It is from these ``samples`` of the
        recording, or None if the excerpt has none of them.
        """
        part = slice(0, len(values)) if samples is None else self.within(samples)
        edges = np.unique(self.edges.clip(part.start, part.stop))
        if len(edges) < 2:
            return None
        length = max(round(_TRACE_SECONDS * self.raw.info["sfreq"]), 1)
        if np.diff(edges).max() < length:  # epochs are shown side by side
            edges = edges[[0, -1]]
        choices = [
            slice(at, min(at + length, stop))
            for start, stop in itertools.pairwise(edges)
            for at in range(start, max(stop - length, start) + 1, length)
        ]
        choices.sort(key=lambda stretch: np.abs(values[stretch]).max())
        return choices[len(choices) * 9 // 10]

    def seconds(self, stretch: slice, first: int = 0) -> Floats:
        """Return the times of a stretch, counted from sample ``first`` of the recording."""
        start = self.samples[stretch.start] - first
        return (start + np.arange(stretch.stop - stretch.start)) / self.raw.info["sfreq"]

    def spectrum(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the hertz, and the power density of signals along their last axis."""
        rate = self.raw.info["sfreq"]
        length = min(round(_SEGMENT_SECONDS * rate), values.shape[-1])
        power, hertz = mne.time_frequency.psd_array_welch(values, rate, n_fft=length, window="hann")
        band = (hertz > 0) & (hertz <= _TOP_HERTZ) & (hertz < rate / 2)
        return hertz[band], power[..., band]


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
    affordable = _MOST_VALUES / (_SECONDS * rate * len(raw.ch_names))
    n_windows = np.clip(affordable, _FEWEST_WINDOWS, _WINDOWS)
    step = max(np.diff(windows).sum() / rate / (_SECONDS * n_windows), 1)
    return np.array(windows)[np.arange(0, len(windows), step).astype(int)]
