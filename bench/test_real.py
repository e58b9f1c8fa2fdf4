"""Real data: default call against default call, and against Picard at one tolerance."""

import numpy as np
import pytest
from harness import SMALL, at_best_threads, gradient_of
from picard import picard
from real_data import REAL
from sklearn.decomposition import FastICA

import fastica_ext as fx

NAMES = list(REAL)[: 6 if SMALL else None]
PICARD_TOL = 1e-6


def load(data, name):
    read, k = REAL[name]
    X = read(data)
    if SMALL:
        X, k = X[:2000], 5
    return X, k, f"{name}, {len(X):,} × {X.shape[1]}" + (f" to {k}" if k else "")


def objective(Y):
    """Σ (E[log cosh y] − E[log cosh ν])², which FastICA maximises; ν is Gaussian."""
    Y = (Y - Y.mean(0, dtype=float)) / Y.std(0, dtype=float)
    return float((((np.logaddexp(Y, -Y) - np.log(2)).mean(0) - 0.374567207) ** 2).sum())


def scikit_learn(X, k):
    return FastICA(k, whiten_solver="eigh" if len(X) > X.shape[1] else "svd", random_state=0).fit(X)


@pytest.mark.parametrize("name", NAMES)
def test_default_call(compare, data, name):
    X, k, case = load(data, name)
    fit = compare(
        "Real data", case, lambda: fx.ica(X, k), "scikit-learn", lambda: scikit_learn(X, k),
        objective=lambda fit: objective(fit.transform(X)),
    )  # fmt: skip
    assert fit.converged


@pytest.mark.parametrize("name", NAMES)
def test_drop_in(compare, data, name):
    X, k, case = load(data, name)
    fit = compare(
        "Real data, the drop-in FastICA", case, lambda: fx.FastICA(k, random_state=0).fit(X),
        "scikit-learn", lambda: scikit_learn(X, k),
    )  # fmt: skip
    assert np.isfinite(fit.components_).all()


@pytest.mark.parametrize(
    "name", [name for name in NAMES if not name.endswith(("16 patches", "384"))]
)
def test_against_picard(compare, data, name):
    X, k, case = load(data, name)

    def theirs():
        K, W, _ = picard(X.T.astype(float), n_components=k, tol=PICARD_TOL, random_state=0)
        return W @ K

    def gradient(unmixing):
        return gradient_of(X, unmixing)

    unmixing = compare(
        "Real data, to a gradient of 1e-6", case,
        lambda: fx.ica(X, k, method="fastica", tol=PICARD_TOL, clean=False).unmixing,
        "Picard", theirs, gradients=(gradient, gradient), threads=[2],
    )  # fmt: skip
    assert gradient(unmixing) < 2 * PICARD_TOL
