"""An odd or damaged file is read right, or refused with its cause."""

import struct
import sys
from pathlib import Path

import edfio
import mne
import numpy as np
import pytest
import scipy.io
from eeg.scenes import (
    NAMES,
    RATE,
    eeglab_fields,
    mixture,
    remove,
    replace_in,
    run,
    saved,
    signals,
    without_first,
    worst_match,
)

import fastica_ext as fx


def cut(name, n_bytes):
    Path(name).write_bytes(Path(name).read_bytes()[:-n_bytes])


def refusal(capsys, name):
    assert run("separate", name, "-o", "out") == 1
    return capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("annotations", [None, []], ids=["EDF", "EDF+"])
def test_an_edf_with_converted_line_ends_is_refused(capsys, annotations):
    edfio.Edf(signals(mixture()[0]), annotations=annotations).write("a.edf")
    replace_in("a.edf", b"\n", b"\r\n")
    assert "line ends converted" in refusal(capsys, "a.edf")


@pytest.mark.parametrize(("name", "part"), [("a.vhdr", "a.eeg"), ("a.set", "a.fdt")])
def test_bare_samples_with_converted_line_ends_are_refused(capsys, name, part):
    saved(mixture()[0], name)
    Path(part).write_bytes(Path(part).read_bytes().replace(b"\n", b"\r\n", 5))
    assert f"{part} has 36,005 bytes where its header needs 36,000" in refusal(capsys, name)


@pytest.mark.parametrize(("annotations", "n_bytes"), [(None, 6 * RATE), ([], 100)])
def test_an_edf_that_only_stops_short_is_read(fit, annotations, n_bytes):
    raw = mixture()[0]
    edfio.Edf(signals(raw), annotations=annotations).write("a.edf")
    cut("a.edf", n_bytes)
    with pytest.warns(RuntimeWarning, match="does not match the file size"):
        fx.remove(fit, "a.edf", 0, "b.edf")
    expected = without_first(fit, raw)[:, :-RATE]
    assert np.allclose(mne.io.read_raw("b.edf").get_data(), expected, atol=1e-8)


def test_a_bdf_file_named_edf_is_refused(capsys):
    saved(mixture()[0], "a.bdf").rename("a.edf")
    assert "that of a .bdf file" in refusal(capsys, "a.edf")


@pytest.mark.parametrize(
    ("name", "part"), [("a.set", "a.fdt"), ("a.fif", "a.fif"), ("a.vhdr", "a.eeg")]
)
def test_a_cut_file_is_refused(capsys, name, part):
    saved(mixture()[0], name)
    cut(part, 5000)
    assert "as if it had been cut" in refusal(capsys, name)


def test_the_raw_of_a_cut_file_is_refused():
    saved(mixture()[0], "a.set")
    cut("a.fdt", 5000)
    with pytest.raises(ValueError, match=r"a\.fdt, as if that had been cut"):
        fx.separate(mne.io.read_raw("a.set"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"=MULTIPLEXED", b"=VECTORIZED\nDataPoints=3100", "as if it had been cut"),
        (b"[Binary Infos]", b"[Binary Infos]\nUseBigEndianOrder=YES", "UseBigEndianOrder=YES"),
    ],
)
def test_a_brainvision_layout_that_mne_would_misread_is_refused(capsys, old, new, cause):
    replace_in(saved(mixture()[0], "a.vhdr"), old, new)
    assert cause in refusal(capsys, "a.vhdr")


@pytest.mark.parametrize(
    ("filters", "hertz"),
    [
        ("HP:10 s LP:70Hz", 0.0159),
        ("HP:100 mHz LP:40Hz", 0.1),
        ("HP:500 ms", 0.3183),
        ("HP:1,5Hz", 1.5),
        ("HP: 2 LP: 40", 2),
        ("HP:DC", 0),
        ("HP:3 dB", 0),
    ],
)
def test_a_high_pass_is_read_with_its_unit(fit, filters, hertz):
    edfio.Edf(signals(mixture()[0], prefiltering=filters)).write("a.edf")
    for given in "a.edf", mne.io.read_raw("a.edf", preload=True):
        assert fx.separate(given).fit.info["highpass"] == pytest.approx(max(hertz, 1), abs=1e-4)
    assert fx.remove(fit, "a.edf", 0).info["highpass"] == pytest.approx(hertz, abs=1e-4)


def test_a_raw_that_was_filtered_is_not_filtered_again():
    edfio.Edf(signals(mixture()[0], prefiltering="HP:0.1Hz")).write("a.edf")
    raw = mne.io.read_raw("a.edf", preload=True).filter(2, None)
    assert "header's high-pass of 2 Hz" in "".join(fx.separate(raw).describe()[0])


def test_a_headsets_housekeeping_is_no_eeg():
    raw = mixture()[0]
    others = raw.copy().rename_channels({"C3": "COUNTER", "C4": "CQ_C3", "O1": "RAW_CQ"})
    assert fx.separate(saved(raw.add_channels([others]), "a.edf")).fit.ch_names == NAMES


