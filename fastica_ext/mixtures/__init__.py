"""Several mixings that take turns in one recording, each an ICA model with learned densities."""

from .fitting import mixture
from .result import Mixture

__all__ = ["Mixture", "mixture"]
