"""All outputs of a run land together, or the folders stay as they were."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import fastica_ext as fx
from fastica_ext._base.files import atomic
from fastica_ext.cli import main

X = np.random.default_rng(0).laplace(size=(4000, 3)) @ (np.eye(3) + 0.5) / 40
AGAIN = ["separate", "mix.wav", "--model", "instant", "-n", "2", "--force", "--save", "fit.npz"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def before(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("mix.wav", X, 8000)
    assert main(["separate", "mix.wav", "--model", "instant", "--save", "fit.npz"]) == 0
    return contents()


@pytest.mark.parametrize("writer", ["numpy.savez", "matplotlib.figure.Figure.savefig"])
def test_a_failed_extra_lands_no_sources(before, monkeypatch, capsys, writer):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space")

    pytest.importorskip("matplotlib")
    monkeypatch.setattr(writer, full)
    assert main([*AGAIN, "--plot", "new/a.png"]) == 1
    assert capsys.readouterr().err.endswith(("fit.npz: No space\n", "a.png: No space\n"))
    assert contents() == before


@pytest.mark.parametrize("interrupted", [False, True])
def test_any_rename_can_be_taken_back(before, monkeypatch, interrupted):
    def replace(old, new, replace=os.replace):
        if next(calls) != failing:
            return replace(old, new)
        if not interrupted:
            raise PermissionError(errno.EACCES, "In use", str(old))
        replace(old, new)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", replace)
    for failing in itertools.count():
        calls = itertools.count()
        if main(AGAIN) == 0:
            break
        assert contents() == before, failing
    assert failing == 7  # four old files go, and three new ones come
    assert sorted(os.listdir("sources")) == ["source_1.wav", "source_2.wav"]


def test_a_file_that_cannot_be_put_back_is_kept(before, monkeypatch, capsys):
    def replace(old, new, replace=os.replace):
        if Path(new).parent.name == "sources":
            raise PermissionError(errno.EACCES, "In use")
        replace(old, new)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        assert main(AGAIN) == 1
    assert "is kept in" in capsys.readouterr().err
    assert main(AGAIN) == 0
    assert before[Path("sources/source_1.wav")] in contents().values()


def ended_by(number):
    code = f"""
import os, numpy, fastica_ext.cli
numpy.savez = lambda *_, **__: os.kill(os.getpid(), {int(number)})
fastica_ext.cli.main({AGAIN})
"""
    return subprocess.run([sys.executable, "-c", code]).returncode == -number


@posix
def test_sigterm_lets_the_command_clear_up(before):
    assert ended_by(signal.SIGTERM)
    assert contents() == before


@posix
def test_a_killed_run_is_swept_and_a_live_one_is_not(before):
    assert ended_by(signal.SIGKILL)
    assert contents().items() > before.items()
    with atomic("sources/notes.txt") as notes:
        notes.write_text("in progress")
        subprocess.run([sys.executable, "-m", "fastica_ext", *AGAIN], check=True)
    assert Path("sources/notes.txt").read_text() == "in progress"
    assert not list(Path().rglob(".*"))


def test_the_library_sets_no_signal_handler(before, monkeypatch):
    monkeypatch.delattr(signal, "signal")
    fx.separate("mix.wav", "other", model="instant").fit.save("other.npz")
    assert fx.load("other.npz").transform("mix.wav", out="other.npy").shape == X.shape


@posix
def test_files_wait_in_an_ordinary_folder(before):
    # On Windows a file keeps the access list of the folder that it was made in.
    with atomic("a") as partial:
        partial.touch()
        modes = {folder.stat().st_mode for folder in partial.parents[:2]}
    assert modes == {Path("sources").stat().st_mode}


def test_the_picture_shows_sources_that_have_yet_to_land(before):
    pytest.importorskip("matplotlib")
    np.save("x.npy", np.tile(X, (20, 1)))
    assert main(["separate", "x.npy", "-f", "--max-memory", "1M", "--plot", "a.png"]) == 0
    assert os.listdir("sources") == ["sources.npy"] and Path("a.png").stat().st_size


def test_an_edited_fit_is_applied_or_refused_in_one_line(before, capsys):
    with np.load("fit.npz") as archive:
        arrays = dict(archive)
    for name, value in itertools.product(arrays, [np.inf, "x", [1, 2], []]):
        np.savez("edited.npz", **arrays | {name: value})
        status = main(["apply", "edited.npz", "mix.wav", "--force"])
        assert capsys.readouterr().err.count("\n") == status
