"""Packages that only some features need."""

from __future__ import annotations

import importlib
from typing import Any


def require(module: str, extra: str, needed_by: str = "this") -> Any:
    """Import ``module``, or say in one line which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != package:  # it is there, but broken
            raise
        message = f"{needed_by} needs {package}: pip install 'fastica_ext[{extra}]'"
        raise ModuleNotFoundError(message, name=package) from error
