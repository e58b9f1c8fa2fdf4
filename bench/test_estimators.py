"""`FastICA` and `ICA` against scikit-learn's `FastICA`."""

import numpy as np
import pytest
from harness import gradient_of, mixture, more
from sklearn.decomposition import FastICA

import fastica_ext as fx

N = 1_000_000


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("k", [more(2), 8, more(19), more(32)])
def test_the_same_steps(compare, k, dtype):
    X, options = mixture(k, N, dtype), {"whiten_solver": "eigh", "random_state": 0}
    model = compare(
        "Synthetic data",
        f"{N:,} × {k}, {dtype}, the drop-in", lambda: fx.FastICA(**options).fit(X),
        "scikit-learn", lambda: FastICA(**options).fit(X),
        gradients=[lambda model: gradient_of(X, model.components_)] * 2,
    )  # fmt: skip
    assert model.n_iter_ < model.max_iter


@pytest.mark.more
@pytest.mark.parametrize("k", [4, 24])
def test_ica_with_its_sources(compare, k):
    X = mixture(k, N // 2)
    S = compare(
        "ICA.fit_transform", f"{N // 2:,} × {k}, float32", lambda: fx.ICA().fit_transform(X),
        "scikit-learn", lambda: FastICA(whiten_solver="eigh", random_state=0).fit_transform(X),
    )  # fmt: skip
    assert np.allclose(np.cov(S.T), np.eye(k), atol=1e-3)
