"""`separate` and `remove` for EEG and MEG files."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mne
import numpy as np
from scipy.stats import kurtosis as excess_kurtosis
from tqdm import tqdm

from ..._base.choices import chosen, from_one
from ..._base.files import atomic, check_replaceable, staged
from ..._base.resources import resources
from ..._base.types import Paragraph
from ...mne import matrices, methods
from ...mne.job import Job
from ...recordings.storage import StrPath, is_among, is_path
from ...unmixing import Unmixing
from . import reading, saved, writing
from .marks import Excerpt, find_marks
from .saved import load

__all__ = ["load", "remove", "separate"]

EXTRAS = ("save",)  # the report is the picture
HIGHPASS = 1.0  # hertz: the usual choice for ICA, above sweat and drift

_FIT, _SOURCES, _REPORT = "fit-ica.fif", "sources_raw.fif", "report.html"
_OURS = re.compile(r"fit-ica\.fif|sources_raw(-\d+)?\.fif|report\.html")  # FIF is split at 2 GB


@dataclass(frozen=True, eq=False)
class Separation:
    """What `separate` found in an EEG or MEG file.

    Attributes
    ----------
    fit : mne.preprocessing.ICA
        It counts components from 0. Its ``labels_`` hold the marks, and nothing is excluded.
    raw : mne.io.Raw
        The sources of the recording as it is, computed when they are read.
    rate : float
    marks : tuple of str
        For each source, "blink", "eye movement", "heartbeat" or "".
    paths : tuple of Path
        The files written.
    """

    fit: Any = field(repr=False)
    raw: Any = field(repr=False)
    rate: float
    marks: tuple[str, ...]
    paths: tuple[Path, ...]
    _summary: list[Paragraph] = field(repr=False)
    _unmixing: Unmixing | None = field(repr=False)
    model: str = "instant"

    @property
    def sources(self) -> Any:
        """The sources as an array of shape (n_samples, n_sources)."""
        return self.raw.get_data().T

    def describe(self) -> list[Paragraph]:
        """Return the summary's paragraphs."""
        wrote = [[f"Wrote {', '.join(map(str, self.paths))}"]] if self.paths else []
        return [*self._summary, *wrote]

    def save(self, path: StrPath) -> None:
        """Write the fit as a ``.npz`` file, or in MNE's format if the name ends in ``.fif``."""
        if self._unmixing is None:
            raise ValueError("no fit was made; keep the one that was given")
        saved.save(path, self.fit, self._unmixing)


