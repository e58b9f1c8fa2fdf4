"""Packages that only some features need."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def needing(package: str, extra: str, needed_by: str) -> Iterator[None]:
    """Say in one line which extra installs ``package``, if an enclosed import misses it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:  # it is there, but broken
            raise
        # Double quotes are the only kind that Windows' cmd takes too.
        message = f'{needed_by} needs {package}: pip install "fastica_ext[{extra}]"'
        raise ModuleNotFoundError(message, name=package) from error


def require(module: str, extra: str, needed_by: str = "this") -> Any:
    """Import a module of an extra."""
    with needing(module.partition(".")[0], extra, needed_by):
        return importlib.import_module(module)
