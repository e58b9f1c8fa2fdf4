"""The count of ``n_components="auto"`` under noise of several colours."""

import numpy as np
import pytest
from scipy import signal

import fastica_ext as fx

BAND = signal.butter(4, [0.04, 0.4], "band", output="sos")
COLOURS = {
    "white": lambda noise: noise,
    "autoregressive": lambda noise: signal.lfilter([1], [1, -0.6], noise),
    "band-passed": lambda noise: signal.sosfiltfilt(BAND, noise),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("colour", COLOURS)
def test_the_count_is_that_of_the_sources(colour, seed):
    rng = np.random.default_rng(seed)
    k = rng.integers(4, 10)
    S = rng.laplace(size=(4000, k)) * (rng.random((4000, k)) < rng.choice([0.05, 1], k))
    noise = COLOURS[colour](rng.standard_normal((4000, 60)))
    X = S / S.std(axis=0) @ rng.standard_normal((k, 60)) + noise / noise.std()
    fit = fx.ica(X, "auto", clean=False)
    assert fit.n_components == k
    assert fx.metrics.match(fit.transform(X), S).correlation.min() > 0.9


def test_sources_that_are_weaker_than_the_noise_are_kept():
    rng = np.random.default_rng(0)
    S = rng.laplace(size=(6000, 3))
    X = np.c_[S, 5 * rng.standard_normal((6000, 8))] @ rng.standard_normal((11, 40))
    fit = fx.ica(X, "auto")
    assert fit.n_components == 3
    assert fx.metrics.match(fit.transform(X), S).correlation.min() > 0.98


@pytest.mark.parametrize(("n_laplacian", "n_gaussian"), [(0, 8), (5, 3)])
def test_gaussian_sources_count_if_they_are_few_or_all(n_laplacian, n_gaussian):
    rng = np.random.default_rng(0)
    S = np.c_[rng.laplace(size=(4000, n_laplacian)), rng.standard_normal((4000, n_gaussian))]
    X = S @ rng.standard_normal((8, 40)) + 0.1 * rng.standard_normal((4000, 40))
    assert fx.whiten(X, "auto")[0].shape[1] == 8


def test_sobi_keeps_gaussian_sources():
    rng = np.random.default_rng(0)
    poles = np.linspace(-0.9, 0.9, 6)
    slow = [signal.lfilter([1], [1, -pole], rng.standard_normal(6000)) for pole in poles]
    X = np.c_[np.transpose(slow), np.sin(np.arange(6000))] @ rng.standard_normal((7, 30))
    assert fx.ica(X, "auto", method="sobi").n_components == 7
