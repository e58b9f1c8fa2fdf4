"""From mixed recordings to their sources: choose the mixing model, fit it, level and write."""

from .._models import load
from .separation import Separation, separate

__all__ = ["Separation", "load", "separate"]
