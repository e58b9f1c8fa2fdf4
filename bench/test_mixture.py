"""Mixtures of models: against AMICA's two models on real EEG, and on a long recording."""

import time

import numpy as np
import pytest
from harness import SMALL, THREADS, length, more, peak_megabytes
from real_data import motor_runs

import fastica_ext as fx


@pytest.mark.parametrize("held_out", [0] if SMALL else [0, *map(more, (1, 2, 3))])
def test_against_amica_on_a_held_out_run(compare, benchmark, data, held_out):
    jamica = pytest.importorskip("jamica")
    from jamica.multimodel import compute_model_sample_loglik

    runs = motor_runs(data)
    test = runs.pop(held_out)
    Z, whitening = fx.whiten(np.vstack(runs), 4 if SMALL else None)
    Z, test = Z.astype("float32"), (test - whitening.mean) @ whitening.matrix.T

    def likelihood(fit):
        if isinstance(fit, fx.Mixture):
            return fit.score(test)
        densities = fit.alpha_, fit.mu_, fit.sbeta_, fit.rho_
        each = compute_model_sample_loglik(
            test.T, fit.unmixing_matrix_white_, fit.c_, *densities, fit.gm_
        )
        return float(np.mean(each))

    # Once is enough for a fit that takes minutes.
    options = {"dtype": "float32", "do_sphere": False, "do_mean": False}
    config = jamica.AmicaConfig(num_models=2, max_iter=5 if SMALL else 700, **options)
    start = time.perf_counter()
    theirs = jamica.Amica(config, random_state=0).fit(Z.T)
    seconds = time.perf_counter() - start

    compare(
        "Mixtures", f"EEG, 64 channels, 2 models, run {held_out + 1} of 4 held out",
        lambda: fx.mixture(Z, 2, clean=False), "jamica, 700 steps",
        objective=likelihood, timed=(seconds, THREADS[-1], theirs),
    )  # fmt: skip
    benchmark.extra_info["note"] = "the log-likelihood of a sample of that run, in nats"


def test_a_long_recording(compare):
    rng = np.random.default_rng(0)
    n, k = max(length(1_000_000, 12), 9000), 12
    turns = np.arange(n) * 30 // n % 3
    X = rng.laplace(size=(n, k)).astype("float32")
    for model in range(3):
        X[turns == model] = X[turns == model] @ rng.standard_normal((k, k))
    mix = compare("Mixtures", "1,000,000 × 12, 3 models", lambda: fx.mixture(X, 3))
    found = mix.predict(X)
    assert sum(np.bincount(found[turns == model]).max() for model in range(3)) > 0.99 * n
    assert peak_megabytes(lambda: fx.mixture(X, 3)) < 256
