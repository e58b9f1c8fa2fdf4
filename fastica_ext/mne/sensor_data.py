"""The samples of a Raw or Epochs as a recording to fit, and the way back to an MNE object."""

from __future__ import annotations

import copy
import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import mne
import numpy as np

from .._base.phrases import listed
from .._base.resources import Resources
from .._base.threads import single_blas
from .._base.types import Array, Floats, warn
from ..left_out import LeftOut
from ..preprocessing import Prepared
from ..preprocessing.highpass import Highpass
from ..preprocessing.options import check_components
from ..preprocessing.wide import Reduced, is_wide
from ..recordings import ArrayRecording
from ..solvers import Settings
from ..unmixing import Unmixing
from . import matrices, methods, samples, sensors


class SensorData:
    """A working copy of the samples that MNE's own fit would see.

    Attributes
    ----------
    recording : Recording
        The copy, with its breaks in time and what the header says of the sensors.
    highpass : Highpass or None
        The filter that `prepare` is to apply to it.
    stretches : ndarray of shape (n_stretches, 2), or None
        The ``[start, stop)`` samples of a Raw that were read.
    """

    def __init__(
        self,
        inst: Any,
        n_components: float | str | None,
        limits: Resources,
        *,
        picks: Any = None,
        start: float | None = None,
        stop: float | None = None,
        decim: int | None = None,
        reject: Mapping[str, float] | None = None,
        flat: Mapping[str, float] | None = None,
        tstep: float = 2.0,
        reject_by_annotation: bool = True,
        noise_cov: Any = None,
        allow_ref_meg: bool = False,
        highpass: float | None = None,
        steps: Floats | None = None,
    ) -> None:
        """Select and copy the samples; the arguments are `fit_ica`'s.

        ``steps`` are the picked channels' `sensors.stored_steps`, if ``inst`` no longer knows them.
        """
        decim = samples.checked_decim(decim)
        for_raw = {"start": start, "stop": stop, "reject": reject, "flat": flat}
        given = [name for name, value in for_raw.items() if value is not None]
        _check(inst, tstep, given)
        check_components(n_components)
        rate = inst.info["sfreq"] / decim
        self.highpass = Highpass.checked(highpass, rate, as_mne=True)
        ica = mne.preprocessing.ICA(noise_cov=noise_cov, allow_ref_meg=allow_ref_meg)
        ica.n_components = n_components if isinstance(n_components, numbers.Real) else None
        picks = matrices.pick(ica, inst.info, picks)
        if self.highpass:
            with ica.info._unlock():
                ica.info["highpass"] = max(ica.info["highpass"], self.highpass.hertz)

        self.stretches: Array | None = None
        if isinstance(inst, mne.io.BaseRaw):
            self.stretches = samples.chosen_stretches(inst, start, stop, reject_by_annotation)
            kept = samples.of_raw(inst, picks, self.stretches, decim)
            ica.current_fit, ica.reject_ = "raw", copy.deepcopy(reject)
        else:
            kept = samples.of_epochs(inst, picks, decim)
            ica.current_fit, ica.reject_ = "epochs", copy.deepcopy(inst.reject)
        if reject is not None or flat is not None:
            length = math.ceil(math.ceil(tstep * inst.info["sfreq"]) / decim)
            swings = kept.swings(length, self.highpass)
            rejected = samples.outside_limits(swings, ica.info, reject or {}, flat or {})
            ica.drop_inds_ = kept.drop_segments(rejected, length)
        _warn_as_mne_does(inst, ica.info)
        _check_enough(kept, n_components, [*given, "decim"] if decim > 1 else given)
        sensors.check_finite(kept, ica.ch_names)

        self.recording = ArrayRecording(kept.data.T, limits)
        self.recording.name, self.recording.channels = "the recording", tuple(ica.ch_names)
        self.recording.rate, self.recording.breaks = rate, kept.breaks()
        self.recording.disposable = True
        with single_blas():
            steps = sensors.stored_steps(inst, picks) if steps is None else steps
            wide = is_wide(self.recording.shape, n_components)
            self.recording.sensors = sensors.project(ica, kept, steps, self.highpass, wide)
        self._ica, self._kept = ica, kept

    def fitted_ica(self, fit: Unmixing, prepared: Prepared, asked: str, settings: Settings) -> Any:
        """Return the MNE object for a fit of `recording`, made by the method that was ``asked``."""
        ica, unit = self._ica, prepared.whitening.unit
        if self.recording.sensors.types is not None:  # so the whitening scaled each type
            ica.pre_whitener_ = np.reshape(1 / unit, (-1, 1))
        # MNE's fit is centred on the samples that it saw, which after a filter have no offset.
        mean = prepared.channel_whitening().mean
        if not self.highpass:
            mean = mean + self._kept.level * unit
        with single_blas():
            matrices.fill(ica, replace(fit, mean=mean), _covariance(prepared))
        ica.method, ica.fit_params = methods.as_mne_names_it(asked, settings, fit.method)
        _say_what_was_left_out(prepared.left_out, ica.ch_names)
        return ica


