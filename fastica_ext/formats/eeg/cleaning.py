"""Runs of EEG or MEG in; each without its artefacts, the fit and one report out."""

from __future__ import annotations

import itertools
import shutil
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..._base.files import check_replaceable
from ..._base.phrases import counted, listed
from ...recordings.kinds import EEG
from . import bids, marks, writing
from .format import FIT, REPORT, EegFormat, Labelled, Written
from .recording import RawRecording
from .runs import Run


class EegCleaning(EegFormat):
    """Writes the runs without their marked sources, where `EegFormat` writes the sources."""

    def open(self) -> RawRecording:
        """Also refuse, before the fit, whatever would stop the runs from being written."""
        self._unwanted = marks.marks_named(self.options.unwanted)
        recording = super().open()
        self._names = [_cleaned_name(run) for run in self.runs]
        self._sidecars = list(dict.fromkeys(path for run in self.runs for path in run.sidecars))
        files = [FIT, REPORT, *(path.name for path in self._sidecars)]
        for name in self._names:
            beside = writing.BESIDE.get(Path(name).suffix.lower(), ())
            files += [name, *(Path(name).with_suffix(ending).name for ending in beside)]
        lowered = [name.lower() for name in files]
        for name in files:
            if lowered.count(name.lower()) > 1:
                raise ValueError(f"two of the outputs would be named {name}; rename an input")
        assert self.options.output is not None
        check_replaceable([self.options.output / name for name in files], self.options.force)
        return recording

    def write_results(self, found: Labelled, sources: Any, folder: Path | None) -> Written:
        """Write each run without the sources that have an unwanted mark, and copy its sidecars."""
        assert folder is not None
        removed = [i for i, mark in enumerate(found.labels.marks) if mark in self._unwanted]
        found.ica.exclude = removed
        outputs = list(zip(self.runs, self._names, strict=True))
        drifting = []
        for run, name in tqdm(outputs, "writing", leave=False, disable=not self.options.progress):
            if self.write_run(run, found.linear, removed, folder / name).values.any():
                drifting.append(run.name)
        for path in self._sidecars:
            shutil.copyfile(path, folder / path.name)

        remarks = [_describe_removal(found, removed)]
        heard = found.linear.heard()
        flat = [name for name in found.linear.names if name not in heard]
        if untouched := [*self.recording.skipped.get("bad", ()), *flat]:
            remarks.append(
                f"Bad, flat or stuck channels, written as they were: {listed(untouched)}"
            )
        if drifting:
            remarks.append(f"The electrodes' slow drift was left as it is in {listed(drifting)}")
        remarks += [
            f"{run.name} is written as {name}, as its own format cannot be written"
            for run, name in outputs
            if run.path and run.path.name.lower() != name.lower()
        ]
        return Written(remarks, removed)


def _cleaned_name(run: Run) -> str:
    """Return the run's own name, or that of a FIF file if its format cannot be written."""
    name = run.path.name if run.path else "cleaned"
    ending = max((end for end in EEG if name.lower().endswith(end)), key=len, default="")
    stem = name[: -len(ending)] if ending else Path(name).stem
    if run.path and writing.can_keep_format(run.path):
        return name if ending in (".edf", ".bdf") else stem + ending  # MNE needs lower case
    if run.path and bids.is_recording(run.path):  # or its sidecars would no longer apply
        return stem + ".fif"
    return stem + ("_raw.fif" if run.epochs is None else "-epo.fif")


def _describe_removal(found: Labelled, removed: list[int]) -> str:
    if not removed:
        return "Removed nothing: the files are written as they were"
    marked = found.labels.marks
    by_mark = sorted(removed, key=lambda source: marks.MARKS.index(marked[source]))
    groups = [
        f"{', '.join(str(source + 1) for source in sources)} ({mark})"
        for mark, sources in itertools.groupby(by_mark, marked.__getitem__)
    ]
    return f"Removed {len(removed)} of {counted(len(marked), 'source')}: {'; '.join(groups)}"
