"""From mixed recordings to their sources: choose the mixing model, fit it, level and write."""

from ..._models import load
from .removal import remove
from .separation import Separation, separate

__all__ = ["Separation", "load", "remove", "separate"]
