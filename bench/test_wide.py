"""Wide and sparse tables, and many restarts."""

import numpy as np
import pytest
from harness import SMALL
from scipy import sparse
from sklearn.decomposition import PCA, FastICA

import fastica_ext as fx

TITLE, K = "Wide tables", 5 if SMALL else 25


def table(n, p):
    """Laplace sources in noise, among 100 weaker ones whose sizes fall off as real spectra do."""
    n, p = (n // 10, p // 10) if SMALL else (n, p)
    rng = np.random.default_rng([n, p])
    S = rng.laplace(size=(n, K + 100)) * np.r_[np.ones(K), 0.5 / np.sqrt(np.arange(1, 101))]
    return S @ rng.standard_normal((K + 100, p)) + rng.standard_normal((n, p))


def reduced_first(X, solver="randomized"):
    return FastICA(random_state=0).fit(PCA(K, svd_solver=solver, random_state=0).fit_transform(X))


@pytest.mark.parametrize("ours", [fx.ICA, fx.FastICA])
def test_against_the_whole_decomposition(compare, ours):
    X = table(5000, 2500)
    model = compare(
        TITLE, f"5,000 × 2,500 to 25, {ours.__name__}", lambda: ours(K, random_state=0).fit(X),
        "scikit-learn, eigh", lambda: FastICA(K, whiten_solver="eigh", random_state=0).fit(X),
    )  # fmt: skip
    assert len(model.components_) == K


@pytest.mark.parametrize("shape", [(5000, 2500), (900, 15_000), (3000, 1000), (3000, 10_000)])
def test_against_randomized_pca(compare, shape):
    X = table(*shape)
    fit = compare(
        TITLE, "{:,} × {:,} to 25".format(*shape), lambda: fx.ica(X, K),
        "randomized PCA and FastICA", lambda: reduced_first(X),
    )  # fmt: skip
    assert fit.converged


def test_sparse(compare):
    (n, p), rng = (2000, 600) if SMALL else (20_000, 10_000), np.random.default_rng(0)
    X = sparse.random(n, K, 0.05, random_state=rng) @ sparse.random(K, p, 0.01, random_state=rng)
    X = (X + 0.1 * sparse.random(n, p, 0.01, random_state=rng)).tocsr()
    fit = compare(
        TITLE, "20,000 × 10,000 to 25, sparse", lambda: fx.ica(X, K),
        "ARPACK PCA and FastICA", lambda: reduced_first(X, "arpack"),
    )  # fmt: skip
    assert fit.converged


def test_restarts(compare, data):
    X, runs = np.load(data / "tables/staph_expression.npy"), 2 if SMALL else 20
    result = compare(
        TITLE, "stability, 20 runs of 54 on the S. aureus table",
        lambda: fx.stability(X, runs, n_components=54, resample=False, clean=False),
        "scikit-learn's fits alone",
        lambda: [FastICA(54, whiten_solver="eigh", random_state=s).fit(X) for s in range(runs)],
        threads=(1,),
    )  # fmt: skip
    assert result.fit.converged
