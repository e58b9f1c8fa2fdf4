import dirty_cases
import numpy as np
import pytest

import fastica_ext as fx


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    return rng.laplace(size=(5000, 5)) @ rng.standard_normal((5, 5)) + [1, -2, 30, 0, 4]


def eigen(X):
    d, E = np.linalg.eigh(np.cov(X.T, bias=True))
    return d[::-1], E[:, ::-1]


def test_center(X):
    assert np.allclose(fx.center(X), X - X.mean(0))
    assert fx.center(X.astype("f4")).dtype == np.float32
    assert fx.center([[1, 2], [3, 6]]).tolist() == [[-1, -2], [1, 2]]


@pytest.mark.parametrize("n_components", [None, 2])
def test_pca_is_the_eigendecomposition(X, n_components):
    d, E = eigen(X)
    expected = (E * np.sign(E[0]) / np.sqrt(d)).T[:n_components]
    Z, whitening = fx.whiten(X, n_components)
    assert np.allclose(whitening.matrix, expected)
    assert np.allclose(Z, (X - X.mean(0)) @ expected.T)
    assert np.allclose(whitening.inverse, np.linalg.pinv(expected))


def test_zca(X):
    d, E = eigen(X)
    Z, whitening = fx.whiten(X, kind="zca")
    assert np.allclose(whitening.matrix, E / np.sqrt(d) @ E.T)
    assert np.allclose(Z @ whitening.inverse.T + whitening.mean, X)


def test_a_share_of_the_variance(X):
    shares = np.cumsum(eigen(X)[0]) / X.var(0).sum()
    for count in (1, 2, 3):
        assert fx.whiten(X, shares[count - 1] - 1e-6)[0].shape[1] == count
        assert fx.ica(X, shares[count - 1] + 1e-6, tol=1e-3).n_components == count + 1


@pytest.mark.parametrize("name", ["average_reference_f32", "volts_and_tesla_f32", "zero_channel"])
def test_output_is_white_and_has_no_empty_direction(name):
    X, S, *_ = dirty_cases.build(name)
    assert np.allclose(np.cov(fx.whiten(X)[0].T, bias=True), np.eye(S.shape[1]), atol=1e-5)


@pytest.mark.parametrize("n_components", [0, -1, 1.5, True, "all"])
def test_bad_n_components(X, n_components):
    with pytest.raises(ValueError, match="n_components"):
        fx.whiten(X, n_components)
