"""A recording's sources, or the recording without some of them, computed as they are read."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

import mne
import numpy as np

from ..._base.types import Floats
from ...mne.matrices import Linear
from .pieces import piece_length


class _Computed(mne.io.BaseRaw):
    """A Raw whose samples are computed from another's as they are read."""

    def __init__(self, raw: Any, info: Any, compute: Callable[[int, int], Floats]) -> None:
        first = raw.first_samp
        super().__init__(
            info,
            first_samps=[first],
            last_samps=[raw.last_samp],
            raw_extras=[{"compute": lambda start, stop: compute(start - first, stop - first)}],
            buffer_size_sec=piece_length(len(raw.ch_names)) / info["sfreq"],
        )
        self._annotations = raw.annotations.copy()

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
        return copy.copy, (self.plain(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> _Computed:
        twin = object.__new__(_Computed)  # as by default, which would otherwise load the samples
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin


def sources(raw: Any, fit: Linear) -> Any:
    """Return the sources as a Raw, not loaded, with the recording's times and annotations."""
    names = [f"source_{i + 1}" for i in range(len(fit.unmixing))]
    info = mne.create_info(names, raw.info["sfreq"], "misc")
    info.set_meas_date(raw.info["meas_date"])
    picks = fit.picks(raw)
    result = _Computed(raw, info, lambda *span: fit.sources(raw.get_data(picks, *span)))
    given = raw.annotations  # less their channels, which are not here, and any further fields
    result._annotations = mne.Annotations(
        given.onset, given.duration, given.description, given.orig_time
    )
    return result


def without(raw: Any, fit: Linear) -> Any:
    """Return the recording less the fit's sources, as a Raw that is not loaded."""
    picks = fit.picks(raw)

    def compute(start: int, stop: int) -> Floats:
        data = raw.get_data(None, start, stop)
        # Where a channel has a gap the sources are unknown, and the other channels stay.
        data[picks] -= fit.mixing @ np.nan_to_num(fit.sources(data[picks]))
        return data

    return _Computed(raw, raw.info.copy(), compute)


def loaded_without(raw: Any, fit: Linear) -> Any:
    """Return the recording less the fit's sources, as a new Raw in memory."""
    return without(raw, fit).plain()
