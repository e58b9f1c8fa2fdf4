import numpy as np
import pytest
import scipy.stats

from fastica_ext import metrics


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_kurtosis_equals_scipys_at_any_scale(scale):
    X = np.random.default_rng(0).laplace(3, size=(1000, 4))
    np.testing.assert_allclose(metrics.kurtosis(X * scale), scipy.stats.kurtosis(X))


def test_kurtosis_of_a_vector_of_integers_and_of_a_constant():
    assert metrics.kurtosis(np.array([-32768, 32767] * 5, np.int16)) == pytest.approx(-2)
    assert np.isnan(metrics.kurtosis(np.full((7, 2), [0.1, 0]))).all()


@pytest.mark.parametrize("seed", range(5))
def test_amari_distance_ignores_order_sign_and_scale(seed):
    rng = np.random.default_rng(seed)
    A, W = rng.standard_normal((6, 4)), rng.standard_normal((4, 6))
    shuffle = rng.permutation(np.diag(rng.standard_normal(4)))
    assert metrics.amari_distance(shuffle @ np.linalg.pinv(A), A) < 1e-13
    assert metrics.amari_distance(shuffle @ W, A) == pytest.approx(metrics.amari_distance(W, A))


@pytest.mark.parametrize(
    ("W", "expected"),
    [
        (np.eye(3) * 0.99 + 0.01, 0.01),
        (np.ones((3, 3)), 1),
        ([[1, 0], [1, 0]], 1),
        ([[1, 0.5], [0, 1]], 0.25),
        ([[2]], 0),
    ],
)
def test_amari_distance_of_known_matrices(W, expected):
    assert metrics.amari_distance(W, np.eye(len(W))) == pytest.approx(expected)


@pytest.mark.parametrize("sdr", [10, 60, 200])
def test_match_finds_order_sign_and_distortion(sdr):
    rng = np.random.default_rng(0)
    S = rng.laplace(size=(20_000, 3))
    noisy = S + rng.laplace(size=S.shape) * 10 ** (-sdr / 20)
    Y = noisy[:, [2, 0, 1]] * [5, -0.01, 1] + 2
    found = metrics.match(Y, S)
    assert found.estimate.tolist() == [1, 2, 0]
    assert found.sign.tolist() == [-1, 1, 1]
    np.testing.assert_allclose(found.sdr, sdr, atol=0.3)
    np.testing.assert_allclose(found.correlation, np.diag(np.corrcoef(S.T, noisy.T), 3))


def test_match_with_unequal_counts():
    S = np.random.default_rng(0).laplace(size=(500, 3))
    few, many = metrics.match(S[:, [2, 0]], S), metrics.match(S, S[:, [2, 0]])
    assert (few.source.tolist(), few.estimate.tolist()) == ([0, 2], [1, 0])
    assert (many.source.tolist(), many.estimate.tolist()) == ([0, 1], [2, 0])


def test_an_estimate_serves_one_source_and_silence_scores_nothing():
    S = np.random.default_rng(0).laplace(size=(500, 2))
    found = metrics.match(np.column_stack([S @ [1, 0.7], np.zeros(500)]), S)
    assert found.estimate.tolist() == [0, 1]
    assert (found.correlation[1], found.sdr[1]) == (0, -np.inf)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.match(np.eye(3), np.eye(4)), "one length"),
        (lambda: metrics.match(np.ones((2, 5000)), np.ones((2, 5000))), "transpose"),
        (lambda: metrics.kurtosis([]), "not empty"),
        (lambda: metrics.kurtosis([1, np.inf]), "infinite"),
        (lambda: metrics.kurtosis(np.ma.masked_equal([1, 2, 3], 2)), "masked"),
        (lambda: metrics.amari_distance(np.ones((2, 3)), np.ones((2, 3))), "must have"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
