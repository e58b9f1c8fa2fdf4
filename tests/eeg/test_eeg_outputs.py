"""Outputs are whole, replace no input, hold only what they need, and are written in pieces."""

import datetime
import subprocess
import sys
import tracemalloc
from pathlib import Path

import edfio
import mne
import numpy as np
import pytest
import scipy.io
from eeg.scenes import (
    NAMES,
    RATE,
    contents,
    eeglab_fields,
    mixture,
    remove,
    run,
    saved,
    signals,
    without_first,
)
from full_disk import files_limited_to

import fastica_ext as fx


@pytest.mark.parametrize(
    ("given", "wanted"),
    [(kind, kind) for kind in ("edf", "bdf", "vhdr", "set", "fif")]
    + [("fif", kind) for kind in ("edf", "vhdr", "set", "fif.gz")],
)
def test_a_full_disk_fails_remove_and_keeps_the_good_file(fit, capsys, given, wanted):
    path, output = saved(mixture()[0], f"a.{given}"), f"out/b.{wanted}"
    assert remove(fit, path, output) == 0
    good = contents()
    largest = max(map(len, contents("out").values()))
    slack = 20 if wanted == "fif.gz" else 1  # its size varies with the time in its header
    for size in largest - slack, largest - 1000, largest // 2, 200:
        with files_limited_to(size):
            assert remove(fit, path, output, "-f") == 1
        assert capsys.readouterr().err.endswith(f"{output}: File too large\n")
        assert contents() == good


def test_a_full_disk_fails_separate_at_each_of_its_files(fit, capsys):
    path = saved(mixture()[0], "a.fif")
    assert run("apply", fit, path, "-o", "out") == 0
    good = contents()
    for name, content in contents("out").items():
        slack = 20 if name.suffix == ".html" else 1  # it holds the time
        with files_limited_to(len(content) - slack):
            assert run("apply", fit, path, "-o", "out", "-f") == 1
        assert capsys.readouterr().err.endswith("out: File too large\n")
        assert contents() == good


@pytest.mark.parametrize(
    ("name", "part"), [("a.vhdr", "a.eeg"), ("a.vhdr", "a.vmrk"), ("a.set", "a.fdt")]
)
def test_no_file_of_a_recording_is_replaced(capsys, name, part):
    saved(mixture()[0], name)
    before = contents()
    assert run("separate", name, "-o", "out", "--save", part, "-f") == 1
    assert f"{part} is an input" in capsys.readouterr().err
    assert contents() == before


def test_no_part_of_a_split_fif_is_replaced(fit, capsys):
    mixture()[0].save("a_raw.fif", split_size=2**20 + 20_000)
    before = contents()
    assert run("separate", "a_raw.fif", "-o", "out", "--save", "a_raw-1.fif", "-f") == 1
    assert remove(fit, "a_raw.fif", "a_raw-1.fif", "-f") == 1
    assert capsys.readouterr().err.count("a_raw-1.fif is an input") == 2
    with pytest.raises(ValueError, match="is an input"):
        fx.remove(fit, mne.io.read_raw("a_raw.fif"), 0, "a_raw-1.fif", force=True)
    assert contents() == before


def test_markers_under_another_name_are_not_replaced(fit, capsys):
    header = saved(mixture()[0], "a.vhdr").read_text("utf-8")
    header = header.replace("Codepage=UTF-8", "Codepage=ANSI").replace("a.vmrk", "ü.vmrk")
    Path("a.vhdr").write_text(header, "cp1252")
    Path("a.vmrk").rename("ü.vmrk")
    assert remove(fit, "a.vhdr", "ü.vhdr", "-f") == 1
    assert "ü.vmrk is an input" in capsys.readouterr().err


def test_apply_does_not_replace_its_own_fit(fit, capsys):
    Path("o").mkdir()
    Path("o/fit-ica.fif").write_bytes(fit.read_bytes())
    assert run("apply", "o/fit-ica.fif", saved(mixture()[0], "a.fif"), "-o", "o", "-f") == 1
    assert "fit-ica.fif is an input" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["separate", "apply"])
def test_outputs_say_nothing_of_the_patient(command):
    raw = mixture()[0].set_meas_date(datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC))
    raw.set_montage(mne.channels.make_dig_montage({}, hsp=np.eye(3) / 10), on_missing="ignore")
    with raw.info._unlock():
        for field in "description", "experimenter", "proj_name", "acq_pars":
            raw.info[field] = "Secret"
        raw.info["subject_info"] = {"last_name": "Secret", "his_id": "Secret-1"}
        raw.info["device_info"] = {"type": "Secret", "site": "Secret"}
    Path("Secret").mkdir()
    path = saved(raw.filter(1, None), "Secret/a.fif")
    if command == "apply":
        fx.mne.fit_ica(raw).save("mne-ica.fif")
        assert run("apply", "mne-ica.fif", path, "-o", "out") == 0
    else:
        assert run("separate", path, "-o", "out", "--save", "out/kept-ica.fif") == 0
    assert [name for name, content in contents("out").items() if b"Secret" in content] == []
    ica = mne.preprocessing.read_ica("out/fit-ica.fif")
    assert ica.info["meas_date"] is None
    assert "Extra" not in str(ica.info["dig"])
    sources = mne.io.read_raw("out/sources_raw.fif").get_data()
    assert np.allclose(ica.get_sources(raw).get_data(), sources, atol=1e-4)


