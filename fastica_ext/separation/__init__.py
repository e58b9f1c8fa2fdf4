"""`separate` and `remove`: one of each, for every kind of input."""

from .removing import remove
from .result import Separation
from .separating import separate

__all__ = ["Separation", "remove", "separate"]
