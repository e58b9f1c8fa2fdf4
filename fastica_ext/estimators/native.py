"""`ICA`: `ica` as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from ..contrasts import Contrast, Function
from ..fitting.ica import ica
from ..recordings.storage import is_path


def _stored(X: Any) -> bool:
    """Whether X is in files or in chunks, which scikit-learn's checks would load or refuse."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    return is_path(first) or hasattr(X, "chunks") or isinstance(X, np.memmap)


class ICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`fastica_ext.ica` as a scikit-learn transformer.

    Parameters
    ----------
    n_components, method, contrast, whiten, tol, max_iter, learning_rate, w_init, clean
        As for `ica`.
    random_state : int, Generator, RandomState or None
    n_threads, max_memory : int, optional
        As for `ica`.

    Attributes
    ----------
    result_ : Unmixing
        What `ica` returned, with its diagnostics, ``remove`` and ``save``.
    components_ : ndarray of shape (n_components, n_features)
        ``sources = (X - mean_) @ components_.T``.
    mixing_ : ndarray of shape (n_features, n_components)
    mean_ : ndarray of shape (n_features,)
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set if X has column names.
    """

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        method: str = "fastica",
        contrast: str | Function | Contrast | None = None,
        whiten: bool = True,
        tol: float | None = None,
        max_iter: int | None = None,
        learning_rate: float | None = None,
        w_init: ArrayLike | None = None,
        clean: bool = True,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
        n_threads: int | None = None,
        max_memory: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.contrast = contrast
        self.whiten = whiten
        self.tol = tol
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.w_init = w_init
        self.clean = clean
        self.random_state = random_state
        self.n_threads = n_threads
        self.max_memory = max_memory

    def fit(self, X: Any, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Find the components of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Or anything else that `ica` takes.
        y : None
            Ignored.
        mask : array-like of bool of shape (n_samples,), optional
            The samples to fit on.

        Returns
        -------
        ICA
        """
        # `ica` refuses NaN and infinity itself, and only inside the mask.
        least = {"ensure_min_samples": 2, "ensure_min_features": 2}
        X = validate_data(
            self,
            X,
            skip_check_array=_stored(X),
            accept_sparse="csr",
            ensure_all_finite=False,
            **least,
        )
        options = self.get_params(deep=False)
        if isinstance(self.random_state, np.random.RandomState):
            options["random_state"] = self.random_state.randint(2**31 - 1)
        self.result_ = fit = ica(X, mask=mask, **options)
        self.components_, self.mixing_, self.mean_ = fit.unmixing, fit.mixing, fit.mean
        self.n_iter_, self.n_features_in_ = fit.n_iter, fit.n_channels
        return self

    def transform(self, X: Any) -> Any:
        """Return the sources of X, of shape (n_samples, n_components)."""
        check_is_fitted(self)
        if not _stored(X):
            X = validate_data(self, X, accept_sparse="csr", reset=False)
        return self.result_.transform(X, n_threads=self.n_threads, max_memory=self.max_memory)

    def inverse_transform(self, X: Any) -> Any:
        """Return the recording that the sources X make, of shape (n_samples, n_features)."""
        check_is_fitted(self)
        return self.result_.inverse_transform(X if _stored(X) else check_array(X))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags
