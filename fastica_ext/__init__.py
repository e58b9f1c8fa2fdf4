"""Independent component analysis for long recordings.

Importing the package loads NumPy and the kernels only; each name loads its module on first use.
"""

import lazy_loader

from ._base.config import show_config as show_config

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# So that `import *` works on a plain install.
_NEED_AN_EXTRA = {"FastICA", "ICA", "fastica", "mne", "patch_sklearn", "plot"}
__all__ = [name for name in _names if name not in _NEED_AN_EXTRA]
