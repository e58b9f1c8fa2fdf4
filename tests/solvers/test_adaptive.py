"""Learned densities, the check of an answer, and contrasts that cannot be taken at their word."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import fastica_ext as fx
from fastica_ext.metrics import amari_distance, match, mutual_information_reduction

KINDS = {
    "switch": lambda rng, size: (rng.random(size) < 0.28) + 0.12 * rng.standard_normal(size),
    "flag": lambda rng, size: (rng.random(size) < 0.21) * 1.0,
    "counts": lambda rng, size: rng.poisson(1.2, size) * 1.0,
    "skewed": lambda rng, size: rng.beta(1, 4, size),
    "laplace": lambda rng, size: rng.laplace(size=size),
    "uniform": lambda rng, size: rng.uniform(size=size),
}


def mixture(kind, k, n, seed=0):
    rng = np.random.default_rng(seed)
    S = KINDS[kind](rng, (n, k))
    A = np.linalg.qr(rng.standard_normal((k, k)))[0] * np.geomspace(1, 3, k)[:, None]
    return S @ A.T, S, A


def worst(fit, X, S):
    return match(fit.transform(X), S).correlation.min()


@pytest.mark.parametrize("kind", ["switch", "flag", "counts", "skewed"])
@pytest.mark.parametrize("k", [2, 5])
def test_the_default_separates_what_log_cosh_cannot(kind, k):
    for seed in range(4):
        X, S, _ = mixture(kind, k, 10_000, seed)
        assert worst(fx.ica(X, random_state=seed), X, S) > 0.97


def test_the_default_is_fastica_where_that_is_right():
    X, *_ = mixture("laplace", 4, 20_000)
    fit = fx.ica(X)
    assert (fit.method, fit.densities, fit.log_likelihood) == ("fastica", None, None)
    assert np.array_equal(fit.unmixing, fx.ica(X, method="fastica").unmixing)


def test_fastica_warns_of_a_mixture_and_the_default_mends_it():
    X, S, A = mixture("switch", 2, 20_000)
    at_45_degrees = [[1, 1], [1, -1]] @ np.linalg.inv(A) @ fx.whiten(X)[1].inverse
    with pytest.warns(fx.IcaWarning, match="stopped at a mixture"):
        assert worst(fx.ica(X, method="fastica", w_init=at_45_degrees), X, S) < 0.8
    fit = fx.ica(X, w_init=at_45_degrees)
    assert fit.method == "adaptive"
    assert worst(fit, X, S) > 0.999


@pytest.mark.parametrize("kind", ["laplace", "uniform"])
def test_no_less_accurate_than_infomax(kind):
    cases = [mixture(kind, 4, 10_000, seed) for seed in range(6)]
    ours, theirs = (
        np.mean([amari_distance(fx.ica(X, method=method).unmixing, A) for X, _, A in cases])
        for method in ("adaptive", "infomax")
    )
    assert ours <= theirs


def test_densities_and_likelihood_are_those_of_the_sources():
    rng = np.random.default_rng(0)
    laws = stats.laplace(scale=0.5**0.5), stats.gamma(4, loc=-2, scale=0.5)
    S = np.column_stack([law.rvs(40_000, rng) for law in laws])
    A = np.array([[30.0, 1], [-10, 2]])
    fit = fx.ica(S @ A.T + 5, method="adaptive")
    grid = np.linspace(-30, 30, 6001)
    p = fit.densities.pdf(grid[:, None])
    assert np.allclose(p.sum(axis=0) * 0.01, 1, atol=2e-3)
    assert np.abs(p - np.transpose([law.pdf(grid) for law in laws])).sum(0).max() * 0.01 < 0.03
    log_det = np.linalg.slogdet(fit.unmixing)[1]
    own = fit.densities.log_pdf(fit.transform(S @ A.T + 5)).mean(axis=0).sum() + log_det
    assert fit.log_likelihood == pytest.approx(own, abs=1e-5)
    true = sum(law.logpdf(s).mean() for law, s in zip(laws, S.T, strict=True)) - np.log(70)
    assert fit.log_likelihood == pytest.approx(true, abs=3e-3)


def test_a_given_tol_is_met():
    fit = fx.ica(mixture("skewed", 3, 8000)[0], method="adaptive", tol=1e-5)
    assert fit.stopped_by == "tol"
    assert fit.history[-1] < 1e-5


def test_densities_are_saved_and_drawn(tmp_path):
    X, *_ = mixture("skewed", 2, 3000)
    fit = fx.ica(X, method="adaptive")
    fit.save(tmp_path / "fit.npz")
    again = fx.load(tmp_path / "fit.npz")
    assert (again.log_likelihood, again.stopped_by) == (fit.log_likelihood, fit.stopped_by)
    figure = fx.plot.histograms(fit.transform(X), again.densities)
    a, p = figure.axes[1].lines[0].get_data()
    assert np.array_equal(p, fit.densities.pdf(a[:, None])[:, 1])


def test_saved_densities_open():
    fit = fx.load(Path(__file__).parents[1] / "saved" / "version_1_adaptive.npz")
    assert (fit.method, fit.stopped_by, fit.log_likelihood) == ("adaptive", "noise", -2.5)
    assert np.allclose(fit.densities.pdf([[0.5, -3.0]]), [np.exp(-1), np.exp(-3) / 2])


def test_a_file_gives_what_its_array_gives(tmp_path):
    X, *_ = mixture("skewed", 3, 100_000)
    np.save(tmp_path / "X.npy", X)
    stored = fx.ica(tmp_path / "X.npy", method="adaptive", max_memory=2 << 20)
    assert amari_distance(stored.unmixing, fx.ica(X, method="adaptive").mixing) < 1e-4


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
def test_real_eeg_is_more_independent_than_by_infomax_on_other_blocks(data):
    X = np.fromfile(data / "biosignals" / "eeglab_data.fdt", "<f4").reshape(-1, 32)
    even = np.arange(len(X)) // 512 % 2 == 0
    ours, theirs = (fx.ica(X[even], method=method) for method in ("adaptive", "infomax"))
    assert ours.converged
    gain = [mutual_information_reduction(X[~even], fit.unmixing) for fit in (ours, theirs)]
    assert gain[0] > gain[1]


def test_mutual_information_reduction_of_gaussians():
    rng = np.random.default_rng(0)
    A = np.array([[1.0, 0], [8, 6]])  # a correlation of 0.8
    X = rng.standard_normal((200_000, 2)) @ A.T
    W = [[0, -3], [2, 0]] @ np.linalg.inv(A)
    assert mutual_information_reduction(X, W) == pytest.approx(-np.log2(0.6), abs=0.01)
    assert mutual_information_reduction(X, np.eye(2)) == pytest.approx(0, abs=1e-9)
    with pytest.raises(ValueError, match="shape"):
        mutual_information_reduction(W, X)


@pytest.mark.parametrize("method", ["fastica", "deflation"])
def test_skew(method):
    X, S, _ = mixture("switch", 4, 20_000)
    assert worst(fx.ica(X, method=method, contrast="skew"), X, S) > 0.998
    with pytest.raises(ValueError, match="no proper prior"):
        fx.ica(X, method="infomax", contrast="skew")


@pytest.mark.parametrize("method", ["fastica", "deflation", "infomax"])
@pytest.mark.parametrize("derivative", [None, np.zeros_like])
def test_a_contrast_that_jumps_separates(method, derivative):
    X, S, _ = mixture("laplace", 4, 20_000)
    contrast = fx.Contrast(lambda a: -np.sign(a), derivative)
    assert worst(fx.ica(X, method=method, contrast=contrast), X, S) > 0.999


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.parametrize("phi", [np.negative, lambda a: 1 - 3 * a])
def test_a_linear_contrast_is_warned_of(phi):
    with pytest.warns(fx.IcaWarning, match="linear"):
        fx.ica(mixture("laplace", 3, 5000)[0], contrast=phi)


def test_white_noise_is_not_called_coloured():
    for seed in range(5):
        X = np.random.default_rng(seed).standard_normal((5000, 3))
        with pytest.warns(fx.IcaWarning, match="any rotation of them fits as well$"):
            fx.ica(X, method="adaptive")


@pytest.mark.filterwarnings("ignore:fastica stopped at a mixture")
def test_a_mixture_found_on_the_last_allowed_step_has_not_converged():
    rng = np.random.default_rng(0)
    X = rng.poisson(0.7, (5000, 3)) @ rng.normal(size=(3, 3))
    plain = fx.ica(X, method="fastica")
    assert plain.converged
    with pytest.warns(fx.ConvergenceWarning, match="raise max_iter"):
        assert fx.ica(X, max_iter=plain.n_iter).stopped_by == "max_iter"
