"""What `separate` returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._base.files import StrPath
from .._base.types import Floats, Paragraph
from ..formats.sources import Deferred
from ..left_out import LeftOut
from ..mixtures.timeline import Timeline


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Separation:
    """What `separate` or `clean` found. It pickles.

    An attribute that does not apply to the kind of input is None or empty.

    Attributes
    ----------
    fit : Unmixing, Mixture, RoomFilter or mne.preprocessing.ICA
        The fit, to pass to `remove`, or to `separate` as ``model``. EEG and MEG give MNE's object,
        whose ``labels_`` hold the marks, and which excludes only what `clean` removed. Scans
        give the image of their maps. With ``n_models`` it is a `Mixture`, whatever the input.
    model : {"instant", "mixture", "room"}
        The mixing model.
    rate : float or None
        Samples a second, if known.
    paths : tuple of Path
        The files written.
    left_out : LeftOut or None
        What a new fit left out, with its rows counted as in the input.
    channels : tuple of str
        For a table or EEG, the channels that were separated.
    skipped : dict of str to list of str
        Their other columns or channels, under the reason why they were left out.
    gains : ndarray of shape (n_sources,)
        The factors by which the sources differ from the fit's own. Only sound is levelled.
    files : tuple of AudioFile
        The audio files read, each with its ``name``, ``rate``, ``channels`` and ``frames``,
        and the ``offset`` (seconds) and ``drift`` (ppm) of a separate recorder.
    microphones : tuple of int, or None
        For each source of a room, the channel that it is heard at, counted from zero.
    levels, active : ndarray of shape (n_sources,), or None
        For sound: each source's root mean square in dBFS, and the share of the time in which it
        sounds: within 20 dB of its loud moments, and above its bleed.
    bleed : ndarray of shape (n_sources,), or None
        For two seconds of sound or more: an estimate of the other sources' power in each, in dB
        against its own and before any ``suppress``. NaN for a lone source or an unused input.
    nearest : tuple of int, or None
        For two seconds of sound or more: each source's own channel, or else that at which it is
        loudest.
    raw : mne.io.Raw or None
        For EEG and MEG, the sources with the recording's times and annotations. Runs and epochs
        follow one another.
    marks : tuple of str
        For each source of EEG or MEG, "blink", "eye movement", "heartbeat", "muscle", "mains",
        "channel noise" or "".
    labels, probabilities : tuple
        If ICLabel ran: each source's most probable class, and the probability of that.
    removed : tuple of int
        The sources that `clean` took out, counted from zero.
    mask : ndarray of bool, or None
        For scans, the voxels that are the samples: ``sources`` is ``maps[mask]``, in z units.
    timecourses : tuple of ndarray of shape (n_volumes, n_sources)
        Those of each scan.
    timeline : tuple of ndarray, or None
        For a mixture, which model holds when, as `Mixture.timeline` gives it.
    """

    fit: Any
    model: str
    rate: float | None
    paths: tuple[Path, ...]
    left_out: LeftOut | None
    channels: tuple[str, ...]
    skipped: dict[str, list[str]]
    gains: Floats
    files: tuple[Any, ...] = ()
    microphones: tuple[int, ...] | None = None
    levels: Floats | None = None
    active: Floats | None = None
    bleed: Floats | None = None
    nearest: tuple[int, ...] | None = None
    raw: Any = None
    marks: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    probabilities: tuple[float, ...] = ()
    removed: tuple[int, ...] = ()
    mask: Any = None
    timecourses: tuple[Floats, ...] = ()
    timeline: Timeline | None = None
    _sources: Any
    _summary: list[Paragraph] = field(default_factory=list)
    _save: Callable[[StrPath], None] | None = None  # where the fit's own `save` will not do

    @property
    def sources(self) -> Any:
        """The sources, of shape (n_samples, n_sources).

        They are an ordinary array if they fit the memory budget. Otherwise those of sound, an
        array or a table stay on disk, and are read as you slice them. A table's are NaN in rows
        with an empty cell.
        """
        return self._sources.values if isinstance(self._sources, Deferred) else self._sources

    def describe(self) -> list[Paragraph]:
        """Return the paragraphs of the command's summary: lists of lines, and tables by column."""
        return list(self._summary)

    def save(self, path: StrPath) -> None:
        """Write the fit to a file that `load` opens.

        Parameters
        ----------
        path : path-like
            A ``.npz`` file. For EEG and MEG, a name that ends in ``.fif`` gives MNE's format.
            For scans, a ``.nii`` or ``.nii.gz`` file.
        """
        save = self._save or self.fit.save
        save(path)

    def __repr__(self) -> str:
        where = f", in {self.paths[0].parent}" if self.paths else ""
        return f"<Separation: {len(self.gains)} sources by the {self.model} model{where}>"
