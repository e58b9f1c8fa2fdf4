"""`partial_fit` against the clock, and SOBI against coroICA's."""

import time

import numpy as np
import pytest
from harness import SMALL, length, mixture
from scipy.signal import lfilter

import fastica_ext as fx
from fastica_ext.solvers.sobi import DEFAULT_LAGS

TITLE, K = "Live data and SOBI", 8 if SMALL else 64


def test_partial_fit(compare, benchmark):
    window = length(30_000, K)
    X, model = mixture(K, 30_000, "float64"), fx.ICA(window=window, n_threads=1)
    blocks, calls = np.split(X, window // 100), []

    def one_window():
        for block in blocks:
            start = time.perf_counter()
            model.partial_fit(block)
            calls.append(time.perf_counter() - start)

    one_window()
    calls.clear()
    compare(
        TITLE, "partial_fit: 30 s of 64 channels at 1 kHz, blocks of 100, one thread", one_window
    )
    timed = np.array(calls[: -len(blocks)])  # the last round traced its memory
    benchmark.extra_info["note"] = (
        f"{0.1 / timed.mean():.0f}× real time; slowest call {timed.max() * 1e3:.0f} ms"
    )
    assert np.allclose(np.cov(model.transform(X).T), np.eye(K), atol=0.05)


def test_sobi(compare):
    coroica = pytest.importorskip("coroica")
    n, rng = length(300_000, K), np.random.default_rng(0)
    poles = [[1, -1.94 * np.cos(angle), 0.97**2] for angle in np.linspace(0.1, 3, K)]
    S = np.transpose([lfilter([1], a, rng.standard_normal(n)) for a in poles])
    X = S / S.std(axis=0) @ rng.standard_normal((K, K))
    fit = compare(
        TITLE, "SOBI, 300,000 × 64, the same 18 lags", lambda: fx.ica(X, method="sobi"),
        "coroICA's UwedgeICA",
        lambda: coroica.UwedgeICA(partitionsize=n, timelags=list(DEFAULT_LAGS)).fit(X),
    )  # fmt: skip
    assert fx.metrics.match(fit.transform(X), S).correlation.min() > 0.98
