"""`FastICA` and `fastica`: scikit-learn's arguments, steps and results, on our kernels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .. import contrasts
from .._base.linalg import largest
from .._base.threads import single_blas
from .._base.types import Array, Floats, warn
from ..fitting.fit import solve
from ..preprocessing import Prepared, Preprocessing, prepare
from ..preprocessing.subspace import EXACT
from ..preprocessing.whitening import Whitening
from ..recordings import as_recording
from ..solvers import Settings
from ..sums.affine import apply

_FLOATS = [np.float64, np.float32]


class _PairContrast(contrasts.Contrast):
    """scikit-learn's callable: it returns g = −φ, and g′ averaged over the last axis."""

    def __init__(self, fun: Callable[[Array], Any], one_row: bool) -> None:
        super().__init__(fun)
        self._one_row = one_row

    def evaluate(self, Y: Array, detail: bool) -> tuple[Array, Array, None]:
        y = np.array(Y[0] if self._one_row else Y)  # a copy, which the function may overwrite
        pair = self._phi(y)
        if np.shape(pair[0]) != y.shape:
            raise ValueError(
                "fun must return g(x) and the mean of g′(x) over the last axis, "
                "like lambda x: (x**3, (3 * x**2).mean(axis=-1))"
            )
        g, slope = pair
        slope = np.reshape(slope, (len(Y), -1)).mean(axis=1, keepdims=True)
        if not np.isfinite(slope.sum() + np.sum(g)):
            raise ValueError("fun returned NaN or infinity; it must be finite for any argument")
        return -np.reshape(g, Y.shape), np.broadcast_to(-slope, Y.shape), None


def _turn(iterate: Any) -> float:
    """Return scikit-learn's measure of a step: 1 − |cos| of the largest angle a row turned by."""
    return largest(np.abs(np.einsum("ij,ij->i", iterate.W, iterate.previous)) - 1)


def _signs(K: Floats) -> Floats:
    """Return the signs that make each whitening vector begin positive, as scikit-learn's do."""
    first_nonzero = (K != 0).argmax(axis=1)
    return np.sign(K[np.arange(len(K)), first_nonzero])


