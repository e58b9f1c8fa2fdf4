"""Damage that must be left out, signal that only looks like it, and flaws that must be named."""

import warnings

import dask.array as da
import numpy as np
import pytest
import skimage.data
import statsmodels.datasets
from damage import DAMAGE, N, garbage, high_pass, pops, scattered
from dirty_cases import average_reference, counts, flat, mixed, peaked
from scipy import signal

import fastica_ext as fx
from fastica_ext.metrics import match

SEEDS = range(2)


@pytest.mark.parametrize("name", DAMAGE)
@pytest.mark.parametrize("seed", SEEDS)
def test_damage_is_left_out(name, seed):
    rng = np.random.default_rng(seed)
    S = peaked(rng, N, 5)
    X = mixed(rng, S)
    fit = fx.ica(DAMAGE[name](X.copy(), rng))
    assert match(fit.transform(X), S).correlation.min() > 0.98


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("pause", "hiss", "k"), [(0.4, 1e-2, 2), (0.7, 1e-3, 4), (0.97, 1e-4, 3)])
def test_hiss_between_light_tailed_sources_is_left_out(pause, hiss, k, seed):
    rng = np.random.default_rng(seed)
    S = flat(rng, 30_000, k)
    X = mixed(rng, S)
    heard = X * (rng.random((len(X), 1)) > pause) + hiss * rng.standard_normal(X.shape)
    fit = fx.ica(heard)
    assert match(fit.transform(X), S).correlation.min() > 0.98
    assert fit.left_out.glitches == 0


def with_source(source):
    def make(rng):
        S = np.column_stack([peaked(rng, N, 4), source(rng)])
        return S @ np.triu(rng.uniform(0.5, 1, (5, 5))), S  # the last source reaches one channel

    return make


def sparse(draw, k=4, order=lambda X: slice(None)):
    def make(rng):
        S = draw(rng, (N, k)) * 1.0
        X = mixed(rng, S)
        return X[order(X)], S[order(X)]

    return make


def rare_groups(rng):
    """Logarithms of 40 measurements, of which three groups of six rows have a few raised."""
    X, S = (
        peaked(rng, N, 3) @ rng.normal(size=(3, 40)) / 3 + rng.normal(size=(N, 40)),
        np.zeros((N, 3)),
    )
    for group in range(3):
        S[rng.choice(N, 6), group] = 1
    return X + 60 * S @ (rng.random((3, 40)) < 0.2), S


SIGNAL = {
    "markers": with_source(lambda rng: 80 * (np.arange(N) % 97 == 0)),
    "clicks": with_source(lambda rng: (rng.random(N) < 0.002) * rng.normal(0, 200, N)),
    "clicks over a floor": with_source(
        lambda rng: (rng.random(N) < 0.002) * rng.normal(0, 200, N) + 0.05 * rng.laplace(size=N)
    ),
    "flag": with_source(lambda rng: rng.random(N) < 0.005),
    "rare counts": sparse(lambda rng, size: rng.poisson(0.02, size)),
    "rare amounts": sparse(lambda rng, size: (rng.random(size) < 0.02) * rng.gamma(2, size=size)),
    "flags sorted by a column": sparse(
        lambda rng, size: rng.random(size) < 0.02, order=lambda X: X[:, 2].argsort()
    ),
    "flags sorted by a key": sparse(
        lambda rng, size: rng.random(size) < 0.02, order=lambda X: np.sin(99 * X[:, 0]).argsort()
    ),
    "rare groups": rare_groups,
}


@pytest.mark.filterwarnings("ignore:.*Gaussian noise")  # the groups' spare components
@pytest.mark.parametrize("name", SIGNAL)
@pytest.mark.parametrize("seed", SEEDS)
def test_sources_that_look_like_damage_are_kept(name, seed):
    X, S = SIGNAL[name](np.random.default_rng(seed))
    fit = fx.ica(X, min(X.shape[1], 7))
    found = np.abs(np.corrcoef(S.T, fit.transform(X).T)[: S.shape[1], S.shape[1] :])
    assert found.max(axis=1).min() > 0.9
    assert fit.left_out.glitches == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sources_peaks_stay_where_glitches_go(seed):
    rng = np.random.default_rng(seed)
    S = np.column_stack([peaked(rng, N, 4), rng.standard_t(1.5, N)])
    X = mixed(rng, S)
    fit = fx.ica(pops(X.copy(), rng, 300))
    assert match(fit.transform(X), S).correlation.min() > 0.98


