"""A disk that fills at any byte fails the run, and leaves the earlier outputs as they were."""

import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
import soundfile
from full_disk import files_limited_to

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.formats.sound.headers import FileSlice

pytest.importorskip("resource")
X = np.random.default_rng(0).laplace(size=(3001, 2)) @ [[1, 0.7], [0.4, 0.6]] / 30


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with soundfile.SoundFile("x.wav", "w", 8000, 2, "PCM_24") as file:
        file.title = "Take 3"
        file.write(X)
    np.save("x.npy", X)
    np.save("short.npy", X[:40])
    np.savetxt("x.csv", X, "%.3f", ",")
    fx.ica(X).save("fit.npz")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_fails_when_cut(line, output, capsys, shares=(0, 0.5), missing=(1, 2, 5, 200, 1000)):
    arguments = [*line.split(), "--force"]
    assert main(arguments) == 0
    before = contents()
    size = len(before[Path(output)])
    for limit in [int(share * size) for share in shares] + [size - n for n in missing]:
        capsys.readouterr()
        with files_limited_to(limit):
            status = main(arguments)
        assert status == 1, f"{limit} of {size} bytes"
        assert "File too large" in capsys.readouterr().err
        assert contents() == before
    return size


@pytest.mark.parametrize("ending", ["wav", "rf64", "flac", "ogg", "mp3", "aiff", "caf", "npy"])
def test_remove(ending, capsys):
    line = f"remove fit.npz x.wav --sources 1 -o c.{ending}"
    size = assert_fails_when_cut(line, f"c.{ending}", capsys)
    with files_limited_to(size):
        assert main([*line.split(), "--force"]) == 0


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("apply fit.npz x.wav", "sources/source_1.wav"),
        ("apply fit.npz x.npy", "sources/sources.npy"),
        ("apply fit.npz x.csv", "sources/sources.csv"),
        ("remove fit.npz x.csv --sources 1 -o c.csv", "c.csv"),
        ("separate short.npy --save saved.npz", "saved.npz"),
    ],
)
def test_other_outputs(line, output, capsys):
    if "csv" in line:
        pytest.importorskip("pyarrow")
    assert_fails_when_cut(line, output, capsys)


@pytest.mark.parametrize("ending", ["png", "pdf", "svg", "jpg", "tif", "webp"])
def test_pictures(ending, capsys, monkeypatch):
    pyplot = pytest.importorskip("matplotlib.pyplot")

    def small_figure(*_, **__):  # the real one takes long to draw
        figure, axes = pyplot.subplots(figsize=(1, 1))
        axes.set(xticks=[], yticks=[])
        axes.imshow(np.random.default_rng(0).random((40, 40)))
        return figure

    monkeypatch.setattr(fx.plot, "compare", small_figure)
    line = f"apply fit.npz short.npy --plot a.{ending}"
    assert_fails_when_cut(line, f"a.{ending}", capsys, shares=[0.5], missing=[1])


def test_ctrl_c_is_not_lost_while_libsndfile_writes(monkeypatch):
    def tell(self, tell=FileSlice.tell):
        if self.writable() and os.path.getsize(self.name) > 1000 and first.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return tell(self)

    first, before = threading.Lock(), contents()
    monkeypatch.setattr(FileSlice, "tell", tell)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert main(["remove", "fit.npz", "x.wav", "--sources", "1", "-o", "c.wav"]) == 130
    finally:
        signal.signal(signal.SIGINT, handler)
    assert contents() == before
