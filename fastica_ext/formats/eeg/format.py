"""Runs of EEG or MEG in; MNE's fit, the sources and a report out."""

from __future__ import annotations

import functools
import pkgutil
import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import mne
import numpy as np

from ..._base.choices import chosen
from ..._base.files import check_replaceable
from ..._base.phrases import counted, listed
from ..._base.resources import Resources
from ..._base.threads import single_blas
from ..._base.types import Paragraph
from ...mne import methods
from ...mne.matrices import Linear
from ...mne.samples import stretches
from ...mne.sensor_data import SensorData
from ...mne.sensors import stored_steps
from ...preprocessing import Prepared
from ...recordings import Recording
from ...unmixing import Unmixing
from ..base import Defaults, Findings, Format, Part
from ..sources import Deferred
from . import computed, epochs, marks, runs, saved, writing
from .channels import BRAIN
from .drift import Drift
from .excerpt import RawExcerpt
from .recording import RawRecording
from .runs import Run

FIT, REPORT = "fit-ica.fif", "report.html"


class Labelled(NamedTuple):
    """A fit in both its forms, and what its sources are."""

    ica: Any
    linear: Linear
    labels: marks.Labels


class Written(NamedTuple):
    """What was done with the sources."""

    remarks: list[str]
    removed: list[int] | None = None  # None if they were only separated


class EegFormat(Format):
    """Files that MNE reads, Raws or Epochs. The fit is of the good channels on the brain."""

    # 1 Hz is the usual choice for ICA, above sweat and drift.
    defaults = Defaults(method=methods.DEFAULT, highpass=1.0, filter_as_mne=True)
    takes = ("columns",)
    # FIF splits at 2 GB.
    outputs = re.compile(
        r"(fit|model_\d+)-ica\.fif|mixture\.npz|sources(_raw|-epo)(-\d+)?\.fif|report\.html"
    )
    has_report = True
    takes_mixtures = True
    sensor_data: ClassVar[type[SensorData]] = SensorData

    recording: RawRecording

    @classmethod
    def read(cls, inputs: list[Any], resources: Resources, fit: Any) -> Recording:
        """Return the channels that a fit is for. `ica` would not heed the annotations."""
        if fit is None:
            raise ValueError(
                f"{inputs[0]} is EEG or MEG; give it to `separate`, or read it with "
                "mne.io.read_raw for fastica_ext.mne.fit_ica"
            )
        return super().read(inputs, resources, fit)

    @classmethod
    def for_mixtures(cls) -> type[Format]:
        """Return the subclass that labels and writes each model."""
        return pkgutil.resolve_name(f"{__package__}.mixture:EegMixtureFormat")

    def open(self) -> RawRecording:
        """Read the headers, and choose the channels. No continuous samples are loaded."""
        self._bound = marks.checked_bound(self.options.min_probability)
        self.runs = [Run(given) for given in self.inputs]
        runs.check_one_head(self.runs)
        name = listed([str(run.path or run.name) for run in self.runs], 3)
        with mne.use_log_level("error"):
            roles = runs.roles(self.runs)
            channels = self._channels(roles, name)
            for run in self.runs:
                run.prepare(channels)
            raw = runs.joined(self.runs)
        self.stated_highpass = raw.info["highpass"]

        recording = RawRecording(raw, channels, name, self.options.resources)
        recording.paths = tuple(file for run in self.runs for file in run.files)
        recording.breaks = stretches(raw, 0, raw.n_times, by_annotation=False)[1:, 0]
        skipped: dict[str, list[str]] = {}
        for channel, role in roles.items():
            if channel not in channels:
                skipped.setdefault(role, []).append(channel)
        recording.skipped = skipped
        return recording

    def _channels(self, roles: dict[str, str], name: str) -> list[str]:
        raw, fit, columns = self.runs[0].original, self.options.fit, self.options.columns
        channels = [channel for channel, role in roles.items() if role in BRAIN]
        if fit is not None:
            if columns is not None:
                raise ValueError("a fit of EEG or MEG finds its own channels; leave columns= out")
            found = [
                saved.names_in(fit, run.original, channels, run.path or run.name)
                for run in self.runs
            ]
            return found[0]
        if columns is not None:
            channels = [raw.ch_names[i] for i in sorted(chosen(columns, raw.ch_names))]
        for run in self.runs:
            if missing := [channel for channel in channels if channel not in run.types]:
                raise ValueError(f"{run.name} lacks {listed(missing)}; leave that out of columns=")
        if len(channels) < 2:
            raise ValueError(
                f"{name} has {len(channels)} EEG or MEG channels to fit on, and separation needs "
                f"two; choose among {listed(raw.ch_names)} with columns="
            )
        return channels

    def part_to_fit(self) -> Part:
        """Return a copy of the samples outside the annotations that start with BAD."""
        highpass, channels = self.highpass(), list(self.recording.channels)
        steps = [
            stored_steps(run.raw, np.array([run.raw.ch_names.index(name) for name in channels]))
            for run in self.runs
        ]
        with mne.use_log_level("error"):
            self._data = self.sensor_data(
                self.recording.raw,
                self.options.n_sources,
                self.options.resources,
                picks=channels,
                steps=np.max(steps, axis=0),
                highpass=highpass.hertz if highpass else None,
            )
        return Part(self._data.recording, self._data.stretches)

    def check_fit(self, fit: Any) -> int:
        """Refuse a fit that was made in other units. Its channels were found on opening."""
        linear = self._linear(fit)
        saved.check_units(linear, self.recording.raw, self.recording.name)
        return len(linear.unmixing)

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Label the sources, and write MNE's fit, the results and the report."""
        raw, channels = self.recording.raw, list(self.recording.channels)
        spans = runs.spans(self.runs)
        with mne.use_log_level("error"), single_blas():
            if prepared is None:
                ica, left_out = saved.as_ica(fit, raw, channels), None
            else:
                ica, left_out = self._as_mne(fit, prepared), fit.left_out.rows
            ica.info = saved.needed_info(ica.info)
            linear = Linear.of(ica)
            excerpt = RawExcerpt.of(raw, linear, self.highpass(), left_out)
            runs.warn_if_unlike(spans, excerpt)
            labels = marks.find_labels(linear, excerpt, self._bound)
            marks.store(ica, labels.marks)
            sources = computed.sources(raw, linear)
            if any(run.original.preload for run in self.runs):  # its owner may change it
                sources.load_data()
            written = self.write_results(Labelled(ica, linear, labels), sources, folder)
            if folder is not None:
                ica.save(folder / FIT)

        def write_report(summary: list[Paragraph]) -> None:
            from .report import Page

            assert folder is not None
            title = listed([run.name for run in self.runs], 3)
            page = Page(title, summary, ica.info, linear, excerpt, labels, spans, written.removed)
            with mne.use_log_level("error"), single_blas():
                page.write(folder / REPORT, self.options.progress)

        notes = {"likely": labels.marks}
        if labels.classes:
            notes["ICLabel"] = [labels.guess(source) for source in range(len(labels.marks))]
        in_volts = saved.in_own_units(fit, linear) if isinstance(fit, Unmixing) else None
        return Findings(
            files=sorted([REPORT, *(file.name for file in folder.iterdir())]) if folder else [],
            sources=lambda _: Deferred(lambda: sources.get_data().T),
            notes=notes,
            remarks=[labels.basis, *written.remarks, *_describe_doubts(labels)],
            attributes={
                "fit": ica,
                "raw": sources,
                "marks": tuple(labels.marks),
                "labels": labels.classes,
                "probabilities": labels.probabilities,
                "removed": tuple(written.removed or ()),
                "_save": functools.partial(saved.save, ica, in_volts),
            },
            write_report=write_report if folder else None,
        )

    def write_results(self, found: Labelled, sources: Any, folder: Path | None) -> Written:
        """Write the sources, and say which are marked."""
        self.write_source_file(sources, folder)
        return Written([describe_marks(found.labels.marks)])

    def write_source_file(self, sources: Any, folder: Path | None) -> None:
        """Write the sources, if there is a folder: as epochs if they are those of one such file."""
        trials = self.runs[0].epochs if len(self.runs) == 1 else None
        if folder is not None and trials is not None:
            epochs.with_channels(trials, sources).save(folder / "sources-epo.fif")
        elif folder is not None:
            writing.write_fif(sources, folder / "sources_raw.fif")

    def describe_input(self) -> list[Paragraph]:
        """Give each run's length and rate."""
        lines = []
        for run in self.runs:
            length = f"{run.raw.n_times / run.raw.info['sfreq']:,.1f} s at {self.rate:g} Hz"
            if run.epochs is not None:
                length = f"{counted(len(run.epochs), 'epoch')}, {length}"
            table = (
                f", with the types and bad channels in {run.table.path.name}" if run.table else ""
            )
            lines.append(f"Read {run.name}: {len(run.original.ch_names)} channels, {length}{table}")
        raw = self.recording.raw
        n_bad = raw.n_times - np.diff(stretches(raw, 0, raw.n_times)).sum()
        if n_bad and self.options.fit is None:
            lines.append(f"Left out: {counted(n_bad, 'sample')} annotated as bad")
        return [lines]

    def sources_labelled(self, fit: Any, labels: list[str]) -> list[int]:
        """Return the sources with these marks: the fit's own, or else as this recording shows."""
        wanted, found = marks.marks_named(labels), marks.stored(fit)
        if found is None:
            with mne.use_log_level("error"):
                linear = self._linear(fit)
                excerpt = RawExcerpt.of(self.recording.raw, linear, self.highpass(), None)
                found = marks.find_labels(linear, excerpt, self._bound).marks
        return [source for source, mark in enumerate(found) if mark in wanted]

    def without(self, fit: Any, sources: list[int]) -> Any:
        """Return a new Raw or new Epochs, loaded, with all the channels."""
        run = self._only_run()
        with mne.use_log_level("warning"):
            cleaned = self.cleaned(run, run.original, fit, sources)
            return (
                cleaned.plain() if run.epochs is None else epochs.with_samples(run.epochs, cleaned)
            )

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write the recording in the format that the name asks for."""
        self._only_run()  # which is the first thing to put right, whatever the name
        writing.check_name(path)
        assert self.options.output is not None
        beside = writing.BESIDE.get(path.suffix.lower(), ())
        check_replaceable([*map(self.options.output.with_suffix, beside)], self.options.force)
        run, linear = self._only_run(), self._linear(fit)
        kept = linear.only([i for i in range(len(linear.unmixing)) if i not in sources])
        with mne.use_log_level("warning"):
            cleaned = self.cleaned(run, writing.samples_for(run, path), fit, sources)
            writing.write(run, cleaned, kept, path)

    def cleaned(self, run: Run, raw: Any, fit: Any, sources: list[int]) -> Any:
        """Return the samples ``raw`` of a run, less these sources; they are not loaded."""
        gone = self._linear(fit).only(sources)
        return computed.without(raw, gone, drift_in(run, raw, gone))

    def write_run(self, run: Run, fit: Linear, sources: list[int], path: Path) -> Drift:
        """Write one run less these sources, and return the drift of theirs that stays in it."""
        gone = fit.only(sources)
        kept = fit.only([source for source in range(len(fit.unmixing)) if source not in sources])
        with mne.use_log_level("warning"):
            raw = writing.samples_for(run, path)
            drift = drift_in(run, raw, gone)
            writing.write(run, computed.without(raw, gone, drift), kept, path)
        return drift

    def _only_run(self) -> Run:
        if len(self.runs) > 1:
            raise ValueError("remove writes one recording; give it one file at a time")
        return self.runs[0]

    def _linear(self, fit: Any) -> Linear:
        return saved.linear(fit, list(self.recording.channels))

    def _as_mne(self, fit: Unmixing, prepared: Prepared) -> Any:
        asked = self.options.method or self.defaults.method
        settings = methods.settings_for(asked, None, None, None, self.options.lags)
        return self._data.fitted_ica(fit, prepared, asked, settings)


def drift_in(run: Run, raw: Any, gone: Linear) -> Drift:
    """Return the sources' drift. An epoch is too short to tell that from a slow eye movement."""
    return Drift.of(raw, gone) if run.epochs is None else Drift.none(gone)


def _describe_doubts(labels: marks.Labels) -> list[str]:
    found = [f"{source + 1} ({labels.guess(source)})" for source in labels.doubtful()]
    return [f"Not marked, but worth a look: {listed(found)}"] if found else []


def describe_marks(marked: list[str]) -> str:
    """Return the summary's line on the sources that are likely artefacts."""
    found = [f"{number} ({mark})" for number, mark in enumerate(marked, 1) if mark]
    if not found:
        return "No source was recognised as an artefact; the report shows them all"
    return f"Likely artefacts: {', '.join(found)}; check them in the report before you remove them"
