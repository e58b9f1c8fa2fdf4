"""EDF and BDF files: what MNE misreads in them, and writing them record by record."""

from .reading import is_edf, read, signals_of, stated_highpass, warn_of_hidden_gaps
from .writing import export, rewrite

__all__ = [
    "export",
    "is_edf",
    "read",
    "rewrite",
    "signals_of",
    "stated_highpass",
    "warn_of_hidden_gaps",
]
