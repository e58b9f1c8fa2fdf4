"""Tables with many features, sparse tables, and the number of components above the noise."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import FastICA

import fastica_ext as fx
from fastica_ext._base.krylov import block_lanczos

pytestmark = pytest.mark.filterwarnings("ignore:.*(too few|Gaussian)")
SHAPES = [(300, 700), (1500, 600), (250, 4200)]


def table(n, p, k=5, noise=0.5, seed=0):
    rng = np.random.default_rng([seed, n, p])
    S = rng.laplace(size=(n, k))
    return S @ rng.standard_normal((k, p)) + noise * rng.standard_normal((n, p)) + 3, S


def match(Y, S):
    k = S.shape[1]
    return np.abs(np.corrcoef(Y.T, S.T)[:-k, -k:]).max(axis=0).min()


def test_lanczos_agrees_with_lapack_across_restarts():
    rng = np.random.default_rng(0)
    A = np.cov(rng.standard_normal((150, 400)))
    steps = block_lanczos(lambda V: A @ V, rng.standard_normal((150, 6)))
    ritz = next(ritz for ritz in steps if ritz.residuals[:3].max() < 1e-10)
    d, E = np.linalg.eigh(A)
    assert np.allclose(ritz.values[:3], d[:-4:-1])
    assert np.allclose(np.abs(E[:, :-4:-1].T @ ritz.images[:, :3]), np.diag(d[:-4:-1]))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_wide_fit_is_one_of_the_principal_components(shape, tmp_path):
    X, S = table(*shape)
    fit = fx.ica(X, 5)
    Y, (U, d, Vt) = fit.transform(X), np.linalg.svd(X - X.mean(0), full_matrices=False)
    assert match(Y, S) > 0.9
    assert np.allclose(Y.T @ Y / len(Y), np.eye(5))
    assert np.allclose(fit.unmixing @ fit.mixing, np.eye(5))
    assert fit.explained_variance_ratio.sum() == pytest.approx(d[:5] @ d[:5] / (d @ d), rel=1e-5)
    assert (fit.mixing.max(axis=0) > -fit.mixing.min(axis=0)).all()
    assert np.allclose(fit.inverse_transform(Y), U[:, :5] * d[:5] @ Vt[:5] + X.mean(0), atol=1e-2)
    assert np.allclose(fit.remove(X, [1, 3]), X - Y[:, [1, 3]] @ fit.mixing[:, [1, 3]].T)
    assert np.array_equal(fit.remove(X, []), X)
    fit.save(tmp_path / "fit.npz")
    assert np.array_equal(fx.load(tmp_path / "fit.npz").transform(X), Y)
    assert np.allclose(fx.center(X), X - X.mean(0))


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_every_store_gives_the_same_fit(shape, tmp_path):
    da = pytest.importorskip("dask.array")
    X, _ = table(*shape)
    mask = np.arange(len(X)) % 7 > 0
    X[~mask] = np.nan
    expected = fx.ica(X[mask], 5).transform(X[mask])
    np.save(tmp_path / "X.npy", X)
    stores = np.asfortranarray(X), tmp_path / "X.npy", da.from_array(X, 200), sparse.coo_array(X)
    for store in stores:
        fit = fx.ica(store, 5, mask=mask, max_memory=1 << 20)
        assert fit.left_out.masked == np.count_nonzero(~mask)
        assert np.allclose(np.asarray(fit.transform(store))[mask], expected, atol=2e-3)


def test_threads_change_no_bit():
    X, _ = table(1500, 1600)
    assert np.array_equal(*(fx.ica(X, 5, n_threads=count).unmixing for count in (1, 3)))


def test_coordinates_past_the_budget_are_made_anew_in_each_pass():
    X, S = table(4000, 520, k=12)
    assert match(fx.ica(X, 12, max_memory=1 << 20).transform(X), S) > 0.98


@pytest.mark.parametrize("size", [1e3, 1e30])
def test_glitches_silence_and_flat_features_take_no_direction(size):
    X, S = table(1200, 600)
    rng, good = np.random.default_rng(0), np.ones(1200, bool)
    X[5:1000:120] = size * rng.standard_normal((9, 600))
    X[1000:], X[:, 7] = 0, 2
    good[5:1000:120] = good[1000:] = False
    fit = fx.ica(X, 5)
    assert match(fit.transform(X[good]), S[good]) > 0.98
    assert (fit.n_samples, fit.left_out.flat_channels) == (good.sum(), (7,))
    assert np.allclose(fit.mean, X[good].mean(axis=0))


@pytest.mark.parametrize("value", [3e3, -9999, 1e12, 1e300])
@pytest.mark.parametrize("cells", [([5], [7]), ([5, 50, 90], [1, 7, 99]), ([5, 50, 90], [7, 7, 7])])
def test_wild_values_take_no_direction(cells, value):
    X, S = table(300, 700)
    spoiled = X.copy()
    spoiled[cells] = value
    fit = fx.ica(spoiled, 5)
    assert match(fit.transform(X), S) > 0.95
    assert fit.left_out.glitches == len(cells[0])


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_units(shape):
    X, S = table(*shape)
    for changed in (X * 1e-200, X * 1e200, X + 1e9, (X * 1e-20).astype("f"), (X * 99).astype("h")):
        assert match(fx.ica(changed, 5).transform(changed), S) > 0.95
    X[:, 0] = 1e5 * np.random.default_rng(0).uniform(size=len(X))
    assert match(fx.ica(X, 6).transform(X), S) > 0.95


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize("shape", SHAPES[:2])
def test_empty_directions_give_no_components(shape, dtype):
    X = table(*shape, noise=0)[0].astype(dtype)
    with pytest.warns(fx.IcaWarning, match="hold only 5"):
        assert fx.ica(X, 8).n_components == 5
    assert fx.ica(X, "auto").n_components == 5


@pytest.mark.parametrize("shape", SHAPES)
def test_whiten_and_the_drop_in_find_the_exact_directions(shape):
    X, _ = table(*shape)
    d = np.linalg.svd(X - X.mean(0), compute_uv=False)
    Z, whitening = fx.whiten(X, 8)  # three of them in the noise, with hardly a gap
    assert np.allclose(Z.T @ Z / len(X), np.eye(8))
    assert np.allclose(np.linalg.norm(whitening.inverse, axis=0), d[:8] / np.sqrt(len(X)))
    share = d[:60] @ d[:60] / (d @ d)
    assert fx.whiten(X, share - 1e-7)[0].shape[1] == 60
    ours, theirs = (kind(5, random_state=0).fit(X) for kind in (fx.FastICA, FastICA))
    assert ours.n_iter_ == theirs.n_iter_
    assert np.allclose(ours.transform(X), theirs.transform(X), atol=1e-6)


@pytest.mark.parametrize("p", [40, 5000])
def test_a_sparse_table_is_never_dense(p):
    rng, n = np.random.default_rng(0), 20_000_000 // max(p, 500)
    S = sparse.random(n, 4, 0.2, random_state=rng)
    X = (S @ sparse.random(4, p, min(40 / p, 0.6), random_state=rng)).tocsc()
    X += 0.01 * sparse.random(n, p, 0.002, random_state=rng)
    tracemalloc.start()
    Y = fx.ICA(4).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert match(Y, S.toarray()) > 0.99
    assert peak < 30e6


@pytest.mark.parametrize(
    ("n", "p", "k"),
    [(5000, 8, 3), (5000, 8, 6), (3000, 16, 12), (2000, 100, 10), (200, 900, 7), (1100, 1200, 60)],
)
def test_auto_counts_the_sources(n, p, k):
    for seed in range(1 if p > 1000 else 5):
        assert fx.whiten(table(n, p, k, 0.2, seed)[0], "auto")[0].shape[1] == k


@pytest.mark.parametrize("p", [2, 3, 5, 8])
def test_auto_keeps_all_of_a_few_channels_without_noise(p):
    for seed in range(5):
        assert fx.ica(table(5000, p, p, 0, seed)[0], "auto").n_components == p


def test_refusals():
    X, _ = table(100, 600)
    X[50, 300] = np.nan
    for bad, count, message in [
        (X, None, r"X\.T.*n_components"),
        (X, 5, "NaN at sample 50, channel 300"),
        (sparse.csr_array(X), 5, "NaN at sample 50, channel 300"),
        (X, "mle", "'auto'"),
        (np.ones((10, 50)), 2, "no signal"),
        (np.broadcast_to(0.0, (6000, 6000)), 5000, "at most 4,096"),
    ]:
        with pytest.raises(ValueError, match=message):
            fx.ica(bad, count)
