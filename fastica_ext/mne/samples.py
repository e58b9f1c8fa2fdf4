"""The samples of a Raw or Epochs that a fit sees: those that MNE's own fit would."""

from __future__ import annotations

import itertools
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

PIECE = 1 << 18  # values handled at a time, so that no second copy of the recording is made


@dataclass
class Samples:
    """A working copy: the channels' values are ``data + level[:, None]``."""

    data: Array  # [channel, sample] in float32, where an offset would cost digits
    level: Floats
    fresh: Array  # for each sample, whether it did not directly follow the one before it
    rate: float

    def highpass(self, hertz: float) -> None:
        """Filter each stretch on its own, with MNE's default filter."""
        edges = [*np.flatnonzero(self.fresh), len(self.fresh)]
        for start, stop in itertools.pairwise(edges):
            count = max(PIECE // (stop - start), 1)
            for first in range(0, len(self.data), count):
                part = self.data[first : first + count, start:stop]
                part[:] = highpassed(part, self.rate, hertz)
        self.level = np.zeros_like(self.level)

    def drop_segments(
        self, info: Any, length: int, reject: Mapping[str, float], flat: Mapping[str, float]
    ) -> list[tuple[int, int]]:
        """Close up the whole segments within the peak-to-peak limits, and list the others."""
        if unknown := {*reject, *flat} - set(mne.channel_indices_by_type(info)):
            raise ValueError(
                f"reject and flat take channel types such as 'eeg', not {sorted(unknown)}"
            )
        kinds = info.get_channel_types()
        checked = ~np.isin(info["ch_names"], info["bads"])
        most = np.array([reject.get(kind, np.inf) for kind in kinds])
        least = np.array([flat.get(kind, 0) for kind in kinds])
        keep, dropped = np.zeros(len(self.fresh), bool), []
        for first in range(0, self.data.shape[1] - length + 1, length):
            last = first + length
            swing = np.ptp(self.data[:, first:last], axis=1)
            if (checked & ((swing > most) | (swing < least))).any():
                dropped.append((first, last))
            else:
                keep[first:last] = True
        self.close_up(keep)
        return dropped

    def close_up(self, keep: Array) -> None:
        """Keep only these samples, in place."""
        count = np.count_nonzero(keep)
        for channel in self.data:
            channel[:count] = channel[keep]
        self.fresh[1:] |= ~keep[:-1]
        self.data, self.fresh = self.data[:, :count], self.fresh[keep]

    def multiply(self, matrix: Floats) -> None:
        """Mix the channels."""
        length = max(PIECE // len(self.data), 256)
        for first in range(0, self.data.shape[1], length):
            self.data[:, first : first + length] = matrix @ self.data[:, first : first + length]
        self.level = matrix @ self.level


def highpassed(data: Array, rate: float, hertz: float) -> Floats:
    """Return ``[channel, sample]`` filtered as by ``Raw.filter(hertz, None)``."""
    centred = data - data.mean(axis=1, keepdims=True, dtype=float)  # a short stretch is 0-padded
    return mne.filter.filter_data(centred, rate, hertz, None, copy=False, verbose="error")


def stretches(raw: Any, start: int, stop: int, by_annotation: bool = True) -> Array:
    """Return the ``[start, stop)`` pairs of unbroken recording outside bad segments."""
    onsets, ends = map(np.sort, _annotations_starts_stops(raw, ["bad"] if by_annotation else []))
    joins, _ = _annotations_starts_stops(raw, ["edge", "boundary"])  # MNE's name, and EEGLAB's
    cuts = np.unique(np.r_[start, stop, onsets, ends, joins].clip(start, stop)).astype(int)
    good = onsets.searchsorted(cuts[:-1], "right") == ends.searchsorted(cuts[:-1], "right")
    return np.column_stack([cuts[:-1], cuts[1:]])[good]


def of_raw(
    raw: Any, picks: Array, start: float | None, stop: float | None, decim: int, by_annotation: bool
) -> Samples:
    """Return every ``decim``-th of the samples outside bad segments."""
    first, last = np.clip(_check_start_stop(raw, start, stop), 0, raw.n_times).tolist()
    good = stretches(raw, first, max(first, last), by_annotation)
    length = max(PIECE // len(picks), decim)

    def pieces() -> Iterator[tuple[bool, Floats]]:
        passed = 0
        for begin, end in good:
            for at in range(begin, end, length):
                piece = raw.get_data(picks, at, min(at + length, end), verbose=False)
                yield at == begin, piece[:, -passed % decim :: decim]
                passed += piece.shape[1]

    count = math.ceil(np.diff(good).sum() / decim)
    return _gather(pieces(), len(picks), count, raw.info["sfreq"] / decim)


def of_epochs(epochs: Any, picks: Array, decim: int) -> Samples:
    """Return every ``decim``-th sample of each good epoch."""
    pieces = ((True, epoch[picks, ::decim]) for epoch in epochs)
    most = len(epochs.events) * len(epochs.times[::decim])
    return _gather(pieces, len(picks), most, epochs.info["sfreq"] / decim)


def checked_decim(decim: int | None) -> int:
    """Return the step between the samples that are used."""
    if decim is not None and not (isinstance(decim, numbers.Integral) and decim >= 1):
        raise ValueError(f"decim is {decim!r}; give a whole number from 1, or None")
    return int(decim or 1)


def _gather(pieces: Iterable[tuple[bool, Floats]], k: int, most: int, rate: float) -> Samples:
    data, level, fresh = np.empty((k, most), np.float32), np.zeros(k), np.zeros(most + 1, bool)
    filled = 0
    for starts, piece in pieces:
        if piece.size and not filled:
            # One of the channel's own values, so that they all stay on their converter's grid.
            level = np.sort(piece, axis=1)[:, piece.shape[1] // 2].copy()
        np.subtract(piece, level[:, None], out=data[:, filled : filled + piece.shape[1]])
        fresh[filled] |= starts
        filled += piece.shape[1]
    return Samples(data[:, :filled], level, fresh[:filled], rate)
