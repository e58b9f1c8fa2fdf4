import os

import numpy as np
import pytest
import soundfile

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.rooms import RoomFilter

S = np.random.default_rng(0).laplace(size=(16_000, 2)) / 30
A = np.array([[1, 0.4], [0.7, 0.6]])  # the first source is the stronger
X = S @ A.T


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fx.ica(X).save("fit.npz")


def remove(line):
    return main(["remove", "fit.npz", *line.split()])


@pytest.mark.parametrize(("depth", "out"), [("PCM_16", "c.wav"), ("PCM_24", "c.FLAC")])
def test_sound_keeps_its_rate_depth_and_tags(depth, out):
    with soundfile.SoundFile("x.wav", "w", 8000, 2, depth) as file:
        file.title = "Take 3"
        file.write(X)
    assert remove(f"x.wav --sources 1 -o {out}") == 0
    with soundfile.SoundFile(out) as file:
        assert (file.samplerate, file.subtype, file.title) == (8000, depth, "Take 3")
        assert np.std(file.read() - S[:, 1:] * A[:, 1]) < 0.03 * S.std()


def test_an_array_keeps_its_precision():
    np.save("x.npy", X.astype("f4"))
    assert remove("x.npy --sources 2 -o c.npy --max-memory 1M") == 0
    assert np.load("c.npy").dtype == "f4"
    np.testing.assert_allclose(np.load("c.npy"), fx.load("fit.npz").remove(X, [1]), atol=1e-6)


def test_nothing_is_clipped(capsys):
    soundfile.write("x.wav", loud := np.tile([0.9, -0.9], (100, 1)), 8000)
    assert remove("x.wav --sources 1 -o c.flac") == 1
    assert remove("x.wav --sources 1 -o c.wav") == 0
    assert "floating point" in capsys.readouterr().err
    expected = fx.load("fit.npz").remove(loud, [0])
    assert abs(expected).max() > 1
    np.testing.assert_allclose(soundfile.read("c.wav")[0], expected, atol=1e-3)


def test_a_room_s_source_goes_from_every_microphone():
    # Each source reaches the other's microphone late, and the filter undoes just that.
    def late(x, lag):
        return np.r_[np.zeros(lag), x[:-lag]]

    first = np.column_stack([S[:, 0], 0.5 * late(S[:, 0], 3)])
    second = np.column_stack([0.4 * late(S[:, 1], 5), S[:, 1]])
    taps = np.zeros((2, 2, 128))
    taps[0, 0, 64] = taps[1, 1, 64] = 1
    taps[0, 1, 69], taps[1, 0, 67] = -0.4, -0.5
    RoomFilter(taps, np.full(2, 0.1), 8000).save("fit.npz")
    for name, channel in zip(["a.wav", "b.wav"], (first + second + 0.1).T, strict=True):
        soundfile.write(name, channel, 8000, "FLOAT")
    assert remove("a.wav b.wav --sources 1 -o c.wav --no-sync") == 0
    np.testing.assert_allclose(soundfile.read("c.wav")[0], second + 0.1, atol=1e-4)


def test_swapped_microphones_get_the_warning_that_apply_gives(capsys):
    sources = np.random.default_rng(1).laplace(size=(40_000, 2)) / 30
    mixed = sources @ np.array([[1, 0.6], [0.3, -0.4]]).T
    fx.ica(mixed).save("fit.npz")
    for name, channel in zip(["a.wav", "b.wav"], mixed.T, strict=True):
        soundfile.write(name, channel, 8000)
    assert remove("a.wav b.wav --sources 1 -o right.wav") == 0
    assert capsys.readouterr().err == ""

    assert main(["apply", "fit.npz", "b.wav", "a.wav"]) == 0
    warning = capsys.readouterr().err
    assert remove("b.wav a.wav --sources 1 -o swapped.wav") == 0
    assert capsys.readouterr().err == warning
    assert "in the same order" in warning
    with pytest.warns(fx.IcaWarning, match="in the same order"):
        fx.remove("fit.npz", ["b.wav", "a.wav"], 0)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("x.wav --sources 3 -o c.wav", "numbered 1 to 2"),
        ("x.wav --sources 1 -o c.doc", "end it in .wav"),
        ("x.wav --sources 1 -o x.wav -f", "is an input"),
        ("x.wav --sources 1 -o fit.npz -f", "is an input"),
        ("x.wav x.wav --sources 1 -o c.wav", "4 channels and the fit 2"),
        ("x.npy --sources 1 -o c.wav", "is an array"),
        ("x.wav --sources 1 -o x.npy", "already exists"),
    ],
)
def test_an_error_leaves_nothing(capsys, line, cause):
    soundfile.write("x.wav", X, 8000)
    np.save("x.npy", X)
    assert remove(line) == 1 and cause in capsys.readouterr().err
    assert sorted(os.listdir()) == ["fit.npz", "x.npy", "x.wav"]


def test_sources_may_be_named_one_by_one():
    np.save("x.npy", X)
    assert remove("x.npy --sources 1 --sources 2 -o c.npy") == 0
    assert np.load("c.npy").std(axis=0).max() < 1e-9
