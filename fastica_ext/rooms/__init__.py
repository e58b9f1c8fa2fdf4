"""Separation of sounds that reach the microphones with delays and echoes."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .detection import delay_score, needs_room

if TYPE_CHECKING:
    from .convolution import RoomStream
    from .filtering import RoomFilter
    from .fitting import fit_room
    from .simulation import simulate_room

__all__ = ["RoomFilter", "RoomStream", "delay_score", "fit_room", "needs_room", "simulate_room"]

# These need SciPy, which a recording that turns out to be instantaneous should not wait for.
_ON_FIRST_USE = {
    "RoomFilter": "filtering",
    "RoomStream": "convolution",
    "fit_room": "fitting",
    "simulate_room": "simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_ON_FIRST_USE[name]}", __name__), name)
