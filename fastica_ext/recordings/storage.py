"""Tell where values are stored, so that inputs can be read and no output lands on one."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._base.files import StrPath as StrPath


def is_path(value: object) -> bool:
    """Whether ``value`` names a file."""
    return isinstance(value, str | os.PathLike)


def is_npy(path: StrPath) -> bool:
    """Whether ``path`` is named as a NumPy file."""
    return os.fspath(path).lower().endswith(".npy")


def check_file(path: StrPath) -> str:
    """Return the absolute path of a file that can be read more than once, or say why not."""
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise ValueError(f"{path} is a folder; name the files in it")
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is a pipe or a device, which can be read only once; save it")
    if not status.st_size:
        raise ValueError(f"{path} is empty")
    return os.path.realpath(path)


def is_among(path: StrPath, others: Iterable[StrPath]) -> bool:
    """Whether ``path`` is one of the existing files ``others``, by whatever name or link."""
    return os.path.exists(path) and any(
        os.path.exists(other) and os.path.samefile(path, other) for other in others
    )


def owners(array: Any) -> Iterator[Any]:
    """Yield an array, the array that it is a view of, and so on down to the buffer."""
    while array is not None:
        yield array
        array = array.base if isinstance(array, np.ndarray) else None


def mapped_files(array: Any) -> tuple[str, ...]:
    """Return the file that ``array`` is a memory map of, if there is one."""
    names = {owner.filename for owner in owners(array) if isinstance(owner, np.memmap)}
    return tuple(os.fspath(name) for name in names if name)


def touches(out: Any, files: Sequence[StrPath]) -> bool:
    """Whether ``out``, a path or an array-like, is one of ``files`` or a map of one."""
    return any(is_among(path, files) for path in ([out] if is_path(out) else mapped_files(out)))


def same_store(a: Any, b: Any) -> bool:
    """Whether writing to one array-like may change the other."""
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return np.shares_memory(a, b)
    # Two handles on one dataset have the same `id` in h5py, the same `store_path` in Zarr.
    return a is b or any(
        hasattr(a, key) and getattr(a, key) == getattr(b, key, None) for key in ("id", "store_path")
    )
