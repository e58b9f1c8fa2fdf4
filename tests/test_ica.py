import tracemalloc

import numpy as np
import pytest
import soundfile
from colours import coloured
from scipy.stats import kurtosis

import fastica_ext as fx
from fastica_ext._base.resources import Resources
from fastica_ext.metrics import amari_distance
from fastica_ext.recordings import ArrayRecording
from fastica_ext.solvers import METHODS


def mixture(n=20_000, k=4, seed=0):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((k, k))
    loudness = rng.uniform(0.2, 1, (-(-n // 1000), k)).repeat(1000, axis=0)[:n]
    return (coloured(rng.laplace(size=(n, k))) * loudness) @ A.T + 3, A


@pytest.mark.parametrize("method", METHODS)
def test_canonical_form(method):
    X, A = mixture()
    fit = fx.ica(X, method=method)
    S = (X - fit.mean) @ fit.unmixing.T
    assert amari_distance(fit.unmixing, A) < 0.02
    assert np.allclose(S.mean(0), 0) and np.allclose(S.var(0), 1)
    assert np.allclose(fit.unmixing @ fit.mixing, np.eye(4))
    assert np.allclose(fit.explained_variance_ratio, (fit.mixing**2).sum(0) / X.var(0).sum())
    assert (np.diff(fit.explained_variance_ratio) < 0).all()
    assert (fit.mixing.max(0) == np.abs(fit.mixing).max(0)).all()
    assert np.allclose(fit.kurtosis, kurtosis(S), rtol=1e-4)
    assert fit.converged and fit.history[-1] < 1e-6 and fit.n_iter == len(fit.history)


def test_different_seeds_give_the_same_form():
    X, _ = mixture()
    assert np.allclose(
        fx.ica(X, random_state=1).mixing, fx.ica(X, random_state=2).mixing, atol=1e-4
    )


@pytest.mark.parametrize("method", METHODS)
def test_not_converging_is_said(method):
    with pytest.warns(fx.ConvergenceWarning, match="did not converge") as caught:
        fit = fx.ica(mixture()[0], method=method, max_iter=2, tol=1e-12)
    assert not fit.converged and fit.n_iter == 2
    assert "not converged" in repr(fit)
    assert caught[0].filename == __file__


def test_whiten_false_takes_the_data_as_they_are():
    X, _ = mixture()
    Z, whitening = fx.whiten(X)
    fit = fx.ica(Z, whiten=False)
    assert not fit.mean.any()
    assert np.allclose(fit.unmixing @ fit.unmixing.T, np.eye(4))
    assert amari_distance(fit.unmixing @ whitening.matrix, fx.ica(X).mixing) < 1e-4


@pytest.mark.parametrize("method", METHODS)
def test_whiten_false_refuses_data_that_it_would_get_wrong(method):
    X, A = mixture()
    with pytest.raises(ValueError, match="not centred"):
        fx.ica(fx.whiten(X)[0] + 1, whiten=False, method=method)
    if METHODS[method].likelihood:
        assert amari_distance(fx.ica(fx.center(X), whiten=False, method=method).unmixing, A) < 0.02
    else:
        with pytest.raises(ValueError, match="not white"):
            fx.ica(fx.center(X), whiten=False, method=method)
    nearly = coloured(np.random.default_rng(0).laplace(size=(4000, 4))) / np.sqrt(2)
    assert fx.ica(nearly, whiten=False, method=method).converged


def test_a_file_that_is_too_short_is_not_called_transposed(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.eye(2) / 2, 8000)
    with pytest.raises(ValueError, match="give a longer recording"):
        fx.ica(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "jade"}, "method is 'jade'"),
        ({"contrast": "exp", "method": "infomax"}, "no proper prior"),
        ({"contrast": lambda a: a * np.nan}, "not finite"),
        ({"contrast": np.tanh, "method": "infomax"}, "change its sign"),
        ({"contrast": lambda a: a**3, "method": "natural-gradient"}, "change its sign"),
        ({"tol": -1}, "tol"),
        ({"max_iter": 0}, "max_iter"),
        ({"learning_rate": 0.1}, "only for method='natural-gradient'"),
        ({"learning_rate": -1, "method": "natural-gradient"}, "above 0"),
        ({"w_init": np.eye(3)}, r"must be \(4, 4\)"),
        ({"w_init": np.ones((4, 4))}, "singular"),
        ({"n_threads": 0}, "n_threads"),
        ({"max_memory": "1 GB"}, "number of bytes"),
        ({"whiten": False, "n_components": 2}, "needs whiten=True"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        fx.ica(mixture(2000)[0], **options)


@pytest.mark.parametrize("option", ["callback", "contrast"])
def test_the_users_exception_comes_through(option):
    def fail(_):
        raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine"):
        fx.ica(mixture()[0], **{option: fail})


def test_progress_does_not_change_the_result():
    X, seen = mixture()[0], []
    fit = fx.ica(X, progress=True, callback=seen.append)
    assert np.array_equal(fit.unmixing, fx.ica(X).unmixing)
    assert len(seen) == fit.n_iter


def test_clean_input_takes_few_passes():
    class Counted(ArrayRecording):
        passes = 0

        def blocks(self):
            self.passes += 1
            return super().blocks()

    for seed in range(3):
        recording = Counted(mixture(1_000_000, 6, seed)[0], Resources(2, 16 << 20))
        assert fx.ica(recording).converged
        assert recording.passes <= 5  # and the subsample is fetched once


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", ["f8", "i2", ">f4", "f2"])
def test_a_fit_stays_inside_its_budget(dtype, method):
    X, A = mixture(600_000, 8)
    X = (X * 300).astype(dtype)
    X[1000:200_000], X[300_000, 1] = 0, 32000
    fx.ica(X[-5000:], method=method, tol=1e-2)  # loads the modules
    budget = (8 if method == "nonstationary" else 4) << 20
    tracemalloc.start()
    try:
        fit = fx.ica(X, method=method, max_memory=budget)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < budget
    assert amari_distance(fit.unmixing, A) < 0.01


def test_more_than_two_billion_values():
    rng = np.random.default_rng(0)
    n, period = (1 << 30) + 12_345, 1 << 10
    pattern = rng.integers(-100, 100, (period, 2), dtype=np.int8)
    # Untouched pages cost no memory; the last rows lie past 2³¹ bytes from the first.
    X = np.zeros((n, 2), np.int8)
    X[-period:] = pattern
    from fastica_ext import contrasts
    from fastica_ext.recordings import Block
    from fastica_ext.sums import blocks, moments

    block, frame = Block(X, 0, None, 2), moments.Standardizer(np.zeros(2), np.full(2, 2.0**-6))
    Z = pattern / 64
    moments = moments.moment_sums(block, frame)
    assert moments[-2] == n
    assert np.allclose(moments[:4], (Z.T @ Z).ravel())
    sums = blocks.score_sums(
        block, frame, np.eye(2), contrasts.LOGCOSH.form, False, blocks.Wanted()
    )
    assert sums[-1] == n
    assert np.allclose(sums[:4], (np.tanh(Z).T @ Z).ravel(), atol=1e-3)
