"""Sound files in, and a WAV file for each source out."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.files import check_replaceable
from ..._base.phrases import listed
from ..._base.resources import Resources
from ..._base.types import Paragraph, warn
from ..._models import Model
from ...preprocessing import Prepared
from ...recordings import Recording
from ...recordings.saving import Blocks, shown
from ...recordings.storage import is_npy, is_path
from ...recordings.subset import Window
from ..array import ArrayFormat
from ..base import Findings, Part
from . import names
from .checking import SeparationCheck, check_separation
from .ends import FADE_SECONDS, channels_throughout
from .levelling import LevelledSources
from .metadata import NO_METADATA, timecode_of
from .reading import AudioRecording, open_tracks
from .recorders import join, shared_part, were_joined
from .rewriting import container_of, write_like
from .suppression import Suppressor
from .tracks import AudioFile
from .writing import WavColumns, deepest, write_wavs

_HIGHEST_RATE = 2**28  # a WAV header holds the bytes a second in 32 bits
_LEAST_BLEED = -50  # dB: below this, the estimate measures the noise of the microphones
_EARLIER_FIT_ADVICE = "An earlier fit also needs the same microphones, in the same order"


class SoundFormat(ArrayFormat):
    """Audio files, whose channels are taken side by side; or an array that was given a rate."""

    takes = ("sync", "keep_names", "suppress")

    @classmethod
    def read(cls, inputs: list[Any], resources: Resources, fit: Any) -> Recording:
        """Return the files' samples as far as all of them go, with no change of clock."""
        return AudioRecording(open_tracks(inputs), resources)

    def open(self) -> Recording:
        """Decode the files, and put those of separate recorders on one clock."""
        rate = self.options.rate
        if isinstance(rate, float | int) and not (1 <= rate < _HIGHEST_RATE and rate == int(rate)):
            raise ValueError(f"rate={rate} must be a whole number of samples a second")
        suppress = self.options.suppress
        if suppress is not None and not _is_decibels(suppress):
            raise ValueError(
                f"suppress={suppress!r} is not possible; give the most decibels by which to turn "
                "bleed down, such as 12"
            )
        if not is_path(self.inputs[0]):
            return super().open()
        return join(self.inputs, self.options.resources, self.options.sync)

    @property
    def files(self) -> tuple[AudioFile, ...]:
        """The files that were read; none for an array."""
        return self.recording.files if isinstance(self.recording, AudioRecording) else ()

    @cached_property
    def _shared(self) -> Recording:
        return shared_part(self.recording)

    def part_to_fit(self) -> Part:
        """Return the time in which all files run."""
        self._check_names()
        if isinstance(self._shared, Window):
            return Part(self._shared, np.array([[self._shared.start, self._shared.stop]]))
        return Part(self._shared)

    def check_fit(self, fit: Any) -> int:
        """Also warn that each start of a separate recorder gives other delays."""
        n_sources = super().check_fit(fit)
        if were_joined(self.files):
            warn(
                "these files come from separate recorders, and are put on the first one's clock; "
                "an earlier fit suits them only if it was made on these very files"
            )
        return n_sources

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Level the sources so that nothing clips, and write each to a WAV file."""
        assert self.rate is not None
        self._check_names()
        rate, n_samples = int(self.rate), self.recording.shape[0]
        check = self._check_separation(fit)
        suppressor = self._suppressor(check, rate)
        files = [] if folder is None else self._file_names(fit)

        def write(blocks: Blocks) -> None:
            assert folder is not None
            paths = [folder / name for name in files]
            # The sources start with the first file, and have its rate.
            timecode = timecode_of(self.files[0].path) if self.files else NO_METADATA
            threads = self.options.resources.threads
            write_wavs(paths, blocks, n_samples, rate, self._depth(), threads, timecode)

        sources = LevelledSources(fit, self.recording, self.options.progress, suppressor)
        # An earlier fit's glitches were another recording's.
        n_glitches = 0 if fit is self.options.fit else fit.left_out.glitches
        meter = sources.level(n_glitches, rate, write if files else None)
        levels, active = meter.read(sources.gains, check.bleed.shares if check else None)
        bleed = check.bleed.decibels() if check else None
        nearest = _own_microphones(fit) or (check.nearest if check else None)

        def opened(paths: Sequence[Path]) -> Any:
            if paths and sources.kept is None:
                return WavColumns(paths, n_samples, sources.dtype)
            return sources.values()

        notes = {"source": files} if files else {}
        notes["level"] = [
            f"{level:.1f} dBFS" if level > -math.inf else "silent" for level in levels
        ]
        notes["active"] = [f"{share:.0%}" for share in active]
        if bleed is not None and not np.isnan(bleed).all():
            notes["bleed"] = [_as_bleed(decibels) for decibels in bleed]
        if nearest:
            notes["nearest microphone"] = [self.channel_names()[channel] for channel in nearest]
        attributes = {
            "rate": rate,
            "files": self.files,
            "gains": sources.gains,
            "levels": levels,
            "active": active,
            "bleed": bleed,
            "nearest": nearest,
        }
        remarks = self._where_heard(fit) + self._about_the_rest(fit)
        if "bleed" in notes:
            remarks.append(self._about_bleed())
        remarks += self._other_tracks(files)
        return Findings(files, opened, notes, remarks, attributes)

    def describe_input(self) -> list[Paragraph]:
        """Return a row for each file, how they were joined, and when all of them run."""
        files = self.files
        if not files:
            return super().describe_input()
        table = {
            "input": [file.name for file in files],
            "channels": [str(file.channels) for file in files],
            "rate": [f"{file.rate} Hz" for file in files],
            "encoding": [file.subtype for file in files],
            "samples": [f"{file.frames:,}" for file in files],
            "length": [_as_time(file.frames / file.rate) for file in files],
        }
        lines = []
        if were_joined(files):
            table["offset"] = [f"{file.offset:+.3f} s" for file in files]
            table["drift"] = [f"{file.drift:+.2f} ppm" for file in files]
            lines.append(f"Put on the clock of {files[0].name}")
        earliest = min(files, key=lambda file: file.span)
        if earliest.span[0] < -FADE_SECONDS:
            lines.append(
                f"{earliest.name} starts {_as_time(-earliest.span[0])} before the sources do; "
                "name it first to keep that part"
            )
        if isinstance(self._shared, Window):
            length = _as_time(self.recording.shape[0] / files[0].rate)
            lines.append(f"The sources last {length}; all files run {self._shared_times()}")
        return [table, lines]

    def channel_names(self) -> list[str]:
        """Return the name of each channel's file."""
        return names.of_channels(self.files) if self.files else super().channel_names()

    def without(self, fit: Any, sources: list[int]) -> Any:
        """Return all channels, less these sources."""
        self._check_removal(fit)
        return super().without(fit, sources)

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write all channels to one file, as like the inputs as its kind allows."""
        self._check_removal(fit)
        if is_npy(path) or not self.files:
            return super().write_without(fit, sources, path)

        def blocks() -> Blocks:
            return self.blocks_without(fit, sources)

        write_like(path, container_of(Path(path.name)), self.files, self.recording.shape, blocks)

    def blocks_without(self, fit: Model, sources: list[int]) -> Blocks:
        """Yield ``(first row, channels)``, less these sources wherever all files run."""
        blocks = channels_throughout(fit, self.recording, sources)
        n_rows = self.recording.shape[0]
        return shown(blocks, n_rows, "writing") if self.options.progress else blocks

    def _check_removal(self, fit: Model) -> None:
        """Warn if the sources will stay in the recording, or in a part of it."""
        self._check_separation(fit)
        if self._is_partly_shared():
            warn(
                f"sources can be removed only while all files run, {self._shared_times()}; "
                "the rest of each file is kept as it is"
            )

    def _is_partly_shared(self) -> bool:
        """Return whether some file is missing for long enough to be heard."""
        assert self.rate is not None
        return self.recording.shape[0] - self._shared.shape[0] > FADE_SECONDS * self.rate

    def _shared_times(self) -> str:
        part, rate = self._shared, self.files[0].rate
        assert isinstance(part, Window)
        return f"from {_as_time(part.start / rate)} to {_as_time(part.stop / rate)}"

    def _about_the_rest(self, fit: Model) -> list[str]:
        """Say what the sources hold where some file is missing."""
        if not self._is_partly_shared():
            return []
        if _own_microphones(fit):
            rest = "each is its microphone unfiltered, or silent if that is missing"
        elif fit.has_levels:
            rest = "a remaining microphone goes on unfiltered in one of them"
        else:
            rest = "only as many go on as there are channels left, and they hold all the sound"
        return [f"The sources are separated {self._shared_times()}; elsewhere {rest}"]

    def _check_separation(self, fit: Model) -> SeparationCheck | None:
        """Warn if the fit does not seem to separate this recording."""
        assert self.rate is not None
        check = check_separation(fit, self._shared, int(self.rate))
        if check and check.warning:
            is_earlier = fit is self.options.fit
            warn(f"{check.warning}. {_EARLIER_FIT_ADVICE}" if is_earlier else check.warning)
        return check

    def _suppressor(self, check: SeparationCheck | None, rate: int) -> Suppressor | None:
        """Return the post-filter, if one was asked for."""
        if not self.options.suppress:
            return None
        if check is None:
            raise ValueError(
                "suppress= needs 2 s of sound at 6 kHz or more to measure the bleed in, and the "
                "memory to hold them; leave it out, or give a larger max_memory="
            )
        return Suppressor(check.bleed.leaks, self.options.suppress, rate)

    def _about_bleed(self) -> str:
        line = "Bleed is an estimate of the other sources' level in each, against its own"
        if self.options.suppress:
            line += f", before it was suppressed by up to {self.options.suppress:g} dB"
        return line

    def _check_names(self) -> None:
        """Refuse, before the work, names after the inputs that could not be written."""
        if not self.options.keep_names:
            return
        folder = self.options.output
        if not self.files or folder is None:
            raise ValueError("keep_names=True needs audio files to read and a folder to write in")
        every_name = names.after_inputs(self.files, range(self.recording.shape[1]))
        check_replaceable([folder / name for name in every_name], self.options.force)

    def _file_names(self, fit: Model) -> list[str]:
        if self.options.keep_names:
            microphones = _own_microphones(fit)
            if microphones:
                return names.after_inputs(self.files, microphones)
            warn("the sources have no microphone each to be named after, so they are numbered")
        return names.numbered(fit.n_sources)

    def _depth(self) -> str:
        """Return the WAV encoding for the sources: that of the deepest input."""
        if self.files:
            return deepest(self.files)
        if self.recording.dtype.kind == "f":
            return "FLOAT"
        return "PCM_16" if self.recording.dtype.itemsize <= 2 else "PCM_32"

    def _where_heard(self, fit: Model) -> list[str]:
        if not fit.microphones:
            return []
        own = _own_microphones(fit)
        where = "its own microphone" if own else self.channel_names()[fit.microphones[0]]
        return [f"Each source is as {where} hears it"]

    def _other_tracks(self, written: list[str]) -> list[str]:
        """Name the WAV files that will lie among the sources, and could be taken for some.

        They stay even with ``force``: a track that an earlier run named after its input cannot be
        told from a file of the user's own.
        """
        folder = self.options.output
        if folder is None:
            return []
        others = [
            path.name
            for path in sorted(folder.glob("*.wav"))
            if path.name not in written
            and not self.outputs.fullmatch(path.name)
            and not self.recording.stored_in(path)
        ]
        return [f"Not from this run, and left in {folder}: {listed(others)}"] if others else []


def _own_microphones(fit: Model) -> tuple[int, ...] | None:
    """Return the sources' microphones, if they have one each."""
    return fit.microphones if len(set(fit.microphones or ())) > 1 else None


def _is_decibels(value: object) -> bool:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and 0 <= float(value) < math.inf  # type: ignore[arg-type]


def _as_bleed(decibels: float) -> str:
    if math.isnan(decibels):
        return "-"
    return f"{round(decibels)} dB" if decibels > _LEAST_BLEED else f"< {_LEAST_BLEED} dB"


def _as_time(seconds: float) -> str:
    """Return hours:minutes:seconds, to a hundredth."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"
