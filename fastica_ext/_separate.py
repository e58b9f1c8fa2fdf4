"""`separate`, the door for every kind of input: it finds the kind's module and hands over.

A kind's module has ``separate``, ``remove`` and ``load``, with only the keywords that it supports.
"""

from __future__ import annotations

import importlib
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from ._base.choices import Choice
from ._base.types import Paragraph
from .recordings import kinds
from .recordings.storage import StrPath, is_path


class Result(Protocol):
    """What every kind's ``separate`` returns."""

    @property
    def rate(self) -> float | None:
        """Samples a second, if known."""

    def describe(self) -> list[Paragraph]:
        """Return the paragraphs of the command's summary."""

    def save(self, path: StrPath) -> None:
        """Write the fit to a file that the kind's ``load`` opens."""

    def traces(self) -> tuple[Any, Any, list[str], list[str]]:
        """Return the mixtures (None for the inputs as they are), the sources, and their names."""


def separate(
    inputs: Any,
    output_dir: StrPath | None = None,
    *,
    rate: float | None = None,
    n_sources: int | str | None = None,
    model: Any = "auto",
    method: str | None = None,
    lags: int | Sequence[int] | None = None,
    columns: Choice | None = None,
    highpass: float | None = None,
    sync: bool = True,
    keep_names: bool = False,
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> Any:
    """Separate the sources in a recording: sound, an array, a table, or EEG or MEG.

    Parameters
    ----------
    inputs : path, list of paths, DataFrame, or array_like of shape (n_samples, n_channels)
        Audio files, whose channels are taken side by side; one table (``.csv``, ``.tsv``,
        ``.txt``, ``.dat``) or DataFrame; one EEG or MEG file; or anything else that `ica` takes.
    output_dir : path, optional
        The folder to write in. Sound gives ``source_1.wav``, ``source_2.wav``, …, at the input's
        rate and bit depth (16 at the least) and levelled so that nothing clips. A ``.npy`` file,
        or an array with no ``rate``, gives one ``sources.npy``, which is not levelled. A table
        gives ``sources.csv`` and ``mixing.csv``, and EEG ``fit-ica.fif``, ``sources_raw.fif`` and
        ``report.html``.
    rate : float, optional
        Samples a second, for input that does not say. Without one the model is instantaneous.
    n_sources : int or "auto", optional
        By default, as many as there are independent channels. ``"auto"``, for tables and EEG, is
        as many as stand above the noise.
    model : {"auto", "instant", "room"}, or a fit
        ``"instant"``: each channel is a weighted sum of the sources. ``"room"``: sound arrives
        with delays and echoes. ``"auto"`` decides from the data. An earlier fit is applied as it
        is.
    method : str, optional
        One of `ica`'s. For sound, it implies the instant model.
    lags : int or sequence of int, optional
        For ``method="sobi"``, as in `ica`.
    columns : str or list, optional
        The channels of a table or of EEG, as names, numbers from 1 and ranges: ``"Fp1,4-9"`` or
        ``["Fp1", 4]``. By default, those that hold signals.
    highpass : float, optional
        For tables and EEG: fit on a copy without what is slower than this many hertz, and apply
        the fit to the data as they are. A table needs ``rate`` too.
    sync : bool
        Whether to put audio files from separate recorders on the first one's clock, rate and
        length. Files that share a clock are never touched.
    keep_names : bool
        For audio files of people with a microphone each: name every track after its input, in
        place of ``source_N.wav``.
    force : bool
        Whether to replace the sources in ``output_dir``; none of the earlier ones is left.
    n_threads, max_memory : int, optional
        As in `ica`.
    progress : bool
        Whether to show progress bars on long work.

    Returns
    -------
    Separation
        Or its like for a table or for EEG. Each has ``sources``, ``rate``, ``fit`` and ``paths``.

    Raises
    ------
    ValueError
        If the input cannot be separated, an option does not apply to it, or an output would
        replace it.
    OSError
        If a file cannot be read or written, or exists and ``force`` is false. Nothing new is left
        in ``output_dir``.
    """
    options = {name: value for name, value in locals().items() if name in OPTIONS}
    kind = kind_of(inputs)
    return kind.call("separate", kind.inputs, output_dir, **options)


OPTIONS: dict[str, Any] = dict(separate.__kwdefaults__ or {})


def remove(
    fit: StrPath, inputs: Any, sources: Sequence[int], output: StrPath, **options: Any
) -> None:
    """Write a recording without some sources of a saved fit, which are numbered from 1."""
    kind = kind_of(inputs)
    kind.call("remove", kind.module.load(fit), kind.inputs, sources, Path(output), **options)


class Kind(NamedTuple):
    """A kind of input: its module, its name in messages, and the input as the module takes it."""

    module: ModuleType
    name: str
    inputs: Any

    def call(self, function: str, *arguments: Any, **options: Any) -> Any:
        """Call one of the module's functions with the options that are not at their default."""
        run = getattr(self.module, function)
        given = {name: value for name, value in options.items() if _is_set(name, value)}
        for name in sorted(given.keys() - inspect.signature(run).parameters.keys()):
            self.refuse(name)
        return run(*arguments, **given)

    def refuse(self, option: str) -> None:
        """Say that an option is for other kinds."""
        raise ValueError(f"the option {option} does not apply to {self.name}; leave it out")


def kind_of(inputs: Any) -> Kind:
    """Return the kind of some input."""
    several = isinstance(inputs, list | tuple) and inputs and all(map(is_path, inputs))
    raw = getattr(sys.modules.get("mne.io"), "BaseRaw", ())
    for one in inputs if several else [inputs]:
        if kinds.ends_in(one, kinds.TABLES) or kinds.is_frame(one):
            module, name = ".formats.table", "a table"
        elif kinds.ends_in(one, kinds.EEG) or isinstance(one, raw):
            module, name = ".formats.eeg.files", "EEG or MEG"
        else:
            continue
        if several and len(inputs) > 1:
            raise ValueError(f"{one} is {name}, and cannot be combined with other files")
        return Kind(importlib.import_module(module, __package__), name, one)
    return Kind(importlib.import_module(".formats.sound", __package__), "sound or an array", inputs)


def _is_set(name: str, value: Any) -> bool:
    default = OPTIONS[name]
    return not (isinstance(value, type(default)) and value == default)
