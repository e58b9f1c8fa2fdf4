"""Real data: default call against default call, and against Picard at one tolerance."""

import itertools

import numpy as np
import pytest
from harness import SMALL, THREADS, at_best_threads, gradient_of, more, objective
from picard import picard
from real_data import REAL
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import load_digits
from sklearn.decomposition import FastICA

import fastica_ext as fx

NAMES = list(REAL)[: 5 if SMALL else None]
DTYPES = ["float32", "float64"]
LARGE = ("16 patches", "384", "768")  # for which a second thread always pays
CASES = [
    more((name, dtype)) if name.endswith(LARGE) and dtype == "float64" else (name, dtype)
    for name, dtype in itertools.product(NAMES, DTYPES)
]
SLOW_FOR_PICARD = ("patches", "100")  # minutes for each of its four settings
SMALLER = [name for name in NAMES if not name.endswith(LARGE)]
PICARD_TOL = 1e-4  # which float32 still reaches


def load(data, name, dtype):
    read, k = REAL[name]
    X = np.ascontiguousarray(read(data), dtype)
    if SMALL:
        X, k = X[:1000, :40], 5
    return X, k, f"{name}, {len(X):,} × {X.shape[1]}" + (f" to {k}" if k else "")


def scikit_learn(X, k, seed=0):
    return FastICA(k, whiten_solver="eigh", random_state=seed).fit(X)


@pytest.fixture(scope="module", params=CASES, ids=", ".join)
def peer(request, data):
    """The input, and scikit-learn's default fit of it, timed once for both of our entry points."""
    name, dtype = request.param
    X, k, case = load(data, name, dtype)

    def fit():
        return scikit_learn(X, k)

    timed = at_best_threads(fit, THREADS[-1:] if name.endswith(LARGE) else THREADS)
    return X, k, case, {"peer": "scikit-learn", "theirs": fit, "timed": timed}


def test_default_call(compare, benchmark, peer):
    X, k, case, theirs = peer
    fit = compare(
        f"Real data in {X.dtype}", case, lambda: fx.ica(X, k), **theirs,
        objective=lambda fit: objective(fit.transform(X)),
    )  # fmt: skip
    steps = theirs["timed"][2].n_iter_
    benchmark.extra_info["note"] = f"{fit.method}, {fit.n_iter} / {steps} steps"
    assert fit.converged


def test_drop_in(compare, peer):
    X, k, case, theirs = peer
    model = fx.FastICA(k, random_state=0)
    compare(f"Real data in {X.dtype}, the drop-in FastICA", case, lambda: model.fit(X), **theirs)
    assert np.isfinite(model.components_).all()


@pytest.mark.parametrize(
    "name", [more(name) if name.endswith(SLOW_FOR_PICARD) else name for name in SMALLER]
)
def test_against_picard(compare, data, name):
    X, k, case = load(data, name, "float32")

    def theirs(X=X):
        K, W, _ = picard(X.T, n_components=k, tol=PICARD_TOL, random_state=0)
        return W @ K

    def gradient(unmixing):
        return gradient_of(X, unmixing)

    runs = [at_best_threads(lambda same=same: theirs(same)) for same in (X, X.astype(float))]
    unmixing = compare(
        "Real data, to a gradient of 1e-4", case,
        lambda: fx.ica(X, k, method="fastica", tol=PICARD_TOL, clean=False).unmixing,
        "Picard", theirs, gradients=(gradient, gradient), timed=min(runs, key=lambda run: run[0]),
    )  # fmt: skip
    assert gradient(unmixing) < 2 * PICARD_TOL


@pytest.mark.parametrize("name", SMALLER)
def test_cost_of_screening(compare, data, name):
    X, k, case = load(data, name, "float32")
    fit = compare(
        "Screening, on clean input", case, lambda: fx.ica(X, k),
        "clean=False", lambda: fx.ica(X, k, clean=False), threads=[1],
    )  # fmt: skip
    assert fit.left_out.glitches == 0


@pytest.mark.parametrize("name", SMALLER)
def test_stopping_on_held_out_rows(compare, benchmark, data, name):
    """Fit on alternate stretches of the rows, and take the objective on the others."""
    X, k, case = load(data, name, "float32")
    held_out = np.arange(len(X)) * 20 // len(X) % 2 == 1
    train, test, seeds = X[~held_out], X[held_out], range(1 if SMALL else 4)

    def fits(**options):
        return [fx.ica(train, k, method="fastica", random_state=s, **options) for s in seeds]

    ours = compare(
        "Stopping early, judged on held-out rows", case, fits, "tol=1e-6", lambda: fits(tol=1e-6),
        objective=lambda fits: np.mean([objective(fit.transform(test)) for fit in fits]),
        threads=[1],
    )  # fmt: skip
    assert all(fit.converged for fit in ours)


def agreement(sources):
    """The mean correlation of matched sources, over all pairs of fits."""
    means = []
    for first, second in itertools.combinations(sources, 2):
        k = first.shape[1]
        correlations = np.abs(np.corrcoef(first.T, second.T)[:k, k:])
        means.append(correlations[linear_sum_assignment(-correlations)].mean())
    return np.mean(means)


@pytest.mark.parametrize("k", [5] if SMALL else [10, 20, 30, 50])
def test_optimum_on_digits(compare, benchmark, k):
    X, seeds = load_digits().data, range(2 if SMALL else 10)
    X = X[:, X.std(axis=0) > 0]  # a constant first pixel makes scikit-learn return NaN

    def theirs():
        return [scikit_learn(X, k, seed).transform(X) for seed in seeds]

    timed = at_best_threads(theirs)
    ours = compare(
        "The optimum, on scikit-learn's digits", f"{k} components, {len(seeds)} seeds",
        lambda: [fx.ica(X, k, random_state=seed).transform(X) for seed in seeds],
        "scikit-learn", theirs, timed=timed, objective=lambda Ys: np.mean([*map(objective, Ys)]),
    )  # fmt: skip
    benchmark.extra_info["note"] = (
        f"seeds agree at {agreement(ours):.2f} / {agreement(timed[2]):.2f}"
    )
    assert all(Y.shape == (len(X), k) for Y in ours)
