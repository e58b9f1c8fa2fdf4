"""`ICA.partial_fit` against batch fits and known sources, on clean and on faulty streams."""

import pickle

import numpy as np
import pytest
from scipy.linalg import expm

import fastica_ext as fx
from fastica_ext.fitting.stream_rows import StreamRows
from fastica_ext.metrics import amari_distance

WINDOW = 3000


def stream(n, k=4, p=None, seed=0):
    rng = np.random.default_rng(seed)
    S = np.c_[rng.laplace(size=(n, k - 1)), rng.uniform(-2, 2, n)]
    A = rng.standard_normal((p or k, k))
    return S @ A.T + 5, S, A


def feed(model, X, length=250):
    for start in range(0, len(X), length):
        model.partial_fit(X[start : start + length])
    return model


def places(model, A):
    """The source in each place, counted from 1, with its sign."""
    P = model.components_ @ A
    found = np.abs(P).argmax(axis=1)
    return ((found + 1) * np.sign(P[np.arange(len(P)), found])).tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("change", ["nudged", "turned"])
def test_it_follows_a_change_and_keeps_the_places(change, seed):
    X, S, A = stream(4 * WINDOW, 6, seed=seed)
    E = np.random.default_rng(seed + 10).standard_normal(A.shape)
    B = A + 0.2 * E if change == "nudged" else A @ expm(0.1 * (E - E.T))
    X[2 * WINDOW :] = S[2 * WINDOW :] @ B.T
    model = feed(fx.ICA(window=WINDOW), X[:WINDOW])
    before = places(model, A)
    for mixing, start, stop in [(A, WINDOW, 2 * WINDOW), (B, 2 * WINDOW, 4 * WINDOW)]:
        feed(model, X[start:stop])
        batch = fx.ica(X[stop - WINDOW : stop]).unmixing
        assert amari_distance(model.components_, mixing) < 1.5 * amari_distance(batch, mixing)
        assert places(model, mixing) == before
    assert model.n_samples_seen_ == len(X)


@pytest.mark.parametrize(("method", "length"), [("auto", 1), ("auto", 2000), ("infomax", 100)])
def test_blocks_of_any_length(method, length):
    X, _, A = stream(2000, 3)
    model = fx.ICA(method=method).partial_fit(X[:1])
    assert np.array_equal(model.transform(X[:2]), np.zeros((2, 3)))
    feed(model, X[1:], length)
    batch = fx.ica(X, method=method).unmixing
    assert amari_distance(model.components_, A) < 1.5 * amari_distance(batch, A)


def test_the_memory_is_an_even_sample_or_the_last_rows():
    rows = np.arange(40_000.0)[:, None] * [1, -1]
    even, last = StreamRows(2, 4000, np.random.default_rng(0)), StreamRows(2, 4000, None)
    for block in np.split(rows, [1, 5000, 5001, 30_000]):
        even.add(block, block[:, 0])
        last.add(block, block[:, 0])
    assert np.array_equal(np.sort(last.rows[:, 0]), rows[-4000:, 0])
    assert len(np.unique(even.rows[:, 0])) == 4000
    assert np.allclose(np.histogram(even.rows[:, 0], 4)[0], 1000, atol=100)


@pytest.mark.parametrize("window", [None, WINDOW])
def test_it_pickles_mid_stream_and_does_not_grow(window):
    X, _, _ = stream(20_000, 16)
    model = feed(fx.ICA(window=window, max_memory=1 << 20), X[:10_100], 1010)
    twin = pickle.loads(saved := pickle.dumps(model))
    assert np.array_equal(*(feed(each, X[10_100:], 1100).components_ for each in (model, twin)))
    assert len(pickle.dumps(model)) < 1.02 * len(saved)


@pytest.mark.parametrize("window", [None, WINDOW])
@pytest.mark.parametrize("fault", ["silence", "spikes", "first spike", "burst", "outage"])
def test_faults_do_not_throw_it(fault, window):
    X, _, A = stream(9000)
    rng = np.random.default_rng(1)
    if fault == "silence":
        X[:500] = X[4000:8000] = 0
    elif fault == "spikes":
        X[np.arange(700, 9000, 400), rng.integers(4, size=21)] = np.geomspace(1e2, 1e300, 21)
    elif fault == "first spike":
        X[3, 1] = 1e4
    elif fault == "burst":
        X[8000:8150] += 300 * rng.standard_normal((150, 4))
    else:
        X[4000:7500, 2] = 0
    model = feed(fx.ICA(window=window), X[:WINDOW])
    before = places(model, A)
    for start in range(WINDOW, len(X), 250):
        assert np.isfinite(model.partial_fit(X[start : start + 250]).components_).all()
        assert model.components_.shape == (4, 4)
    assert amari_distance(model.components_, A) < 0.05
    assert places(model, A) == before