def test_channel_names_with_colons():
    raw = mixture()[0].rename_channels(lambda name: f"{name}:M1")
    result = fx.separate(path := saved(raw, "a.edf"))
    result.save("a-ica.fif")
    assert remove("a-ica.fif", path, "b.edf") == 0
    expected = result.fit.apply(raw, exclude=[0]).get_data()
    assert np.allclose(mne.io.read_raw("b.edf").get_data(), expected, atol=1e-8)


@pytest.mark.parametrize("oddity", ["commas", "NULs in ranges", "NULs throughout", "nV", "Latin-1"])
def test_an_odd_edf_header(fit, oddity):
    raw = mixture()[0]
    scale = 1000 if oddity == "nV" else 1
    ours = signals(raw.copy().apply_function(lambda x: scale * x))
    edfio.Edf(ours, annotations=[edfio.EdfAnnotation(3, 1, "é")]).write("a.edf")
    content = bytearray(Path("a.edf").read_bytes())
    ranges, fields = slice(256 + 4 * 104, 256 + 4 * 136), slice(256, 5 * 256)
    if oddity == "commas":
        content[ranges] = content[ranges].replace(b".", b",")
    elif oddity == "NULs in ranges":
        content[ranges] = content[ranges].replace(b" ", b"\0")
    elif oddity == "NULs throughout":
        content[fields] = content[fields].replace(b" ", b"\0").replace(b"EDF\0", b"EDF ")
    elif oddity == "nV":
        content[fields] = content[fields].replace(b"uV", b"nV")
    else:
        content = content.replace("\x14é\x14".encode(), b"\x14\xe9\x14\0")
    Path("a.edf").write_bytes(content)

    assert remove(fit, "a.edf", "b.edf") == 0
    written = fx.remove(fit, "b.edf", [])
    assert (written.ch_names, list(written.annotations.description)) == (NAMES, ["é"])
    assert np.allclose(written.get_data(), without_first(fit, raw), atol=1e-8)


def test_an_eeglab_file_with_a_function_handle(fit, capsys):
    """SciPy cannot write one, so the test puts MATLAB's wrapper around a structure."""

    def variable(value):
        scipy.io.savemat("one.mat", {"hook": value})
        return Path("one.mat").read_bytes()[128:]

    raw = mixture()[0]
    fields = eeglab_fields(saved(raw, "a.set"))
    scipy.io.savemat("a.set", fields | {"etc": {"kept": 3.0, "bare": {}}})
    inner = variable({"function": "sin"})
    flags, name = slice(8, 24), slice(40, 48)
    wrapper = inner[flags][:8] + struct.pack("<II", 16, 0) + inner[24 : name.stop] + inner
    with open("a.set", "ab") as file:
        file.write(struct.pack("<II", 14, len(wrapper)) + wrapper)

    assert remove(fit, "a.set", "b.set") == 0
    assert "b.set has nothing in EEG.hook" in capsys.readouterr().err
    assert scipy.io.loadmat("b.set", simplify_cells=True)["etc"]["kept"] == 3
    assert np.allclose(mne.io.read_raw("b.set").get_data(), without_first(fit, raw), atol=1e-9)


def test_an_eeglab_file_in_hdf5(monkeypatch, capsys):
    hdf5storage = pytest.importorskip("hdf5storage")
    raw, sources = mixture()
    fields = {"data": 1e6 * raw.get_data(), "nbchan": 3.0, "pnts": float(raw.n_times)}
    fields |= {"trials": 1.0, "srate": float(RATE), "xmin": 0.0, "xmax": raw.times[-1]}
    fields |= {"chanlocs": np.zeros((0, 0)), "event": np.zeros((0, 0))}
    hdf5storage.savemat("a.set", {"EEG": fields}, appendmat=False, store_python_metadata=False)
    assert worst_match(fx.separate("a.set").sources.T, sources) > 0.99
    monkeypatch.setitem(sys.modules, "pymatreader", None)
    assert "needs pymatreader: pip install" in refusal(capsys, "a.set")


def test_a_greek_mu_is_a_microvolt(fit):
    raw = mixture()[0]
    replace_in(
        saved(raw, "a.vhdr"), "\N{MICRO SIGN}V".encode(), "\N{GREEK SMALL LETTER MU}V".encode()
    )
    assert fx.separate("a.vhdr").channels == tuple(NAMES)
    assert remove(fit, "a.vhdr", "b.vhdr") == 0
    written = fx.remove(fit, "b.vhdr", []).get_data()
    assert np.allclose(written, without_first(fit, raw), rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text.replace("Channels=3", "Channels=2"), "lists 3 channels"),
        (lambda text: "; exported\n" + text, "stands above its line"),
        (lambda text: text.replace("\n", "\r"), "end in CR alone"),
    ],
)
def test_a_damaged_brainvision_header_is_refused_in_plain_words(capsys, damage, cause):
    path = saved(mixture()[0], "a.vhdr")
    path.write_bytes(damage(path.read_text("utf-8")).encode())
    assert cause in refusal(capsys, path)


def test_brainvision_samples_point_to_their_header(capsys):
    saved(mixture()[0], "a.vhdr")
    assert "give a.vhdr" in refusal(capsys, "a.eeg")
