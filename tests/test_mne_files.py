"""EEG files through `separate`, `apply` and `remove`."""

import datetime
import html

import edfio
import mne
import numpy as np
import pytest
import scipy.io

import fastica_ext as fx
from fastica_ext.cli import main

RATE, SECONDS = 100, 90
NAMES = ["Fp1", "Fp2", "C3", "C4", "O1"]


@pytest.fixture(autouse=True, scope="module")
def quiet():
    with mne.use_log_level("error"):
        yield


def run(*arguments):
    return main([*map(str, arguments)])


@pytest.fixture(scope="module")
def scene():
    """Five electrodes that drift, and an ECG lead; and the electrodes' share of the blinks."""
    rng, t = np.random.default_rng(0), np.arange(RATE * SECONDS) / RATE

    def pulses(gaps, width):
        return np.exp(-(((t[:, None] - np.cumsum(gaps)) / width) ** 2)).sum(axis=1)

    blink, beat = pulses(rng.uniform(2, 6, 25), 0.08), pulses(rng.uniform(0.8, 1, 110), 0.015)
    blinks = np.outer([200, 190, 30, 30, 5], blink)
    X = blinks + np.outer([10, -15, 40, -30, 50], beat) + 300 * np.sin(t / 20 + rng.random((5, 1)))
    X += 4 * rng.standard_normal((5, 3)) @ rng.laplace(size=(3, len(t)))
    lead = 900 * beat + 5 * rng.standard_normal(len(t))
    raw = mne.io.RawArray(
        1e-6 * np.vstack([X, lead]), mne.create_info([*NAMES, "ECG"], RATE, "eeg")
    )
    raw.set_annotations(mne.Annotations([5, 20], [0, 2], ["start", "eyes closed"]))
    return raw, 1e-6 * blinks


def saved(raw, path):
    raw.save(path) if path.suffix == ".fif" else raw.export(path)
    return path


def blinks_left(before, after, blinks):
    """The share of the blinks that the change from `before` to `after` leaves."""
    error = mne.filter.filter_data(before - after - blinks, RATE, 1, None)
    return error.std() / blinks.std()


@pytest.fixture(scope="module")
def fitted(scene, tmp_path_factory):
    folder = tmp_path_factory.mktemp("eeg")
    path = saved(scene[0], folder / "night.edf")
    assert run("separate", path, "-o", folder / "out", "--save", folder / "fit.npz") == 0
    return folder


def test_separate_writes_the_fit_the_sources_and_the_report(fitted):
    out = fitted / "out"
    assert {path.name for path in out.iterdir()} == {
        "fit-ica.fif",
        "sources_raw.fif",
        "report.html",
    }
    raw, ica = (
        mne.io.read_raw(fitted / "night.edf"),
        mne.preprocessing.read_ica(out / "fit-ica.fif"),
    )
    assert (ica.ch_names, ica.info["highpass"], ica.exclude) == (NAMES, 1, [])
    assert (ica.labels_["eog"], len(ica.labels_["ecg"])) == ([0], 1)
    sources = mne.io.read_raw(out / "sources_raw.fif")
    assert sources.ch_names == [f"source_{i}" for i in range(1, 6)]
    assert np.allclose(sources.get_data(), ica.get_sources(raw).get_data(), atol=1e-4)
    assert list(sources.annotations.onset) == [5, 20]
    ours = fx.load(fitted / "fit.npz").transform(raw.get_data(NAMES).T)
    assert np.allclose(ours.T, sources.get_data(), atol=1e-4)
    page = (out / "report.html").read_text("utf-8")
    assert page.count("among the sources; ICA00") == 5
    for text in "Source 1: likely blink", "likely heartbeat", "Channels left out: ECG (ecg)":
        assert text in page


