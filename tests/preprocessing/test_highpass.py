"""The high-passed copy that a fit sees, against plain NumPy and MNE."""

import dask.array as da
import mne
import numpy as np
import pytest
from dirty_cases import counts, mixed, peaked
from scipy import signal

import fastica_ext as fx
from fastica_ext._base.resources import Resources
from fastica_ext.metrics import match
from fastica_ext.preprocessing.highpass import Highpass, highpassed
from fastica_ext.recordings import ArrayRecording, Selection


def drifting(rng, n=20_000, k=4, channels=None):
    S = peaked(rng, n, k)
    X = mixed(rng, S, channels)
    return X + rng.standard_normal(X.shape).cumsum(axis=0).cumsum(axis=0) / 300 + 500, X, S


@pytest.mark.parametrize("hertz", [0.3, 1, 4, 20])
def test_the_filter_for_eeg_is_mnes(hertz):
    X = np.random.default_rng(0).standard_normal((3, 9000))
    theirs = mne.filter.filter_data(X, 250, hertz, None, verbose="error")
    assert np.allclose(Highpass.checked(hertz, 250, as_mne=True).apply(X), theirs, atol=1e-9)


def test_the_gain_is_a_half_at_the_frequency():
    highpass, seconds = Highpass.checked(2, 250), np.arange(20_000) / 250
    waves = np.sin(2 * np.pi * np.outer([0.1, 0.9, 2, 3.1, 60], seconds))
    gains = highpass.apply(waves)[:, 2000:-2000].std(axis=1) * np.sqrt(2)
    assert np.allclose(gains, [0, 0, 0.5, 1, 1], atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_pieces_gaps_and_breaks_change_nothing(seed):
    rng, n = np.random.default_rng(seed), 30_000
    X = rng.standard_normal((n, 3)).cumsum(axis=0)
    highpass = Highpass.checked(rng.uniform(1, 20), 200)
    keep = rng.random(n) > rng.choice([0, 0.01, 0.6])
    for start in rng.integers(-200, n, 6):
        keep[max(start, 0) : start + rng.integers(200, 900)] = False
    breaks = np.unique(rng.integers(1, n, seed % 4))
    recording = ArrayRecording(np.where(keep[:, None], X, np.nan), Resources(1, 1 << 17 + seed % 6))
    recording.breaks, recording.disposable = breaks, seed % 2 == 1
    rows = np.flatnonzero(keep)
    found = highpassed(recording, Selection(n, keep), highpass).take(rows)

    taps = signal.firwin(2 * highpass.reach + 1, highpass.hertz, window="blackman", fs=200)
    starts = (np.diff(rows) > highpass.reach + 1) | (
        np.diff(breaks.searchsorted(rows, "right")) > 0
    )
    expected = []
    for own in np.split(rows, 1 + np.flatnonzero(starts)):
        x = np.interp(np.arange(own[0], own[-1] + 1), own, X[own, 0])
        padded = np.pad(x, highpass.reach, "reflect", reflect_type="odd")
        expected.append((x - np.convolve(padded, taps, "valid"))[own - own[0]])
    assert np.allclose(found[:, 0], np.concatenate(expected), atol=1e-9)


def test_every_store_gives_the_same_fit_of_the_raw_data(tmp_path):
    raw, X, S = drifting(np.random.default_rng(0))
    before = raw.copy()
    np.save(tmp_path / "x.npy", raw)
    fit = fx.ica(raw, highpass=5, rate=250)
    assert np.array_equal(raw, before)
    assert np.allclose(fit.mean, raw.mean(axis=0))
    assert match(X @ fit.unmixing.T, S).correlation.min() > 0.995
    for same in tmp_path / "x.npy", da.from_array(raw, (7000, 4)):
        other = fx.ica(same, highpass=5, rate=250, max_memory=1 << 20)
        assert np.allclose(other.unmixing, fit.unmixing, atol=1e-4)


@pytest.mark.parametrize("stored", ["float32", "integers"])
def test_the_filter_does_not_make_a_component_of_rounding(stored):
    raw, _, _ = drifting(np.random.default_rng(0), k=5)
    raw = np.column_stack([raw, raw[:, :3].mean(axis=1), np.full(len(raw), 3.0)])
    raw = raw.astype("f4") if stored == "float32" else counts(raw, 2**20, "i4")
    fit = fx.ica(raw, highpass=5, rate=250)
    assert (fit.n_components, fit.left_out.flat_channels) == (5, (6,))


def test_a_wide_table():
    rng = np.random.default_rng(0)
    S = peaked(rng, 3000, 3)
    X = S @ rng.standard_normal((3, 600)) + 0.1 * rng.standard_normal((3000, 600))
    raw = X + np.outer(np.arange(3000.0) ** 2, rng.standard_normal(600)) / 1e5
    fit = fx.ica(raw, 3, highpass=2, rate=100)
    assert match(X @ fit.unmixing.T, S).correlation.min() > 0.99
    assert np.allclose(fit.mean, raw.mean(axis=0))


@pytest.mark.parametrize("window", [None, 6000])
def test_a_stream_that_outlasts_its_memory(window):
    raw, X, S = drifting(np.random.default_rng(0), 60_000)
    model = fx.ICA(highpass=5, rate=250, window=window, max_memory=1 << 20)
    for block in np.split(raw, 24):
        model.partial_fit(block)
    assert match(X @ model.components_.T, S).correlation.min() > 0.99


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"highpass": 1}, "needs the sample rate"),
        ({"highpass": 60, "rate": 100}, "half the sample rate, 50 Hz"),
        ({"highpass": -1, "rate": 100}, "highpass is -1"),
        ({"highpass": 1e-9, "rate": 100}, "give more than"),
        ({"highpass": 1, "rate": 0}, "rate is 0"),
        ({"highpass": 1, "rate": 100, "whiten": False}, "needs whiten=True"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(ValueError, match=cause):
        fx.ica(peaked(np.random.default_rng(0), 500), **options)
