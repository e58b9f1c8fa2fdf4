"""A hidden folder beside its destination, in which files wait until they can be renamed into it."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_PREFIX = ".partial-"


class Stage:
    """Holds ``new`` files, the ``old`` ones that made way, and a lock that ends with its owner."""

    def __init__(self, folder: Path) -> None:
        for other in folder.glob(_PREFIX + "*"):
            if _abandoned(other):
                _remove(other)
        self.folder, self.root = folder, folder / (_PREFIX + os.urandom(6).hex())
        self.new, self._old = self.root / "new", self.root / "old"
        self._placed: list[str] = []
        self._lock: int | None = None

    def open(self) -> None:
        """Make the folder; not by ``mkdtemp``, whose owner-only ACL files keep on Windows."""
        self.root.mkdir()
        self._lock = os.open(self.root / "lock", os.O_RDWR | os.O_CREAT, 0o666)
        if sys.platform != "win32":
            with suppress(OSError):  # where there are no locks, nothing is swept either
                _hold(self._lock)
        self.new.mkdir()
        self._old.mkdir()

    def flush(self) -> list[str]:
        """Wait until the new files are on the disk, and return their names."""
        names = sorted(os.listdir(self.new))
        for name in names:
            with open(self.new / name, "ab") as file:
                os.fsync(file.fileno())
        return names

    def clear(self, names: Iterable[str]) -> None:
        """Move the destination's files of these names out of the way."""
        for name in names:
            if os.path.lexists(self.folder / name):
                os.replace(self.folder / name, self._old / name)

    def place(self, names: Iterable[str]) -> None:
        """Move these new files to the destination."""
        for name in names:
            self._placed.append(name)
            os.replace(self.new / name, self.folder / name)

    def undo(self) -> None:
        """Reverse as much of `place` and `clear` as was done."""
        for name in self._placed:
            if not os.path.lexists(self.new / name):
                with suppress(OSError):
                    os.unlink(self.folder / name)
        for name in os.listdir(self._old):
            try:
                os.replace(self._old / name, self.folder / name)
            except OSError as error:
                cause = f"could not be put back ({error.strerror}), and is kept in {self._old}"
                raise OSError(error.errno, cause, name) from error

    def commit(self) -> None:
        """Give up the old files."""
        with suppress(OSError):
            self._old.rename(self.root / "replaced")

    def close(self) -> None:
        """Remove the folder."""
        if self._lock is not None:
            os.close(self._lock)
        _remove(self.root)


def _remove(root: Path) -> None:
    """Remove a stage, unless it has the only copy of a file that should have been put back."""
    if not any(root.glob("old/*")):
        shutil.rmtree(root, ignore_errors=True)


def _abandoned(root: Path) -> bool:
    """Whether this is the stage of a process that was killed."""
    try:
        (root / "new").stat()  # made only once the lock is held
        if sys.platform == "win32":
            (root / "lock").unlink()  # refused while it is open
        else:
            with open(root / "lock", "r+b") as lock:
                _hold(lock.fileno())
    except OSError:
        return False
    return True


if sys.platform != "win32":
    import fcntl

    def _hold(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