@pytest.mark.parametrize("suffix", ["edf", "bdf", "fif", "set", "vhdr"])
def test_each_format_comes_back_without_its_blinks(scene, fitted, tmp_path, suffix):
    raw, blinks = scene
    if suffix == "bdf" and mne.utils.check_version("mne", "1.11") is False:
        pytest.skip("this MNE exports no BDF")
    path, clean = saved(raw, tmp_path / f"a.{suffix}"), tmp_path / "new" / f"b.{suffix}"
    result = fx.separate(path)
    assert result.marks[0] == "blink"
    assert result.sources.shape == (raw.n_times, 5)
    fit = fitted / ("fit.npz" if suffix in ("edf", "set") else "out/fit-ica.fif")
    assert run("remove", fit, path, "--sources", 1, "-o", clean) == 0
    before, after = mne.io.read_raw(path), mne.io.read_raw(clean)
    assert blinks_left(before.get_data(NAMES), after.get_data(NAMES), blinks) < 0.05
    assert np.allclose(before.get_data("ECG"), after.get_data("ECG"), rtol=1e-6, atol=0)
    assert (before.ch_names, before._orig_units) == (after.ch_names, after._orig_units)
    assert before.annotations == after.annotations


@pytest.mark.parametrize("suffix", ["fif", "vhdr"])
def test_another_format_is_what_mne_would_give_but_for_drift(fitted, tmp_path, suffix):
    fit, path, clean = fitted / "out/fit-ica.fif", fitted / "night.edf", tmp_path / f"b.{suffix}"
    assert run("remove", fit, path, "--sources", "1,4", "-o", clean) == 0
    theirs = mne.preprocessing.read_ica(fit).apply(
        mne.io.read_raw(path, preload=True), exclude=[0, 3]
    )
    difference = mne.io.read_raw(clean).get_data() - theirs.get_data()
    assert difference.std() > 1e-5
    assert mne.filter.filter_data(difference, RATE, 1, None).std() < 0.01 * difference.std()


def test_a_format_that_would_lose_values_is_refused(scene, fitted, tmp_path, capsys):
    raw = scene[0].copy().set_channel_types({"ECG": "mag"}, on_unit_change="ignore")
    path = saved(raw.apply_function(lambda x: x * 1e-9, "mag"), tmp_path / "a.fif")
    assert run("remove", fitted / "fit.npz", path, "--sources", 1, "-o", tmp_path / "b.edf") == 1
    assert "the values of ECG would change" in capsys.readouterr().err
    assert not (tmp_path / "b.edf").exists()


def test_a_clinics_edf(scene, tmp_path, capsys):
    """Labels with types, several rates and units, tight ranges, and a patient."""
    raw, blinks = scene
    rng, X = np.random.default_rng(0), raw.get_data(NAMES)
    labels = [f"EEG {name.upper()}-REF" for name in NAMES]
    scales = {"uV": 1e6, "mV": 1e3}
    signals = [
        edfio.EdfSignal(x * scales[unit], RATE, label=label, physical_dimension=unit)
        for x, label, unit in zip(X, labels, ["uV", "mV", "uV", "uV", "uV"], strict=True)
    ]
    for label, rate, unit in ("Snore", 300, "uV"), ("Sat", 1, "%"), ("<b>Chin", RATE, "uV"):
        values = rng.standard_normal(rate * SECONDS)
        more = {"label": label, "physical_dimension": unit, "prefiltering": "HP:10Hz"}
        signals.insert(1, edfio.EdfSignal(values, rate, **more))
    path, clean = tmp_path / "A&B.EDF", tmp_path / "b.edf"
    patient = edfio.Patient(name="Surname", birthdate=datetime.date(1950, 1, 2))
    edfio.Edf(signals, patient=patient, annotations=[edfio.EdfAnnotation(3, 1, "é")]).write(path)

    assert run("separate", path, "-o", tmp_path / "out") == 0
    said = capsys.readouterr()
    assert "<b>Chin (emg); Sat, Snore (misc)" in said.out
    assert "high-passed at 1 Hz" in said.out and "1 (blink)" in said.out and not said.err
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<b>Chin" not in page and html.escape("<b>Chin") in page and "A&B" not in page
    assert all(b"Surname" not in file.read_bytes() for file in (tmp_path / "out").iterdir())
    ica = mne.preprocessing.read_ica(tmp_path / "out/fit-ica.fif")
    assert ica.info["sfreq"] == RATE
    assert ica.info["chs"][0]["loc"][1] > 0.07 > -0.05 > ica.info["chs"][4]["loc"][1]

    assert run("remove", tmp_path / "out/fit-ica.fif", path, "--sources", 1, "-o", clean) == 0
    before, after = edfio.read_edf(path), edfio.read_edf(clean)
    assert path.read_bytes()[:256] == clean.read_bytes()[:256]
    assert (before.labels, before.annotations) == (after.labels, after.annotations)
    assert all(np.array_equal(before.signals[i].data, after.signals[i].data) for i in (1, 2, 3))
    volts = [(s := after.get_signal(label)).data / scales[s.physical_dimension] for label in labels]
    assert blinks_left(X, np.array(volts), blinks) < 0.05


