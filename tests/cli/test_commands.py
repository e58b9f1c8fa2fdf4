import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.metrics import match

S = np.random.default_rng(0).laplace(size=(16_000, 2)) / 30
X = S @ np.array([[1, 0.6], [0.5, 1]]).T
PNG = b"\x89PNG"


@pytest.fixture(autouse=True)
def mixtures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, channel in zip(["a.wav", "b.wav"], X.T, strict=True):
        soundfile.write(name, channel, 8000)


@pytest.fixture
def run(capsys):
    def run(*words):
        try:
            status = main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def read(paths):
    return np.column_stack([soundfile.read(path, frames=190_000)[0] for path in sorted(paths)])


def sources(folder):
    return read(Path(folder).glob("source_*.wav"))


def test_separate_writes_and_describes_the_sources(run):
    status, out, err = run("separate", "a.wav", "b.wav", "--threads", 1, "--max-memory", "64M")
    assert (status, err) == (0, "")
    assert match(sources("sources"), S).correlation.min() > 0.999
    assert out.splitlines()[1].split() == [
        "a.wav",
        "1",
        "8000",
        "Hz",
        "PCM_16",
        "16,000",
        "0:00:02.00",
    ]
    for words in "Model: instant", "chosen from the data", "Left out: nothing", "source_2.wav":
        assert words in out


def test_the_summary_says_what_was_fitted_and_left_out(run):
    soundfile.write("a.wav", np.pad(X[:, [0, 0]], [(4000, 9), (0, 0)]), 8000)
    soundfile.write("b.wav", np.pad(X[:, 1], (4000, 0)), 8000)
    status, out, err = run("separate", "a.wav", "b.wav")
    assert status == 0
    assert "20,009" in out and "20,000" in out and "4,000" in out
    assert out.count("Left out: ") == 2
    assert "all files run from 0:00:00.00 to 0:00:02.50" in out and not err


def test_a_saved_fit_gives_the_same_files(run):
    assert run("separate", "a.wav", "b.wav", "-o", "one", "--save", "one/fit.npz")[0] == 0
    status, out, _ = run("apply", "one/fit.npz", "a.wav", "b.wav", "-o", "two")
    assert status == 0 and "from the saved fit" in out
    np.testing.assert_array_equal(sources("one"), sources("two"))


def test_npy_gives_npy(run):
    np.save("x.npy", X)
    status, out, _ = run("separate", "x.npy", "-n", 1)
    assert status == 0 and "sources.npy[:, 0]" in out
    assert np.load("sources/sources.npy").shape == (len(X), 1)


def test_force_replaces_an_earlier_run(run):
    words = "separate", "a.wav", "b.wav", "--save", "fit.npz"
    assert [run(*words)[0], run(*words)[0], run(*words, "-n", 1, "--force")[0]] == [0, 1, 0]
    assert os.listdir("sources") == ["source_1.wav"]
    assert fx.load("fit.npz").unmixing.shape == (1, 2)


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such name")
def test_a_file_name_stays_text(run):
    pytest.importorskip("matplotlib")
    os.rename("a.wav", name := "$\\frac{$ \x1b[2J\n.wav")
    status, out, err = run("separate", name, "b.wav", "--plot", "new/Picture.PNG")
    assert (status, err) == (0, "")
    assert "$\\frac{$ \\x1b[2J\\n.wav" in out
    assert Path("new/Picture.PNG").read_bytes().startswith(PNG)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("separate a.wav", "a.wav has a single channel"),
        ("separate a.wav c.wav", "c.wav: " if os.name == "nt" else "c.wav: No such file"),
        ("separate a.wav notes.txt", "notes.txt is a table, and cannot be combined"),
        ("separate a.wav b.wav --columns 1", "columns does not apply to sound"),
        ("separate a.wav b.wav -o notes.txt", "notes.txt is a file"),
        ("separate a.wav b.wav -o notes.txt/out", "notes.txt"),
        ("separate a.wav b.wav --save b.wav --force", "b.wav is an input"),
        ("separate a.wav b.wav --save notes.txt", "notes.txt: already exists"),
        ("separate a.wav b.wav --save sources/source_1.wav", "another output"),
        ("separate a.wav b.wav --save x.png --plot x.png", "another output"),
        ("separate a.wav b.wav --plot x.wav", "x.wav does not name a kind of picture"),
        ("separate a.wav --save new/fit.npz", "single channel"),
        ("separate a.wav b.wav --rate 100", "a.wav (with 1 more) has a sample rate of 8000"),
        ("separate a.wav b.wav --threads 0", "threads"),
        ("separate a.wav b.wav --threads 99999999999", "threads"),
        ("separate a.wav b.wav --max-memory lots", "not a size"),
        ("separate a.wav b.wav --model hall", "invalid choice"),
        ("apply notes.txt a.wav b.wav", "notes.txt"),
        ("", "required"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing(run, words, cause):
    Path("notes.txt").write_text("not a sound " * 9)
    status, out, err = run(*words.split())
    assert status in (1, 2) and not out
    assert err.startswith("fastica-ext: error: ") and cause in err and err.count("\n") == 1
    assert sorted(os.listdir()) == ["a.wav", "b.wav", "notes.txt"]


def test_info(run):
    status, out, _ = run("info")
    assert status == 0 and version("fastica_ext") in out and "threads" in out.lower()


def test_an_instantaneous_mixture_loads_no_slow_module():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "fastica_ext",
        "separate",
        "a.wav",
        "b.wav",
    ]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "soundfile" in imports and len(os.listdir("sources")) == 2
    assert not [name for name in ("scipy.signal", "matplotlib", "sklearn") if name in imports]


