"""When a fit stops, and the pieces of L-BFGS that get it there, against plain NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from harness import objective
from scipy.linalg import expm
from sklearn.datasets import load_digits
from sklearn.decomposition import FastICA
from threadpoolctl import threadpool_limits

import fastica_ext as fx
from fastica_ext.preprocessing import Preprocessing, prepare
from fastica_ext.recordings import as_recording
from fastica_ext.solvers import Settings
from fastica_ext.solvers.driver import Driver
from fastica_ext.solvers.fastica import Rotation
from fastica_ext.solvers.hessian import DUE
from fastica_ext.solvers.lbfgs import MEMORY, Memory


def dependent(k, n, seed=0):
    """Sources that rise and fall in fours, as real ones do."""
    rng = np.random.default_rng(seed)
    loudness = np.exp(0.6 * rng.standard_normal((n, k // 4))).repeat(4, axis=1)
    return rng.standard_normal((n, k)) * loudness @ rng.standard_normal((k, k))


def gradient(fit, X):
    Y = fit.transform(X.astype(float))
    G = np.tanh(Y).T @ Y / len(Y)
    G *= np.sign((1 - np.tanh(Y) ** 2).mean(0) - G.diagonal())[:, None]
    return np.abs(G - G.T) / 2


@pytest.mark.filterwarnings("ignore:.*too few")
@pytest.mark.parametrize(("k", "n"), [(24, 3000), (72, 6000)])  # the second is packed, if it pays
def test_a_slow_fit_stops_at_the_noise_and_says_so(k, n):
    X = dependent(k, n).astype("f4")
    fit, exact = fx.ica(X, clean=False), fx.ica(X, tol=1e-6, clean=False)
    assert (fit.converged, fit.stopped_by, exact.stopped_by) == (True, "noise", "tol")
    assert "sampling noise" in repr(fit)
    assert 1e-6 < gradient(fit, X).max() < 1 / np.sqrt(n)
    assert np.sqrt(np.mean(gradient(fit, X) ** 2)) < 0.07 / np.sqrt(n)
    assert gradient(exact, X).max() < 1e-6
    assert objective(fit.transform(X)) > 0.995 * objective(exact.transform(X))
    assert fit.n_iter < exact.n_iter


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("k", [10, 20])
def test_both_kinds_of_tail_reach_the_optimum_of_scikit_learn(k):
    X, seeds = load_digits().data[:, 1:], range(6)  # the first pixel is constant
    ours = [fx.ica(X, k, method="fastica", random_state=seed).transform(X) for seed in seeds]
    with threadpool_limits(1):  # on a busy machine, BLAS's threads make it a hundred times slower
        theirs = [FastICA(k, random_state=seed).fit_transform(X) for seed in seeds]
    assert np.mean([*map(objective, ours)]) > 0.985 * np.mean([*map(objective, theirs)])


def test_a_quick_fit_goes_on_to_tol():
    rng = np.random.default_rng(0)
    X = rng.laplace(size=(50_000, 6)) @ rng.standard_normal((6, 6))
    assert fx.ica(X).stopped_by == "tol"
    with pytest.warns(fx.ConvergenceWarning):
        assert fx.ica(X, max_iter=2).stopped_by == "max_iter"


@pytest.mark.parametrize(("saddle", "steps"), [(False, 3), (True, 50)])
def test_a_small_gradient_by_a_saddle_is_no_answer(saddle, steps):
    sizes = 1e-4 * 0.99 ** np.arange(50)
    points = (SimpleNamespace(gradient_norm=size.item, by_a_saddle=saddle) for size in sizes)
    driver = Driver(1e-6, 50, noise=1e-3, few=6)
    assert driver(points)[1] is not saddle
    assert len(driver.history) == steps


def test_the_hessian_of_a_pair_is_the_second_derivative():
    prepared = prepare(as_recording(dependent(4, 20_000)), Preprocessing())
    problem = Settings().problem(prepared.white(0, in_float64=True))
    point = Rotation(problem, np.eye(4), True, None, DUE)
    turn = np.zeros((4, 4))
    turn[0, 2], turn[2, 0] = 1e-3, -1e-3
    losses = [Rotation(problem, expm(t * turn), True, point.signs()).loss() for t in (-1, 0, 1)]
    assert np.diff(losses, 2)[0] / 1e-6 == pytest.approx(2 * point.curvature.h[0, 2], rel=1e-3)


@pytest.mark.parametrize("count", [1, 4, MEMORY + 3])
def test_memory_gives_the_step_of_bfgs(count):
    rng, memory = np.random.default_rng(count), Memory(3)
    root, h, G = rng.standard_normal((9, 30)), rng.uniform(1, 2, 9), rng.standard_normal(9)
    pairs = [(s, root @ root.T @ s) for s in rng.standard_normal((count, 9))]
    for s, y in pairs:
        memory.add(s, y)
    H = np.diag(1 / h) * (s @ y) / (y @ (y / h))
    for s, y in pairs[-MEMORY:]:
        V = np.eye(9) - np.outer(s, y) / (s @ y)
        H = V @ H @ V.T + np.outer(s, s) / (s @ y)
    point = SimpleNamespace(gradient=lambda: G, precondition=lambda G: G / h)
    assert np.allclose(memory.newton_step(point), -H @ G)


@pytest.mark.parametrize("k", [4, 130])
def test_one_mixed_pair_among_any_number_is_a_saddle(k):
    S = np.random.default_rng(0).laplace(scale=0.5**0.5, size=(20_000, k))
    options = Preprocessing(clean=False, whiten=False)
    problem = Settings().problem(prepare(as_recording(S), options).white(1e-6))
    turned = np.eye(k)
    turned[:2, :2] = np.array([[1, 1], [-1, 1]]) / np.sqrt(2)
    points = [Rotation(problem, W, False, None, DUE) for W in (np.eye(k), turned)]
    for point in points:
        point.sums()
    assert [point.by_a_saddle for point in points] == [False, True]
