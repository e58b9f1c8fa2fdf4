"""The versioned ``.npz`` file that holds a saved fit; docs/saved-fits.md describes it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .files import atomic
from .types import Array

FORMAT = "fastica_ext"
VERSION = 1
_MOST_BYTES = 1 << 30  # beyond the file's own size: a fit is saved without compression


def write(path: str | os.PathLike[str], kind: str, arrays: Mapping[str, Any]) -> None:
    """Write the arrays to exactly ``path``, whole or not at all."""
    with atomic(path) as temporary, open(temporary, "wb") as file:
        np.savez(file, format=FORMAT, version=VERSION, kind=kind, **arrays)


def read(path: str | os.PathLike[str]) -> tuple[str, dict[str, Array]]:
    """Return the kind of fit in a file, and its arrays."""
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                entries = archive.zip.infolist()
                if sum(entry.file_size for entry in entries) > _MOST_BYTES + os.path.getsize(path):
                    raise ValueError("larger than any fit")
                arrays = dict(archive)
            name, version = str(arrays.pop("format")), int(arrays.pop("version"))
            kind = str(arrays.pop("kind"))
        except Exception as error:  # zipfile, zlib and NumPy each fail in ways of their own
            raise damaged(path) from error
    if name != FORMAT or version < 1:
        raise damaged(path)
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this fastica_ext reads up to {VERSION}; "
            "upgrade fastica_ext"
        )
    return kind, arrays


def damaged(path: str | os.PathLike[str]) -> ValueError:
    """Return the error for a file that cannot be used."""
    return ValueError(
        f"{path} is damaged, or is not a fit saved by fastica_ext; give a file that "
        "`separate --save` or a fit's `save` wrote"
    )
