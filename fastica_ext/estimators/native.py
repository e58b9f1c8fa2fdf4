"""`ICA`: `ica` as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from .._base.resources import resources
from ..contrasts import Contrast, Function
from ..fitting.arguments import checked_settings
from ..fitting.ica import ica
from ..fitting.stream import Stream
from ..preprocessing.highpass import Highpass
from ..preprocessing.options import checked_mask
from ..recordings import as_recording
from ..recordings.storage import is_path
from ..unmixing import Unmixing

# These shape a stream's memory or its components, so they hold from its first block on.
_FIXED_IN_A_STREAM = ("n_components", "window", "highpass", "rate", "random_state", "max_memory")


def _stored(X: Any) -> bool:
    """Whether X is in files or in chunks, which scikit-learn's checks would load or refuse."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    return is_path(first) or hasattr(X, "chunks") or isinstance(X, np.memmap)


def _is_complex(X: Any) -> bool:
    """Whether X is a complex array that `ica` takes, and scikit-learn's checks would refuse."""
    return isinstance(X, np.ndarray) and X.dtype.kind == "c" and X.ndim == 2 and X.shape[1] > 1


class ICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`fastica_ext.ica` as a scikit-learn transformer.

    Parameters
    ----------
    n_components, method, contrast, whiten, tol, max_iter, learning_rate, lags, w_init, clean
        As for `ica`.
    highpass, rate : float, optional
        As for `ica`.
    window : int, optional
        The number of recent samples that `partial_fit` fits. By default it fits a random sample of
        the whole stream. `fit` ignores it.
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
    n_samples_seen_ : int
        The samples given to `partial_fit` since the last `fit`; set only by it.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set if X has column names.
    """

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        method: str = "auto",
        contrast: str | Function | Contrast | None = None,
        whiten: bool = True,
        tol: float | None = None,
        max_iter: int | None = None,
        learning_rate: float | None = None,
        lags: int | Sequence[int] | None = None,
        w_init: ArrayLike | None = None,
        clean: bool = True,
        highpass: float | None = None,
        rate: float | None = None,
        window: int | None = None,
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
        self.lags = lags
        self.w_init = w_init
        self.clean = clean
        self.highpass = highpass
        self.rate = rate
        self.window = window
        self.random_state = random_state
        self.n_threads = n_threads
        self.max_memory = max_memory

    def fit(self, X: Any, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Find the components of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Or anything else that `ica` takes. Every column of a DataFrame is a feature.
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
            skip_check_array=_stored(X) or _is_complex(X),
            accept_sparse="csr",
            ensure_all_finite=False,
            **least,
        )
        options = self.get_params(deep=False)
        del options["window"]
        fit = ica(X, mask=mask, **options | {"random_state": self._seed()})
        for name in ("_stream", "n_samples_seen_"):
            self.__dict__.pop(name, None)
        self._fixed = {"n_components": self.n_components}  # a stream would go on from this fit
        return self._holding(fit)

    def partial_fit(self, X: Any, y: object = None, mask: ArrayLike | None = None) -> Self:
        """Take in the next block of a stream, and move the components a few steps towards it.

        Components keep their order and signs. They are zero until 2 · n_features + 16 samples have
        come. After `fit`, they change only once the stream has brought as many samples as that fit
        had, or has filled the window. ``max_iter`` bounds the steps of one call, to 30 by default.

        Between calls, `set_params` may change the solver's settings, ``clean`` and ``n_threads``.
        A new ``n_components``, ``window``, ``highpass``, ``rate``, ``random_state`` or
        ``max_memory`` is refused.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Any number of samples, from one.
        y : None
            Ignored.
        mask : array-like of bool of shape (n_samples,), optional
            The samples to take in.

        Returns
        -------
        ICA
        """
        self._check_fixed()
        first = not hasattr(self, "result_")
        least = {"ensure_min_features": 2 if first else 1}
        X = validate_data(
            self, X, accept_sparse="csr", reset=first, ensure_all_finite=False, **least
        )
        limits = resources(self.n_threads, self.max_memory)
        block = as_recording(X, limits)
        settings = checked_settings(
            self.method, self.contrast, self.tol, self.max_iter, self.learning_rate, self.lags
        )
        if not self.whiten or self.w_init is not None:
            raise ValueError(
                "partial_fit takes no w_init or whiten=False; to start from a fit, call fit first"
            )
        stream = getattr(self, "_stream", None)
        if stream is None:
            stream = Stream(
                n_channels=X.shape[1],
                n_components=self.n_components,
                window=self.window,
                highpass=Highpass.checked(self.highpass, block.checked_rate(self.rate)),
                rng=np.random.default_rng(self._seed()),
                limits=limits,
                start=getattr(self, "result_", None),
            )
        stream.push(block, checked_mask(mask, block), settings, bool(self.clean))
        self._stream = stream
        self._fixed = {name: getattr(self, name) for name in _FIXED_IN_A_STREAM}
        self.n_samples_seen_ = getattr(self, "n_samples_seen_", 0) + X.shape[0]
        return self._holding(stream.fit)

    def _check_fixed(self) -> None:
        """Refuse a new value of a parameter that the stream, or the fit before it, has settled."""
        for name, before in getattr(self, "_fixed", {}).items():
            now = getattr(self, name)
            if now != before:
                raise ValueError(
                    f"{name} was changed from {before!r} to {now!r}, but it cannot change "
                    "during a stream; set it back, or start anew with fit or sklearn.base.clone"
                )

    def _seed(self) -> int | np.random.Generator | None:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31 - 1))
        return self.random_state

    def _holding(self, fit: Unmixing) -> Self:
        if hasattr(self, "feature_names_in_"):
            fit = replace(fit, channels=tuple(self.feature_names_in_))
        self.result_ = fit
        self.components_, self.mixing_, self.mean_ = fit.unmixing, fit.mixing, fit.mean
        self.n_iter_, self.n_features_in_ = fit.n_iter, fit.n_channels
        return self

    def transform(self, X: Any) -> Any:
        """Return the sources of X, of shape (n_samples, n_components)."""
        check_is_fitted(self)
        if not (_stored(X) or _is_complex(X)):
            X = validate_data(self, X, accept_sparse="csr", reset=False)
        return self.result_.transform(X, n_threads=self.n_threads, max_memory=self.max_memory)

    def inverse_transform(self, X: Any) -> Any:
        """Mix the sources X back into channels, of shape (n_samples, n_features)."""
        check_is_fitted(self)
        return self.result_.inverse_transform(
            X if _stored(X) or np.iscomplexobj(X) else check_array(X)
        )

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        return tags
