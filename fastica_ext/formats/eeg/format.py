"""An EEG or MEG recording in; MNE's fit, the sources and a report out."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..._base.choices import chosen
from ..._base.files import check_replaceable
from ..._base.phrases import counted, listed
from ..._base.resources import Resources
from ..._base.types import Paragraph
from ...mne import matrices, methods
from ...mne.samples import stretches
from ...mne.sensor_data import SensorData
from ...preprocessing import Prepared
from ...recordings import Recording
from ...recordings.storage import is_path
from ...unmixing import Unmixing
from ..base import Defaults, Findings, Format, Part
from ..sources import Deferred
from . import computed, edf, reading, saved, writing
from .channels import BRAIN, channel_types
from .marks import RawExcerpt, find_marks
from .recording import RawRecording

_FIT, _SOURCES, _REPORT = "fit-ica.fif", "sources_raw.fif", "report.html"


class EegFormat(Format):
    """A file that MNE reads, or a Raw. Its channels are the good ones that record the brain."""

    # 1 Hz is the usual choice for ICA, above sweat and drift.
    defaults = Defaults(method="infomax", highpass=1.0, filter_as_mne=True)
    takes = ("columns",)
    outputs = re.compile(r"fit-ica\.fif|sources_raw(-\d+)?\.fif|report\.html")  # FIF splits at 2 GB
    has_report = True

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

    def open(self) -> RawRecording:
        """Read the header, and choose the channels. No samples are loaded."""
        (given,) = self.inputs
        self._path = Path(given) if is_path(given) else None
        self._original = reading.read(self._path) if self._path else reading.adopted(given)
        name = str(self._path or "the Raw")
        with mne.use_log_level("error"):
            types = channel_types(self._original)
            channels = self._channels(types, name)
            raw = reading.for_fit(self._original, self._path, types, channels)
        self.stated_highpass = raw.info["highpass"]

        recording = RawRecording(raw, channels, name, self.options.resources)
        recording.paths = reading.files_of(self._original, self._path)
        recording.skipped = _skipped(types, channels, raw.info["bads"])
        return recording

    def _channels(self, types: dict[str, str], name: str) -> list[str]:
        raw, fit, columns = self._original, self.options.fit, self.options.columns
        good = [channel for channel in types if channel not in raw.info["bads"]]
        channels = [channel for channel in good if types[channel] in BRAIN]
        if fit is not None:
            if columns is not None:
                raise ValueError("a fit of EEG or MEG finds its own channels; leave columns out")
            return saved.names_in(fit, raw, channels, name)
        if columns is not None:
            channels = [raw.ch_names[i] for i in sorted(chosen(columns, raw.ch_names))]
        if len(channels) < 2:
            raise ValueError(
                f"{name} has {len(channels)} EEG or MEG channels to fit on, and separation needs "
                f"two; choose among {listed(raw.ch_names)} with --columns"
            )
        return channels

    def part_to_fit(self) -> Part:
        """Return a copy of the samples outside the annotations that start with BAD."""
        highpass = self.highpass()
        with mne.use_log_level("error"):
            self._data = SensorData(
                self.recording.raw,
                self.options.n_sources,
                self.options.resources,
                picks=list(self.recording.channels),
                highpass=highpass.hertz if highpass else None,
            )
        return Part(self._data.recording, self._data.stretches)

    def check_fit(self, fit: Any) -> int:
        """Refuse a fit that was made in other units. Its channels were found on opening."""
        linear = self._linear(fit)
        saved.check_units(linear, self.recording.raw, self.recording.name)
        return len(linear.unmixing)

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Mark likely artefacts, and write MNE's fit, the sources and the report."""
        raw, channels = self.recording.raw, list(self.recording.channels)
        with mne.use_log_level("error"):
            if prepared is None:
                ica, left_out = saved.as_ica(fit, raw, channels), None
            else:
                ica, left_out = self._as_mne(fit, prepared), fit.left_out.rows
            ica.info = saved.needed_info(ica.info)
            linear = matrices.Linear.of(ica)
            excerpt = RawExcerpt.of(raw, linear, self.highpass(), left_out)
            marks = find_marks(ica, excerpt)
            sources = computed.sources(raw, linear)
            if raw.preload:  # its owner may change it before the sources are read
                sources.load_data()
            if folder is not None:
                ica.save(folder / _FIT)
                writing.write_fif(sources, folder / _SOURCES)

        def write_report(summary: list[Paragraph]) -> None:
            from . import report

            assert folder is not None
            title, progress = Path(self.recording.name).name, self.options.progress
            with mne.use_log_level("error"):
                page = report.Page(title, summary, ica.info, linear, excerpt, marks)
                page.write(folder / _REPORT, progress)

        in_volts = saved.in_own_units(fit, linear) if isinstance(fit, Unmixing) else None
        return Findings(
            files=sorted([_REPORT, *(file.name for file in folder.iterdir())]) if folder else [],
            sources=lambda _: Deferred(lambda: sources.get_data().T),
            notes={"likely": marks},
            remarks=[_describe_marks(marks)],
            attributes={
                "fit": ica,
                "raw": sources,
                "marks": tuple(marks),
                "_save": functools.partial(saved.save, ica, in_volts),
            },
            write_report=write_report if folder else None,
        )

    def describe_input(self) -> list[Paragraph]:
        """Give the length and the rate. The file's folder is not named, as reports get shared."""
        raw, name = self.recording.raw, Path(self.recording.name).name
        length = f"{raw.n_times / raw.info['sfreq']:,.1f} s at {self.rate:g} Hz"
        lines = [f"Read {name}: {len(self._original.ch_names)} channels, {length}"]
        n_bad = raw.n_times - np.diff(stretches(raw, 0, raw.n_times)).sum()
        if n_bad and self.options.fit is None:
            lines.append(f"Left out: {counted(n_bad, 'sample')} annotated as bad")
        return [lines]

    def without(self, fit: Any, sources: list[int]) -> Any:
        """Return a new Raw, loaded, with all the channels."""
        with mne.use_log_level("warning"):
            linear = self._linear(fit).only(sources)
            return computed.loaded_without(self._original, linear)

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write the recording in the format that the name asks for."""
        writing.check_name(path)
        assert self.options.output is not None
        beside = writing.BESIDE.get(path.suffix.lower(), ())
        check_replaceable([*map(self.options.output.with_suffix, beside)], self.options.force)
        with mne.use_log_level("warning"):
            linear = self._linear(fit).only(sources)
            # An EDF file keeps each channel's rate. Other formats give them all the highest.
            keeps_rates = edf.is_edf(path) and writing.keeps_format(self._path, path)
            raw = self.recording.raw if keeps_rates else self._original
            writing.write_without(raw, self._path, linear, path)

    def _linear(self, fit: Any) -> matrices.Linear:
        return saved.linear(fit, list(self.recording.channels))

    def _as_mne(self, fit: Unmixing, prepared: Prepared) -> Any:
        asked = self.options.method or self.defaults.method
        settings = methods.settings_for(asked, None, None, None, self.options.lags)
        return self._data.fitted_ica(fit, prepared, asked, settings)


def _skipped(types: dict[str, str], channels: list[str], bads: list[str]) -> dict[str, list[str]]:
    """Return the channels that are not fitted, under their type or "bad"."""
    skipped: dict[str, list[str]] = {}
    for name, kind in types.items():
        if name not in channels:
            skipped.setdefault("bad" if name in bads else kind, []).append(name)
    return skipped


def _describe_marks(marks: list[str]) -> str:
    found = [f"{number} ({mark})" for number, mark in enumerate(marks, 1) if mark]
    if not found:
        return "No source was recognised as a blink or a heartbeat; the report shows them all"
    return f"Likely artefacts: {', '.join(found)}; check them in the report before you remove them"
