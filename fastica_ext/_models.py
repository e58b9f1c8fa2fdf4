"""Open a saved fit of either kind."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ._base import archive
from .unmixing import Unmixing

if TYPE_CHECKING:
    from .rooms import RoomFilter


def load(path: str | os.PathLike[str]) -> Unmixing | RoomFilter:
    """Open a fit written by its ``save`` method or by ``fastica-ext separate --save``.

    Parameters
    ----------
    path : path-like

    Returns
    -------
    Unmixing or RoomFilter

    Raises
    ------
    ValueError
        If the file is damaged, is not a fit, or comes from a newer version.
    """
    kind, arrays = archive.read(path)
    try:
        if kind == "instant":
            return Unmixing.from_arrays(arrays)
        if kind == "room":
            from .rooms import RoomFilter

            return RoomFilter.from_arrays(arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise archive.damaged(path) from error
    raise archive.damaged(path)
