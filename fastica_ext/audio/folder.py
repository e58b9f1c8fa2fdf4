"""The output folder: a run's sources appear together, or not at all."""

from __future__ import annotations

import errno
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .._base.termination import orderly_termination, uninterrupted

Test = Callable[[Path], bool]

ARRAY_NAME = "sources.npy"
_SOURCE_NAME = re.compile(r"source_[1-9][0-9]*\.wav|sources\.npy")


def wav_names(count: int) -> list[str]:
    """Return the names of the files of ``count`` sources."""
    return [f"source_{number}.wav" for number in range(1, count + 1)]


def is_source_name(name: str) -> bool:
    """Whether a run may write a file of this name."""
    return bool(_SOURCE_NAME.fullmatch(name))


def check_replaceable(paths: Sequence[Path], force: bool, is_input: Test | None = None) -> None:
    """Refuse to replace an input, a folder or, without ``force``, anything."""
    existing = list(filter(os.path.lexists, paths))
    for path in existing:
        if is_input and is_input(path):
            raise ValueError(f"{path} is an input, and would be replaced; write somewhere else")
        if path.is_dir():
            raise ValueError(f"{path} is a folder, and would be replaced; write somewhere else")
    if existing and not force:
        cause = "already exists; use --force (force=True in Python) to replace it"
        raise FileExistsError(errno.EEXIST, cause, str(existing[0]))


def _earlier_sources(folder: Path) -> list[Path]:
    # Source_1.WAV counts only where the file system takes it for source_1.wav.
    names = {name.lower() for name in os.listdir(folder)}
    paths = [folder / name for name in sorted(names) if is_source_name(name)]
    return list(filter(os.path.lexists, paths))


@contextmanager
def blamed(path: Path) -> Iterator[None]:
    """Make an error in writing name ``path``, where it names a temporary file or none."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def created(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and take the new ones away again after a failure."""
    new = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    if not new and not folder.is_dir():
        raise ValueError(f"{folder} is a file; name a folder to write in")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException:
        for path in new:
            with suppress(OSError):
                path.rmdir()
        raise


@contextmanager
def staged(folder: Path, force: bool, is_input: Test | None = None) -> Iterator[Path]:
    """Yield an empty folder whose files, on success, become the only sources in ``folder``."""
    with orderly_termination(), created(folder):
        check_replaceable(_earlier_sources(folder), force, is_input)
        with blamed(folder):
            stage = tempfile.TemporaryDirectory(prefix=".partial-", dir=folder)
        try:
            yield Path(stage.name)
            earlier = _earlier_sources(folder)  # another run may have finished meanwhile
            check_replaceable(earlier, force, is_input)
            with uninterrupted():
                names = os.listdir(stage.name)
                for name in names:
                    os.replace(Path(stage.name, name), folder / name)
                for path in earlier:
                    if path.name not in names:
                        path.unlink()
        finally:
            with uninterrupted():
                stage.cleanup()
