import tracemalloc

import numpy as np
import pytest

import fastica_ext as fx
from fastica_ext.fitting import clusters
from fastica_ext.metrics import amari_distance


def mixture(sources=4, gaussians=0, n=20_000, seed=0):
    rng = np.random.default_rng(seed)
    S = np.c_[rng.laplace(size=(n, sources)), rng.standard_normal((n, gaussians))]
    A = rng.standard_normal((S.shape[1],) * 2)
    return S @ A.T, S[:, :sources], A


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("gaussians", "options"),
    [(4, {}), (4, {"method": "infomax"}), (4, {"method": "deflation"})],
)
def test_sources_score_high_and_gaussian_directions_low(gaussians, options, seed):
    X, S, _ = mixture(4, gaussians, seed=seed)
    with pytest.warns(fx.IcaWarning):
        result = fx.stability(X, **options)
    correlation = np.abs(np.corrcoef(result.fit.transform(X).T, S.T)[:-4, -4:])
    true = correlation.max(axis=1) > 0.99
    assert true.sum() == 4
    assert result.index[true].min() > 0.95
    assert result.index[~true].max() < 0.88


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
def test_two_gaussian_directions_score_low_but_for_luck():
    """Runs in a single plane now and then agree, on the sample's own least Gaussian angle."""
    indices = np.sort([fx.stability(mixture(4, 2, seed=seed)[0]).index for seed in range(7)])
    assert indices[:, 2:].min() > 0.95
    assert np.median(indices[:, 1]) < 0.85


def test_the_index_is_the_papers_formula():
    result = fx.stability(mixture(n=2000)[0], 7)
    similarity, labels = result.similarity, result.labels
    assert similarity.shape == (28, 28)
    assert np.allclose(similarity.diagonal(), 1)
    assert (np.sort(labels.reshape(7, 4)) == np.arange(4)).all()
    for component, index in enumerate(result.index):
        own = labels == component
        within = similarity[own][:, own][~np.eye(7, dtype=bool)].mean()
        assert index == pytest.approx(within - similarity[own][:, ~own].mean(), abs=1e-5)


@pytest.mark.parametrize("method", ["fastica", "infomax"])
def test_without_resampling_the_centres_are_the_one_optimum(method):
    X = mixture()[0]
    options = {"method": method, "tol": 1e-6}
    result, fit = fx.stability(X, 5, resample=False, **options), fx.ica(X, **options)
    assert result.fit.converged
    assert result.index.min() > 0.97
    assert np.allclose(result.fit.transform(X), fit.transform(X), atol=1e-3)


def test_the_centres_are_as_good_as_a_fit_on_everything():
    X, _, A = mixture()
    fit = fx.stability(X).fit
    assert amari_distance(fit.unmixing, A) < 1.5 * amari_distance(fx.ica(X).unmixing, A)
    assert np.allclose(fit.inverse_transform(fit.transform(X)), X)


def test_a_source_that_half_of_the_runs_never_hear():
    _, S, A = mixture()
    S[60:, 0] = 0
    result = fx.stability(S @ A.T, clean=False)
    assert np.isfinite(result.index).all()
    assert np.sort(result.index)[1] > 0.9


def test_masks_rank_files_and_threads(tmp_path):
    X, _, A = mixture()
    X, mask = np.c_[X, X.sum(axis=1)], np.arange(len(X)) >= 9000
    X[~mask] = np.nan
    result = fx.stability(X, 4, mask=mask, n_threads=1)
    assert amari_distance(result.fit.unmixing, np.r_[A, [A.sum(axis=0)]]) < 0.05
    assert np.array_equal(result.index, fx.stability(X, 4, mask=mask, n_threads=2).index)
    np.save(tmp_path / "X.npy", X)
    stored = fx.stability(tmp_path / "X.npy", 4, mask=mask)
    assert np.allclose(stored.index, result.index, atol=1e-4)


def test_one_component():
    assert fx.stability(mixture()[0], 3, n_components=1).index == pytest.approx([1])


