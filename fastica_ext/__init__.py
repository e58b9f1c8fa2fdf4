"""Independent component analysis for long recordings.

Importing the package loads NumPy and the kernels only; each name loads its module on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._base.config import show_config
from ._base.types import ConvergenceWarning, IcaWarning

if TYPE_CHECKING:
    from . import contrasts, metrics, mne, plot, signals  # noqa: F401
    from ._models import load
    from ._separate import separate
    from .contrasts import Contrast
    from .estimators import ICA, FastICA, fastica  # noqa: F401
    from .fitting.center_whiten import center, whiten
    from .fitting.ica import ica
    from .fitting.stability import Stability, stability
    from .preprocessing.whitening import Whitening
    from .unmixing import Unmixing

_SUBMODULES = ("contrasts", "metrics", "mne", "plot", "rooms", "signals")
_HOMES = {
    "Contrast": "contrasts",
    "FastICA": "estimators",
    "ICA": "estimators",
    "Stability": "fitting.stability",
    "Unmixing": "unmixing",
    "Whitening": "preprocessing.whitening",
    "center": "fitting.center_whiten",
    "fastica": "estimators",
    "ica": "fitting.ica",
    "load": "_models",
    "separate": "_separate",
    "stability": "fitting.stability",
    "whiten": "fitting.center_whiten",
}
# Without the names that need an extra, so that `import *` works on a plain install.
__all__ = [
    "Contrast",
    "ConvergenceWarning",
    "IcaWarning",
    "Stability",
    "Unmixing",
    "Whitening",
    "center",
    "ica",
    "load",
    "separate",
    "show_config",
    "stability",
    "whiten",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_HOMES, *_SUBMODULES})
