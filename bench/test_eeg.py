"""`fit_ica` against MNE's extended Infomax, and `stability` against Picard, on real EEG."""

import mne
import pytest
from harness import SMALL
from picard import picard

import fastica_ext as fx

SEEDS = range(1 if SMALL else 2)


@pytest.fixture(scope="module")
def raw(data):
    with mne.use_log_level("error"):
        raw = mne.io.read_raw_eeglab(data / "biosignals" / "eeglab_data.set", preload=True)
        if SMALL:
            raw.pick(range(6)).crop(0, 60)
        yield raw.filter(1, None).set_eeg_reference()


def test_fit_ica(compare, raw):
    def theirs():
        options = {"method": "infomax", "fit_params": {"extended": True}}
        return [mne.preprocessing.ICA(random_state=s, **options).fit(raw) for s in SEEDS]

    fits = compare(
        "EEG", f"fit_ica, extended Infomax, {len(SEEDS)} seeds",
        lambda: [fx.mne.fit_ica(raw, random_state=s) for s in SEEDS], "MNE", theirs,
    )  # fmt: skip
    assert all(ica.n_components_ == len(raw.ch_names) - 1 for ica in fits)


@pytest.mark.parametrize("resample", [True, False])
def test_stability(compare, raw, resample):
    X = raw.get_data()
    result = compare(
        "EEG", f"stability, resample={resample}: 20 runs against 2",
        lambda: fx.stability(X.T, resample=resample), "Picard",
        lambda: [picard(X, n_components=len(X) - 1, tol=1e-6, random_state=s) for s in (0, 1)],
    )  # fmt: skip
    assert result.fit.converged
