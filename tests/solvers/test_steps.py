"""The solvers' steps against their papers' formulas in plain NumPy."""

import numpy as np
import pytest

import fastica_ext as fx
from fastica_ext.metrics import amari_distance

PHI = {
    "logcosh": lambda a: -np.tanh(a),
    "bimodal": lambda a: -a + np.tanh(a),
    "cube": lambda a: -(a**3),
    "student": lambda a: -6 * a / (a**2 + 5),
    "exp": lambda a: -a * np.exp(-(a**2) / 2),
}
SLOPE = {
    "logcosh": lambda a: 1 - np.tanh(a) ** 2,
    "cube": lambda a: 3 * a**2,
    "exp": lambda a: (1 - a**2) * np.exp(-(a**2) / 2),
}
PRIORS = ["logcosh", "bimodal", "cube", "student"]

pytestmark = pytest.mark.filterwarnings("ignore:the .* contrast is for sources")


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(0)
    S = np.hstack([rng.laplace(size=(15_000, 2)), rng.uniform(-2, 2, (15_000, 2))])
    A = rng.standard_normal((4, 4))
    X = S @ A.T
    return X, A, fx.whiten(X)[0], np.linalg.qr(rng.standard_normal((4, 4)))[0]


def steps(X, **options):
    seen = []
    fit = fx.ica(X, tol=0, callback=seen.append, **options)
    assert not fit.converged
    return fit, seen


@pytest.mark.parametrize("name", SLOPE)
def test_symmetric_fastica(problem, name):
    X, _, Z, W = problem
    fit, seen = steps(X, contrast=name, max_iter=12, w_init=W)
    assert len(seen) == fit.n_iter == 12
    for actual in seen:
        Y = Z @ W.T
        U, _, Vt = np.linalg.svd(-PHI[name](Y).T @ Z / len(Z) - SLOPE[name](Y).mean(0)[:, None] * W)
        W = U @ Vt
        assert np.allclose(actual, W, atol=1e-10, rtol=0)


@pytest.mark.parametrize("name", SLOPE)
def test_deflation(problem, name):
    X, _, Z, start = problem
    fit, seen = steps(X, method="deflation", contrast=name, max_iter=7, w_init=start)
    W = start[:0]
    for w in start:
        for _ in range(7):
            w = -PHI[name](Z @ w) @ Z / len(Z) - SLOPE[name](Z @ w).mean() * w
            w = w - w @ W.T @ W
            w /= np.linalg.norm(w)
        W = np.vstack([W, w])
    assert fit.n_iter == 7
    assert np.allclose(seen[-1], W, atol=1e-10, rtol=0)


@pytest.mark.parametrize("as_callable", [False, True])
@pytest.mark.parametrize("name", PRIORS)
def test_natural_gradient_at_a_fixed_rate(problem, name, as_callable):
    X, _, Z, W = problem
    contrast = PHI[name] if as_callable else name
    options = {"contrast": contrast, "learning_rate": 0.05, "max_iter": 200, "w_init": W}
    fit, seen = steps(X, method="natural-gradient", **options)
    for _ in range(200):
        a = W @ Z.T
        W = W + 0.05 * (W + PHI[name](a) @ (W.T @ a).T / len(Z))
    assert np.allclose(seen[-1], W, atol=1e-9, rtol=0)
    assert amari_distance(fit.unmixing, np.linalg.inv(W @ fx.whiten(X)[1].matrix)) < 1e-9


@pytest.mark.parametrize("contrast", ["cube", "logcosh", None, PHI["cube"]])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_divergence_says_to_lower_the_rate(problem, contrast):
    with pytest.raises(ValueError, match=r"diverged.*lower it"):
        fx.ica(problem[0], method="natural-gradient", contrast=contrast, learning_rate=5)