def separate(
    inputs: Any,
    output_dir: StrPath | None = None,
    *,
    n_sources: int | None = None,
    method: str | None = None,
    lags: Any = None,
    highpass: float | None = None,
    columns: Any = None,
    model: Any = "auto",
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> Separation:
    """Fit a file or apply ``model`` to it, and write the fit, the sources and the report."""
    if not is_path(inputs):
        raise ValueError("separate reads EEG from files; give a Raw to fastica_ext.mne.fit_ica")
    if isinstance(model, str):
        if model not in ("auto", "instant"):
            raise ValueError(f"model is {model!r}, but EEG and MEG mix at once; leave it out")
        model = None
    elif any(option is not None for option in (n_sources, method, lags, columns)):
        raise ValueError("a fit was given, so the sources, method and channels are already chosen")
    settings = methods.settings_for(method or "infomax", None, None, None, lags)
    path, limits = Path(inputs), resources(n_threads, max_memory)
    raw = reading.read(path)
    folder = None if output_dir is None else Path(output_dir)
    stage = (
        staged(folder, _OURS.fullmatch, force, _is_input(raw, path)) if folder else nullcontext()
    )

    with mne.use_log_level("error"), stage as into:
        types = reading.types(raw)
        if model is not None:
            names = saved.names_in(model, raw, _usual(raw, types), path)
        elif columns is not None:
            names = [raw.ch_names[i] for i in sorted(chosen(columns, raw.ch_names))]
        else:
            names = _usual(raw, types)
        if len(names) < 2:
            raise ValueError(
                f"{path} has {len(names)} EEG or MEG channels to fit on, and separation needs two; "
                f"choose among {', '.join(raw.ch_names[:12])} with --columns"
            )
        raw = reading.for_fit(raw, path, types, names)
        lines = _describe_input(raw, path, types, names)
        stated = raw.info["highpass"]
        hertz = highpass if highpass is not None else HIGHPASS * (stated < HIGHPASS)

        if model is None:
            job = Job(raw, n_sources, settings, 0, limits, picks=names, highpass=hertz)
            unmixing, heard = job.fit(), job.heard
            ica = job.finish(unmixing, method or "infomax")
            lines += _describe_fit(unmixing, names, hertz, stated)
            del job  # and its copy of the samples
        else:
            saved.check_units(saved.linear(model, names), raw, path)
            ica, unmixing, heard = saved.as_ica(model, raw, names), None, None
        fit = matrices.Linear.of(ica)
        excerpt = Excerpt.of(raw, fit, hertz, heard)
        kurtosis = excess_kurtosis(excerpt.sources, axis=1)
        marks = find_marks(ica, excerpt, kurtosis)
        summary: list[Paragraph] = [lines, _table(ica, kurtosis, marks), _describe_marks(marks)]
        sources = writing.sources(raw, fit)
        written = []
        if folder and into:
            from . import report

            def counted(steps: range) -> Any:
                return tqdm(steps, "drawing", delay=1, leave=False, disable=not progress)

            ica.save(into / _FIT)
            sources.save(into / _SOURCES)
            report.write(into / _REPORT, path.name, summary, ica.info, fit, excerpt, marks, counted)
            written = [folder / file.name for file in sorted(into.iterdir())]
    rate = raw.info["sfreq"]
    return Separation(ica, sources, rate, tuple(marks), tuple(written), summary, unmixing)


def remove(
    fit: Any,
    inputs: StrPath,
    sources: Sequence[int],
    output: StrPath,
    *,
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> None:
    """Write the file without these sources, which are counted from 1."""
    path, output = Path(inputs), Path(output)
    if not output.name.lower().endswith(writing.KINDS):
        raise ValueError(f"{output} is no EEG file; end its name in {', '.join(writing.KINDS)}")
    raw = reading.read(path)
    is_input = _is_input(raw, path)
    beside = writing.BESIDE.get(output.suffix.lower(), ())
    check_replaceable([output, *map(output.with_suffix, beside)], force, is_input)
    with mne.use_log_level("warning"):
        names = saved.names_in(fit, raw, _usual(raw, reading.types(raw)), path)
        reading.check_one_rate(raw, path, names)
        linear = saved.linear(fit, names)
        saved.check_units(linear, raw, path)
        linear = linear.only(from_one(sources, len(linear.unmixing)))
        with atomic(output, force, is_input) as partial:
            writing.write_without(raw, path, linear, partial)


def _is_input(raw: Any, path: Path) -> Callable[[Path], bool]:
    files = [str(file) for file in (path, *raw.filenames, *reading.companions(path))]
    return lambda other: is_among(other, files)


def _usual(raw: Any, types: dict[str, str]) -> list[str]:
    """Return the good channels that record the brain."""
    bad = raw.info["bads"]
    return [name for name, kind in types.items() if kind in reading.BRAIN and name not in bad]


def _describe_input(raw: Any, path: Path, types: dict[str, str], names: list[str]) -> list[str]:
    rate = raw.info["sfreq"]
    lines = [f"Read {path.name}: {len(types)} channels, {raw.n_times / rate:,.1f} s at {rate:g} Hz"]
    others = [
        f"{name} ({'bad' if name in raw.info['bads'] else kind})"
        for name, kind in types.items()
        if name not in names
    ]
    return lines + ([f"Channels left out: {', '.join(others)}"] if others else [])


def _describe_fit(fit: Unmixing, names: list[str], hertz: float, stated: float) -> list[str]:
    filtered = (
        f"as they are, with the header's high-pass of {stated:g} Hz" if stated else "unfiltered"
    )
    state = "converged" if fit.converged else "not converged"
    lines = [
        f"Fitted {fit.n_components} sources by {fit.method} ({state}) to {fit.n_samples:,} samples "
        f"of {len(names)} channels, {f'high-passed at {hertz:g} Hz' if hertz else filtered}"
    ]
    if flat := fit.left_out.flat_channels:
        lines.append(f"Flat channels: {', '.join(names[i] for i in flat)}")
    rest = fit.left_out._replace(flat_channels=())
    return lines + [f"Left out of the fit: {phrase}" for phrase in rest.describe()]


def _table(ica: Any, kurtosis: Any, marks: list[str]) -> dict[str, list[str]]:
    # The sources' variances, in the channels as they were scaled for the fit.
    k, variance = ica.n_components_, ica.pca_explained_variance_
    power = (ica.mixing_matrix_**2).sum(axis=0) * (ica.unmixing_matrix_**2 @ variance[:k])
    return {
        "source": [str(number) for number in np.arange(k) + 1],
        "share of power": [f"{share:.1%}" for share in power / variance.sum()],
        "kurtosis": [f"{value:.2f}" for value in kurtosis],
        "likely": marks,
    }


def _describe_marks(marks: list[str]) -> list[str]:
    if not (found := [f"{i} ({mark})" for i, mark in enumerate(marks, 1) if mark]):
        return ["No source was recognised as a blink or a heartbeat; the report shows them all"]
    return [
        f"Likely artefacts: {', '.join(found)}; check them in the report before you remove them"
    ]