def _covariance(prepared: Prepared) -> Floats:
    """Return the covariance of the pre-whitened channels, over the samples that count."""
    moments = prepared.moments
    if isinstance(prepared.recording, Reduced):  # its moments are not the channels'
        rows = prepared.selection.locate(np.arange(moments.n))
        return np.cov(prepared.recording.table.take(rows), rowvar=False)
    scale = moments.standardizer.scale / prepared.whitening.unit
    return moments.covariance / scale / scale[:, None] * (moments.n / (moments.n - 1))


def _say_what_was_left_out(left_out: LeftOut, names: list[str]) -> None:
    # The only masked samples are those that mark a break in time.
    phrases = left_out._replace(masked=0, flat_channels=()).describe()
    if left_out.flat_channels:
        phrases.append(f"{listed([names[i] for i in left_out.flat_channels])} (flat or stuck)")
    for phrase in phrases:
        mne.utils.logger.info(f"Left out of the fit: {phrase}")
    if left_out.glitches:
        warn(
            f"{left_out.glitches:,} of the samples hold glitches and were left out of the fit, so "
            "they stay in the cleaned recording; annotate them as bad before you analyse it"
        )


def _check_enough(
    kept: samples.Samples, n_components: float | str | None, given: list[str]
) -> None:
    """Refuse too few samples. The ``given`` arguments may have left some out."""
    n_channels, n_samples = kept.data.shape
    if n_samples > (n_channels if n_components is None else 1):
        return
    remedy = "check " + ", ".join(
        ["the annotations of bad segments", *(f"{name}=" for name in given)]
    )
    if n_samples > 1:
        remedy += ", or give n_components="
    raise ValueError(
        f"only {n_samples:,} samples of {n_channels} channels are left to fit on; {remedy}"
    )


def _check(inst: Any, tstep: float, for_raw: list[str]) -> None:
    if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
        raise ValueError(
            f"inst is a {type(inst).__name__}; give Raw or Epochs, or use fastica_ext.ica on arrays"
        )
    if isinstance(inst, mne.BaseEpochs) and for_raw:
        raise ValueError(
            "start, stop, reject and flat are for Raw; use crop() or drop_bad() on the Epochs"
        )
    if not tstep > 0:
        raise ValueError(f"tstep is {tstep!r}; give a number of seconds above 0")


def _warn_as_mne_does(inst: Any, info: Any) -> None:
    if not info["highpass"] > 0:
        mne.utils.warn(
            "The data has not been high-pass filtered, and slow drifts spoil ICA; "
            "fit on inst.copy().filter(1, None), or give highpass=1"
        )
    if getattr(inst, "baseline", None) is not None:
        mne.utils.warn(
            "The epochs were baseline-corrected, which adds a step of its own to each; "
            "fit on high-pass filtered epochs made with baseline=None"
        )
