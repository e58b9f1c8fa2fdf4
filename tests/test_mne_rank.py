"""The rank that `fit_ica` finds, with what MNE knows of the sensors."""

import mne
import numpy as np
import pytest

from fastica_ext.mne import fit_ica

pytestmark = pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")


@pytest.fixture(autouse=True, scope="module")
def quiet():
    with mne.use_log_level("error"):
        yield


def rank(inst, **options):
    return fit_ica(inst, max_iter=1, **options).n_components_


def as_raw(X, kind="eeg"):
    return mne.io.RawArray(X, mne.create_info(len(X), 200, kind))


def cap(rng, offset=0.0):
    """Twelve electrodes of 20 µV, two of them interpolated, against their average: rank 9."""
    X = 4e-6 * rng.standard_normal((12, 12)) @ rng.laplace(size=(12, 8000))
    X += rng.uniform(-offset, offset, (12, 1))
    X[2], X[7] = X[[0, 1, 3]].mean(axis=0), X[[5, 6, 8, 9]].mean(axis=0)
    return X - X.mean(axis=0)


def long_float32_sums(rng):
    basis = np.linalg.qr(rng.standard_normal((24, 9)))[0] * np.geomspace(1, 0.02, 24)[:, None]
    X = basis @ rng.laplace(size=(9, 8000))
    return as_raw(1e-12 * (X + 6e-7 * X.std() * rng.standard_normal(X.shape)), "mag")


STORED = {
    "integers": lambda rng: as_raw(np.rint(cap(rng) / 1e-8) * 1e-8),
    "offsets": lambda rng: as_raw(cap(rng, 0.01).astype("f4").astype(float)),
    "sums": long_float32_sums,
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", STORED)
def test_rounding_is_no_component_before_or_after_a_filter(name, seed):
    raw = STORED[name](np.random.default_rng(seed))
    assert rank(raw) == rank(raw, highpass=1) == 9
    raw.filter(1, 40)
    assert rank(raw) == rank(mne.make_fixed_length_epochs(raw, 2)) == 9


def test_a_coarse_step_is_known_from_the_header(tmp_path):
    as_raw(cap(np.random.default_rng(0))).export(tmp_path / "a.edf", physical_range=(-16e3, 16e3))
    raw = mne.io.read_raw(tmp_path / "a.edf", preload=True).filter(1, 40)
    assert rank(raw) == 9
    assert rank(raw.copy().reorder_channels(raw.ch_names[::-1]).drop_channels("2")) == 9


def test_a_header_is_not_believed_after_rescaling(tmp_path):
    X = 1e-5 * np.random.default_rng(0).standard_normal((6, 4000))
    as_raw(X).export(tmp_path / "a.edf")
    raw = mne.io.read_raw(tmp_path / "a.edf", preload=True).apply_function(lambda x: x * 1e-6)
    assert rank(raw) == 6


@pytest.mark.parametrize("filtered", [False, True])
def test_a_weak_source_is_kept(filtered):
    rng = np.random.default_rng(0)
    S = rng.laplace(size=(6, 8000)) * np.array([1, 1, 1, 1, 1, 1e-4])[:, None]
    raw = as_raw(1e-5 * rng.standard_normal((6, 6)) @ S)
    assert rank(raw.filter(1, None) if filtered else raw) == 6


@pytest.mark.parametrize("railed", [[3], [0, 1, 2, 3, 4], [7]])
@pytest.mark.parametrize("flicker", [0, 1e-9])
def test_a_railed_electrode_is_flat_and_apply_stays_safe(railed, flicker):
    rng = np.random.default_rng(0)
    X = 1e-5 * rng.standard_normal((8, 8)) @ rng.laplace(size=(8, 8000))
    X[railed] = -0.187
    X[railed[0]] += flicker * rng.laplace(size=8000) * (railed != [7])
    raw = as_raw(X, ["eeg"] * 7 + ["ecog"])  # the last has no others to be compared with
    ica = fit_ica(raw.copy().filter(1, None))
    assert ica.n_components_ == 8 - len(railed)
    change = ica.apply(raw.copy(), exclude=[0]).get_data() - X
    assert 1e-6 < np.abs(change).max() < 1e-3
    assert np.abs(change[railed]).max() < 1e-12


@pytest.mark.parametrize("highpass", [None, 1])
@pytest.mark.parametrize("share", [0.6, 0.84])
def test_an_electrode_that_is_mostly_railed_goes_and_the_samples_stay(share, highpass):
    rng = np.random.default_rng(0)
    X = 1e-5 * rng.standard_normal((8, 8)) @ rng.laplace(size=(8, 20_000))
    X[3, -int(share * 20_000) :] = 3e-3
    ica = fit_ica(as_raw(X), highpass=highpass)
    assert (ica.n_components_, ica.n_samples_) == (7, 20_000)


def test_maxfilter(data):
    raw = mne.io.read_raw(data / "biosignals" / "maxfilter_raw_sss.fif", preload=True)
    assert rank(raw) == 120
    noise = np.random.default_rng(0).standard_normal((306, raw.n_times))
    raw[:] = raw.get_data() * (1 + 1e-5 * noise)  # now only the header tells
    assert rank(raw) == 120
    assert rank(raw, picks="mag") == 102
