"""Outputs that appear whole or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from .termination import orderly_termination


@contextlib.contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` on success, and is removed otherwise."""
    path = Path(os.path.realpath(path))
    temporary = path.with_name(f".{os.urandom(6).hex()}.partial{path.suffix}")
    with orderly_termination():
        try:
            yield temporary
            os.replace(temporary, path)
        except OSError as error:
            if error.errno and error.filename in (None, str(temporary)):  # not the user's name
                raise OSError(error.errno, error.strerror, str(path)) from error
            raise
        finally:
            with contextlib.suppress(OSError):
                temporary.unlink()
