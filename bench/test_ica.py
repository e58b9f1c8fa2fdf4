"""`ica` and `transform` on arrays, against scikit-learn, Picard and plain NumPy."""

import numpy as np
import pytest
import soundfile
from harness import SMALL, gradient_of, mixture, more
from picard import picard
from sklearn.decomposition import FastICA

import fastica_ext as fx

# channels, samples
SHAPES = [
    (3, 2_000),
    more(6, 30_000),
    (2, 2_000_000),
    more(3, 1_500_000),
    more(5, 1_000_000),
    (8, 2_000_000),
    more(16, 250_000),
    more(19, 400_000),
    (32, 125_000),
    more(32, 500_000),
    more(61, 300_000),
    (64, 300_000),
    more(128, 200_000),
    more(256, 120_000),
]
SEEDS = range(1 if SMALL else 4)


def scikit_learn(X, **options):
    return FastICA(whiten_solver="eigh", random_state=0, **options).fit(X)


def gradients(X):
    return lambda fit: gradient_of(X, fit.unmixing), lambda fit: gradient_of(X, fit.components_)


def against_scikit_learn(compare, title, case, X, n_threads=None):
    threads = {} if n_threads is None else {"threads": [n_threads]}
    fit = compare(
        title, case, lambda: fx.ica(X, n_threads=n_threads),
        "scikit-learn", lambda: scikit_learn(X),
        gradients=gradients(X), **threads,
    )  # fmt: skip
    assert fit.converged


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("k", "n"), SHAPES[: 9 if SMALL else None])
def test_default_fit(compare, k, n, dtype):
    against_scikit_learn(compare, "Synthetic data", f"{n:,} × {k}, {dtype}", mixture(k, n, dtype))


@pytest.mark.more
@pytest.mark.parametrize(("k", "n"), [(4, 1_000_000), (24, 300_000)])
@pytest.mark.parametrize("kind", ["int16", "Fortran order", "one thread"])
def test_other_inputs(compare, k, n, kind):
    X = mixture(k, n, "int16" if kind == "int16" else "float32", "F" if "order" in kind else "C")
    threads = 1 if kind == "one thread" else None
    against_scikit_learn(compare, "Other inputs", f"{n:,} × {k}, {kind}", X, threads)


@pytest.fixture
def five_sources(data):
    names = ("beet", "beet9", "beet92", "mike", "street")
    S = [soundfile.read(data / "five_sources" / f"{name}.wav", 190_000)[0] for name in names]
    return np.column_stack(S) @ np.random.default_rng(0).standard_normal((5, 5))


@pytest.fixture
def eeg(data):
    return np.fromfile(data / "biosignals" / "eeglab_data.fdt", "<f4").reshape(-1, 32).astype(float)


def test_real_audio(compare, five_sources):
    against_scikit_learn(compare, "Methods", "default, real audio, 190,000 × 5", five_sources)


@pytest.mark.parametrize(
    ("method", "k"), [more("fastica", 8), more("fastica", 32), ("deflation", 8)]
)
@pytest.mark.parametrize("n", [200_000, more(1_000_000)])
def test_thirty_iterations(compare, method, k, n):
    X, fixed = mixture(k, n), {"tol": 0, "max_iter": 30}
    algorithm = "parallel" if method == "fastica" else method
    fit = compare(
        "Methods", f"{method}, 30 fixed iterations, {n:,} × {k}",
        lambda: fx.ica(X, method=method, **fixed),
        "scikit-learn", lambda: scikit_learn(X, algorithm=algorithm, **fixed),
        gradients=gradients(X) if method == "fastica" else None,
    )  # fmt: skip
    assert fit.n_iter == 30


@pytest.mark.more
@pytest.mark.parametrize("method", ["deflation", "infomax", "natural-gradient", "nonstationary"])
def test_other_methods(compare, method):
    X = mixture(16, 250_000)
    fit = compare("Methods", f"{method}, 250,000 × 16", lambda: fx.ica(X, method=method))
    assert fit.converged


@pytest.mark.more
def test_fixed_rate(compare, five_sources):
    Z, steps = fx.whiten(five_sources)[0], 10 if SMALL else 10_000
    start, x = np.eye(5), np.ascontiguousarray(Z.T)

    def in_numpy():
        W = start
        for _ in range(steps):
            a = W @ x
            W = W + 0.01 * (W - np.tanh(a) @ a.T @ W / len(Z))
        return W

    options = {"learning_rate": 0.01, "tol": 0, "max_iter": steps, "w_init": start, "whiten": False}
    fit = compare(
        "Methods", "natural-gradient, 10,000 fixed steps, real audio",
        lambda: fx.ica(Z, method="natural-gradient", contrast="logcosh", **options),
        "NumPy", in_numpy,
    )  # fmt: skip
    assert fit.n_iter == steps


@pytest.mark.more
@pytest.mark.parametrize("method", ["fastica", "infomax"])
def test_real_eeg(compare, eeg, method):
    X, ortho = eeg[:, : 6 if SMALL else None], method == "fastica"

    def ours():
        return [
            fx.ica(X, method=method, contrast="logcosh", tol=1e-6, random_state=s).unmixing
            for s in SEEDS
        ]

    def theirs():
        options = {"ortho": ortho, "extended": ortho, "tol": 1e-6, "max_iter": 2000}
        return [W @ K for K, W, _ in (picard(X.T, random_state=s, **options) for s in SEEDS)]

    def worst(fits):
        return max(gradient_of(X, unmixing, likelihood=not ortho) for unmixing in fits)

    fits = compare(
        "Methods", f"{method}, real EEG, {len(SEEDS)} seeds", ours, "Picard", theirs,
        gradients=(worst, worst),
    )  # fmt: skip
    assert worst(fits) < 3e-6


@pytest.mark.more
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("k", "n"), [(3, 2_000), (2, 2_000_000), (19, 400_000), (256, 50_000)])
def test_transform(compare, k, n, dtype):
    X = mixture(k, n, dtype)
    fit = fx.ica(X[: 100 * k], tol=1e-2)
    mean, W = fit.mean.astype(dtype), fit.unmixing.astype(dtype)
    S = compare(
        "transform", f"{n:,} × {k}, {dtype}", lambda: fit.transform(X),
        "NumPy", lambda: (X - mean) @ W.T,
    )  # fmt: skip
    assert np.allclose(S[-100:], (X[-100:] - fit.mean) @ fit.unmixing.T, atol=1e-2)


@pytest.mark.parametrize(("k", "n"), [(3, 2_000), (6, 30_000), (8, 2_000_000), (64, 300_000)])
def test_cost_of_the_rules_on_clean_input(compare, k, n):
    X = mixture(k, n)
    fit = compare(
        "Screening, on clean input", f"{n:,} × {k}", lambda: fx.ica(X),
        "clean=False", lambda: fx.ica(X, clean=False), threads=[1],
    )  # fmt: skip
    assert fit.n_samples == len(X)