def test_an_eeglab_file_keeps_its_own_fields(scene, fitted, tmp_path):
    path = saved(scene[0], tmp_path / "a.set")
    fields = {name: value for name, value in scipy.io.loadmat(path).items() if name[0] != "_"}
    scipy.io.savemat(path, {"EEG": {**fields, "comments": "kept"}})
    assert run("remove", fitted / "fit.npz", path, "--sources", 1, "-o", tmp_path / "b.set") == 0
    assert scipy.io.loadmat(tmp_path / "b.set", simplify_cells=True)["EEG"]["comments"] == "kept"


def test_a_dropout_is_neither_fitted_nor_taken_for_a_blink(scene, tmp_path):
    raw = scene[0].copy()
    raw[:] = raw.get_data() + np.array([[4], [-3], [2], [5], [-1], [0]]) * 1e-3
    raw[:, 3000:3500] = 0
    raw.annotations.append(10, 1, "BAD")
    result = fx.separate(saved(raw, tmp_path / "a.fif"))
    assert result.fit.n_samples_ == raw.n_times - 600
    assert sorted(result.marks) == ["", "", "", "blink", "heartbeat"]


def test_options(scene, fitted, tmp_path):
    def summary(result):
        return "\n".join(result.describe()[0])

    path = fitted / "night.edf"
    result = fx.separate(path, columns="Fp2-ECG", n_sources=3, method="fastica", highpass=2)
    assert (result.fit.ch_names, result.fit.n_components_) == ([*NAMES[1:], "ECG"], 3)
    assert (result.fit.method, result.fit.info["highpass"]) == ("fastica", 2)
    with pytest.warns(fx.IcaWarning, match="too alike"):  # three sources are white
        assert fx.separate(path, method="sobi", lags=20).fit.method == "sobi"
    raw = scene[0].copy().filter(1.5, None).crop(2)
    raw.info["bads"] = ["O1"]
    raw.annotations.append(10, 1, "BAD_pop", [["C3"]])
    result = fx.separate(saved(raw, tmp_path / "a.fif"), tmp_path / "out")
    assert "header's high-pass of 1.5 Hz" in summary(result) and "O1 (bad)" in summary(result)
    assert result.fit.n_samples_ == raw.n_times - RATE
    sources = mne.io.read_raw(tmp_path / "out/sources_raw.fif")
    assert sources.first_samp == raw.first_samp
    assert np.array_equal(sources.annotations.onset, raw.annotations.onset)


@pytest.mark.parametrize("fit", ["fit.npz", "out/fit-ica.fif"])
def test_a_fit_finds_its_channels_by_name(scene, fitted, tmp_path, fit):
    raw = mne.io.read_raw(fitted / "night.edf").reorder_channels(["ECG", *NAMES[::-1]])
    result = fx.separate(saved(raw, tmp_path / "a.fif"), model=fx.load(fitted / fit))
    assert result.marks[0] == "blink"
    first = mne.io.read_raw(fitted / "out/sources_raw.fif").get_data()
    assert np.allclose(result.sources.T, first, atol=0.01)


