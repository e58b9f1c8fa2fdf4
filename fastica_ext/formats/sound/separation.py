"""`separate`: recordings in, sources out."""

from __future__ import annotations

import functools
from contextlib import nullcontext
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.files import check_replaceable, location, staged
from ..._base.resources import resources
from ..._base.types import Floats, Paragraph, warn
from ..._models import Model
from ...recordings import Recording
from ...recordings.npy import NpyRecording
from ...recordings.same_store import same_store
from ...recordings.saving import write_npy
from ...recordings.storage import StrPath
from .doubts import hear
from .folder import ARRAY_NAME, input_names, is_source_name, wav_names
from .model_choice import fit_model
from .reading import AudioFile, AudioRecording
from .recorders import join, rejoin, shared_part, were_joined
from .sources import Sources
from .summary import describe, labels
from .writing import WavColumns, deepest, write_wavs


@dataclass(frozen=True, eq=False)
class Separation:
    """What `separate` found.

    Attributes
    ----------
    sources : array_like of shape (n_samples, n_sources)
        An ordinary array if it fits the memory budget. A larger result stays on disk, and is read
        as you slice it.
    rate : int or None
        Samples a second, if known.
    model : {"instant", "room"}
        The mixing model used.
    fit : Unmixing or RoomFilter
        The fit, to ``save`` or to pass to `separate` as ``model``.
    gains : ndarray of shape (n_sources,)
        The factors by which levelling changed the fit's own sources.
    paths : tuple of Path
        The files written.
    files : tuple of AudioFile
        The audio files read, each with its ``name``, ``rate``, ``channels`` and ``frames``,
        and the ``offset`` (seconds) and ``drift`` (ppm) of a separate recorder.
    microphones : tuple of int, or None
        For each source of a room, the channel that it is heard at, counted from zero.
    levels, active : ndarray of shape (n_sources,), or None
        For sound: each source's root mean square in dBFS, and the share of the time in which it
        is within 30 dB of the loudest source's loud moments.
    nearest : tuple of int, or None
        For two seconds of sound or more: each source's own channel, or else that at which it is
        loudest.
    """

    sources: Any = field(repr=False)
    rate: int | None
    model: str
    fit: Model = field(repr=False)
    gains: Floats = field(repr=False)
    paths: tuple[Path, ...]
    files: tuple[AudioFile, ...] = field(repr=False)
    asked: str | None = field(repr=False)  # the model's name as given; None for an earlier fit
    levels: Floats | None = field(repr=False)
    active: Floats | None = field(repr=False)
    nearest: tuple[int, ...] | None = field(repr=False)

    @property
    def microphones(self) -> tuple[int, ...] | None:
        """For each source of a room, the channel that it is heard at."""
        return self.fit.microphones

    def describe(self) -> list[Paragraph]:
        """Return the paragraphs of the command's summary."""
        return describe(self)

    def save(self, path: StrPath) -> None:
        """Write the fit to a file that `fastica_ext.load` opens."""
        self.fit.save(path)

    def traces(self) -> tuple[Any, Any, list[str], list[str]]:
        """Return what the command draws; no mixtures, if those are the inputs as they are."""
        mixtures = rejoin(self.files, resources()) if were_joined(self.files) else None
        return mixtures, self.sources, *labels(self)


