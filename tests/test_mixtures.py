"""Mixtures of models, against the labels and the sources that the signals were made from."""

import itertools
import tracemalloc
import warnings

import dask.array as da
import mne
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.mixtures.timeline import Switching, Timeline


def scene(seed, k=4, n_models=2, n=8000, dwell=800, apart=0.5, sources=None):
    """Return channels, sources and labels, for mixings that lie about ``apart`` from one."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(dwell // 2, 3 * dwell // 2, 2 * n // dwell)
    labels = np.repeat(np.arange(len(lengths)) % n_models, lengths)[:n]
    S = rng.laplace(size=(n, k)) if sources is None else sources
    mixings = np.eye(k) * 2 + rng.normal(size=(k, k)) / 2
    mixings = mixings + apart * rng.normal(size=(n_models, k, k))
    return np.einsum("tij,tj->ti", mixings[labels], S), S, labels


def accuracy(labels, found):
    table = pd.crosstab(labels, found).to_numpy()
    return table[linear_sum_assignment(table, maximize=True)].sum() / len(labels)


def run(command):
    assert main(command.split()) == 0


def worst(Y, S):
    return np.abs(fx.metrics.match(Y, S).correlation).min()


@pytest.fixture(scope="module")
def fitted():
    X, S, labels = scene(0)
    return fx.mixture(X, 2), X, S, labels


@pytest.mark.parametrize(("k", "n_models", "apart"), [(12, 3, 0.4), (3, 2, 0.4), (6, 5, 0.3)])
def test_the_mixings_are_found_and_a_number_means_one_source(k, n_models, apart):
    X, S, labels = scene(k, k, n_models, 15_000, apart=apart)
    mix = fx.mixture(X, n_models)
    assert accuracy(labels, mix.predict(X)) > 0.99
    assert worst(mix.transform(X), S) > 0.98
    assert np.all(np.diff(mix.shares) <= 0)


def test_mixings_of_one_covariance_are_told_apart():
    _, S, labels = scene(1, 6)
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    X = np.where(labels[:, None], S, S @ turn)
    assert accuracy(labels, fx.mixture(X, 2).predict(X)) > 0.99


def test_the_held_out_likelihood_tells_the_number(fitted):
    mix, X, _, labels = fitted
    assert fx.mixture(X, 1).log_likelihood < mix.log_likelihood - 0.05
    with pytest.warns(fx.IcaWarning, match="support only 2"):
        assert fx.mixture(X, 3).log_likelihood == pytest.approx(mix.log_likelihood, abs=0.01)
    with pytest.warns(fx.IcaWarning, match="support only 1"):
        fx.mixture(X[labels == 0], 2)


@pytest.mark.parametrize(("seed", "k"), [(0, 2), (1, 4), (2, 6)])
def test_the_rhythms_of_tones_make_no_further_model(seed, k):
    rng = np.random.default_rng(seed)
    speeds = rng.uniform(0.1, 0.6, k)
    speeds[:2] = (0.02, 0.3) if k == 2 else (0.3, 0.31)  # a slow wave, or two that beat
    tones = np.sin(np.arange(10_000)[:, None] * speeds + rng.uniform(0, 6, k))
    X, S, labels = scene(seed, k, n=10_000, dwell=2500, sources=tones)
    with pytest.warns(fx.IcaWarning, match="support only 2"):
        mix = fx.mixture(X, 3)
    assert accuracy(labels, mix.predict(X)) > 0.99
    assert worst(mix.models[mix.predict(X)[1000]].transform(X[labels == 0]), S[labels == 0]) > 0.99


@pytest.mark.parametrize(
    ("k", "gain", "n_after", "options"),
    [(2, 20, 1000, {}), (6, 5, 1000, {}), (12, 20, 3000, {"highpass": 1, "rate": 200})],
)
def test_a_late_step_in_gain_is_a_model_and_a_burst_of_noise_is_not(k, gain, n_after, options):
    rng = np.random.default_rng(k)
    S = rng.laplace(size=(20_000, k))
    X = S @ rng.normal(size=(k, k))
    X[-n_after:, 0] *= gain
    X[3000:4000] = 300 * rng.normal(size=(1000, k))
    mix = fx.mixture(X, 2, **options)
    assert mix.left_out.glitches == pytest.approx(1000, abs=250)
    assert mix.models[1].n_samples == pytest.approx(n_after, abs=200)
    assert worst(mix.models[1].transform(X[-n_after:]), S[-n_after:]) > 0.98


def test_a_late_step_in_the_gain_of_a_raw():
    X, S, _ = scene(6, n_models=1, n=20_000)
    X[18_000:, 0] *= 20
    raw = mne.io.RawArray(1e-5 * X.T, mne.create_info(4, 200, "eeg"), verbose="error")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* hold glitches")  # a few, around the step
        mix = fx.mne.mixture(raw, highpass=1)
    assert worst(mix.transform(raw), S) > 0.98


def test_the_likelihood_is_that_of_the_true_densities(fitted):
    mix, X, S, labels = fitted
    volumes = [
        np.linalg.slogdet(np.linalg.lstsq(S[labels == m], X[labels == m])[0])[1] for m in (0, 1)
    ]
    true = -np.abs(S).sum(axis=1) - 4 * np.log(2) - np.take(volumes, labels)
    assert mix.score(X) == pytest.approx(true.mean(), abs=0.03)
    assert mix.log_likelihood == pytest.approx(true.mean(), abs=0.2)
    far = 40 * X[:1]  # in the tails, beyond the table
    each = [
        m.densities.log_pdf(m.transform(far)).sum() + np.linalg.slogdet(m.unmixing)[1]
        for m in mix.models
    ]
    assert mix.score(far) == pytest.approx(max(each), rel=1e-3)


@pytest.mark.parametrize("fault", ["reference", "dropout", "hiss", "glitches", "dead", "drift"])
def test_dirty_input(fault):
    X, _, labels = scene(2, n=12_000)
    rng, good = np.random.default_rng(0), np.ones(len(X), bool)
    if fault == "reference":
        X = np.column_stack([X, -X.sum(axis=1)]).astype(np.float32)
    elif fault == "dead":
        X[labels == 1, 2] = 0
    elif fault == "drift":
        X += 0.1 * rng.normal(size=X.shape).cumsum(axis=0)
    else:
        good[rng.choice(len(X), 12) if fault == "glitches" else slice(3000, 6000)] = False
        size = {"dropout": 0, "hiss": 1e-3, "glitches": 1e5}[fault]
        X[~good] = size * rng.normal(size=X[~good].shape)
    mix = fx.mixture(X, 2, rate=250, clean=fault != "dead")  # or its rows would be left out
    assert mix.n_sources == 4
    assert accuracy(labels[good], mix.predict(X)[good]) > 0.99


def waves(n):
    t = np.arange(n)
    return np.column_stack([np.sin(t / 23), np.abs(t / 71 % 2 - 1) - 0.5, np.sin(t / 9.7) ** 3])


def test_smooth_sources_go_on_through_a_sudden_change():
    X, S, _ = scene(3, 3, n=12_000, apart=3, sources=waves(12_000))
    Y = fx.mixture(X + 1e-4 * np.random.default_rng(0).normal(size=X.shape), 2).transform(X)
    assert worst(Y, S) > 0.99
    assert np.abs(np.diff(Y, axis=0)).max() < 2 * np.abs(np.diff(S / S.std(axis=0), axis=0)).max()


def test_a_gradual_change_makes_no_click():
    S = waves(12_000)
    share = np.clip((np.arange(12_000) - 5900) / 200, 0, 1)[:, None]
    A, B = np.eye(3) + 0.4 * np.random.default_rng(0).normal(size=(2, 3, 3))
    X = (1 - share) * (S @ A) + share * (S @ B)
    mix = fx.mixture(X, 2, block=500)
    cut = np.choose(mix.predict(X)[:, None], [model.remove(X, 0) for model in mix.models])
    usual = 1.5 * np.abs(np.diff(X, axis=0)).max()  # the models do not fit on the way
    assert (
        np.abs(np.diff(mix.remove(X, 0), axis=0)).max() < usual < np.abs(np.diff(cut, axis=0)).max()
    )


def test_remove_takes_a_list_for_each_model(fitted):
    mix, X, *_ = fitted
    each = [mix.models[0].remove(X, [1, 2]), X]
    is_same = np.isclose(mix.remove(X, [[1, 2], []]), np.choose(mix.predict(X)[:, None], each))
    assert is_same.mean() > 0.98  # but for a fade
    with pytest.raises(ValueError, match="one for each of the 2"):
        mix.remove(X, [[0]])


@pytest.mark.parametrize("seed", range(4))
def test_the_timeline_is_the_best_of_all(seed):
    scores = 3 * np.random.default_rng(seed).normal(size=(3, 6))
    switching = Switching(1, 4)

    def merit(timeline):
        return timeline.own(scores).sum() - switching.cost(timeline, 3)

    every = (Timeline.of(np.array(labels)) for labels in itertools.product(range(3), repeat=6))
    assert merit(switching.timeline(scores)) == pytest.approx(max(map(merit, every)))


def test_a_long_file_and_dask_in_bounded_memory(tmp_path):
    X, _, labels = scene(4, n=400_000, dwell=9000)
    np.save(path := tmp_path / "long.npy", X)
    fx.mixture(X[:20_000], 2)  # loads the modules
    tracemalloc.start()
    mix = fx.mixture(path, 2, max_memory=4 << 20)
    Y = mix.transform(path, tmp_path / "sources.npy", max_memory=4 << 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    assert mix.n_samples > 0.999 * len(X)  # and not only an excerpt
    assert accuracy(labels, mix.predict(path)) > 0.999
    lazy = da.from_array(X, chunks=(70_001, 4))
    np.testing.assert_allclose(mix.transform(lazy).compute(), Y, atol=1e-9)
    assert accuracy(labels[:40_000], fx.mixture(lazy[:40_000], 2).predict(X[:40_000])) > 0.999


def test_saved_and_loaded(fitted, tmp_path):
    X = fitted[1]
    mix = fx.mixture(X, 2, highpass=2, rate=200)
    mix.save(path := tmp_path / "mix.npz")
    again = fx.load(path)
    assert (repr(again), again.score(X)) == (repr(mix), mix.score(X))
    np.testing.assert_array_equal(again.transform(X), mix.transform(X))
    arrays = dict(np.load(path))
    del arrays["model_1_density_table"]
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match="damaged"):
        fx.load(path)


@pytest.mark.parametrize(
    ("rows", "arguments", "cause"),
    [
        (8000, (0,), "n_models is"),
        (8000, (2, 0.5), "block is"),
        (8000, (2, 5000), "shorter"),
        (300, (2,), "too few"),
    ],
)
def test_refusals(fitted, rows, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        fx.mixture(fitted[1][:rows], *arguments)


def test_the_warning_of_a_gain_names_the_remedy_that_works():
    X, S, _ = scene(5, n_models=1, n=20_000)
    X[11_000:, 1] *= 4
    with pytest.warns(fx.IcaWarning, match="gain of channel 1.*mixture"):
        fx.ica(X)
    assert worst(fx.mixture(X, 2).transform(X), S) > 0.99


def test_the_command_on_a_table(fitted, tmp_path, monkeypatch, capsys):
    _, X, _, labels = fitted
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X, columns=list("abcd"))
    table.iloc[100:103, 1] = np.nan
    table.to_csv("x.csv", index=False)
    run("separate x.csv --models 2 --save m.npz --plot p.png -o out")
    assert "model 2  |" in capsys.readouterr().out
    turns = pd.read_csv("out/models_over_time.csv")
    assert accuracy(labels, np.repeat(turns.model, turns.stop - turns.start).to_numpy()) > 0.99
    assert pd.read_csv("out/mixing.csv").shape == (4, 9)

    run("remove m.npz x.csv --sources 2 -o less.csv --max-memory 1M")
    expected = fx.load("m.npz").remove(table.to_numpy(), 1)
    expected[100:103] = table[100:103]
    np.testing.assert_allclose(pd.read_csv("less.csv"), expected, atol=1e-4)
    run("separate x.csv -o out --force")
    assert not (tmp_path / "out" / "models_over_time.csv").exists()


def test_a_raw(fitted, tmp_path):
    _, X, S, labels = fitted
    info = mne.create_info(["Fz", "Cz", "Pz", "Oz", "trigger"], 100, ["eeg"] * 4 + ["stim"])
    data = np.vstack([1e-5 * X.T + 1e-2, labels])
    raw = mne.io.RawArray(data.copy(), info, first_samp=700, verbose="error")
    mix = fx.mne.mixture(raw, highpass=1)
    assert accuracy(labels, mix.predict(raw)) > 0.99
    assert worst(mix.transform(raw), S) > 0.98
    own = mix.predict(raw) == 1
    by_mne = mix.icas[1].get_sources(raw).get_data().T[own]
    np.testing.assert_allclose(
        np.diff(by_mne, axis=0),
        np.diff(mix.models[1].transform(data[:4].T)[own], axis=0),
        atol=1e-6,
    )
    marked = raw.copy().set_annotations(mix.annotations(raw)).annotations
    np.testing.assert_allclose(marked.onset, 7 + mix.timeline(raw).edges[:-1] / 100)
    assert mix.remove(raw, range(4)).get_data("eeg").std(axis=1).max() < 1e-6

    result = fx.separate(raw, tmp_path, n_models=2)
    assert (
        worst(
            result.sources
            - np.choose(own[:, None] * 1, [result.sources[own == i].mean(axis=0) for i in (0, 1)]),
            S,
        )
        > 0.98
    )
    assert "Models over time" in (tmp_path / "report.html").read_text("utf-8")
    less = fx.remove(tmp_path / "mixture.npz", raw, [0]).get_data()
    np.testing.assert_array_equal(less[4], labels)
    np.testing.assert_allclose(less[:4], mix.remove(raw, 0).get_data("eeg"), atol=1e-5)
    np.testing.assert_array_equal(raw.get_data(), data)
