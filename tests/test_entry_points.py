"""Every entry point prepares a recording in the same way, and so finds the same sources."""

import mne
import numpy as np
import pytest
from damage import DAMAGE, N
from dirty_cases import mixed, peaked

import fastica_ext as fx
from fastica_ext.metrics import match

RATE, VOLTS = 200, 1e-5

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(hold glitches|has not been high-pass filtered|MNE naming)"
)


@pytest.fixture(autouse=True, scope="module")
def quiet():
    with mne.use_log_level("error"):
        yield


def as_raw(X):
    return mne.io.RawArray(VOLTS * X.T, mne.create_info(X.shape[1], RATE, "eeg"))


def unmixing_of(ica):
    k = ica.n_components_
    return ica.unmixing_matrix_ @ ica.pca_components_[:k] / ica.pre_whitener_.T


# Each takes the samples, the options for a filter, and a folder; it returns the unmixing matrix.


def function(X, filter, folder):
    return fx.ica(X, **filter).unmixing


def estimator(X, filter, folder):
    return fx.ICA(**filter).fit(X).components_


def stream(X, filter, folder):
    model = fx.ICA(**filter)
    for block in np.split(X, 6):
        model.partial_fit(block)
    return model.components_


def fit_ica(X, filter, folder):
    return unmixing_of(fx.mne.fit_ica(as_raw(X), highpass=filter.get("highpass")))


def separate_an_array(X, filter, folder):
    return fx.separate(X, **filter).fit.unmixing


def separate_a_table(X, filter, folder):
    np.savetxt(folder / "x.csv", X, "%.9g", ",")
    return fx.separate(folder / "x.csv", **filter).fit.unmixing


def separate_a_file(X, filter, folder):
    as_raw(X).save(folder / "x.fif", overwrite=True)
    return unmixing_of(fx.separate(folder / "x.fif", highpass=filter.get("highpass", 0)).fit)


EEG = [fit_ica, separate_a_file]
ENTRY_POINTS = [function, estimator, stream, separate_an_array, separate_a_table, *EEG]


def drift(rng, n_channels):
    """Slow waves of ten times the signal's size, about large offsets."""
    seconds = np.arange(N)[:, None] / RATE
    hertz, phases = rng.uniform(0.01, 0.1, n_channels), rng.uniform(0, 7, n_channels)
    return 10 * np.sin(2 * np.pi * hertz * seconds + phases) + rng.uniform(-30, 30, n_channels)


@pytest.mark.parametrize("filtered", [False, True], ids=["as it is", "high-passed"])
@pytest.mark.parametrize("name", DAMAGE)
def test_all_recover_the_sources_of_a_damaged_recording(name, filtered, tmp_path):
    filter = {"highpass": 1, "rate": RATE} if filtered else {}
    worst = {}
    for entry_point in ENTRY_POINTS:
        # An electrode that sticks for long goes in place of its samples, so EEG needs one to spare.
        sticks = name in ("a rail for 40%", "a rail for 70%", "one channel drops out")
        has_a_spare = sticks and entry_point in EEG
        rng = np.random.default_rng(0)
        S = peaked(rng, N, 5)
        X = mixed(rng, S, 6 if has_a_spare else 5)
        unmixing = entry_point(DAMAGE[name](X.copy(), rng), filter, tmp_path)
        assert len(unmixing) == 5, entry_point.__name__
        worst[entry_point.__name__] = match(X @ unmixing.T, S).correlation.min()
    assert min(worst.values()) > 0.98, worst


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_glitches_and_dropouts_among_drift(entry_point, tmp_path):
    rng = np.random.default_rng(1)
    S = peaked(rng, N, 5)
    X = mixed(rng, S)
    damaged = X + drift(rng, 5)
    damaged[3000:3600] = 0
    damaged[rng.choice(N, 8), rng.integers(5, size=8)] = 5000
    unmixing = entry_point(damaged, {"highpass": 1, "rate": RATE}, tmp_path)
    assert match(X @ unmixing.T, S).correlation.min() > 0.99


@pytest.mark.filterwarnings("ignore:.*Gaussian noise")
def test_four_glitches_do_not_change_the_maps_of_a_headset(data, tmp_path):
    X = np.loadtxt(data / "biosignals" / "eye_state.csv", delimiter=",", skiprows=1)[:, :14]
    glitches = np.array([898, 10_386, 11_509, 13_179])
    patched = X.copy()
    patched[glitches] = (X[glitches - 1] + X[glitches + 1]) / 2

    def fits(values):
        raw = mne.io.RawArray(1e-6 * values.T, mne.create_info(14, 128, "eeg"))
        raw.save(tmp_path / "x.fif", overwrite=True)
        return [fx.separate(tmp_path / "x.fif", random_state=seed) for seed in range(3)]

    ours, theirs = fits(X), fits(patched)
    assert ours[0].left_out.rows.tolist() == [[row, row + 1] for row in glitches]
    # The likelihood of these data has several maxima, which the start chooses between.
    pairs = [(a.fit.get_components(), b.fit.get_components()) for a in ours for b in theirs]
    assert max(match(*pair).correlation.min() for pair in pairs) > 0.99
