"""What every kind of fit offers, and opening a saved one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Protocol, runtime_checkable

from numpy.typing import DTypeLike

from ._base import archive
from ._base.extras import require
from ._base.types import Array
from .left_out import LeftOut
from .recordings.kinds import FIF, NIFTI, ends_in
from .unmixing import Unmixing


@runtime_checkable
class Model(Protocol):
    """An `Unmixing`, a `Mixture` or a `RoomFilter`; no caller asks which."""

    kind: ClassVar[str]
    has_levels: ClassVar[bool]  # whether sources are as loud as a channel hears them
    by_loudness: ClassVar[bool]  # whether it tells sources apart only by when they are loud

    @property
    def n_sources(self) -> int:
        """The number of sources."""

    @property
    def n_channels(self) -> int:
        """The number of channels."""

    @property
    def rate(self) -> float | None:
        """The sample rate that it is tied to, if any."""

    @property
    def microphones(self) -> tuple[int, ...] | None:
        """The channel that each source is heard at, if any."""

    @property
    def left_out(self) -> LeftOut:
        """What its fit left out."""

    def transform(
        self,
        X: Any,
        out: Any = None,
        *,
        n_threads: int | None = None,
        max_memory: int | None = None,
    ) -> Any:
        """Return the sources of a recording: float32 if it is, and float64 otherwise."""

    def blocks(self, X: Any, dtype: DTypeLike | None = None) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources)`` in new arrays, in which each source is contiguous."""

    def blocks_without(self, X: Any, sources: Sequence[int]) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, channels)`` in order, less what they hear of these sources."""

    def describe_sources(self) -> dict[str, list[str]]:
        """Return the columns of a table with a row for each source."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `load` opens."""


def load(path: str | os.PathLike[str]) -> Any:
    """Open a fit written by its ``save`` method or by ``fastica-ext separate``.

    Parameters
    ----------
    path : path-like

    Returns
    -------
    Unmixing, Mixture, RoomFilter or mne.preprocessing.ICA
        What the ``fit`` of the `Separation` was. The last is for a name that ends in ``.fif``.
        The maps of scans, in a NIfTI file, give nibabel's image.

    Raises
    ------
    ValueError
        If the file is damaged, is not a fit, or comes from a newer version.
    """
    if ends_in(path, FIF):
        return _load_mne_ica(path)
    if ends_in(path, NIFTI):
        return _load_maps(path)
    kind, arrays = archive.read(path)
    try:
        if kind == "instant":
            return Unmixing.from_arrays(arrays)
        if kind == "room":
            from .rooms import RoomFilter

            return RoomFilter.from_arrays(arrays)
        if kind == "mixture":
            from .mixtures import Mixture

            return Mixture.from_arrays(arrays)
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise archive.damaged(path) from error
    raise archive.damaged(path)


def _load_maps(path: str | os.PathLike[str]) -> Any:
    os.stat(path)  # a missing file gets the usual error
    nibabel = require("nibabel", "fmri", f"the fit {path}")
    try:
        return nibabel.load(path, mmap=False)
    except Exception as error:  # the reader fails in many ways
        raise ValueError(f"{path} is damaged, or is no NIfTI file; give maps.nii.gz") from error


def _load_mne_ica(path: str | os.PathLike[str]) -> Any:
    os.stat(path)  # a missing file gets the usual error
    read_ica = require("mne.preprocessing", "mne", f"the fit {path}").read_ica
    try:
        ica = read_ica(path, verbose="error")
    except Exception as error:  # the reader fails in many ways
        raise ValueError(f"{path} is damaged, or holds no ICA; give fit-ica.fif") from error
    if ica.info is not None:  # the reader cuts its own list of names at each colon, as in C3:M1
        ica.ch_names = ica.info["ch_names"]
    return ica
