import inspect

import numpy as np
import pytest
from sklearn import datasets, decomposition
from sklearn.exceptions import ConvergenceWarning

import fastica_ext as fx
from fastica_ext.metrics import amari_distance

WHITENS = ["unit-variance", "arbitrary-variance", False]
ALGORITHMS = ["parallel", "deflation"]


def mixture(k=5, n=3000, seed=0):
    rng = np.random.default_rng(seed)
    S = np.where(np.arange(k) % 2, rng.uniform(-1, 1, (n, k)), rng.laplace(size=(n, k)))
    A = rng.standard_normal((k, k))
    return S @ A.T + rng.standard_normal(k), A


def close(ours, theirs, tolerance=1e-6):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert np.abs(ours - theirs).max() <= tolerance * np.abs(theirs).max()


def same_fit(X, tolerance=1e-6, **options):
    options = {"random_state": 0} | options
    before = X.copy()
    ours, theirs = fx.FastICA(**options).fit(X), decomposition.FastICA(**options).fit(X)
    assert ours.n_iter_ == theirs.n_iter_
    assert vars(ours).keys() == vars(theirs).keys()
    for name in vars(theirs).keys() & {"components_", "mixing_", "whitening_", "mean_"}:
        close(getattr(ours, name), getattr(theirs, name), tolerance)
    S = theirs.transform(X)
    close(ours.transform(X, copy=False), S, tolerance)
    close(ours.inverse_transform(S), theirs.inverse_transform(S), tolerance)
    assert np.array_equal(X, before)


