"""What MNE knows of the sensors: their types, their projectors and how finely they were stored."""

from __future__ import annotations

import math
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.rank import _get_rank_sss

from .._base.types import Array, Floats
from ..preprocessing.highpass import Highpass
from ..preprocessing.whitening import deviation_by_type
from ..recordings.sensors import SensorInfo
from .samples import Samples

_EPS = 2.0**-23  # float32's, in which most formats and MaxFilter keep their values
_LONG_SUMS = 32  # times eps and the whole type's deviation: about what MaxFilter's sums lose
_QUIET = 1e-3  # of its type's deviation: far under any working sensor's own noise
_SIXTEEN_BITS = 1e-3  # of the deviation: the step of 16 bits that span ±32 deviations
_MOST_ROUNDING = 0.01  # of the deviation: no recording is stored more coarsely in floats
_MEDIAN_SIZE = 0.6745  # of a standard Gaussian
_ENOUGH_FOR_A_MEDIAN = 4096  # samples
_OUTLIER_MARGIN = 1.5  # leaving out far rows gains clean EEG up to 1.2, and faint movements over 5
_SAMPLES_PER_WEIGHT = 20  # the field's rule of thumb, since neighbouring samples are alike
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


def project(
    ica: Any, samples: Samples, steps: Floats, highpass: Highpass | None, wide: bool
) -> SensorInfo:
    """Apply the projectors or ``noise_cov`` to the samples, and say what is known of the sensors.

    MNE also divides each type of sensor by its standard deviation. Glitches and drift would
    distort that, so it is left to the whitening; but a ``wide`` recording is reduced before that.
    """
    types = np.array(ica.info.get_channel_types())
    spread = _robust_deviations(samples.data, highpass)
    alive = _varies(samples, ica.info)
    typical = _typical(spread, types, alive)
    samples.data[~alive | (spread < _QUIET * typical)] = 0
    noise = _float_noise(ica.info, types, samples.level, spread, typical)
    steps = _likely_steps(ica.info, steps, typical)

    if ica.noise_cov is not None:
        P, _ = mne.cov.compute_whitener(ica.noise_cov, ica.info, picks=ica.ch_names, verbose=False)
        ica.pre_whitener_ = P
        samples.multiply(P)
    else:
        with mne.use_log_level(False):
            P = ica._do_proj(np.eye(len(types)))
        if any(projector["active"] for projector in ica.info["projs"]):
            samples.multiply(P)
        if wide:
            ica.pre_whitener_ = _divide_by_type(samples, types)[:, None]
            P = P / ica.pre_whitener_
    return SensorInfo(
        rank=_header_rank(ica.info),
        noise=np.sqrt(P**2 @ noise**2),
        step=np.sqrt(P**2 @ steps**2),
        types=types if ica.noise_cov is None and not wide else None,
        offsets=samples.level,
        outlier_margin=_OUTLIER_MARGIN,
        samples_per_weight=_SAMPLES_PER_WEIGHT,
    )


def _robust_deviations(data: Array, highpass: Highpass | None) -> Floats:
    """Return each channel's deviation from medians, less what ``highpass`` will take out.

    Artefacts do not change it, and it is zero for a channel that is railed half the time.
    """
    step = max(data.shape[1] // _ENOUGH_FOR_A_MEDIAN, 1)
    if highpass:  # differences over a quarter of its period are a crude version of the filter
        lag = min(math.ceil(highpass.rate / highpass.hertz / 4), data.shape[1] // 2)
        deviations = (data[:, lag::step].astype(float) - data[:, :-lag:step]) / math.sqrt(2)
    else:
        deviations = data[:, ::step] - np.median(data[:, ::step], axis=1, keepdims=True)
    return np.median(np.abs(deviations), axis=1).astype(float) / _MEDIAN_SIZE


def _varies(samples: Samples, info: Any) -> Array:
    """Mark the channels that are more than what a filter leaves of a constant."""
    nothing = [_NOTHING.get(channel["unit"], 0) for channel in info["chs"]]
    return np.array([channel.std(dtype=float) for channel in samples.data]) > nothing


def _typical(spread: Floats, types: Array, alive: Array) -> Floats:
    """Return for each channel the median deviation of the live sensors of its type."""
    typical = np.zeros(len(types))
    for kind in set(types[alive]):
        typical[types == kind] = np.median(spread[(types == kind) & alive])
    return typical


def _are_electrodes(info: Any) -> Array:
    return np.equal([channel["unit"] for channel in info["chs"]], FIFF.FIFF_UNIT_V)


def _float_noise(
    info: Any, types: Array, offsets: Floats, spread: Floats, typical: Floats
) -> Floats:
    """Return the error of each channel's float32 storage and, for MEG, of MaxFilter's sums."""
    of_offsets = 2 * _EPS * np.abs(offsets)
    # A precision that would drown the signal is not the one that these values have.
    of_offsets[of_offsets >= _MOST_ROUNDING * typical] = 0
    of_sums = _LONG_SUMS * _EPS * np.array([_rms(spread[types == kind]) for kind in types])
    of_sums[_are_electrodes(info)] = 0
    return np.maximum(of_offsets, of_sums)


def _rms(values: Floats) -> float:
    return math.sqrt(np.square(values).mean())


def _likely_steps(info: Any, stored: Floats, typical: Floats) -> Floats:
    """Return the grid that each channel was rounded to, as far as its values will not show it."""
    steps = np.where(stored < typical, stored, 0)  # or else they were rescaled since they were read
    if info["highpass"] > 0:  # a filter hides the grid, and electrodes often had one
        guessed = (steps == 0) & _are_electrodes(info)
        steps[guessed] = _SIXTEEN_BITS * typical[guessed]
    return steps


def _divide_by_type(samples: Samples, types: Array) -> Floats:
    """Divide the channels by the standard deviation of their type, and return it."""
    means = samples.level + [channel.mean(dtype=float) for channel in samples.data]
    deviations = np.array([channel.std(dtype=float) for channel in samples.data])
    pooled = deviation_by_type(types, means, deviations)
    samples.data /= pooled[:, None]
    samples.level /= pooled
    return pooled


def _header_rank(info: Any) -> int | None:
    """Return the most directions that the channels can hold after MaxFilter."""
    try:
        inside = int(_get_rank_sss(info, verbose=False))
    except ValueError:  # it was not run
        return None
    meg = len(mne.pick_types(info, meg=True, ref_meg=False, exclude=[]))
    return info["nchan"] - max(meg - inside, 0)