def test_the_order_of_rows_and_their_store_do_not_matter():
    rng = np.random.default_rng(0)
    X = mixed(rng, peaked(rng, 60_000, 5))
    X = X + scattered(0 * X, rng, 2e-3, rng.normal(200, 20, X.shape))
    expected = (np.abs(X) > 100).any(axis=1).sum()
    for same in (X, X[rng.permutation(len(X))], da.from_array(X, (7000, 5))):
        assert abs(fx.ica(same, max_memory=1 << 20).left_out.glitches - expected) <= 0.01 * expected


def test_any_number_of_dropouts_is_left_out():
    rng = np.random.default_rng(0)
    X = mixed(rng, flat(rng, 80_000 * 32, 2)).astype("f4").reshape(-1, 32, 2)
    X[:, 16:] = X[:, 16:17]
    assert fx.ica(X.reshape(-1, 2), max_memory=1 << 20).left_out.silent == 80_000 * 16


def eeg(data):
    return high_pass(np.fromfile(data / "biosignals" / "eeglab_data.fdt", "<f4").reshape(-1, 32))


@pytest.mark.parametrize(("channel", "size", "width"), [(7, 150, 4), (20, 1500, 4), (9, 300, 12)])
def test_pulses_in_real_eeg_get_a_component(data, channel, size, width):
    X, pulses = eeg(data), np.zeros(30_504)
    pulses[np.random.default_rng(channel).choice(1500, 200, replace=False) * 20] = size
    pulses = np.convolve(pulses, np.sin(np.arange(0.5, width) * 2 * np.pi / width), "same")
    X[:, channel] += pulses
    fit = fx.ica(X)
    taken = fit.unmixing[:, channel] * fit.mixing[channel]  # of a pulse, by each component
    assert taken.max() > 0.9
    assert fit.left_out.glitches == 0


def test_codes_and_lone_spikes_leave_real_eeg(data):
    X = eeg(data)
    X[np.arange(40) * 700 + 5, 3], X[12_345, 20] = -9999, 1e6
    assert fx.ica(X).left_out.glitches == 41


@pytest.mark.parametrize("size", [600, 1e9])
def test_a_corrupt_block_leaves_real_eeg(data, size):
    X = garbage(eeg(data), np.random.default_rng(0), size)
    assert 120 <= fx.ica(X).left_out.glitches <= 300


def turned_up(X, gain, start):
    X[start:, 1] *= gain
    return X


