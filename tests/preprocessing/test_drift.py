"""Drift is mended in a signal in time, named elsewhere, and not seen where there is none."""

import warnings

import dask.array as da
import numpy as np
import pytest
from dirty_cases import mixed, peaked
from scipy import signal

import fastica_ext as fx
from fastica_ext.metrics import match

N, RATE = 30_000, 250
SECONDS = np.arange(N)[:, None] / RATE
DRIFTS = {
    "sway": lambda rng: 4 * np.sin(2 * np.pi * 0.2 * SECONDS + rng.uniform(0, 7, 4)),
    "settling": lambda rng: np.exp(-SECONDS / [12, 30, 70]) @ rng.normal(0, 2000, (3, 4)),
    "steps": lambda rng: 6 * (np.greater(SECONDS, rng.uniform(20, 100, 4))),
    "wander": lambda rng: rng.normal(size=(N, 4)).cumsum(axis=0) / 40,
}


def drifting(name, seed):
    rng = np.random.default_rng(seed)
    S = peaked(rng, N, 4)
    X = mixed(rng, S)
    return X + DRIFTS[name](rng), X, S


@pytest.mark.parametrize("name", DRIFTS)
@pytest.mark.parametrize("seed", range(2))
def test_drift_is_mended_given_a_rate_and_named_without(name, seed):
    spoiled, X, S = drifting(name, seed)
    fit = fx.ica(spoiled, rate=RATE)
    assert fit.highpass == 1
    assert match(fit.transform(X), S).correlation.min() > 0.98
    with pytest.warns(fx.IcaWarning) as caught:
        assert fx.ica(spoiled).highpass is None
    assert "highpass" in str(caught[0].message)


def test_every_entry_point_mends_it(tmp_path):
    spoiled, X, S = drifting("sway", 0)
    np.save(tmp_path / "a.npy", spoiled)
    fits = [
        fx.ica(da.from_array(spoiled, (7000, 4)), rate=RATE),
        fx.ICA(rate=RATE).fit(spoiled),
        fx.separate(tmp_path / "a.npy", rate=RATE).fit,
    ]
    for fit in fits:
        assert match(fit.transform(X), S).correlation.min() > 0.98
    fits[0].save(tmp_path / "fit.npz")
    assert fx.load(tmp_path / "fit.npz").highpass == 1


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
def test_zero_is_no_filter():
    assert fx.ica(drifting("sway", 0)[0], rate=RATE, highpass=0).highpass is None


@pytest.mark.parametrize("seed", range(3))
def test_slow_sources_are_no_drift(seed):
    rng = np.random.default_rng(seed)
    S = np.column_stack([peaked(rng, N, 2), np.sin(SECONDS), signal.square(SECONDS * 0.7)])
    X = mixed(rng, S)
    fit = fx.ica(X, rate=RATE)
    assert fit.highpass is None
    assert match(fit.transform(X), S).correlation.min() > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_wander_that_grows_in_one_channel_is_no_change_of_gain(seed):
    rng = np.random.default_rng(seed)
    wander = signal.sosfilt(signal.butter(2, 0.002, output="sos"), rng.normal(size=(N, 4)), axis=0)
    wander /= wander.std(axis=0)
    wander[3 * N // 4 :, 2] *= 3
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fx.ica(mixed(rng, peaked(rng, N, 4)) + wander)
    assert not any("gain" in str(warning.message) for warning in caught)


def test_stability_filters_as_ica_does():
    rng = np.random.default_rng(0)
    S = rng.laplace(size=(20_000, 3))
    mixture = S @ rng.standard_normal((3, 3))
    X = mixture + 30 * np.sin(np.arange(len(S))[:, None] * [0.001, 0.0017, 0.0023])
    found = fx.stability(X, 3, rate=250)
    assert found.fit.highpass == fx.ica(X, rate=250).highpass == 1
    assert fx.metrics.match(found.fit.transform(mixture), S).correlation.min() > 0.99
