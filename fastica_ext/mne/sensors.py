"""What MNE knows of the sensors: their types, their projectors and how finely they were stored.

A filter hides the rounding of a file format, which would then pass for a very quiet source. So the
rank is found with what the header tells:

- After MaxFilter, MEG gets no more components than the rank in its header.
- A direction with the size of rounding to an integer file's step is dropped. Epochs no longer know
  that step, so high-passed electrodes are taken to have had 16 bits.
- A direction within the error of float32 storage is dropped.
- A channel that is far quieter than its type, or often holds still, is flat and gets no weight.

What is dropped from the fit stays in the recording.
"""

from __future__ import annotations

import math
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF
from mne.rank import _get_rank_sss

from .._base.types import Array, Floats
from ..preprocessing.highpass import Highpass
from ..preprocessing.silence import SHORTEST_SILENCE
from ..preprocessing.whitening import deviation_by_type
from ..recordings.sensors import SensorInfo
from .samples import Samples

_EPS = 2.0**-23  # float32's, in which most formats and MaxFilter keep their values
_LONG_SUMS = 32  # times eps and the whole type's deviation: about what MaxFilter's sums lose
_QUIET = 1e-3  # of its type's deviation: far under any working sensor's own noise
_EEG_VOLTS = 0.5e-6, 500e-6  # deviations: from an amplifier's own noise to more than any scalp has
_SPELL_SECONDS = 0.25  # no working sensor holds still for as long, even where a blink clips it
_MOST_STUCK = 0.1  # of the time; up to that, the samples are left out in place of the sensor
_SIXTEEN_BITS = 1e-3  # of the deviation: the step of 16 bits that span ±32 deviations
_MOST_ROUNDING = 0.01  # of the deviation: no recording is stored more coarsely in floats
_MEDIAN_SIZE = 0.6745  # of a standard Gaussian
_ENOUGH_FOR_A_MEDIAN = 4096  # samples
_NO_DRIFT = 1.0  # hertz: the high-pass that is advised before ICA
_OUTLIER_MARGIN = 1.5  # leaving out far rows gains clean EEG up to 1.2, and faint movements over 5
_SAMPLES_PER_WEIGHT = 20  # the field's rule of thumb, since neighbouring samples are alike
# Far below any sensor's noise, and far above what a filter leaves of a constant.
_NOTHING = {FIFF.FIFF_UNIT_V: 1e-13, FIFF.FIFF_UNIT_T: 1e-22, FIFF.FIFF_UNIT_T_M: 1e-20}


def check_finite(samples: Samples, names: list[str]) -> None:
    """Refuse NaN and infinity, by the channel's name."""
    for name, channel in zip(names, samples.data, strict=True):
        if not np.isfinite(channel).all():
            raise ValueError(
                f"channel {name} holds NaN or infinity; leave that channel out, or annotate those "
                "stretches as bad, as mne.preprocessing.annotate_nan does"
            )


def stored_steps(inst: Any, picks: Array) -> Floats:
    """Return the step of each channel's integers in its file; 0 if it has none, or none known."""
    if not isinstance(inst, mne.io.BaseRaw):
        return np.zeros(len(picks))
    header, rows = inst._raw_extras[0], inst._read_picks[0][picks]
    if "physical_max" in header:  # EDF, BDF or GDF
        steps = np.append(header["cal"] * header["units"], 0)  # the last is for added channels
        return np.abs(steps[rows])
    if inst.orig_format in ("short", "int"):
        return np.abs(inst._cals[picks])
    return np.zeros(len(picks))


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
    typical = _typical(spread, types, _working(ica.info, spread, alive))
    alive &= spread >= _QUIET * typical
    alive &= ~_stuck(samples.data, ica.info, typical, alive)
    samples.data[~alive] = 0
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
        highpassed=max(ica.info["highpass"], highpass.hertz if highpass else 0) >= _NO_DRIFT,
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


def _working(info: Any, spread: Floats, alive: Array) -> Array:
    """Mark the live sensors, less inputs that float if some electrodes have the size of EEG."""
    is_eeg = np.equal(info.get_channel_types(), "eeg")
    plausible = is_eeg & (_EEG_VOLTS[0] < spread) & (spread < _EEG_VOLTS[1])
    if np.count_nonzero(plausible) < 2:  # the recording may be in other units
        return alive
    return alive & (plausible | ~is_eeg)


def _typical(spread: Floats, types: Array, working: Array) -> Floats:
    """Return for each channel the median deviation of the working sensors of its type."""
    typical = np.zeros(len(types))
    for kind in set(types[working]):
        typical[types == kind] = np.median(spread[(types == kind) & working])
    return typical


def _stuck(data: Array, info: Any, typical: Floats, alive: Array) -> Array:
    """Mark the sensors that often hold still, as at a rail, while most of the others go on.

    No mixing matrix explains those spells, and leaving them out would cost too many samples.
    """
    length = max(round(_SPELL_SECONDS * info["sfreq"]), SHORTEST_SILENCE)
    n_spells = data.shape[1] // length
    spells = (channel[: n_spells * length].reshape(n_spells, length) for channel in data)
    is_still = np.array([np.ptp(spell, axis=1) for spell in spells]) < _QUIET * typical[:, None]
    most_go_on = 2 * is_still[alive].sum(axis=0) < np.count_nonzero(alive)
    return (is_still & most_go_on).sum(axis=1) > _MOST_STUCK * n_spells


def _are_electrodes(info: Any) -> Array:
    return np.equal([channel["unit"] for channel in info["chs"]], FIFF.FIFF_UNIT_V)


def _float_noise(
    info: Any, types: Array, offsets: Floats, spread: Floats, typical: Floats
) -> Floats:
    """Return the error of each channel's float32 storage and, for MEG, of MaxFilter's sums."""
    of_offsets = 2 * _EPS * np.abs(offsets)
    # If float32's error at this offset would drown the signal, the values were stored in float64.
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