class FastICA(decomposition.FastICA):
    """scikit-learn's ``FastICA``, on compiled kernels.

    From the same ``random_state`` or ``w_init`` it takes the same steps, and stops after the same
    one. There is one difference: if X is rank-deficient, it warns and gives only as many components
    as the rank. Like scikit-learn, it fits every sample; `ICA` leaves outliers out.

    Parameters
    ----------
    n_components : int, optional
        By default, the rank of X.
    algorithm : {"parallel", "deflation"}
        All rows at once, or one after another.
    whiten : {"unit-variance", "arbitrary-variance", False}
        Whether each source has a variance of 1 or a sum of squares of 1. With False, X is taken as
        it is: it is neither centred nor rescaled.
    fun : {"logcosh", "exp", "cube"} or callable
        A callable returns g(x) and the mean of g′(x) over the last axis. It is given a block of
        samples at a time, so g must act on each value alone.
    fun_args : dict, optional
        Keywords for a callable, or ``{"alpha": a}`` with 1 ≤ a ≤ 2 for ``"logcosh"``.
    max_iter : int
    tol : float
        The fit ends when ``1 − |cos θ|`` is below this for every row of W, where θ is the angle
        by which the last step turned that row.
    w_init : array-like of shape (n_components, n_components), optional
        The first W; by default, normal draws from ``random_state``.
    whiten_solver : {"svd", "eigh"}
        Both give the same whitening, computed in float64.
    random_state : int, RandomState or None

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        ``sources = (X - mean_) @ components_.T``.
    mixing_ : ndarray of shape (n_features, n_components)
    mean_ : ndarray of shape (n_features,)
    whitening_ : ndarray of shape (n_components, n_features)
        Like ``mean_``, set only if ``whiten`` is.
    n_iter_ : int
        For deflation, the iterations of the row that took most.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Set if X has column names.

    See Also
    --------
    ICA : The faster and more robust estimator, which need not follow scikit-learn's steps.
    """

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the components of X, of shape (n_samples, n_features); ``y`` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Array:
        """Find the components of X and return its sources; ``y`` is ignored."""
        return self._sources(self._fit(X))

    def transform(self, X: ArrayLike, copy: bool = True) -> Array:
        """Return the sources of X, which is neither copied nor changed, whatever ``copy`` is."""
        check_is_fitted(self)
        return self._sources(validate_data(self, X, dtype=_FLOATS, reset=False))

    def _sources(self, X: Array) -> Array:
        mean = self.mean_ if self.whiten else np.zeros(X.shape[1], X.dtype)
        out = np.empty((len(X), len(self.components_)), np.result_type(X, self.components_))
        return apply(X, self.components_.astype(float), mean.astype(float), out=out)

    def _fit(self, X: Any) -> Array:
        """Set the fitted attributes, and return X as it was validated."""
        self._validate_params()
        # The first pass over the samples finds NaN and infinity anyway.
        X = validate_data(self, X, dtype=_FLOATS, ensure_min_samples=2, ensure_all_finite=False)
        method = "fastica" if self.algorithm == "parallel" else "deflation"
        settings = Settings(method, self._contrast(), self.tol, self.max_iter, measure=_turn)
        wanted = self._wanted(*X.shape)
        with single_blas():
            prepared = self._prepared(X, wanted)
            whitening = prepared.channel_whitening()
            signs = _signs(whitening.matrix)
            start = self._start(wanted, len(signs)) * signs
            problem, solution = solve(prepared, settings, w_init=start)
        if not solution.converged:
            warn(
                "FastICA did not converge. Consider increasing tolerance or the maximum number of "
                "iterations.",  # scikit-learn's words, which its users' warning filters match
                ConvergenceWarning,
            )

        self.n_iter_ = len(problem.driver.history)
        self._set_matrices(solution.W, whitening, X)
        return X

    def _set_matrices(self, W: Floats, whitening: Whitening, X: Array) -> None:
        """Set the fitted matrices, with scikit-learn's scales and signs and in the dtype of X."""
        if not self.whiten:
            self.components_ = self._unmixing = W.astype(X.dtype)
            self.mixing_ = W.T.astype(X.dtype)
            return
        K, signs = whitening.matrix, _signs(whitening.matrix)
        # scikit-learn whitens each direction to a sum of squares of 1, where ours has n.
        root_n = math.sqrt(len(X))
        gain = 1 / root_n if self.whiten == "arbitrary-variance" else 1.0
        self.components_ = (gain * W @ K).astype(X.dtype)
        self.mixing_ = (whitening.inverse @ W.T / gain).astype(X.dtype)
        self._unmixing = (gain * root_n * W * signs).astype(X.dtype)
        self.whitening_ = (signs[:, None] * K / root_n).astype(X.dtype)
        self.mean_ = whitening.mean.astype(X.dtype)

    def _prepared(self, X: Array, wanted: int) -> Prepared:
        """Whiten X, and warn if its rank is under the number of components wanted."""
        options = Preprocessing(
            n_components=wanted,
            clean=False,
            whiten=bool(self.whiten),
            accuracy=EXACT,
            least_channels=1,
            any_shape=True,
        )
        try:
            prepared = prepare(as_recording(X), options)
        except ValueError:
            # If the cause is NaN or infinity, raise scikit-learn's own message.
            assert_all_finite(X, input_name="X", estimator_name="FastICA")
            raise
        k = len(prepared.whitening.scaled)
        if k < wanted:
            warn(
                f"There are some small singular values: only {k} directions of X hold signal, so "
                f"there are {k} components and not {wanted}; set n_components={k}"
            )
        return prepared

    def _contrast(self) -> contrasts.Contrast:
        arguments = self.fun_args or {}
        alpha = arguments.get("alpha", 1.0)
        if not 1 <= alpha <= 2:
            raise ValueError(f"alpha must be in [1,2], and is {alpha}")
        if callable(self.fun):
            fun = functools.partial(self.fun, **arguments)
            return _PairContrast(fun, one_row=self.algorithm == "deflation")
        return contrasts.scaled_logcosh(alpha) if self.fun == "logcosh" else contrasts.get(self.fun)

    def _wanted(self, n: int, k: int) -> int:
        """Return the number of components that scikit-learn would give."""
        if not self.whiten:
            if self.n_components is not None:
                warn("Ignoring n_components with whiten=False.", UserWarning)
            return k
        if (self.n_components or 0) > min(n, k):
            warn(f"n_components is too large: it will be set to {min(n, k)}", UserWarning)
        return min(self.n_components or k, n, k)

    def _start(self, wanted: int, k: int) -> Floats:
        """Return the first W for k components; ``w_init`` may be for the number ``wanted``."""
        if self.w_init is None:
            return check_random_state(self.random_state).normal(size=(k, k))
        if np.shape(self.w_init) not in ((wanted, wanted), (k, k)):
            raise ValueError(f"w_init has invalid shape {np.shape(self.w_init)}; should be {k, k}")
        return check_array(self.w_init, dtype=float, input_name="w_init")[:k, :k]


def fastica(
    X: ArrayLike,
    n_components: int | None = None,
    *,
    algorithm: str = "parallel",
    whiten: str | bool = "unit-variance",
    fun: str | Callable[..., tuple[Array, Array]] = "logcosh",
    fun_args: dict[str, Any] | None = None,
    max_iter: int = 200,
    tol: float = 1e-4,
    w_init: ArrayLike | None = None,
    whiten_solver: str = "svd",
    random_state: int | np.random.RandomState | None = None,
    return_X_mean: bool = False,
    compute_sources: bool = True,
    return_n_iter: bool = False,
) -> list[Any]:
    """Run `FastICA` once, and return what scikit-learn's ``fastica`` does.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    n_components, algorithm, whiten, fun, fun_args
        As for `FastICA`.
    max_iter, tol, w_init, whiten_solver, random_state
        As for `FastICA`.
    return_X_mean, compute_sources, return_n_iter : bool
        Which of the results below are wanted.

    Returns
    -------
    K : ndarray of shape (n_components, n_features) or None
        The whitening; None if ``whiten`` is False.
    W : ndarray of shape (n_components, n_components)
        ``S = (X - X_mean) @ (W @ K).T``.
    S : ndarray of shape (n_samples, n_components) or None
        The sources; None without ``compute_sources``.
    X_mean : ndarray of shape (n_features,) or None
        Only with ``return_X_mean``.
    n_iter : int
        Only with ``return_n_iter``.
    """
    model = FastICA(
        n_components,
        algorithm=algorithm,
        whiten=whiten,
        fun=fun,
        fun_args=fun_args,
        max_iter=max_iter,
        tol=tol,
        w_init=w_init,
        whiten_solver=whiten_solver,
        random_state=random_state,
    )
    samples = model._fit(X)
    K = model.whitening_ if whiten else None
    sources = model._sources(samples) if compute_sources else None
    results: list[Any] = [K, model._unmixing, sources]
    if return_X_mean:
        results.append(model.mean_ if whiten else None)
    if return_n_iter:
        results.append(model.n_iter_)
    return results
