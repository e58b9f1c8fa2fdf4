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


@pytest.fixture(scope="module", params=NAMES)
def peer(request, data):
    """The input, and scikit-learn's default fit of it, timed once for both of our doors."""
    X, k, case = load(data, request.param)

    def fit():
        return FastICA(k, whiten_solver="eigh", random_state=0).fit(X)

    return X, k, case, {"peer": "scikit-learn", "theirs": fit, "timed": at_best_threads(fit)}


def test_default_call(compare, benchmark, peer):
    X, k, case, theirs = peer
    fit = compare(
        "Real data", case, lambda: fx.ica(X, k), **theirs,
        objective=lambda fit: objective(fit.transform(X)),
    )  # fmt: skip
    steps = theirs["timed"][2].n_iter_
    benchmark.extra_info["note"] = f"{fit.method}, {fit.n_iter} / {steps} steps"
    assert fit.converged


def test_drop_in(compare, peer):
    X, k, case, theirs = peer
    model = fx.FastICA(k, random_state=0)
    compare("Real data, the drop-in FastICA", case, lambda: model.fit(X), **theirs)
    assert np.isfinite(model.components_).all()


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
        "Picard", theirs, gradients=(gradient, gradient),
    )  # fmt: skip
    assert gradient(unmixing) < 2 * PICARD_TOL
