"""Independent component analysis for long recordings.

Importing the package loads only the kernels; each name loads its module on first use.
"""

from importlib.util import find_spec as _find_spec

import lazy_loader

from ._base.config import show_config as show_config

__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)

# The names that need an extra, and its package. `import *` and `help` must work without them.
_NEEDS = dict.fromkeys(("FastICA", "ICA", "fastica", "patch_sklearn"), "sklearn")
_NEEDS |= {"mne": "mne", "plot": "matplotlib"}
__all__ = [name for name in _names if name not in _NEEDS]


def __dir__() -> list[str]:
    return [name for name in _names if name not in _NEEDS or _find_spec(_NEEDS[name])]