def in_place_tanh(x, slope):
    x *= slope
    np.tanh(x, out=x)
    return x, slope * (1 - x**2).mean(axis=-1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("whiten", WHITENS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("fun", "fun_args"),
    [
        ("logcosh", None),
        ("logcosh", {"alpha": 1.7}),
        ("exp", None),
        ("cube", None),
        (in_place_tanh, {"slope": 1.3}),
    ],
)
def test_the_same_steps(fun, fun_args, algorithm, whiten, seed):
    X = mixture(3 + 2 * seed, 6000, seed)[0]
    if not whiten:
        X = 1.02 * fx.whiten(X)[0] + 0.05  # which must be neither rescaled nor centred
    same_fit(X, fun=fun, fun_args=fun_args, algorithm=algorithm, whiten=whiten, random_state=seed)


@pytest.mark.parametrize(
    "options",
    [
        {"n_components": 3},
        {"n_components": 1},
        {"whiten_solver": "eigh"},
        {"tol": 1e-12},
        {"w_init": np.eye(5) + 0.3},
        {"w_init": np.eye(5) + 0.3, "algorithm": "deflation"},
    ],
)
def test_the_other_options(options):
    same_fit(mixture()[0], **options)


@pytest.mark.parametrize(
    ("convert", "tolerance"),
    [
        (np.asfortranarray, 1e-6),
        (lambda X: X[::-2], 1e-6),
        (lambda X: np.rint(1000 * X).astype(np.int16), 1e-6),
        (lambda X: X[:, :1], 1e-6),
        (np.float32, 1e-3),
    ],
)
def test_kinds_of_array(convert, tolerance):
    same_fit(convert(mixture()[0]), tolerance)


def test_a_long_recording_is_not_subsampled():
    same_fit(mixture(4, 200_000)[0])


def test_tables_whose_columns_differ_in_precision():
    same_fit(datasets.load_diabetes().data + 1, 1e-9, n_components=4)
    same_fit(datasets.load_iris().data, 1e-9)


@pytest.mark.parametrize("k", [300, 5000])
def test_more_features_than_samples(k):
    rng = np.random.default_rng(0)
    X = rng.laplace(size=(200, 3)) @ rng.standard_normal((3, k))
    same_fit(X + 0.01 * rng.standard_normal(X.shape), n_components=3)
    with pytest.warns(fx.IcaWarning, match="only 3 directions"):
        assert fx.FastICA(random_state=0).fit_transform(X + 7).shape == (200, 3)


@pytest.mark.parametrize("whiten", WHITENS)
def test_the_function_returns_the_same_list(whiten):
    X = mixture()[0] if whiten else fx.whiten(mixture()[0])[0]
    options = {"whiten": whiten, "random_state": 0, "return_X_mean": True, "return_n_iter": True}
    ours, theirs = fx.fastica(X, **options), decomposition.fastica(X, **options)
    assert list(map(type, ours)) == list(map(type, theirs))
    for a, b in zip(ours, theirs, strict=True):
        if b is not None:
            close(np.asarray(a), np.asarray(b))
    assert fx.fastica(X, whiten=whiten, compute_sources=False, random_state=0)[2] is None


def test_the_same_signatures():
    for name in ("fastica", "FastICA"):
        ours, theirs = (
            [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
            for f in (getattr(fx, name), getattr(decomposition, name))
        )
        assert ours == theirs


def test_a_shared_random_state_moves_on_alike():
    ours, theirs = np.random.RandomState(0), np.random.RandomState(0)
    fx.fastica(mixture()[0], random_state=ours)
    decomposition.fastica(mixture()[0], random_state=theirs)
    assert ours.rand() == theirs.rand()


def test_a_redundant_channel_gives_no_component():
    X, A = mixture()
    X, A = np.c_[X, X[:, 0] - 2 * X[:, 1]], np.r_[A, A[:1] - 2 * A[1:2]]
    with pytest.warns(fx.IcaWarning, match="5 components and not 6"):
        model = fx.FastICA(w_init=np.eye(6)).fit(X)
    assert amari_distance(model.components_, A) < 0.05
    close(model.inverse_transform(model.transform(X)), X, 1e-12)
    same_fit(X, n_components=5)


def test_a_flat_first_channel_does_not_zero_the_whitening():
    X, A = mixture()
    model = fx.FastICA(5, random_state=0).fit(np.c_[np.full(len(X), 3.0), X])
    assert amari_distance(model.components_[:, 1:], A) < 0.05


def test_silence_counts_as_in_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.laplace(size=(3000, 5)) @ rng.standard_normal((5, 5))
    same_fit(np.r_[np.zeros((5000, 5)), X])


def test_harmless_silence_and_far_rows_count():
    rng = np.random.default_rng(0)
    S = np.c_[rng.laplace(size=(3000, 3)), 50 * (rng.random(3000) < 0.003)]
    same_fit(np.r_[np.zeros((2000, 4)), S @ rng.standard_normal((4, 4))])


def test_a_glitch_counts_as_in_scikit_learn():
    X, _ = mixture()
    X[1234, 2] = 500
    same_fit(X)
    close(fx.FastICA(random_state=0).fit(X).mean_, X.mean(axis=0))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_components", [3, 10, 25])
def test_real_tables_keep_all_their_rows(data, n_components):
    tables = [
        np.load(data / "tables" / f"{name}_expression.npy") for name in ("staph", "leukaemia")
    ]
    for X in (*tables, datasets.load_digits().data, datasets.load_breast_cancer().data):
        model = fx.FastICA(n_components, max_iter=2, random_state=0).fit(X)
        close(model.mean_, X.mean(axis=0, dtype=float).astype(X.dtype))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_stopping_early_warns_with_scikit_learns_class(algorithm):
    with pytest.warns(ConvergenceWarning, match="did not converge") as caught:
        model = fx.FastICA(algorithm=algorithm, max_iter=2, tol=0).fit(mixture()[0])
    assert (model.n_iter_, caught[0].filename) == (2, __file__)


def test_too_many_components():
    with pytest.warns(UserWarning, match="n_components is too large"):
        assert fx.FastICA(9, random_state=0).fit(mixture()[0]).components_.shape == (5, 5)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.r_[mixture()[0], np.full((1, 5), np.nan)], {}, "Input X contains NaN"),
        (np.full((3, 5), np.inf), {}, "Input X contains infinity"),
        (np.ones((50, 3)), {}, "no signal"),
        (np.ones((3, 50)), {}, "no signal"),
        (mixture()[0], {"fun": np.tanh}, "fun must return"),
        (mixture()[0], {"fun": lambda x: (x * np.nan, x[..., 0])}, "fun returned NaN"),
        (mixture()[0], {"algorithm": "symmetric"}, "'algorithm' parameter"),
        (mixture()[0], {"w_init": np.full((5, 5), np.nan)}, "w_init contains NaN"),
    ],
)
def test_refusals(X, options, message):
    with pytest.raises(ValueError, match=message):
        fx.FastICA(**options).fit(X)
