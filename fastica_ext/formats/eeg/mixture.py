"""Runs of EEG or MEG, with a mixture of models: each model is labelled and drawn by itself."""

from __future__ import annotations

import contextvars
import functools
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..._base.phrases import listed
from ..._base.threads import single_blas
from ..._base.types import Array, Floats, Paragraph
from ...mixtures import Mixture
from ...mixtures.fades import Fades
from ...mixtures.timeline import Timeline
from ...mne.matrices import Linear
from ...mne.mixtures import MixtureData
from ...mne.samples import stretches
from ...preprocessing import Prepared
from ...recordings.kinds import FIF, ends_in
from ...recordings.selection import complement, merged
from ...recordings.storage import StrPath
from .. import timeline as over_time
from ..base import Findings
from ..sources import Deferred
from . import computed, marks, runs, saved
from .excerpt import RawExcerpt
from .format import REPORT, EegFormat, describe_marks, drift_in
from .recording import RawRecording
from .runs import Run

FIT = "mixture.npz"
_LEAST_SECONDS = 20  # of a model's own, for a few blinks; with less it is judged on all the time
_LEAST_STAY = 2  # seconds, which is a segment of a spectrum


class EegMixtureFormat(EegFormat):
    """Writes the mixture, MNE's fit of each model, the sources and a report of all models."""

    sensor_data = MixtureData
    fit_endings = (".npz",)

    _data: MixtureData

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Label each model's sources, and write the fits, the sources and the report."""
        raw, channels = self.recording.raw, list(self.recording.channels)
        with mne.use_log_level("error"), single_blas():
            if prepared is None:
                icas = [saved.as_ica(model, raw, channels) for model in fit.models]
            else:
                fit = self._data.in_own_units(fit, prepared)
                icas = list(fit.icas)
            fades, linears = fit.fades(self.recording), self._linears(fit)
            left_out = None if prepared is None else fit.left_out.rows
            excerpts = self._excerpts(linears, fades.timeline, left_out)
            labels = list(map(self._labels, linears, excerpts))
            for ica, own in zip(icas, labels, strict=True):
                ica.info = saved.needed_info(ica.info)
                marks.store(ica, own.marks)
            sources = _blended([computed.sources(raw, linear) for linear in linears], fades)
            if any(run.original.preload for run in self.runs):  # its owner may change it
                sources.load_data()
            self.write_source_file(sources, folder)
            if folder is not None:
                # Outside this run, or the file would wait for it in a hidden folder of its own.
                contextvars.Context().run(fit.save, folder / FIT)
                for number, ica in enumerate(icas, 1):
                    ica.save(folder / f"model_{number}-ica.fif")

        def write_report(summary: list[Paragraph]) -> None:
            from matplotlib.figure import Figure

            from .report import Page, begun, pixels

            assert folder is not None
            title, spans = listed([run.name for run in self.runs], 3), runs.spans(self.runs)
            figure = Figure((8.4, 0.9 + 0.35 * fit.n_models), dpi=100, layout="constrained")
            over_time.draw(figure.subplots(), fades.timeline, fit.n_models, self.rate)
            with mne.use_log_level("error"), single_blas():
                report = begun(title, summary)
                report.add_figure(pixels(figure), "Models over time", tags=("models",))
                for i, ica in enumerate(icas):
                    page = Page(
                        title, [], ica.info, linears[i], excerpts[i], labels[i], spans, None
                    )
                    page.add_sources(report, self.options.progress, f"Model {i + 1}")
                report.save(folder / REPORT, open_browser=False)

        numbered = list(enumerate(labels, 1))
        remarks = [f"Model {number}: {describe_marks(own.marks)}" for number, own in numbered]
        return Findings(
            files=sorted([REPORT, *(file.name for file in folder.iterdir())]) if folder else [],
            sources=lambda _: Deferred(lambda: sources.get_data().T),
            notes={f"likely in model {number}": own.marks for number, own in numbered},
            remarks=[labels[0].basis, *remarks],
            attributes={
                "fit": fit,
                "raw": sources,
                "timeline": fades.timeline,
                "_save": functools.partial(_save, fit),
            },
            write_report=write_report if folder else None,
        )

    def choose(self, fit: Any, indices: list[int], labels: list[str]) -> list[int]:
        """Note each model's sources with these labels, whose numbers may differ between models."""
        self._chosen = [indices] * fit.n_models
        if labels:
            wanted, linears = marks.marks_named(labels), self._linears(fit)
            with mne.use_log_level("error"):
                excerpts = self._excerpts(linears, fit.timeline(self.recording), None)
                found = [own.marks for own in map(self._labels, linears, excerpts)]
            marked = [[i for i, mark in enumerate(own) if mark in wanted] for own in found]
            self._chosen = [sorted({*indices, *own}) for own in marked]
        return sorted(set[int]().union(*self._chosen))

    def cleaned(self, run: Run, raw: Any, fit: Any, sources: list[int]) -> Any:
        """Return the samples less what was chosen of each one's own model."""
        channels, limits = list(self.recording.channels), self.options.resources
        recording = RawRecording(raw, channels, self.recording.name, limits)
        gone = [
            own.only(chosen) for own, chosen in zip(self._linears(fit), self._chosen, strict=True)
        ]
        each = [computed.without(raw, own, drift_in(run, raw, own)) for own in gone]
        return _blended(each, fit.fades(recording))

    def _linears(self, fit: Mixture) -> list[Linear]:
        return [self._linear(model) for model in fit.models]

    def _labels(self, fit: Linear, excerpt: RawExcerpt) -> marks.Labels:
        return marks.find_labels(fit, excerpt, self._bound)

    def _excerpts(
        self, linears: list[Linear], timeline: Timeline, left_out: Array | None
    ) -> list[RawExcerpt]:
        """Return an excerpt of the time in which each model holds."""
        raw, rate = self.recording.raw, self.recording.raw.info["sfreq"]
        if left_out is None:
            left_out = complement(stretches(raw, 0, raw.n_times), raw.n_times)
        is_brief = np.diff(timeline.edges) < _LEAST_STAY * rate
        excerpts = []
        for model, linear in enumerate(linears):
            others = timeline.stretches((timeline.models != model) | is_brief)
            gaps = merged(np.vstack([left_out, others]))
            if raw.n_times - np.diff(gaps).sum() < _LEAST_SECONDS * rate:
                gaps = left_out
            excerpts.append(RawExcerpt.of(raw, linear, self.highpass(), gaps))
        return excerpts


def _blended(raws: list[Any], fades: Fades) -> Any:
    """Return a Raw, not loaded, that has each sample from the Raw of its own model."""

    def compute(start: int, stop: int) -> Floats:
        weights = fades.weights(start, stop, len(raws))
        first, *others = np.flatnonzero(weights.any(axis=1))
        base = raws[first].get_data(None, start, stop)
        # As differences, so that a channel that no model changes stays as it is, to the bit.
        changes = [
            weights[i] * np.nan_to_num(raws[i].get_data(None, start, stop) - base) for i in others
        ]
        return sum(changes, base)

    return computed.like(raws[0], compute)


def _save(fit: Mixture, path: StrPath) -> None:
    if ends_in(path, FIF):
        raise ValueError(f"MNE's format holds only one model; end {path} in .npz")
    fit.save(path)
