"""The kinds of input. Each is read and written by one `Format`, and none of them fits anything."""

from .base import Defaults, Findings, Format, Part
from .options import Options

__all__ = ["Defaults", "Findings", "Format", "Options", "Part"]