def test_a_fit_of_the_array_serves_too(scene, fitted, tmp_path, capsys):
    raw, blinks = scene
    fx.ica(raw.copy().filter(1, None).get_data(NAMES).T).save(fit := tmp_path / "a.npz")
    assert run("remove", fit, fitted / "night.edf", "--sources", 1, "-o", tmp_path / "b.edf") == 0
    after = mne.io.read_raw(tmp_path / "b.edf").get_data(NAMES)
    assert blinks_left(raw.get_data(NAMES), after, blinks) < 0.1
    fx.ica(1e6 * raw.copy().filter(1, None).get_data(NAMES).T).save(fit)
    assert run("remove", fit, fitted / "night.edf", "--sources", 1, "-o", tmp_path / "c.edf") == 1
    assert "other units" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("separate none.edf -o new", "No such file"),
        ("separate junk.edf -o new", "cannot be read as an EEG or MEG"),
        ("separate a.vhdr -o new --columns Fp1", "separation needs two"),
        ("separate a.vhdr -o new --highpass 60", "rate, 50 Hz"),
        ("separate a.vhdr -o new --lags 5", "is only for"),
        ("separate a.vhdr -o new --model room", "mix at once"),
        ("remove FIT a.vhdr --sources 6 -o b.vhdr", "numbered 1 to 5"),
        ("remove FIT a.vhdr --sources 1 -o b.wav", "no EEG file"),
        ("remove FIT a.vhdr --sources 1 -o a.vhdr -f", "is an input"),
        ("remove FIT renamed.vhdr --sources 1 -o a.vhdr -f", "a.eeg is an input"),
        ("remove FIT few.fif --sources 1 -o b.fif", "lacks 1 of the fit's channels, such as O1"),
        ("remove few.fif a.vhdr --sources 1 -o b.fif", "holds no ICA"),
    ],
)
def test_refusals(scene, fitted, tmp_path, monkeypatch, capsys, command, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "renamed.vhdr").write_bytes(saved(scene[0], tmp_path / "a.vhdr").read_bytes())
    (tmp_path / "junk.edf").write_bytes(b"junk" * 100)
    saved(scene[0].copy().drop_channels("O1"), tmp_path / "few.fif")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(*[fitted / "fit.npz" if word == "FIT" else word for word in command.split()]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.filterwarnings("ignore:.*look like Gaussian noise")
def test_the_real_sample_as_edf_loses_its_blinks(data, tmp_path):
    raw = mne.io.read_raw(data / "biosignals" / "eeglab_data.set").crop(0, 238, include_tmax=False)
    result = fx.separate(path := saved(raw, tmp_path / "a.edf"))
    assert result.marks.count("blink") == 1
    result.save(fit := tmp_path / "a-ica.fif")
    blink = result.marks.index("blink") + 1
    assert run("remove", fit, path, "--sources", blink, "-o", tmp_path / "b.edf") == 0
    (front, back), (new_front, new_back) = (
        mne.io.read_raw(file, preload=True).filter(1, None).get_data(["FPz", "Oz"])
        for file in (path, tmp_path / "b.edf")
    )
    blinks = front > 150e-6
    assert np.abs(new_front[blinks]).mean() < 0.1 * front[blinks].mean()
    assert np.corrcoef(back, new_back)[0, 1] > 0.99


def test_clean_heartbeats_are_no_outliers(scene):
    X = scene[0].copy().filter(1, None).get_data(NAMES).T
    gains = 1 + 1e-3 * np.random.default_rng(0).standard_normal((12, len(NAMES)))
    assert [fx.ica(X * gain).left_out.glitches for gain in gains] == [0] * 12
