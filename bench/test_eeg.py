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
        # Picard is MNE's quickest way to the optimum of extended Infomax.
        options = {"method": "picard", "fit_params": {"extended": True, "ortho": False}}
        return [mne.preprocessing.ICA(random_state=s, **options).fit(raw) for s in SEEDS]

    def ours():
        return [fx.mne.fit_ica(raw, method="infomax", random_state=s) for s in SEEDS]

    fits = compare(
        "EEG", f"fit_ica, extended Infomax, {len(SEEDS)} seeds",
        ours, "MNE with Picard", theirs,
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
    real = fx.mne.fit_ica(raw, method="infomax").get_sources(raw.copy().resample(rate)).get_data()
    n, length = seconds * rate, real.shape[1]
    S = np.empty((k, n), "f4")
    for i, start in itertools.product(range(k), range(0, n, length)):
        S[i, start : start + length] = np.roll(real[i % len(real)], rng.integers(length))[
            : n - start
        ]
    names = mne.channels.make_standard_montage("biosemi64").ch_names[:: 64 // k]
    mixing = 2e-6 * rng.standard_normal((k, k)) + 1e-5 * np.eye(k)
    mne.io.RawArray(mixing @ S, mne.create_info(names, rate, "eeg")).export(path)


@pytest.fixture
def python(monkeypatch):
    """Run a program from start to exit, and return the last line that it printed."""

    def run(code, *arguments):
        command = [sys.executable, "-c", code, *map(str, arguments)]
        if SMALL:  # starting Python and MNE would take most of the time
            monkeypatch.setattr(sys, "argv", command[2:])
            exec(code, {})
            return ""
        said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return said.strip().rpartition("\n")[2]

    return run


def test_command(compare, python, raw, tmp_path):
    k, seconds = (4, 10) if SMALL else (64, 3600)
    write_session(raw, path := tmp_path / "session.edf", k, seconds)
    compare(
        "EEG", f"the command, start to exit: {k} channels of EDF, {seconds / 60:g} min at 256 Hz",
        lambda: python(BY_US, "separate", path, "-o", tmp_path / "ours", "-f"),
        "MNE", lambda: python(BY_MNE, path, tmp_path, "biosemi64"), threads=THREADS[-1:],
    )  # fmt: skip
    assert mne.preprocessing.read_ica(tmp_path / "ours" / "fit-ica.fif").n_components_ == k


# Linux's count of the most kilobytes that were resident; getrusage would include the parent's.
PEAK = "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
# The recipe of mne-icalabel's manual, with Picard, and with no report.
CLEANED_BY_MNE = """
import sys, mne
from mne_icalabel import label_components
path, out = sys.argv[1:]
raw = mne.io.read_raw(path, preload=True).set_montage("standard_1005").set_eeg_reference()
filtered = raw.copy().filter(1, 100)
options = dict(method="picard", fit_params=dict(ortho=False, extended=True), random_state=0)
ica = mne.preprocessing.ICA(len(raw.ch_names) - 1, **options).fit(filtered)
found = label_components(filtered, ica, "iclabel")
pairs = enumerate(zip(found["labels"], found["y_pred_proba"]))
ica.exclude = [i for i, (label, p) in pairs if label not in ("brain", "other") and p >= 0.8]
ica.save(f"{out}/fit-ica.fif", overwrite=True)
ica.apply(raw).export(f"{out}/cleaned.edf", overwrite=True)
"""


def write_repeated_runs(data, path, k, seconds, rate=256):
    """One person's four runs, resampled and repeated, under a microvolt of new noise."""
    runs = [mne.io.read_raw(run).crop(0, 124) for run in sorted(data.glob("eeg_motor/*.edf"))]
    real = mne.concatenate_raws(runs[:1] if SMALL else runs).pick(range(0, 64, 64 // k)[:k])
    mne.datasets.eegbci.standardize(real)
    volts = real.resample(rate).get_data()[:, np.arange(seconds * rate) % real.n_times]
    volts += 1e-6 * np.random.default_rng(0).standard_normal(volts.shape)
    mne.io.RawArray(volts, mne.create_info(real.ch_names, rate, "eeg")).export(path)


@pytest.mark.more
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_clean(compare, benchmark, python, data, tmp_path):
    k, seconds = (6, 10) if SMALL else (64, 3600)
    write_repeated_runs(data, path := tmp_path / "session.edf", k, seconds)
    kilobytes = compare(
        "EEG", f"`clean`, start to exit: {k} channels of EDF, {seconds / 60:g} min at 256 Hz",
        lambda: python(BY_US + PEAK, "clean", path, "-o", tmp_path / "ours", "-f"),
        "MNE, Picard and ICLabel", lambda: python(CLEANED_BY_MNE, path, tmp_path),
        threads=THREADS[-1:],
    )  # fmt: skip
    assert (tmp_path / "ours" / "session.edf").exists()
    if not SMALL:
        megabytes = int(kilobytes) * 1024 / 1e6
        benchmark.extra_info["note"] = f"{megabytes:.0f} MB resident"
        assert megabytes < 1000
        assert mne.preprocessing.read_ica(tmp_path / "ours" / "fit-ica.fif").exclude
