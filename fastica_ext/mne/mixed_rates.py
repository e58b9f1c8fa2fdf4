"""Read any stretch of an EDF, BDF or GDF file whose channels have different sample rates.

MNE gives every channel the file's highest rate, but does so correctly only when it loads the whole
file. Asked for a stretch that starts or ends within a data record, it takes the wrong samples of a
slower channel and stretches them to fit.
"""

from __future__ import annotations

import copy
import math
from typing import Any

import mne
import numpy as np
from mne._fiff.utils import _mult_cal_one
from mne.io.edf.edf import _read_segment_file
from scipy.signal import resample_poly

from .._base.types import Array, Floats

_FILTER_REACH = 10  # samples at the lower rate: half the length of `resample_poly`'s filter
_WINDOW = ("kaiser", 10.0)  # a constant ripples by under 1e-5, and with SciPy's default by 1e-3


class _MixedRates(mne.io.BaseRaw):
    """A Raw that reads each channel at its own rate, and resamples it with a short filter."""

    def _read_segment_file(
        self, data: Floats, idx: Any, fi: int, start: int, stop: int, cals: Any, mult: Any
    ) -> None:
        header = self._raw_extras[fi]
        per_record = header["n_samps"][header["sel"]]
        per_record[header["stim_channel_idxs"]] = header["max_samp"]  # MNE holds a trigger's value
        wanted = np.arange(len(per_record))[idx]
        values = np.zeros((len(per_record), stop - start))
        for own in np.unique(per_record[wanted]):
            rows = wanted[per_record[wanted] == own]
            values[rows] = _resampled(header, rows, int(own), start, stop)
        _mult_cal_one(data, values, idx, cals, mult)


def _resampled(header: dict[str, Any], rows: Array, own: int, start: int, stop: int) -> Floats:
    """Return a stretch of channels that have ``own`` samples in a record, at the Raw's rate."""
    common = int(header["max_samp"])
    if own == common:
        return _stored(header, rows, own, start, stop)
    margin = math.ceil(_FILTER_REACH / min(own, common))
    first_record = max(start // common - margin, 0)
    end_record = min(math.ceil(stop / common) + margin, int(header["n_records"]))
    stored = _stored(header, rows, own, first_record * own, end_record * own)
    values = resample_poly(stored, common, own, axis=1, window=_WINDOW, padtype="edge")
    skipped = first_record * common
    return values[:, start - skipped : stop - skipped]


def _stored(header: dict[str, Any], rows: Array, own: int, start: int, stop: int) -> Floats:
    """Return a stretch of such channels at their own rate."""
    values = np.zeros((len(rows), stop - start))
    at_own_rate = header | {"max_samp": own}
    unscaled = np.ones((len(rows), 1))
    _read_segment_file(values, rows, 0, start, stop, at_own_rate, header["path"], unscaled, None)
    return values


def _has_several_rates(header: dict[str, Any] | None) -> bool:
    if not header or "max_samp" not in header:  # another format
        return False
    return bool((header["n_samps"][header["sel"]] != header["max_samp"]).any())


def readable_in_pieces(raw: Any) -> Any:
    """Return the Raw or, if MNE would misread pieces of it, one that reads them correctly."""
    if raw.preload or not any(map(_has_several_rates, raw._raw_extras)):
        return raw
    twin = copy.copy(raw)
    twin.__class__ = _MixedRates
    files = zip(raw._raw_extras, raw.filenames, strict=True)
    twin._raw_extras = [header | {"path": path} for header, path in files]
    return twin


def at_rate_of(raw: Any, name: str) -> Any:
    """Return a file that was just opened as a new Raw, at the rate of one of its channels."""
    header, info = raw._raw_extras[0], raw.info.copy()
    own = int(header["n_samps"][header["sel"][raw.ch_names.index(name)]])
    with info._unlock():
        info["sfreq"] = own / header["record_length"][0]
        info["lowpass"] = min(info["lowpass"], info["sfreq"] / 2)
    result = _MixedRates(
        info,
        last_samps=[int(header["n_records"]) * own - 1],
        filenames=list(raw.filenames),
        raw_extras=[header | {"max_samp": own, "path": raw.filenames[0]}],
        orig_format=raw.orig_format,
    )
    return result.set_annotations(raw.annotations)