def test_runs_that_stop_early_are_reported():
    with pytest.warns(fx.ConvergenceWarning):
        assert not fx.stability(mixture(2)[0], 3, max_iter=1).fit.converged


@pytest.mark.parametrize("n_runs", [1, 2.5, 500_000])
def test_refusals(n_runs):
    with pytest.raises(ValueError, match="n_runs"):
        fx.stability(mixture()[0], n_runs)


def test_its_plot_shows_the_index():
    from matplotlib import pyplot

    result = fx.stability(mixture()[0], 3)
    figure = fx.plot.stability(result)
    assert [bar.get_height() for bar in figure.axes[0].patches] == list(result.index)
    pyplot.close(figure)


def test_twenty_thousand_estimates_need_no_matrix_of_their_pairs():
    rng, runs, k = np.random.default_rng(0), 500, 40
    truth = np.argsort(rng.random((runs, k)), axis=1)
    signs = rng.choice([-1, 1], (runs, k, 1))
    estimates = clusters.unit(np.eye(k)[truth] * signs + 0.03 * rng.standard_normal((runs, k, k)))
    rows = estimates.reshape(-1, k).astype("f")
    tracemalloc.start()
    labels, centres = clusters.cluster(estimates)
    index = clusters.index(rows, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert np.array_equal(np.abs(centres).argmax(axis=1)[labels], truth.ravel())
    own = np.abs(rows[labels == 3] @ rows.T)
    within = (own[:, labels == 3].sum() - runs) / (runs * (runs - 1))
    assert index[3] == pytest.approx(within - own[:, labels != 3].mean(), abs=1e-5)


def test_runs_side_by_side_give_the_same_bits():
    X = mixture(12, n=8000)[0]
    one, three = (fx.stability(X, 6, n_threads=count) for count in (1, 3))
    assert np.array_equal(one.estimates, three.estimates)
    assert np.array_equal(one.fit.unmixing, three.fit.unmixing)


def test_a_wide_table():
    _, S, _ = mixture(n=400)
    rng = np.random.default_rng(0)
    X = S @ rng.standard_normal((4, 900)) + rng.standard_normal((400, 900))
    result = fx.stability(X, 5, n_components="auto", resample=False)
    assert result.index.min() > 0.95
    assert np.abs(np.corrcoef(result.fit.transform(X).T, S.T)[:4, 4:]).max(axis=0).min() > 0.95


def test_a_chosen_number_of_components_finds_the_published_modules(data):
    X, modules = (
        np.load(data / f"tables/staph_{name}.npy") for name in ("expression", "imodulons")
    )
    result = fx.stability(X, n_components=54, resample=False, clean=False, tol=1e-5)
    pairs = fx.metrics.match(result.fit.transform(X), modules)
    assert np.count_nonzero((result.index[pairs.estimate] > 0.7) & (pairs.correlation > 0.6)) >= 28


def test_the_defaults_find_the_published_modules(data):
    X, modules = (
        np.load(data / f"tables/staph_{name}.npy") for name in ("expression", "imodulons")
    )
    with pytest.warns(fx.IcaWarning, match="too few"):
        result = fx.stability(X, 8)
    pairs = fx.metrics.match(result.fit.transform(X), modules)
    assert np.count_nonzero((result.index[pairs.estimate] > 0.7) & (pairs.correlation > 0.6)) >= 27


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.parametrize(("n", "resample"), [(399, False), (400, True)])
def test_halves_are_used_if_they_have_enough_samples(n, resample):
    X = mixture(n=n)[0]
    assert np.array_equal(fx.stability(X, 3).index, fx.stability(X, 3, resample=resample).index)


def test_a_long_wide_table_needs_no_number_of_components():
    _, S, _ = mixture(n=600)
    rng = np.random.default_rng(0)
    X = S @ rng.standard_normal((4, 700)) + rng.standard_normal((600, 700))
    assert fx.ica(X).n_components == len(fx.stability(X, 2).index) == 4
    with pytest.raises(ValueError, match="transposed"):
        fx.ica(X[:300])
