"""The adaptive method: against AMICA on real EEG, on a long recording, and its table pass."""

import numpy as np
import pytest
from harness import SMALL, THREADS, mixture, more, peak_megabytes
from real_data import motor_runs
from test_kernels import arguments, fused

import fastica_ext as fx
from fastica_ext import contrasts
from fastica_ext.metrics import mutual_information_reduction
from fastica_ext.solvers.splines import Splines
from fastica_ext.sums import blocks


@pytest.mark.parametrize("held_out", [0] if SMALL else [0, *map(more, (1, 2, 3))])
def test_against_amica_on_a_held_out_run(compare, benchmark, data, held_out):
    jamica = pytest.importorskip("jamica")
    runs = motor_runs(data)
    test = runs.pop(held_out)
    Z, whitening = fx.whiten(np.vstack(runs), 4 if SMALL else None)
    Z = Z.astype("float32")

    def bits(W):
        return mutual_information_reduction(test, W @ whitening.matrix)

    def ours(method="adaptive", seed=0):
        return fx.ica(Z, method=method, random_state=seed, clean=False).unmixing

    def theirs():
        options = {"dtype": "float32", "do_sphere": False, "do_mean": False}
        config = jamica.AmicaConfig(max_iter=5 if SMALL else 700, **options)
        return np.array(jamica.Amica(config, random_state=0).fit(Z.T).unmixing_matrix_white_)

    base = np.mean([bits(ours("infomax", seed)) for seed in range(3)])
    compare(
        "Adaptive", f"EEG, 64 channels, run {held_out + 1} of 4 held out", ours,
        "jamica, 700 steps", theirs, objective=lambda W: bits(W) - base, threads=THREADS[-1:],
    )  # fmt: skip
    benchmark.extra_info["note"] = "bits gained over extended Infomax on that run"


def test_a_long_recording(compare):
    X = mixture(8 if SMALL else 64, 1_000_000)
    fit = compare("Adaptive", "1,000,000 × 64, Laplace", lambda: fx.ica(X, method="adaptive"))
    assert fit.converged
    assert peak_megabytes(lambda: fx.ica(X, method="adaptive")) < 256


@pytest.mark.parametrize("k", [32] if SMALL else [32, 64])
def test_table_pass(compare, k):
    block, frame, W = arguments(k, "float32", THREADS[-1])
    form = contrasts.tabulated(Splines.first(k).table()).form
    sums = compare(
        "Adaptive", f"one pass with learned scores, {k} channels",
        lambda: blocks.score_sums(block, frame, W, form, False, blocks.Wanted(detail=True)),
        "tanh", fused(block, frame, W), threads=[1],
    )  # fmt: skip
    assert sums[-1] == len(block.samples)
