"""Input files: whether they can be read, and whether they are still the same."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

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
        raise ValueError(f"{path} is a pipe or a device, and can be read only once; save it first")
    if not status.st_size:
        raise ValueError(f"{path} is empty")
    return os.path.realpath(path)


def is_among(path: StrPath, others: Iterable[StrPath]) -> bool:
    """Whether ``path`` is one of the existing files ``others``, by whatever name or link."""
    return os.path.exists(path) and any(
        os.path.exists(other) and os.path.samefile(path, other) for other in others
    )


class Watch:
    """Notes the state of a file or folder, to tell later whether it is still the same."""

    def __init__(self, path: StrPath) -> None:
        self._name, self._path = os.fspath(path), os.path.realpath(path)
        self._first = self._state()

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Refuse what was read within if the file has changed, which also explains any error."""
        self._check()
        try:
            yield
        except Exception:
            self._check()
            raise
        self._check()

    def _state(self) -> tuple[int, ...] | None:
        try:
            status = os.stat(self._path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _check(self) -> None:
        if (state := self._state()) != self._first:
            event = "was changed or replaced" if state else "was removed"
            raise ValueError(
                f"{self._name} {event} while it was being read; run again once nothing writes to it"
            ) from None