@pytest.mark.parametrize("tol", [None, 1e-11])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", SLOPE)
def test_fastica_meets_its_tolerance_on_all_the_data(problem, name, dtype, tol):
    X = problem[0].astype(dtype)
    fit = fx.ica(X, contrast=name, tol=tol)
    Y = (X - fit.mean) @ fit.unmixing.T
    G = -PHI[name](Y).T @ Y / len(Y)
    G *= np.sign(SLOPE[name](Y).mean(0) - G.diagonal())[:, None]
    assert fit.converged
    assert np.abs(G - G.T).max() / 2 < (tol or 1e-6)


@pytest.mark.parametrize("condition", [1, 1e2, 1e4])
def test_convergence_is_truthful_however_alike_the_channels(condition):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        U, _, Vt = np.linalg.svd(rng.standard_normal((5, 5)))
        X = (rng.laplace(size=(40_000, 5)) @ (U * np.geomspace(1, condition, 5)) @ Vt).astype("f4")
        fit = fx.ica(X)
        Y = (X - fit.mean) @ fit.unmixing.T
        G = np.tanh(Y).T @ Y / len(Y)
        assert np.abs(G - G.T).max() / 2 < 1e-6


def test_the_natural_gradient_does_not_stall_at_the_rounding_error():
    rng = np.random.default_rng(0)
    X = (rng.laplace(size=(50_000, 32)) @ rng.standard_normal((32, 32))).astype("f4")
    for seed in range(3):
        assert fx.ica(X, method="natural-gradient", random_state=seed, max_iter=600).converged


def test_convergence_is_truthful_with_the_cube_of_very_heavy_tails():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        S = rng.laplace(size=(40_000, 4)) ** 3
        X = (S @ rng.standard_normal((4, 4))).astype("f4")
        fit = fx.ica(X, contrast="cube", clean=False, tol=1e-6)
        Y = (X - fit.mean) @ fit.unmixing.T
        G = (Y**3).T @ Y / len(Y)
        assert np.abs(G - G.T).max() / 2 < 1e-6


@pytest.mark.parametrize("method", ["infomax", "natural-gradient"])
@pytest.mark.parametrize("name", PRIORS)
def test_likelihood_methods_meet_their_tolerance(method, name):
    rng = np.random.default_rng(1)
    heavy = fx.contrasts.get(name).kurtosis > 0
    S = rng.laplace(size=(20_000, 3)) if heavy else rng.uniform(-1, 1, (20_000, 3))
    A = rng.standard_normal((3, 3))
    seen = []
    fit = fx.ica(S @ A.T, method=method, contrast=name, callback=seen.append)
    Y = fx.whiten(S @ A.T)[0] @ seen[-1].T
    assert np.abs(PHI[name](Y).T @ Y / len(Y) + np.eye(3)).max() < 1e-6
    assert amari_distance(fit.unmixing, A) < 0.03


@pytest.mark.parametrize("method", ["fastica", "deflation", "infomax", "natural-gradient"])
def test_defaults_separate_heavy_and_light_tails_together(problem, method):
    X, A, *_ = problem
    for seed in range(5):
        assert amari_distance(fx.ica(X, method=method, random_state=seed).unmixing, A) < 0.03


@pytest.mark.parametrize("method", ["fastica", "deflation", "infomax", "natural-gradient"])
def test_a_callable_gives_what_its_name_gives(method):
    rng = np.random.default_rng(2)
    X = rng.laplace(size=(20_000, 3)) @ rng.standard_normal((3, 3))
    named = fx.ica(X, method=method, contrast="logcosh")
    bare = fx.ica(X, method=method, contrast=lambda a: np.negative(np.tanh(a, out=a), out=a))
    assert np.allclose(bare.unmixing, named.unmixing, atol=1e-4)


@pytest.mark.parametrize("method", ["fastica", "infomax", "deflation"])
@pytest.mark.filterwarnings("ignore:.*(Gaussian noise|drifts)")  # it is not high-passed
def test_real_eeg_converges_from_ten_seeds(data, method):
    X = np.fromfile(data / "biosignals" / "eeglab_data.fdt", "<f4").reshape(-1, 32)
    assert all(fx.ica(X, method=method, random_state=seed).converged for seed in range(10))
