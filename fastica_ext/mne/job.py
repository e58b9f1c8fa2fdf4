"""From Raw or Epochs to a prepared recording, and from its fit to an MNE object."""

from __future__ import annotations

import copy
import math
import numbers
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import mne
import numpy as np

from .._base.resources import Resources
from .._base.threads import single_blas
from .._base.types import Array, Floats, warn
from ..fitting.ica import fit
from ..preprocessing import Known
from ..preprocessing.preparation import Prepared, check_components, prepare
from ..preprocessing.silence import sounding
from ..preprocessing.survey import Look
from ..preprocessing.wide import Reduced
from ..recordings import Recording, Selection, as_recording
from ..solvers import METHODS, Settings
from ..unmixing import LeftOut, Unmixing
from . import matrices, methods, samples, sensors

# Times the squared number of components: a rule of thumb, since neighbouring samples are alike.
_ENOUGH = 20


class Job:
    """A Raw or Epochs prepared for a fit, and the MNE object that waits for the answer."""

    def __init__(
        self,
        inst: Any,
        n_components: float | str | None,
        settings: Settings,
        seed: Any,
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
        clean: bool = True,
    ) -> None:
        """Select, filter, pre-whiten and screen the samples; the arguments are `fit_ica`'s."""
        decim = samples.checked_decim(decim)
        _check(inst, tstep, highpass, decim, (start, stop, reject, flat, highpass))
        check_components(n_components)
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        self.settings, self.rng = settings, np.random.default_rng(seed)
        self.ica = ica = mne.preprocessing.ICA(noise_cov=noise_cov, allow_ref_meg=allow_ref_meg)
        ica.n_components = n_components if isinstance(n_components, numbers.Real) else None
        picks = matrices.pick(ica, inst.info, picks)

        if isinstance(inst, mne.io.BaseRaw):
            kept = samples.of_raw(inst, picks, start, stop, decim, reject_by_annotation)
            ica.current_fit, ica.reject_ = "raw", copy.deepcopy(reject)
        else:
            kept = samples.of_epochs(inst, picks, decim)
            ica.current_fit, ica.reject_ = "epochs", copy.deepcopy(inst.reject)
        self.kept, self.limits = kept, limits
        self.heard: Array | None = None  # for each sample read, whether it lies outside dropouts
        offsets = kept.level.copy()
        if highpass:
            self._filter(highpass, clean)
        if reject is not None or flat is not None:
            length = math.ceil(math.ceil(tstep * inst.info["sfreq"]) / decim)
            ica.drop_inds_ = kept.drop_segments(ica.info, length, reject or {}, flat or {})
        _warn_as_mne_does(inst, ica.info)
        k, n = kept.data.shape
        if n <= (k if n_components is None else 1):
            raise ValueError(
                f"only {n:,} samples of {k} channels are left to fit on; check start, stop, "
                f"decim, reject, flat and the annotations{', or give n_components' * (n > 1)}"
            )
        sensors.check_finite(kept, ica.ch_names)

        with single_blas():
            known = sensors.pre_whiten(ica, kept, sensors.stored_steps(inst, picks), offsets)
            # A method that follows time must see each break: a masked sample is one.
            breaks = METHODS[settings.method].ordered and kept.fresh[1:].any()
            mask = np.r_[True, ~kept.fresh[1:]] if breaks else None
            self.prepared: Prepared = prepare(
                self._recording(), n_components, self.rng, mask, clean, known=known
            )._replace(samples_per_weight=_ENOUGH)

    def _recording(self) -> Recording:
        recording = as_recording(self.kept.data.T, self.limits)
        recording.name = "the recording"
        return recording

    def _filter(self, hertz: float, clean: bool) -> None:
        """High-pass the copy, less its dropouts: after a filter they no longer hold still."""
        k, n = self.kept.data.shape
        if clean and n > k:
            sensors.check_finite(self.kept, self.ica.ch_names)
            recording, whole = self._recording(), Selection(n)
            with single_blas():
                rng = np.random.default_rng(0)
                runs = Look.at(recording, whole, rng, None, Known(), find_runs=True).runs
            self.heard = None if runs is None else sounding(recording, whole, runs).keep(0, n)
        if self.heard is not None:
            self.kept.close_up(self.heard)
        self.kept.highpass(hertz)
        with self.ica.info._unlock():
            self.ica.info["highpass"] = max(self.ica.info["highpass"], float(hertz))

    def left_out(self) -> LeftOut:
        """Return what was left out, before the filter and after it; the mask only marks breaks."""
        late = self.prepared.left_out
        early = 0 if self.heard is None else int(np.count_nonzero(~self.heard))
        return late._replace(masked=0, silent=early + late.silent)

    def fit(self) -> Unmixing:
        """Return the components of the pre-whitened channels."""
        with single_blas():
            return replace(fit(self.prepared, self.settings, self.rng), left_out=self.left_out())

    def finish(self, result: Unmixing, asked: str) -> Any:
        """Put the components in the MNE object, say what is doubtful, and return it."""
        ica = self.ica
        with single_blas():
            matrices.fill(ica, result, self._covariance(), self.kept.level)
        ica.method, ica.fit_params = methods.marks(asked, self.settings, result.method)
        for phrase in self.left_out().describe():
            mne.utils.logger.info(f"Left out of the fit: {phrase}")
        if count := self.left_out().glitches:
            warn(
                f"{count:,} of the samples hold glitches and were left out of the fit, so no "
                "component takes them out of the recording; annotate them as bad, or give "
                "fit_ica clean=False to fit them too"
            )
        return ica

    def _covariance(self) -> Floats:
        """Return that of the pre-whitened channels, over the samples that count."""
        moments = self.prepared.moments
        if isinstance(self.prepared.recording, Reduced):  # its moments are not the channels'
            rows = self.prepared.selection.locate(np.arange(moments.n))
            return np.cov(self.kept.data[:, rows])
        scale = moments.frame.scale
        return moments.covariance / scale / scale[:, None] * (moments.n / (moments.n - 1))


def _check(
    inst: Any, tstep: float, highpass: float | None, decim: int, for_raw: tuple[Any, ...]
) -> None:
    if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
        raise ValueError(
            f"inst is a {type(inst).__name__}; give Raw or Epochs, or use fastica_ext.ica on arrays"
        )
    if isinstance(inst, mne.BaseEpochs) and any(option is not None for option in for_raw):
        raise ValueError(
            "start, stop, reject, flat and highpass are for Raw; use crop() or drop_bad() on the "
            "Epochs, and filter before making them"
        )
    if not tstep > 0:
        raise ValueError(f"tstep is {tstep!r}; give a number of seconds above 0")
    nyquist = inst.info["sfreq"] / decim / 2
    if highpass is not None and not 0 <= highpass < nyquist:
        raise ValueError(f"highpass is {highpass!r}; give hertz from 0 to under {nyquist:g}")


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
