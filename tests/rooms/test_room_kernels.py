import itertools

import numpy as np
import pytest
import scipy.linalg

from fastica_ext import _kernels
from fastica_ext._room_kernels import Bins, assign, invert, sum_nearby

pytestmark = pytest.mark.kernels


@pytest.fixture(params=_kernels.architectures())
def build(request):
    before = _kernels.architecture()
    _kernels.use_architecture(request.param)
    yield
    _kernels.use_architecture(before)


def gaussian(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def filled(Z, threads=2):
    bins = Bins(*Z.shape, threads)
    bins.values[:, 0::2], bins.values[:, 1::2] = Z.real, Z.imag
    return bins


def adjoint(A):
    return A.conj().swapaxes(-1, -2)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 6, 7, 8, 11, 16])
def test_passes_match_numpy(build, k):
    rng = np.random.default_rng(k)
    Z, W = gaussian(rng, 7, k, 128), gaussian(rng, 7, k, k)
    bins = filled(Z)
    np.testing.assert_allclose(bins.covariance(), Z @ adjoint(Z) / 128, atol=1e-5)
    power = np.add.reduceat(abs(W @ Z) ** 2, [0, 3, 6])
    np.testing.assert_allclose(bins.power(W, 3), power, rtol=1e-4, atol=1e-5)

    K = gaussian(rng, 7, (k + 1) // 2, k)
    bins.transform(K)
    np.testing.assert_allclose(bins.covariance(), K @ Z @ adjoint(K @ Z) / 128, atol=1e-4)


@pytest.mark.parametrize("k", [2, 3, 5, 8])
def test_update_matches_a_generalized_eigensolver(build, k):
    rng = np.random.default_rng(k)
    Z, W = gaussian(rng, 5, k, 64), gaussian(rng, 5, k, k)
    weights = rng.uniform(0.1, 3, (3, k, 64)).astype(np.float32) ** 3
    expected = W.copy()
    for f, w in enumerate(expected):
        V = [Z[f] * weight @ adjoint(Z[f]) for weight in weights[f // 2]]
        for i, j in itertools.combinations(range(k), 2):
            A = np.linalg.inv(w)[:, [i, j]]
            Pi, Pj = np.linalg.solve(V[i], A), np.linalg.solve(V[j], A)
            smaller, larger = scipy.linalg.eigh(adjoint(A) @ Pi, adjoint(A) @ Pj)[1].T
            w[i], w[j] = (Pi @ larger).conj(), (Pj @ smaller).conj()
    expected /= np.linalg.norm(expected, axis=2, keepdims=True)

    filled(Z).update(W, weights, 2)
    np.testing.assert_allclose(abs((W * expected.conj()).sum(axis=2)), 1, atol=1e-5)


@pytest.mark.parametrize("spectra", ["silent", "copied"])
@pytest.mark.parametrize("start", [np.eye(3), np.ones((3, 3)), np.zeros((3, 3))])
def test_degenerate_bins_stay_finite(spectra, start):
    rng = np.random.default_rng(0)
    Z = np.repeat(gaussian(rng, 2, 1, 64), 3, axis=1) * (spectra == "copied")
    W = np.tile(start.astype(complex), (2, 1, 1))
    for _ in range(5):
        filled(Z).update(W, rng.uniform(1, 1e4, (2, 3, 64)).astype(np.float32), 1)
    assert np.isfinite(W).all() and np.isfinite(invert(W)).all()


@pytest.mark.parametrize("k", [1, 2, 5, 8])
def test_invert(k):
    W = gaussian(np.random.default_rng(k), 9, k, k)
    np.testing.assert_allclose(
        invert(W).swapaxes(1, 2) @ W, np.tile(np.eye(k), (9, 1, 1)), atol=1e-8
    )


@pytest.mark.parametrize("reach", [0, 1, 4, 30])
def test_sum_nearby_forgets_a_loud_entry(reach):
    values = np.random.default_rng(0).random((20, 2, 3), np.float32)
    values[2] *= 1e7
    expected = [values[max(b - reach, 0) : b + reach + 1].sum(axis=0) for b in range(20)]
    np.testing.assert_allclose(sum_nearby(values, reach), expected, rtol=1e-5)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 6, 7, 8, 11, 16])
def test_assign_matches_scipy(k):
    from scipy.optimize import linear_sum_assignment

    scores = np.random.default_rng(k).standard_normal((30, k, k), np.float32)
    expected = [linear_sum_assignment(bin_scores.T, maximize=True)[1] for bin_scores in scores]
    np.testing.assert_array_equal(assign(scores), expected)
    np.testing.assert_array_equal(assign(0 * scores)[0], np.arange(k))
    assert sorted(assign(np.nan * scores)[0]) == list(range(k))


@pytest.mark.parametrize(
    "call",
    [
        lambda: Bins(4, 17, 64, 1),
        lambda: Bins(4, 2, 65, 1),
        lambda: Bins(4, 2, 64, 1).power(np.ones((3, 2, 2), complex), 1),
        lambda: Bins(4, 2, 64, 1).transform(np.ones((4, 3, 2), complex)),
        lambda: Bins(4, 2, 64, 1).update(np.ones((4, 2, 2), complex), np.ones((1, 2, 64), "f"), 3),
        lambda: invert(np.ones((1, 17, 17), complex)),
        lambda: assign(np.ones((1, 17, 17), "f")),
    ],
)
def test_mismatched_shapes_are_refused(call):
    with pytest.raises(ValueError, match="do not match"):
        call()
