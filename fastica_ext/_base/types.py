"""Array types, warnings and errors."""

import sys
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Paragraph = list[str] | dict[str, list[str]]  # of a summary: lines, or a table's columns


class NoSignalError(ValueError):
    """The samples are all constant, silent or left out."""


class IcaWarning(UserWarning):
    """Base of every warning that fastica_ext gives."""


class ConvergenceWarning(IcaWarning):
    """The solver stopped before it met its tolerance."""


def warn(message: str, category: type[Warning] = IcaWarning) -> None:
    """Warn at the first line outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] == "fastica_ext":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