FLAWS = {
    "clipped on both sides": ("clipped", lambda X, rng: counts(X, 2000).clip(-300, 300)),
    "clipped below": ("clipped", lambda X, rng: np.maximum(X, -0.9)),
    "a step": ("jumps", lambda X, rng: X + np.outer(np.arange(N) > N / 4, [0, 0, 6, 0, 0])),
    "a ramp": ("drifts", lambda X, rng: X + np.outer(np.arange(N) / N, rng.normal(0, 9, 5))),
    "wandering": ("drifts", lambda X, rng: X + rng.normal(size=X.shape).cumsum(axis=0) / 50),
    "turned up": ("gain of channel 1", lambda X, rng: turned_up(X, 4, N // 2)),
    "turned down": ("gain of channel 1", lambda X, rng: turned_up(X, 0.1, N // 3)),
    "slow noise": (
        "Gaussian",
        lambda X, rng: signal.sosfilt(
            signal.butter(4, 0.03, output="sos"), rng.normal(size=X.shape), 0
        ),
    ),
}


@pytest.mark.parametrize("name", FLAWS)
@pytest.mark.parametrize("seed", SEEDS)
def test_flaws_are_named(name, seed):
    rng, (words, spoil) = np.random.default_rng(seed), FLAWS[name]
    X = spoil(mixed(rng, peaked(rng, N, 5)), rng)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fx.ica(X)
    assert any(words in str(warning.message) for warning in caught)


def test_a_slow_or_swelling_source_is_no_flaw():
    rng, t = np.random.default_rng(0), np.arange(N) / N
    S = np.column_stack([peaked(rng, N, 3), t])
    S[N // 2 :, 0] *= 8
    for X in (mixed(rng, S), S + 0.02 * mixed(rng, S)):
        assert match(fx.ica(X).transform(X), S).correlation.min() > 0.99


def test_pops_before_an_average_reference():
    rng = np.random.default_rng(0)
    S = peaked(rng, N, 5)
    X = mixed(rng, S, 6)
    fit = fx.ica(average_reference(pops(X.copy(), rng)))
    assert match(fit.transform(average_reference(X)), S).correlation.min() > 0.98


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.parametrize("first", range(0, 100, 20))
def test_the_zeros_of_a_few_real_genes_are_no_stuck_values(data, first):
    X = np.load(data / "tables" / "blood_cells.npy")[:, first : first + 10]
    assert [fx.ica(X, k).n_samples for k in (2, 3, 5)] == [len(X)] * 3


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.parametrize(
    ("k", "dither", "lengths"), [(2, 3, 3), (4, 0.5, 3), (4, 1, 9), (6, 0.5, 20)]
)
def test_a_take_beside_long_dither_stays(k, dither, lengths):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        S = rng.laplace(size=(10_000, k)) * (rng.random((20, k)) ** 3).repeat(500, axis=0)
        X = 2000 * S @ np.linalg.qr(rng.standard_normal((k, k)))[0]
        fit = fx.ica(np.rint(np.vstack([X, rng.normal(0, dither, (lengths * len(X), k))])))
        assert match(fit.transform(X), S).correlation.min() > 0.98


@pytest.mark.parametrize("n_components", [8, None])
@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
def test_modules_that_stand_out_from_each_columns_noise_stay(n_components):
    rng = np.random.default_rng(3)
    S = rng.laplace(size=(2000, 6)) * (rng.random((2000, 6)) < 0.02)
    X = S @ rng.standard_normal((6, 16)) + 0.02 * rng.laplace(size=(2000, 16))
    fit = fx.ica(X, n_components)
    assert fit.left_out.glitches == 0
    assert match(fit.transform(X), S).correlation.min() > 0.98


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.parametrize("name", ["astronaut", "hubble_deep_field", "retina"])
def test_pictures_keep_their_pixels_and_their_method_for_any_seed(name):
    X = getattr(skimage.data, name)().reshape(-1, 3)
    fits = [fx.ica(X, random_state=seed) for seed in range(4)]
    assert {fit.left_out.glitches for fit in fits} == {0}
    assert len({fit.method for fit in fits}) == 1


@pytest.mark.filterwarnings("ignore:.*too few")
@pytest.mark.parametrize("name", ["fair", "star98", "modechoice"])
def test_surveys_keep_their_rows_and_get_no_false_warning(name):
    X = getattr(statsmodels.datasets, name).load_pandas().data.to_numpy(float)
    assert fx.ica(X).n_samples == len(X)


@pytest.mark.parametrize("value", [1e-205, 1.0, 0.0])
@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
def test_a_few_values_of_any_size_among_equal_ones_give_a_fit_or_a_message(value):
    rng = np.random.default_rng(0)
    for _ in range(60):
        X = np.full((rng.integers(20, 200), 3), value)
        count = rng.integers(1, 30)
        places = rng.integers(X.size, size=count)
        X.flat[places] = rng.choice([-1, 1], count) * 10 ** rng.uniform(-300, 300, count)
        try:
            assert np.isfinite(fx.ica(X, method="fastica").unmixing).all()
        except ValueError as error:
            assert not isinstance(error, np.linalg.LinAlgError)


@pytest.mark.parametrize("level", [0, 1, 0.1, -273.15])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_constant_channel_hides_no_outlier(level, dtype):
    rng = np.random.default_rng(0)
    X = rng.laplace(size=(20_000, 4)) @ rng.standard_normal((4, 4))
    X[500, 1] = -9999
    fit = fx.ica(np.column_stack([X, np.full(len(X), level)]).astype(dtype))
    assert fit.left_out.rows.tolist() == [[500, 501]]


@pytest.mark.parametrize("seed", range(8))
def test_a_rare_flag_stays_a_source_when_the_samples_are_rounded(seed):
    rng = np.random.default_rng(seed)
    S = np.column_stack([rng.standard_t(3, 20_000), 10 * (rng.random(20_000) < 0.01)])
    X = np.rint(200 * S @ rng.standard_normal((2, 2))).astype("int16")
    fit = fx.ica(X)
    assert fit.n_components == 2
    assert match(fit.transform(X), S).correlation.min() > 0.99
