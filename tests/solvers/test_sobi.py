"""SOBI against known resonators, and against the paper's algorithm in plain NumPy."""

import itertools

import numpy as np
import pytest
from scipy.signal import lfilter

import fastica_ext as fx


def resonators(frequencies, n=30_000, seed=0, radius=0.97):
    rng = np.random.default_rng(seed)
    poles = [[1, -2 * radius * np.cos(2 * np.pi * f), radius**2] for f in frequencies]
    S = np.transpose([lfilter([1], a, rng.standard_normal(n)) for a in poles])
    S /= S.std(axis=0)
    return S @ rng.standard_normal((len(poles),) * 2), S


def match(Y, S):
    k = S.shape[1]
    return np.abs(np.corrcoef(Y.T, S.T)[:-k, -k:]).max(axis=0).min()


def plain_sobi(X, lags, keep):
    """Whiten, and sweep Jacobi rotations over the lagged covariances of unbroken stretches."""
    X = X - X[keep].mean(axis=0)
    d, E = np.linalg.eigh(X[keep].T @ X[keep] / keep.sum())
    W = (E / np.sqrt(d)).T
    Z, C = X @ W.T, []
    for lag in lags:
        t = np.flatnonzero(np.lib.stride_tricks.sliding_window_view(keep, lag + 1).all(axis=1))
        C.append((Z[t].T @ Z[t + lag] + Z[t + lag].T @ Z[t]) / (2 * len(t)))
    C = np.array(C)
    for _, (i, j) in itertools.product(range(12), itertools.combinations(range(len(W)), 2)):
        g = np.array([C[:, i, i] - C[:, j, j], 2 * C[:, i, j]])
        (a, b), (_, c) = g @ g.T
        angle, R = np.arctan2(2 * b, a - c) / 4, np.eye(len(W))
        R[[i, i, j, j], [i, j, i, j]] = np.cos(angle), np.sin(angle), -np.sin(angle), np.cos(angle)
        C, W = R @ C @ R.T, R @ W
    return W


@pytest.mark.parametrize("seed", range(4))
def test_ten_gaussian_resonators(seed):
    X, S = resonators(np.linspace(0.02, 0.3, 10), seed=seed)
    fit = fx.ica(X, method="sobi", random_state=seed)
    assert (fit.method, fit.converged) == ("sobi", True)
    assert match(fit.transform(X), S) >= 0.995


@pytest.mark.parametrize(("lags", "gaps"), [(6, 0), ([1, 7, 40], 0), ([40, 2, 9], 30)])
def test_it_is_the_papers_algorithm_for_any_chunking(lags, gaps, tmp_path):
    da = pytest.importorskip("dask.array")
    X, _ = resonators([0.03, 0.08, 0.2, 0.31], n=20_000)
    keep = np.ones(len(X), bool)
    for start in np.random.default_rng(0).integers(len(X), size=gaps):
        keep[start : start + 1 + start % 7] = False
    W = plain_sobi(X, range(1, 7) if lags == 6 else lags, keep)
    X[~keep] = np.nan
    np.save(tmp_path / "X.npy", X)
    options = {"method": "sobi", "lags": lags, "mask": keep, "tol": 1e-10}
    fit = fx.ica(X, **options)
    assert np.allclose(np.sort(np.abs(W @ fit.mixing)), [0, 0, 0, 1], atol=1e-7)
    chunks = ((1, 3, 30, 5, 4961, 15_000), (4,))
    for stored in (tmp_path / "X.npy", da.from_array(X, chunks)):
        assert np.allclose(fx.ica(stored, max_memory=1 << 20, **options).unmixing, fit.unmixing)


def test_many_channels_in_float32_on_any_threads():
    X, S = resonators(np.linspace(0.01, 0.49, 40), n=20_000, radius=0.99)
    one, two = (fx.ica(X, method="sobi", n_threads=count) for count in (1, 2))
    assert np.array_equal(one.unmixing, two.unmixing)
    assert match(one.transform(X), S) > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_it_warns_of_spectra_that_are_alike(seed):
    X, _ = resonators([0.05, 0.2, 0.2, 0.35], seed=seed)
    with pytest.warns(fx.IcaWarning, match="2 of 4 components have spectra too alike"):
        fx.ica(X, method="sobi")
    with pytest.warns(fx.IcaWarning, match="spectra too alike"):
        fx.ica(np.random.default_rng(seed).laplace(size=(5000, 2 + 4 * seed)), method="sobi")


@pytest.mark.filterwarnings("ignore::fastica_ext.ConvergenceWarning")
def test_the_gaussian_warning_points_to_it_only_for_coloured_sources():
    X, _ = resonators([0.1, 0.2, 0.3], n=10_000, radius=0.8)
    with pytest.warns(fx.IcaWarning, match="Gaussian.*sobi"):
        fx.ica(X)
    with pytest.warns(fx.IcaWarning, match="Gaussian.*as well$"):
        fx.ica(np.random.default_rng(0).permutation(X))


def test_the_estimator_and_stability():
    X, S = resonators([0.03, 0.1, 0.2])
    assert match(fx.ICA(method="sobi", lags=5).fit_transform(X), S) > 0.999
    assert fx.stability(X, 4, method="sobi").index.min() > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 0}, "lags is"),
        ({"lags": [1.5]}, "lags is"),
        ({"lags": []}, "lags is"),
        ({"lags": 10**6}, "limit"),
        ({"lags": [1, 2000]}, "lag of 2,000"),
        ({"mask": np.arange(1000) % 2 == 0}, "lag of 1;"),
        ({"contrast": "cube"}, "contrast"),
        ({"lags": 3, "method": "fastica"}, "only for method='sobi'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fx.ica(resonators([0.1, 0.2], 1000)[0], **{"method": "sobi"} | options)