def separate(
    inputs: Any,
    output_dir: StrPath | None = None,
    *,
    rate: float | None = None,
    n_sources: int | None = None,
    model: str | Model = "auto",
    method: str | None = None,
    lags: Any = None,
    sync: bool = True,
    keep_names: bool = False,
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> Separation:
    """Separate sound or an array; `fastica_ext.separate` describes the arguments."""
    if method is not None or lags is not None:
        if model not in ("auto", "instant"):
            raise ValueError("method and lags are for fitting the instant model; leave them out")
        model = "instant"
    folder = None if output_dir is None else Path(output_dir)
    budget = resources(n_threads, max_memory)
    with (
        staged(folder, is_source_name, force, lambda path: same_store(inputs, path))
        if folder
        else nullcontext() as stage
    ):
        recording = join(inputs, budget, sync)
        files = recording.files if isinstance(recording, AudioRecording) else ()
        if rate is None and not files:
            rate = getattr(model, "rate", None)
        rate = _sample_rate(rate, files)
        audible = rate is not None and not isinstance(recording, NpyRecording)
        depth, dtype = _depth(recording, files), recording.exact_dtype
        if keep_names:
            _check_names(files, folder, force, recording)
        shared = shared_part(recording)
        fit = fit_model(shared, rate, model, n_sources, progress, method, lags)
        if fit is model and were_joined(files):
            warn(
                "these files come from separate recorders, so an earlier fit suits them only if "
                "it was made on these very files; if it was not, fit again"
            )
        hearing = hear(fit, shared, rate) if rate and audible else None
        if hearing and hearing.doubt:
            warn(hearing.doubt)

        sources = Sources(fit, recording, dtype, progress)
        n = recording.shape[0]
        names = _names(fit, files, keep_names) if audible else [ARRAY_NAME]
        paths = [folder / name for name in names] if folder else []
        partial = [stage / name for name in names] if stage else []
        levels = active = None
        if rate and audible:
            write = functools.partial(
                write_wavs, partial, frames=n, rate=rate, depth=depth, threads=budget.threads
            )
            # An earlier fit's glitches were another recording's.
            glitches = 0 if fit is model else fit.left_out.glitches
            meter = sources.level(glitches, rate, write if partial else None)
            levels, active = meter.read(sources.gains)
        elif partial:
            write_npy(partial[0], sources.shape, dtype, sources.blocks("writing"))

    values: Any = sources.kept
    if values is None and not paths:
        values = sources.spilled()
    elif values is None:
        written = list(map(location, paths))
        values = WavColumns(written, n, dtype) if audible else np.load(written[0], mmap_mode="r")
    asked = model if isinstance(model, str) else None
    nearest = _own_microphones(fit) or (hearing.nearest if hearing else None)
    heard = levels, active, nearest
    return Separation(
        values, rate, fit.kind, fit, sources.gains, tuple(paths), files, asked, *heard
    )


def _own_microphones(fit: Model) -> tuple[int, ...] | None:
    """Return the sources' microphones, if they have one each."""
    return fit.microphones if len(set(fit.microphones or ())) > 1 else None


def _check_names(
    files: tuple[AudioFile, ...], folder: Path | None, force: bool, recording: Recording
) -> None:
    """Refuse, before the work, names after the inputs that could not be written."""
    if not files or folder is None:
        raise ValueError("keep_names needs audio files to read and a folder to write in")
    names = input_names(files, range(recording.shape[1]))
    check_replaceable([folder / name for name in names], force, recording.stored_in)


def _names(fit: Model, files: tuple[AudioFile, ...], keep: bool) -> list[str]:
    if keep and (own := _own_microphones(fit)):
        return input_names(files, own)
    if keep:
        warn("the sources have no microphone each to be named after, so they are numbered")
    return wav_names(fit.n_sources)


def _sample_rate(rate: float | None, files: tuple[AudioFile, ...]) -> int | None:
    if files and rate not in (None, files[0].rate):
        raise ValueError(f"rate is {rate}, but {files[0].name} says {files[0].rate}; leave it out")
    if rate is None:
        return files[0].rate if files else None
    if not (isinstance(rate, Real) and 1 <= rate < 2**28 and rate == int(rate)):
        raise ValueError(f"rate is {rate}; it must be a whole number of samples a second")
    return int(rate)


def _depth(recording: Recording, files: tuple[AudioFile, ...]) -> str:
    """Return the WAV encoding for the sources: that of the deepest input."""
    if files:
        return deepest(files)
    if recording.dtype.kind == "f":
        return "FLOAT"
    return "PCM_16" if recording.dtype.itemsize <= 2 else "PCM_32"