@pytest.mark.parametrize("n_components", [None, 3])
def test_the_other_channels_make_up_for_one_that_dies(n_components):
    X, _, A = stream(6000, 3, p=5)
    X[4100:, 1] = X[4100, 1]
    model = feed(fx.ICA(n_components, window=WINDOW), X[:4000])
    before = places(model, A)
    feed(model, X[4000:4500])
    assert not model.components_[:, 1].any()
    assert amari_distance(model.components_, A) < 0.05
    assert places(model, A) == before


def test_rare_peaks_and_a_change_of_gain_are_no_glitches():
    _, S, A = stream(12_000)
    S[:, 0] = 0.05 * S[:, 0] + 10 * np.exp(-(((np.arange(12_000) % 700 - 350) / 8) ** 2))
    X = S @ A.T
    X[6000:] *= 100
    model = fx.ICA(window=WINDOW)
    for half in np.split(X, 2):
        assert amari_distance(feed(model, half).components_, A) < 0.05
        assert model.result_.left_out.glitches < 10


def test_it_goes_on_from_fit_and_fit_forgets_it():
    X, _, A = stream(9000)
    model = fx.ICA(window=WINDOW).fit(X[:4000])
    before, fitted = places(model, A), model.components_
    assert model.partial_fit(X[4000:4010]).components_ is fitted
    assert places(feed(model, X[4010:]), A) == before
    assert model.components_ is not fitted
    assert not hasattr(model.fit(X[:4000]), "n_samples_seen_")
    assert np.array_equal(model.components_, fitted)


def test_a_refused_block_changes_nothing():
    X, _, _ = stream(2000)
    model, twin = (feed(fx.ICA(), X[:1000]) for _ in range(2))
    holed = X[1000:].copy()
    holed[7, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at sample 7, channel 2"):
        model.partial_fit(holed)
    with pytest.raises(ValueError, match="4 features"):
        model.partial_fit(X[:5, :3])
    model.partial_fit(holed, mask=np.isfinite(holed).all(axis=1))
    assert np.array_equal(model.components_, twin.partial_fit(np.delete(holed, 7, 0)).components_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 5}, "window is 5"),
        ({"window": 10**9}, "max_memory"),
        ({"n_components": 0.9}, "whole number"),
        ({"method": "sobi"}, "in order"),
        ({"whiten": False}, "whiten"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fx.ICA(**options).partial_fit(stream(100)[0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_components", 2),
        ("window", 500),
        ("highpass", 5),
        ("rate", 200),
        ("random_state", 1),
        ("max_memory", 1 << 20),
    ],
)
def test_a_change_that_a_stream_cannot_follow_is_refused(name, value):
    X = stream(500)[0]
    model = fx.ICA(rate=100).partial_fit(X)
    before = model.get_params()
    with pytest.raises(ValueError, match=f"{name} was changed from {before[name]} to {value}"):
        model.set_params(**{name: value}).partial_fit(X)
    assert model.set_params(**before).partial_fit(X).n_samples_seen_ == 2 * len(X)


def test_a_fit_settles_only_the_number_of_components():
    X = stream(2000)[0]
    model = fx.ICA(3).partial_fit(X).fit(X)
    with pytest.raises(ValueError, match="n_components was changed from 3 to 2"):
        model.set_params(n_components=2).partial_fit(X)
    assert model.set_params(n_components=3, window=500).partial_fit(X).result_.n_samples == 500


def test_a_stream_follows_new_settings_of_the_solver():
    X = stream(2000)[0]
    model = fx.ICA().partial_fit(X)
    model.set_params(method="infomax", tol=0, max_iter=2).partial_fit(X)
    assert (model.result_.method, model.n_iter_) == ("infomax", 2)


def test_switches_are_separated_by_default():
    rng, model = np.random.default_rng(0), fx.ICA(window=3000)
    S = (rng.random((6000, 3)) < 0.21) + 0.15 * rng.standard_normal((6000, 3))
    X = S @ rng.standard_normal((3, 3))
    for block in np.split(X, 24):
        model.partial_fit(block)
    assert fx.metrics.match(model.transform(X), S).correlation.min() > 0.98


def test_without_cleaning_a_stream_keeps_its_silence():
    rng = np.random.default_rng(0)
    X = rng.laplace(size=(2000, 3)) @ rng.standard_normal((3, 3))
    X[500:1000] = 0
    assert fx.ICA().partial_fit(X).result_.n_samples == 1500
    assert fx.ICA(clean=False).partial_fit(X).result_.n_samples == 2000
