"""Recordings that are computed as they are read: joined runs, sources, and what is left."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import mne
import numpy as np

from ..._base.types import Floats
from ...mne.matrices import Linear
from ...mne.samples import BREAK, piece_length
from .drift import Drift


class _Computed(mne.io.BaseRaw):
    """A Raw whose samples are computed from another's as they are read."""

    def __init__(
        self, info: Any, samples: range, annotations: Any, compute: Callable[[int, int], Floats]
    ) -> None:
        """``compute`` counts its samples from zero, and ``samples`` are MNE's numbers for them."""
        first = samples.start
        super().__init__(
            info,
            first_samps=[first],
            last_samps=[samples.stop - 1],
            raw_extras=[{"compute": lambda start, stop: compute(start - first, stop - first)}],
            buffer_size_sec=piece_length(info["nchan"]) / info["sfreq"],
        )
        self._annotations = annotations

    def _read_segment_file(
        self, data: Floats, idx: Any, fi: int, start: int, stop: int, *_: Any
    ) -> None:
        data[:] = self._raw_extras[fi]["compute"](start, stop)[idx]

    def plain(self) -> Any:
        """Return an ordinary Raw that holds the samples, and no longer needs the other."""
        raw = mne.io.RawArray(self.get_data(), self.info, self.first_samp, verbose="error")
        raw._annotations = self.annotations.copy()
        return raw

    def __reduce_ex__(self, protocol: Any) -> Any:
        return copy.copy, (self.plain(),)  # `compute` cannot be pickled, but the samples can

    def __deepcopy__(self, memo: dict[int, Any]) -> _Computed:
        # The default would go through `__reduce_ex__`, and so load the samples.
        twin = object.__new__(_Computed)
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin


def _samples_of(raw: Any) -> range:
    return range(raw.first_samp, raw.last_samp + 1)


def joined(raws: list[Any]) -> Any:
    """Return recordings of one rate end to end, with the channels that they all have.

    MNE's own joining needs files of one format and calibration, or else loads them.
    """
    first, rate = raws[0], raws[0].info["sfreq"]
    names = [name for name in first.ch_names if all(name in raw.ch_names for raw in raws)]
    info = mne.pick_info(first.info, mne.pick_channels(first.ch_names, names))
    info.set_meas_date(None)
    info["bads"] = [name for name in names if any(name in raw.info["bads"] for raw in raws)]
    with info._unlock():
        info["highpass"] = min(raw.info["highpass"] for raw in raws)

    *starts, total = np.cumsum([0, *(raw.n_times for raw in raws)]).tolist()
    annotations = mne.Annotations(np.array(starts[1:]) / rate, 0, BREAK)
    for raw, start in zip(raws, starts, strict=True):
        own = raw.annotations
        annotations.append(own.onset - raw.first_time + start / rate, own.duration, own.description)
    picks = [[raw.ch_names.index(name) for name in names] for raw in raws]

    def compute(start: int, stop: int) -> Floats:
        parts = [
            raw.get_data(rows, max(start - offset, 0), min(stop - offset, raw.n_times))
            for raw, rows, offset in zip(raws, picks, starts, strict=True)
            if offset < stop and start < offset + raw.n_times
        ]
        return np.hstack(parts)

    return _Computed(info, range(total), annotations, compute)


def like(raw: Any, compute: Callable[[int, int], Floats]) -> Any:
    """Return a Raw with the same header and annotations, and other samples."""
    return _Computed(raw.info.copy(), _samples_of(raw), raw.annotations.copy(), compute)


def sources(raw: Any, fit: Linear) -> Any:
    """Return the sources as a Raw, not loaded, with the recording's times and annotations."""
    names = [f"source_{i + 1}" for i in range(len(fit.unmixing))]
    info = mne.create_info(names, raw.info["sfreq"], "misc")
    info.set_meas_date(raw.info["meas_date"])
    picks = fit.picks(raw)
    given = raw.annotations  # they are copied without their channels, which the sources lack
    annotations = mne.Annotations(given.onset, given.duration, given.description, given.orig_time)
    return _Computed(
        info, _samples_of(raw), annotations, lambda *span: fit.sources(raw.get_data(picks, *span))
    )


def without(raw: Any, fit: Linear, drift: Drift) -> Any:
    """Return the recording less the fit's sources, but for their drift; it is not loaded."""
    picks = fit.picks(raw)

    def compute(start: int, stop: int) -> Floats:
        data = raw.get_data(None, start, stop)
        # Where a channel has a gap the sources are unknown, and the other channels stay.
        data[picks] -= fit.mixing @ np.nan_to_num(fit.sources(data[picks]) - drift.at(start, stop))
        return data

    return like(raw, compute)
