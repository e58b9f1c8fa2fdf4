"""scikit-learn's interface to the solvers. Needs the ``sklearn`` extra."""

from .._base.extras import needing

with needing("sklearn", "sklearn", "an estimator"):
    from .drop_in import FastICA, fastica
    from .native import ICA
    from .patch import patch_sklearn

__all__ = ["ICA", "FastICA", "fastica", "patch_sklearn"]
