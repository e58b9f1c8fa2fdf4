"""Names that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]


class IcaWarning(UserWarning):
    """Base of every warning that fastica_ext gives."""


class ConvergenceWarning(IcaWarning):
    """The solver stopped before it met its tolerance."""
