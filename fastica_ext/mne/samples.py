"""The samples of a Raw or Epochs that a fit sees: those that MNE's own fit would."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from mne.annotations import _annotations_starts_stops
from mne.preprocessing.ica import _check_start_stop

from .._base.types import Array, Floats
from ..preprocessing.highpass import Highpass
from .mixed_rates import readable_in_pieces

_PIECE = 1 << 18  # values handled at a time, so that no second copy of the recording is made
BREAK = "EDGE boundary"  # MNE's annotation between two recordings that it has joined
# How annotations of a break in time begin: MNE's, EEGLAB's, and two of BrainVision's. After a DC
# correction no time is lost, but the channels step just as they do after a pause.
_BREAKS = ("edge", "boundary", "new segment", "dc correction")


def piece_length(n_values: int) -> int:
    """Return how many samples or records are handled at a time, if each has so many values."""
    return max(_PIECE // n_values, 1)


@dataclass
class Samples:
    """A working copy: the channels' values are ``data + level[:, None]``."""

    data: Array  # [channel, sample] in float32, where an offset would cost digits
    level: Floats
    fresh: Array  # for each sample, whether it did not directly follow the one before it

    def breaks(self) -> Array:
        """Return the samples that do not follow the one before them in time."""
        return 1 + np.flatnonzero(self.fresh[1:])

    def swings(self, length: int, highpass: Highpass | None) -> Floats:
        """Return the peak-to-peak size ``[segment, channel]`` of whole segments, once filtered."""
        n_samples = self.data.shape[1]
        n_segments = n_samples // length
        swings = np.empty((n_segments, len(self.data)))
        for swing, channel in zip(swings.T, self.data, strict=True):
            if highpass and n_segments:
                parts = np.split(channel[None], self.breaks(), axis=1)
                channel = np.hstack([highpass.apply(part)[0] for part in parts])
            swing[:] = np.ptp(channel[: n_segments * length].reshape(n_segments, length), axis=1)
        return swings

    def drop_segments(self, rejected: Array, length: int) -> list[tuple[int, int]]:
        """Keep only the whole segments that are not ``rejected``, and list those that are."""
        keep = np.zeros(len(self.fresh), bool)
        keep[: len(rejected) * length] = np.repeat(~rejected, length)
        self._keep_only(keep)
        return [(i * length, (i + 1) * length) for i in np.flatnonzero(rejected).tolist()]

    def _keep_only(self, keep: Array) -> None:
        """Keep only these samples, in place."""
        count = np.count_nonzero(keep)
        for channel in self.data:
            channel[:count] = channel[keep]
        self.fresh[1:] |= ~keep[:-1]
        self.data, self.fresh = self.data[:, :count], self.fresh[keep]

    def multiply(self, matrix: Floats) -> None:
        """Mix the channels."""
        length = piece_length(len(self.data))
        for first in range(0, self.data.shape[1], length):
            self.data[:, first : first + length] = matrix @ self.data[:, first : first + length]
        self.level = matrix @ self.level


def outside_limits(
    swings: Floats, info: Any, reject: Mapping[str, float], flat: Mapping[str, float]
) -> Array:
    """Mark the segments in which a good channel swings over ``reject`` or under ``flat``."""
    unknown = {*reject, *flat} - set(mne.channel_indices_by_type(info))
    if unknown:
        raise ValueError(f"reject and flat take channel types such as 'eeg', not {sorted(unknown)}")
    kinds = info.get_channel_types()
    most = np.array([reject.get(kind, np.inf) for kind in kinds])
    least = np.array([flat.get(kind, 0) for kind in kinds])
    is_good = ~np.isin(info["ch_names"], info["bads"])
    outside = (swings > most) | (swings < least)
    return np.asarray(outside[:, is_good].any(axis=1))


def is_break(description: str) -> bool:
    """Whether an annotation says that the samples after it do not follow on from those before."""
    return description.lower().startswith(_BREAKS)


def first_sample_after(position: float) -> int:
    """Return the first sample after a break that is marked at this position.

    Most formats mark that sample itself, and EEGLAB marks the point half a sample before it.
    Adding a quarter makes both round to the sample.
    """
    return round(position + 0.25)


def stretches(raw: Any, start: int, stop: int, by_annotation: bool = True) -> Array:
    """Return the ``[start, stop)`` pairs of unbroken recording outside bad segments."""
    onsets, ends = map(np.sort, _annotations_starts_stops(raw, ["bad"] if by_annotation else []))
    positions = (raw.annotations.onset - raw.first_time) * raw.info["sfreq"]
    annotated = zip(positions, raw.annotations.description, strict=True)
    joins = [first_sample_after(position) for position, text in annotated if is_break(text)]
    cuts = np.unique(np.r_[start, stop, onsets, ends, joins].clip(start, stop)).astype(int)
    # A stretch is good if every bad segment that has begun by its start has also ended.
    n_begun = onsets.searchsorted(cuts[:-1], "right")
    n_ended = ends.searchsorted(cuts[:-1], "right")
    return np.column_stack([cuts[:-1], cuts[1:]])[n_begun == n_ended]


def chosen_stretches(
    raw: Any, start: float | None, stop: float | None, by_annotation: bool
) -> Array:
    """Return the `stretches` from ``start`` to ``stop``, which are samples or else seconds."""
    first, last = np.clip(_check_start_stop(raw, start, stop), 0, raw.n_times).tolist()
    return stretches(raw, first, max(first, last), by_annotation)


def of_raw(raw: Any, picks: Array, good: Array, decim: int) -> Samples:
    """Return every ``decim``-th of the samples in the ``good`` stretches."""
    raw = readable_in_pieces(raw)
    length = max(piece_length(len(picks)), decim)

    def pieces() -> Iterator[tuple[bool, Floats]]:
        passed = 0
        for begin, end in good:
            for at in range(begin, end, length):
                piece = raw.get_data(picks, at, min(at + length, end), verbose=False)
                yield at == begin, piece[:, -passed % decim :: decim]
                passed += piece.shape[1]

    count = math.ceil(np.diff(good).sum() / decim)
    return _gather(pieces(), len(picks), count)


def of_epochs(epochs: Any, picks: Array, decim: int) -> Samples:
    """Return every ``decim``-th sample of each good epoch."""
    pieces = ((True, epoch[picks, ::decim]) for epoch in epochs)
    most = len(epochs.events) * len(epochs.times[::decim])
    return _gather(pieces, len(picks), most)


def checked_decim(decim: int | None) -> int:
    """Return the step between the samples that are used."""
    if decim is not None and not (isinstance(decim, numbers.Integral) and decim >= 1):
        raise ValueError(f"decim is {decim!r}; give a whole number from 1, or None")
    return int(decim or 1)


def _gather(pieces: Iterable[tuple[bool, Floats]], k: int, most: int) -> Samples:
    """Join ``[channel, sample]`` pieces, each of which says whether a break comes before it."""
    data = np.empty((k, most), np.float32)
    level = np.zeros(k)
    fresh = np.zeros(most + 1, bool)
    filled = 0
    for follows_break, piece in pieces:
        if piece.size and not filled:
            # One of the channel's own values, so that they all stay on their converter's grid.
            level = np.sort(piece, axis=1)[:, piece.shape[1] // 2].copy()
        np.subtract(piece, level[:, None], out=data[:, filled : filled + piece.shape[1]])
        fresh[filled] |= follows_break
        filled += piece.shape[1]
    return Samples(data[:, :filled], level, fresh[:filled])
