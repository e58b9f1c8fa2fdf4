import numpy as np
import pytest
import scipy.signal

from fastica_ext import signals

REFERENCES = {
    signals.sine_wave: np.sin,
    signals.square_wave: scipy.signal.square,
    signals.sawtooth: lambda angle: scipy.signal.sawtooth(angle + np.pi),
    signals.triangle_wave: lambda angle: scipy.signal.sawtooth(angle + np.pi / 2, width=0.5),
}


@pytest.mark.parametrize("wave", REFERENCES)
@pytest.mark.parametrize("seed", range(5))
def test_waves_equal_scipys(wave, seed):
    rng = np.random.default_rng(seed)
    t, (period, amp, phase) = rng.uniform(-20, 20, 500), rng.uniform(0.1, 3, 3)
    expected = amp * REFERENCES[wave](2 * np.pi * (t / period - phase))
    np.testing.assert_allclose(wave(t, period, amp, phase), expected, atol=1e-10)


@pytest.mark.parametrize("wave", REFERENCES)
@pytest.mark.parametrize("period", [0, -1, np.nan, np.inf])
def test_a_bad_period_is_refused(wave, period):
    with pytest.raises(ValueError, match="period"):
        wave([0.0], period)


@pytest.mark.parametrize("k", [1, 2, 5, 100])
@pytest.mark.parametrize("bound", [1, 3, 1000])
def test_the_condition_number_is_bounded(k, bound):
    for seed in range(5):
        A = signals.random_mixing(k, max_condition=bound, random_state=seed)
        assert A.shape == (k, k)
        assert np.linalg.cond(A) <= bound * (1 + 1e-12)


def test_the_seed_decides_the_mixing():
    assert np.array_equal(signals.random_mixing(3), signals.random_mixing(3))
    assert not np.allclose(signals.random_mixing(3), signals.random_mixing(3, random_state=1))


def test_mix_is_a_product_that_cannot_overflow_integers():
    S = np.array([[30000, 30000], [-30000, 2]], np.int16)
    A = np.array([[1, 1], [2, 0], [0, 1]], np.int16)
    assert signals.mix(S, A).tolist() == [[60000, 60000, 30000], [-29998, -60000, 2]]


def test_levelling_standardizes_and_leaves_the_input_alone():
    S = np.random.default_rng(0).random((100, 3)) * [1e-200, 1e200, 0] + [0, 0, 0.1]
    before = S.copy()
    X = signals.mix(S, np.eye(3), level=True)
    np.testing.assert_allclose(X.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(X.std(axis=0), [1, 1, 0])
    assert np.array_equal(S, before)


def test_noise_is_relative_to_each_channel_and_independent_of_the_sources():
    S, A = np.random.default_rng(0).standard_normal((20_000, 2)), np.diag([1, 50])
    noise = signals.mix(S, A, noise=0.1, random_state=0) - S @ A
    np.testing.assert_allclose(noise.std(axis=0), [0.1, 5], rtol=0.03)
    assert np.abs(np.corrcoef(noise.T, S.T)[:2, 2:]).max() < 0.03


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: signals.mix(np.ones((2, 9)), np.eye(2)), "one column per source"),
        (lambda: signals.mix([[np.nan]], [[1]]), "NaN"),
        (lambda: signals.mix([[1j]], [[1]]), "real numbers"),
        (lambda: signals.mix([[1]], [[1]], noise=-1), "noise"),
        (lambda: signals.random_mixing(0), "at least 1"),
        (lambda: signals.random_mixing(2.5), "whole number"),
        (lambda: signals.random_mixing(2, max_condition=0.5), "max_condition"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
