"""Separation of sounds that reach the microphones with delays and echoes."""

import lazy_loader

# Most of it needs SciPy, which a recording that turns out to be instantaneous should not wait for.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
