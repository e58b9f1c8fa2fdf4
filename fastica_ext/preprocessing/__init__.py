"""From a recording as it comes to whitened data that a solver can trust. Start at `prepare`."""

from .options import Preprocessing
from .prepare import prepare
from .prepared import Prepared

__all__ = ["Prepared", "Preprocessing", "prepare"]
