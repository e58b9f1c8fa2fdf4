"""`separate` and `remove`: one of each, for every kind of input; and `clean`."""

from .cleaning import clean
from .removing import remove
from .result import Separation
from .separating import separate

__all__ = ["Separation", "clean", "remove", "separate"]
