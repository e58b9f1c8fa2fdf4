"""`fit_ica`, `stability` and the command against MNE and Picard, on real EEG."""

import itertools
import subprocess
import sys

import mne
import numpy as np
import pytest
from harness import SMALL, THREADS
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


@pytest.mark.more
@pytest.mark.parametrize("resample", [True, False])
def test_stability(compare, raw, resample):
    X = raw.get_data()
    result = compare(
        "EEG", f"stability, resample={resample}: 20 runs against 2",
        lambda: fx.stability(X.T, resample=resample), "Picard",
        lambda: [picard(X, n_components=len(X) - 1, tol=1e-6, random_state=s) for s in (0, 1)],
    )  # fmt: skip
    assert result.fit.converged


BY_US = "from fastica_ext.cli import main; assert main() == 0"
# What an MNE user writes for the same three files. FastICA is MNE's default, and its quickest.
BY_MNE = """
import sys, mne
path, out, montage = sys.argv[1:]
raw = mne.io.read_raw(path, preload=True).set_montage(montage)
filtered = raw.copy().filter(1, None)
ica = mne.preprocessing.ICA(random_state=0).fit(filtered)
ica.save(f"{out}/fit-ica.fif", overwrite=True)
ica.get_sources(raw).save(f"{out}/sources_raw.fif", overwrite=True)
ica.find_bads_eog(filtered, "Fp1")
report = mne.Report()
report.add_ica(ica, "ICA", inst=filtered)
report.save(f"{out}/report.html", open_browser=False, overwrite=True)
"""


def write_session(raw, path, k, seconds, rate=256):
    """The sample's real sources, each shifted by a time of its own, under a larger cap."""
    rng = np.random.default_rng(0)
    real = fx.mne.fit_ica(raw).get_sources(raw.copy().resample(rate)).get_data()
    n, length = seconds * rate, real.shape[1]
    S = np.empty((k, n), "f4")
    for i, start in itertools.product(range(k), range(0, n, length)):
        S[i, start : start + length] = np.roll(real[i % len(real)], rng.integers(length))[
            : n - start
        ]
    names = mne.channels.make_standard_montage("biosemi64").ch_names[:: 64 // k]
    mixing = 2e-6 * rng.standard_normal((k, k)) + 1e-5 * np.eye(k)
    mne.io.RawArray(mixing @ S, mne.create_info(names, rate, "eeg")).export(path)


def test_command(compare, raw, tmp_path, monkeypatch):
    k, seconds = (4, 10) if SMALL else (64, 3600)
    write_session(raw, path := tmp_path / "session.edf", k, seconds)

    def python(code, *arguments):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        if SMALL:  # starting Python and MNE would take most of the time
            monkeypatch.setattr(sys, "argv", command[2:])
            exec(code, {})
        else:
            subprocess.run(command, check=True, capture_output=True)

    compare(
        "EEG", f"the command, start to exit: {k} channels of EDF, {seconds / 60:g} min at 256 Hz",
        lambda: python(BY_US, "separate", path, "-o", tmp_path / "ours", "-f"),
        "MNE", lambda: python(BY_MNE, path, tmp_path, "biosemi64"), threads=THREADS[-1:],
    )  # fmt: skip
    assert mne.preprocessing.read_ica(tmp_path / "ours" / "fit-ica.fif").n_components_ == k
