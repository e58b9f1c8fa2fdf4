"""What MNE knows of the sensors: their types, their projectors and how finely they were stored."""

from __future__ import annotations

import math
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.rank import _get_rank_sss

from .._base.types import Array, Floats
from ..preprocessing import Known
from .samples import Samples

_EPS = 2.0**-23  # float32's, in which most formats and MaxFilter keep their values
_LONG_SUMS = 32  # times eps and the whole type's deviation: about what MaxFilter's sums lose
_QUIET = 1e-3  # of its type's deviation: far under any working sensor's own noise
_SIXTEEN_BITS = 1e-3  # of the deviation: the step of 16 bits that span ±32 deviations
# Far below any sensor's noise, and far above what a filter leaves of a constant.
_NOTHING = {FIFF.FIFF_UNIT_V: 1e-13, FIFF.FIFF_UNIT_T: 1e-22, FIFF.FIFF_UNIT_T_M: 1e-20}


def check_finite(samples: Samples, names: list[str]) -> None:
    """Refuse NaN and infinity, by the channel's name."""
    for name, channel in zip(names, samples.data, strict=True):
        if not np.isfinite(channel).all():
            raise ValueError(
                f"channel {name} holds NaN or infinity; add it to info['bads'], or mark the "
                "stretches as bad with mne.preprocessing.annotate_nan"
            )


def stored_steps(inst: Any, picks: Array) -> Floats:
    """Return the step of each channel's integers in its file; 0 if it has none, or none known."""
    if not isinstance(inst, mne.io.BaseRaw):
        return np.zeros(len(picks))
    header, rows = inst._raw_extras[0], inst._read_picks[0][picks]
    if "physical_max" in header:  # EDF, BDF or GDF; a channel added later has the next number
        return np.abs(np.r_[header["cal"] * header["units"], 0][rows])
    return np.abs(inst._cals[picks]) * (inst.orig_format in ("short", "int"))


def pre_whiten(ica: Any, samples: Samples, steps: Floats, offsets: Floats) -> Known:
    """Set ``pre_whitener_``, apply it and the projectors, and say what bears on the rank."""
    kinds = np.array(ica.info.get_channel_types())
    noise, step = _precision(ica.info, kinds, samples, steps, offsets)
    if ica.noise_cov is not None:
        P, _ = mne.cov.compute_whitener(ica.noise_cov, ica.info, picks=ica.ch_names, verbose=False)
        ica.pre_whitener_ = P
        samples.multiply(P)
    else:
        with mne.use_log_level(False):
            P = ica._do_proj(np.eye(len(kinds)))
        if any(projector["active"] for projector in ica.info["projs"]):
            samples.multiply(P)
        std = _deviation_by_type(kinds, samples)
        ica.pre_whitener_ = std[:, None]
        samples.data /= std[:, None]
        samples.level /= std
        P = P / std[:, None]
    return Known(_header_rank(ica.info), np.sqrt(P**2 @ noise**2), np.sqrt(P**2 @ step**2))


def _precision(
    info: Any, kinds: Array, samples: Samples, steps: Floats, offsets: Floats
) -> tuple[Floats, Floats]:
    """Return each channel's float rounding error and likely step, and make flat ones constant."""
    units = [channel["unit"] for channel in info["chs"]]
    std = np.array([channel.std(dtype=float) for channel in samples.data])
    alive = std > [_NOTHING.get(unit, 0) for unit in units]
    # A deviation from medians: artefacts do not change it, and a rail half the time ends it.
    some = samples.data[:, :: max(samples.data.shape[1] // 4096, 1)]
    spread = np.median(np.abs(some - np.median(some, axis=1, keepdims=True)), axis=1) / 0.6745
    typical, summed = np.zeros((2, len(std)))
    for kind in set(kinds[alive]):
        own = kinds == kind
        typical[own] = np.median(spread[own & alive])
        summed[own] = np.sqrt(np.mean(spread[own] ** 2))
    samples.data[~alive | (spread < _QUIET * typical)] = 0

    # A precision that would drown the signal is not the one that these values have: they were
    # rescaled since they were read, or never were float32.
    electrodes = np.equal(units, FIFF.FIFF_UNIT_V)
    of_offsets, of_sums = 2 * _EPS * np.abs(offsets), _LONG_SUMS * _EPS * summed * ~electrodes
    noise = np.maximum(of_sums, of_offsets * (of_offsets < typical / 100))
    steps = steps * (steps < typical)
    if info["highpass"] > 0:  # so the values no longer show a grid, and electrodes often had one
        steps = np.where(steps > 0, steps, _SIXTEEN_BITS * typical * electrodes)
    return noise, steps


def _deviation_by_type(kinds: Array, samples: Samples) -> Floats:
    """Return for each channel the standard deviation of all its type's values, as MNE does."""
    means = samples.level + [channel.mean(dtype=float) for channel in samples.data]
    variances = np.array([channel.var(dtype=float) for channel in samples.data])
    std = np.ones(len(kinds))
    for kind in set(kinds[variances > 0]):
        std[kinds == kind] = math.sqrt(variances[kinds == kind].mean() + means[kinds == kind].var())
    return std


def _header_rank(info: Any) -> int | None:
    """Return the most directions that the channels can hold after MaxFilter."""
    try:
        inside = int(_get_rank_sss(info, verbose=False))
    except ValueError:  # it was not run
        return None
    meg = len(mne.pick_types(info, meg=True, ref_meg=False, exclude=[]))
    return info["nchan"] - max(meg - inside, 0)
