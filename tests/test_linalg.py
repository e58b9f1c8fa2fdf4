"""The factorisations against SciPy's, at sizes that are cut into parts and sizes that are not."""

import numpy as np
import pytest
import scipy.linalg

import fastica_ext as fx
from fastica_ext._base import linalg
from fastica_ext.metrics import amari_distance

SIZES = [3, 20, 300]


def with_condition(k, condition):
    rng = np.random.default_rng(k)
    U, V = (np.linalg.qr(rng.standard_normal((k, k)))[0] for _ in "UV")
    return np.geomspace(1, 1 / condition, k)[:, None] * U @ (np.eye(k) + 0.2 * V)


@pytest.mark.parametrize("k", SIZES)
@pytest.mark.parametrize("condition", [3, 1e4, 1e6, 1e12])
def test_orthonormal_is_the_polar_factor(k, condition):
    W = with_condition(k, condition)
    Q = linalg.orthonormal(W, threads=2)
    assert np.abs(Q @ Q.T - np.eye(k)).max() < 1e-9
    assert np.abs(Q - scipy.linalg.polar(W)[0]).max() < 1e-3


@pytest.mark.parametrize("k", SIZES)
@pytest.mark.parametrize("dependence", [1, 1e-5])
def test_orthonormal_in_turn_is_gram_schmidt_from_the_longest_row(k, dependence):
    W = with_condition(k, 100)[::-1].copy()
    W[0] = 0.5 * W[1] + dependence * W[0]
    order = np.argsort(-np.linalg.norm(W, axis=1))
    Q, R = np.linalg.qr(W[order].T)
    expected = (Q * np.sign(R.diagonal())).T
    np.testing.assert_allclose(linalg.orthonormal_in_turn(W)[order], expected, atol=1e-7)


@pytest.mark.parametrize("k", SIZES)
def test_cayley_and_product_give_the_same_bits_on_any_threads(k):
    A, W = np.random.default_rng(k).standard_normal((2, k, k))
    step, eye = (A - A.T) / k, np.eye(k)
    expected = np.linalg.solve(eye - step / 2, (eye + step / 2) @ W)
    np.testing.assert_allclose(linalg.cayley(step, W), expected, atol=1e-12)
    np.testing.assert_allclose(linalg.product(A, W), A @ W, atol=1e-11)
    assert np.array_equal(linalg.cayley(step, W, 3), linalg.cayley(step, W, 1))
    assert np.array_equal(linalg.product(A, W, 3), linalg.product(A, W, 1))


@pytest.mark.parametrize(("k", "count"), [(3, 3), (40, 2), (40, 30)])
def test_leading_eigenpairs_and_whitener(k, count):
    W = with_condition(k, 30)
    S = W @ W.T
    spectrum = np.linalg.eigvalsh(S)
    values, vectors = linalg.leading_eigh(S, count)
    np.testing.assert_allclose(values, spectrum[::-1][:count])
    np.testing.assert_allclose(S @ vectors, vectors * values, atol=1e-12)
    K = linalg.whitener(S, least=0.99 * spectrum[0])
    np.testing.assert_allclose(K @ S @ K.T, np.eye(k), atol=1e-10)
    assert linalg.whitener(S, least=1.01 * spectrum[0]) is None


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
def test_hundreds_of_components_are_found_with_the_same_bits_on_any_threads():
    rng, k = np.random.default_rng(0), 264
    A = np.eye(k) + rng.standard_normal((k, k)) / (2 * k**0.5)
    X = (rng.standard_normal((14_000, k)) ** 3 @ A.T).astype("f4")
    one, three = (fx.ica(X, method="fastica", clean=False, n_threads=count) for count in (1, 3))
    assert np.array_equal(one.unmixing, three.unmixing)
    assert amari_distance(one.unmixing, A) < 0.02
