"""`Format`: all that `separate`, `remove` and `ica` need to know of a kind of input."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._base.phrases import listed
from .._base.resources import Resources
from .._base.types import Array, Paragraph
from .._models import Model
from ..preprocessing import Prepared
from ..preprocessing.highpass import Highpass
from ..recordings import Recording
from ..recordings.saving import Blocks, shown, write_npy
from ..recordings.storage import is_npy
from .options import Options
from .sources import Sources

ARRAY_NAME = "sources.npy"


class Defaults(NamedTuple):
    """How a kind of input is fitted, unless the user says otherwise."""

    method: str = "auto"
    highpass: float = 0.0  # hertz
    filter_as_mne: bool = False  # see `Highpass.checked`
    may_echo: bool = False  # whether it may be sound in a room, which needs the room model


class Part(NamedTuple):
    """The samples of an input to fit on."""

    recording: Recording
    stretches: Array | None = None  # the input's [start, stop) rows that it holds; None for all


@dataclass(frozen=True)
class Findings:
    """What a format made of a fit."""

    files: list[str]  # the names of those that were written
    sources: Callable[[Sequence[Path]], Any]  # opens them, given where those files have landed
    # Columns of the summary, with an entry for each source. "source" replaces their numbers.
    notes: dict[str, list[str]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)  # lines to close the summary with
    attributes: Mapping[str, Any] = field(default_factory=dict)  # of the `Separation`
    write_report: Callable[[list[Paragraph]], None] | None = None  # given the summary


class Format(ABC):
    """An input, opened. A subclass needs only `open`; by default all outputs are ``.npy`` files."""

    defaults: Defaults = Defaults()
    takes: ClassVar[tuple[str, ...]] = ()  # the names of options in `Options.given_for_formats`
    outputs: ClassVar[re.Pattern[str]] = re.compile(re.escape(ARRAY_NAME))  # that `force` replaces
    has_report: ClassVar[bool] = False  # which then takes the place of the command's picture
    takes_mixtures: ClassVar[bool] = False  # whether its samples are in the order of time
    fit_endings: ClassVar[tuple[str, ...]] = ()  # of a saved fit's name, if it cannot have any

    stated_highpass = 0.0  # hertz, where a header says that the samples were filtered

    def __init__(self, inputs: list[Any], options: Options) -> None:
        self.inputs, self.options = inputs, options
        self.recording = self.open()
        self.rate = self.recording.checked_rate(options.rate)

    @classmethod
    def read(cls, inputs: list[Any], resources: Resources, fit: Any) -> Recording:
        """Return the samples just as they are, for `ica` and for applying ``fit``."""
        return cls(inputs, Options(resources, sync=False, fit=fit)).recording

    @classmethod
    def for_mixtures(cls) -> type[Format]:
        """Return the format that writes what a mixture of models finds in this kind of input."""
        return cls

    @abstractmethod
    def open(self) -> Recording:
        """Return the samples of ``self.inputs``. Its ``paths`` name every file that is read."""

    # For `separate`

    def highpass(self) -> Highpass | None:
        """Return the user's filter, or else the default one unless the samples have had it."""
        hertz = self.options.highpass
        if hertz is None and self.stated_highpass < self.defaults.highpass:
            hertz = self.defaults.highpass
        return Highpass.checked(hertz, self.rate, self.defaults.filter_as_mne)

    def part_to_fit(self) -> Part:
        """Return the samples to fit on."""
        return Part(self.recording)

    def check_fit(self, fit: Any) -> int:
        """Refuse an earlier fit that is not for this input, and return its number of sources."""
        recording = self.recording
        if not isinstance(fit, Model):
            raise ValueError(f"model is a {type(fit).__name__}; give a model's name, or a fit")
        if fit.rate is not None and self.rate not in (None, fit.rate):
            raise ValueError(
                f"{recording.name} is at {self.rate:g} Hz and the fit at {fit.rate:g} Hz; "
                "resample it, or fit again"
            )
        if not recording.shape[0]:
            raise ValueError(f"{recording.name} is empty; give a recording with samples")
        if fit.n_channels != recording.shape[1]:
            names = f" ({listed(recording.channels)})" if recording.channels else ""
            how = " with columns=" if "columns" in self.takes else ""
            raise ValueError(
                f"{recording.name} has {recording.shape[1]} channels{names} and the fit "
                f"{fit.n_channels}; give the channels that it was fitted on, in the same order{how}"
            )
        return fit.n_sources

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Find the sources, and write them if there is a folder.

        ``prepared`` holds the data in which a new instantaneous fit was found.
        """
        sources = Sources(fit, self.recording, self.options.progress)
        if folder is None:
            return Findings([], lambda _: sources.values())
        write_npy(folder / ARRAY_NAME, sources.shape, sources.dtype, sources.blocks("writing"))

        def opened(paths: Sequence[Path]) -> Array:
            return np.load(paths[0], mmap_mode="r") if sources.kept is None else sources.kept

        # The command counts from 1, and NumPy from 0.
        places = [f"{ARRAY_NAME}[:, {place}]" for place in range(fit.n_sources)]
        return Findings([ARRAY_NAME], opened, notes={"written to": places})

    def describe_input(self) -> list[Paragraph]:
        """Return the summary's opening. It ends in lines, to which those on the fit are added."""
        n_samples = self.recording.shape[0]
        name = "an array" if self.recording.name == "X" else self.recording.name
        at_rate = f" at {self.rate:g} Hz" if self.rate else ""
        return [[f"Read {name}: {n_samples:,} samples{at_rate}"]]

    def channel_names(self) -> list[str]:
        """Return what the summary and the picture call each channel."""
        numbered = [f"channel {number}" for number in range(1, self.recording.shape[1] + 1)]
        return list(self.recording.channels) or numbered

    # For `remove`

    @classmethod
    def removes_into_folder(cls, inputs: list[Any]) -> bool:
        """Return whether these inputs stay separate files, so that the output is their folder."""
        return False

    def choose(self, fit: Any, indices: list[int], labels: list[str]) -> list[int]:
        """Return the sources to remove: those with these indices, and those with these labels."""
        return sorted({*indices, *self.sources_labelled(fit, labels)}) if labels else indices

    def for_writing(self, fit: Any) -> Any:
        """Return the fit as `write_without` takes it."""
        return fit

    def sources_labelled(self, fit: Any, labels: list[str]) -> list[int]:
        """Return the fit's sources that have one of these labels."""
        raise ValueError(
            f"there is no source {labels[0]}; give numbers, as only EEG and MEG sources have labels"
        )

    def without(self, fit: Any, sources: list[int]) -> Any:
        """Return the input less these sources, in memory."""
        shape, dtype = self.recording.shape, self.recording.result_dtype
        return self.recording.collect(self.blocks_without(fit, sources), shape[1], dtype)

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write the input less these sources, in the format that the name asks for."""
        if not is_npy(path):
            raise ValueError(f"{self.recording.name} is an array; end the name {path.name} in .npy")
        shape, dtype = self.recording.shape, self.recording.result_dtype
        write_npy(path, shape, dtype, self.blocks_without(fit, sources))

    def blocks_without(self, fit: Model, sources: list[int]) -> Blocks:
        """Yield ``(first row, channels)`` less these sources, under a progress bar if wanted."""
        blocks = fit.blocks_without(self.recording, sources)
        return (
            shown(blocks, self.recording.shape[0], "writing") if self.options.progress else blocks
        )