def test_the_demo_recovers_its_sounds(run):
    status, out, err = run("demo")
    assert (status, err) == (0, "")
    for scene, least in ("instant", 40), ("room", 10):
        originals = read(Path("demo", scene).glob("original_*.wav"))
        assert match(sources(f"demo/{scene}"), originals).sdr.min() > least
        assert f"Model chosen: {scene}" in out
        assert Path("demo", scene, "separation.png").read_bytes().startswith(PNG)
    originals = read(Path("demo/podcast").glob("original_*.wav"))
    before = match(read(Path("demo/podcast").glob("mixture_*.wav")), originals).sdr
    assert (match(sources("demo/podcast"), originals).sdr > before + 5).all()


def test_the_demo_replaces_only_its_own_files(run, monkeypatch):
    monkeypatch.setattr("fastica_ext.cli.demo.find_spec", lambda name: None)
    Path("room").mkdir()
    Path("room/source_1.wav").write_text("mine")
    assert run("demo", "-o", ".")[0] == 1
    assert Path("room/source_1.wav").read_text() == "mine"
    assert [run("demo")[0], run("demo")[0]] == [0, 0]
    assert not list(Path("demo").rglob("*.png"))


@pytest.mark.parametrize("folder", ["two_mixtures", "five_sources"])
def test_real_mixtures(run, data, folder):
    mixtures = sorted((data / folder).glob("mix?.wav"))
    assert run("separate", *mixtures)[0] == 0
    found = match(sources("sources"), read(set((data / folder).glob("*.wav")) - set(mixtures)))
    assert len(found.source) == len(mixtures) and found.correlation.min() >= 0.995


def test_version(run):
    assert run("--version")[:2] == (0, f"fastica-ext {version('fastica_ext')}\n")


def test_an_array_takes_a_method_and_its_summary_numbers_sources_as_remove_does(run):
    np.save("x.npy", X)
    status, out, _ = run("separate", "x.npy", "--method", "infomax", "--save", "fit.npz")
    assert status == 0 and fx.load("fit.npz").method == "infomax"
    assert [line.split()[0] for line in out.splitlines() if "[:, 0]" in line] == ["1"]
    status, _, err = run("separate", "a.wav", "b.wav", "-f", "--method", "sobi", "--model", "room")
    assert status == 1 and "instant model" in err


def test_a_table_takes_auto_for_the_number_of_sources(run):
    rng = np.random.default_rng(0)
    wide = S[:2000] @ rng.standard_normal((2, 20)) + rng.normal(0, 1e-3, (2000, 20))
    np.savetxt("x.csv", wide, delimiter=",")
    assert run("separate", "x.csv", "-n", "auto", "--save", "fit.npz")[0] == 0
    assert fx.load("fit.npz").n_components == 2