@pytest.mark.parametrize("name", ["B.VHDR", "B.SET", "B.FIF"])
def test_a_name_that_mne_could_not_open_is_refused(fit, capsys, name):
    assert remove(fit, saved(mixture()[0], "a.vhdr"), name) == 1
    assert f"{name}; end it in lower-case" in capsys.readouterr().err


def test_edf_may_be_in_capitals(fit):
    raw, name = mixture()[0], "B.EDF"
    assert remove(fit, saved(raw, "a.fif"), name) == 0
    assert np.allclose(mne.io.read_raw(name).get_data(), without_first(fit, raw), atol=3e-9)


def test_an_edf_file_changes_only_in_its_cleaned_samples(fit):
    raw = mixture()[0]
    wide = signals(raw, physical_range=(-500, 500))
    other = edfio.EdfSignal(np.arange(30.0), 1, label="Sat")
    edfio.Edf([other, *wide], annotations=[edfio.EdfAnnotation(3, 1, "é")]).write("a.edf")
    fx.remove(fit, "a.edf", [], "same.edf")
    assert Path("same.edf").read_bytes() == Path("a.edf").read_bytes()


def test_trigger_codes_stay_whole_numbers_in_edf(fit):
    raw = mixture()[0]
    codes = np.random.default_rng(0).integers(0, 200, (1, raw.n_times))
    raw.add_channels([mne.io.RawArray(codes, mne.create_info(["STI"], RATE, "stim"))])
    assert remove(fit, saved(raw, "a.fif"), "b.edf") == 0
    assert np.array_equal(edfio.read_edf("b.edf").get_signal("STI").data, codes[0])


def test_a_channel_that_is_no_voltage_fits_into_edf(fit):
    other = edfio.EdfSignal(np.linspace(90, 100, 3000), RATE, label="Sat", physical_dimension="%")
    edfio.Edf([*signals(mixture()[0]), other]).write("a.edf")
    fx.remove(fit, mne.io.read_raw("a.edf"), 0, "b.edf")
    assert np.allclose(edfio.read_edf("b.edf").get_signal("Sat").data, other.data, atol=1e-3)


def test_rounding_in_a_flat_channel_does_not_stop_an_export(fit):
    raw = mixture()[0]
    flat = mne.io.RawArray(1e-16 * raw.get_data([0]), mne.create_info(["Ref"], RATE, "eeg"))
    assert remove(fit, saved(raw.add_channels([flat]), "a.fif"), "b.edf") == 0


PEAK_MEMORY = """
import pathlib, re, sys
from fastica_ext.cli import main

def peak_after(name):
    for kind in "edf", "fif", "vhdr", "set":
        command = ["remove", sys.argv[1], name, "--sources", "1", "--max-memory", "32M"]
        assert main([*command, "-f", "-o", f"b.{kind}"]) == 0
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

loaded = peak_after("short.edf")
print(peak_after("long.edf") - loaded)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_remove_keeps_to_its_memory(fit):
    for name, seconds in ("short.edf", 30), ("long.edf", 2000):  # 56 MB in float64
        raw = mixture(seconds)[0]
        copies = [raw.copy().rename_channels(lambda name, i=i: f"{name}{i}") for i in range(10)]
        slow = edfio.EdfSignal(np.arange(float(seconds)), 1, label="Sat")
        edfio.Edf([*signals(raw.add_channels(copies)), slow]).write(name)
    command = [sys.executable, "-c", PEAK_MEMORY, fit]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert int(said.split()[-1]) < 32 * 1024
    expected = without_first(fit, raw.pick(NAMES))
    for kind in "edf", "fif", "vhdr", "set":
        assert np.allclose(mne.io.read_raw(f"b.{kind}").get_data(NAMES), expected, atol=1e-8)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
@pytest.mark.parametrize("layout", ["plain", "compressed", "nested"])
def test_a_set_that_holds_its_samples_is_cleaned(fit, dtype, layout):
    mixture()[0].export("a.set")
    fields = eeglab_fields("a.set")
    fields["data"] = fields["data"].astype(dtype)
    variables = {"EEG": fields} if layout == "nested" else fields
    scipy.io.savemat("a.set", variables, do_compression=layout == "compressed")
    fx.remove(fit, "a.set", 0, "b.set")
    expected = without_first(fit, mne.io.read_raw("a.set", preload=True))
    assert np.allclose(mne.io.read_raw("b.set").get_data(), expected, rtol=0, atol=1e-10)


def test_a_set_that_holds_its_samples_is_read_in_pieces(fit):
    raw = mixture(1500)[0]
    copies = [raw.copy().rename_channels(lambda name, i=i: f"{name}{i}") for i in range(15)]
    raw.add_channels(copies).export("a.set")
    if mne.io.read_raw("a.set").preload:
        pytest.skip("this version of MNE loads the samples with the header")
    tracemalloc.start()
    try:
        fx.remove(fit, "a.set", 0, "b.set")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < Path("a.set").stat().st_size / 2


def test_a_cut_set_is_refused(fit, capsys):
    mixture()[0].export("a.set")
    fields = eeglab_fields("a.set")
    samples = fields.pop("data")
    scipy.io.savemat("a.set", fields | {"data": samples})
    Path("a.set").write_bytes(Path("a.set").read_bytes()[:-100])
    assert remove(fit, "a.set", "b.set") == 1
    assert "check that it is whole" in capsys.readouterr().err
