"""Independent component analysis for long recordings."""

from ._types import IcaWarning

__all__ = ["IcaWarning"]
