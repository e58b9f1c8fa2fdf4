import os
import pickle
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile

import fastica_ext as fx
from fastica_ext.formats.sound import encoder
from fastica_ext.metrics import match

RATE = 8000
_rng = np.random.default_rng(0)
S = _rng.laplace(size=(96_000, 3)) * _rng.uniform(0.1, 1, (30, 3)).repeat(3200, axis=0)
X = S @ np.array([[1, 0.6, 0.3], [0.5, 1, 0.7], [-0.4, 0.6, 1]]).T
X *= 0.9 / np.abs(X).max()
SMALL = 1 << 20  # a budget that holds neither the input nor the result
budgets = pytest.mark.parametrize("memory", [None, SMALL], ids=["kept", "streamed"])
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def saved(path, samples=X, subtype=None):
    soundfile.write(path, samples, RATE, subtype)
    return path


def written(result):
    return np.column_stack([soundfile.read(path)[0] for path in result.paths])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def mix(tmp_path):
    return saved(tmp_path / "mix.wav")


@budgets
@pytest.mark.parametrize(
    ("given", "expected", "error"),
    [
        ("PCM_U8", "PCM_16", 2**-16),
        ("PCM_16", "PCM_16", 2**-16),
        ("PCM_24", "PCM_24", 2**-24),
        ("PCM_32", "PCM_32", 2**-32),
        ("FLOAT", "FLOAT", 0),
        ("DOUBLE", "DOUBLE", 0),
    ],
)
def test_sources_are_levelled_and_as_deep_as_the_input(tmp_path, given, expected, error, memory):
    result = fx.separate(saved(tmp_path / "mix.wav", X, given), tmp_path / "out", max_memory=memory)
    assert sorted(os.listdir(tmp_path / "out")) == ["source_1.wav", "source_2.wav", "source_3.wav"]
    info = soundfile.info(result.paths[0])
    assert (info.format, info.subtype, info.samplerate) == ("WAV", expected, RATE)
    assert (result.rate, result.model) == (RATE, "instant")
    Y = written(result)
    assert match(Y, S).correlation.min() > (0.98 if given == "PCM_U8" else 0.999)
    np.testing.assert_allclose(np.abs(Y).max(axis=0), 0.9, atol=1e-4)
    assert np.abs(Y - np.asarray(result.sources)).max() <= error


@budgets
def test_glitches_do_not_turn_the_sources_down_to_nothing(tmp_path, memory):
    damaged, intact = X.copy(), np.ones(len(X), bool)
    damaged[[5, 90_000], [1, 2]], intact[[5, 90_000]] = [1e6, -1e9], False
    path = saved(tmp_path / "mix.wav", damaged, "FLOAT")
    Y = written(fx.separate(path, tmp_path / "out", max_memory=memory))
    assert np.abs(Y).max() <= 0.9
    np.testing.assert_allclose(np.abs(Y[intact]).max(axis=0), 0.9 / 4, rtol=1e-4)
    assert match(Y[intact], S[intact]).correlation.min() > 0.999


def test_the_fit_is_in_units_of_full_scale(mix):
    result = fx.separate(mix)
    expected = (soundfile.read(mix)[0] - result.fit.mean) @ result.fit.unmixing.T
    np.testing.assert_allclose(expected.std(axis=0), 1, atol=1e-3)
    np.testing.assert_allclose(result.sources, expected * result.gains, atol=1e-5)


@pytest.mark.parametrize(
    "files",
    [
        [X[:, :2], X[:, 2]],
        [X[:, [i, i]] for i in range(3)],
        [np.insert(X, 1, 0, axis=1)],
        [X * 0.5 + 0.4],
    ],
    ids=["stereo and mono", "mono saved as stereo", "unused channel", "offset"],
)
def test_ways_of_saving_give_the_same_sources(tmp_path, mix, files):
    paths = [saved(tmp_path / f"{i}.flac", samples) for i, samples in enumerate(files)]
    sources = fx.separate(paths).sources
    assert sources.shape == S.shape
    assert match(sources, fx.separate(mix).sources).correlation.min() > 0.9999


@budgets
def test_npy_in_gives_npy_out(tmp_path, memory):
    np.save(tmp_path / "x.npy", X)
    result = fx.separate(tmp_path / "x.npy", tmp_path / "out", max_memory=memory)
    assert os.listdir(tmp_path / "out") == ["sources.npy"]
    np.testing.assert_array_equal(np.load(result.paths[0]), result.sources)
    np.testing.assert_allclose(result.sources, result.fit.transform(X), atol=1e-9)


def test_an_array_with_a_rate_gives_wav_files(tmp_path):
    samples = X.copy()
    result = fx.separate(samples, tmp_path, rate=44_100.0, n_sources=2)
    assert [soundfile.info(path).samplerate for path in result.paths] == [44_100] * 2
    np.testing.assert_array_equal(samples, X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).sources, result.sources)


def test_rf64_is_written_past_the_limit_of_wav(tmp_path, mix, monkeypatch):
    monkeypatch.setattr(encoder, "_WAV_LIMIT", 2 * len(X))
    result = fx.separate(mix, tmp_path / "out")
    assert soundfile.info(result.paths[0]).format == "RF64"
    np.testing.assert_allclose(written(result), result.sources, atol=2**-16)


@pytest.mark.parametrize("output", [None, "out"])
def test_a_large_result_is_never_in_memory(tmp_path, output):
    path = saved(tmp_path / "long.wav", np.tile(X, (25, 1)))
    fx.separate(X, rate=RATE)  # imports are not working memory
    tracemalloc.start()
    result = fx.separate(path, output and tmp_path / output, max_memory=16 << 20)
    end = result.sources[-len(X) :]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20
    assert result.sources.shape == (25 * len(X), 3)
    assert match(end, S).correlation.min() > 0.999


def test_sources_on_disk_index_as_an_array_does(tmp_path, mix):
    result = fx.separate(mix, tmp_path / "out", max_memory=SMALL)
    s, expected = np.s_, written(result)
    for key in [5, -1, s[:], s[9:9], s[100:7:-3], s[:, 1], s[3, -1], s[-50::7, [2, 0]], s[4, 1:]]:
        np.testing.assert_array_equal(result.sources[key], expected[key].astype("f4"), strict=True)


def test_a_fit_applies_to_another_encoding(tmp_path, mix):
    first = fx.separate(saved(tmp_path / "offset.wav", X / 2 + 0.3))
    again = fx.separate(saved(tmp_path / "deep.wav", X / 2 + 0.3, "PCM_24"), model=first.fit)
    np.testing.assert_allclose(again.sources, first.sources, atol=1e-3)


def test_nothing_is_overwritten_without_force(tmp_path, mix):
    fx.separate(mix, out := tmp_path / "out")
    before = contents(out)
    with pytest.raises(FileExistsError, match=r"force.*source_1\.wav"):
        fx.separate(mix, out, n_sources=2)
    assert contents(out) == before


def test_force_removes_earlier_sources_and_nothing_else(tmp_path, mix):
    fx.separate(mix, out := tmp_path / "out")
    for name in "sources.npy", "source_notes.wav", "source_1.wav.bak":
        (out / name).touch()
    fx.separate(mix, out, n_sources=2, force=True)
    assert set(contents(out)) == {
        "source_1.wav",
        "source_2.wav",
        "source_notes.wav",
        "source_1.wav.bak",
    }


@pytest.mark.parametrize("name", ["source_1.wav", "source_9.wav"])
def test_an_input_is_never_replaced(tmp_path, name):
    (tmp_path / "link.wav").symlink_to(saved(tmp_path / name))
    before = contents(tmp_path)
    for path in tmp_path / name, tmp_path / "link.wav":
        with pytest.raises(ValueError, match=f"{name} is an input"):
            fx.separate(path, tmp_path, force=True)
    assert contents(tmp_path) == before


def test_a_mapped_input_is_never_replaced(tmp_path):
    np.save(tmp_path / "sources.npy", X)
    with pytest.raises(ValueError, match="is an input"):
        fx.separate(np.load(tmp_path / "sources.npy", mmap_mode="r"), tmp_path, force=True)


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (X[:, :1], {}, "single channel"),
        (X[:2], {"rate": RATE}, "samples"),
        (X[:50].T, {"rate": RATE}, "transpose"),
        (X * 0, {"rate": RATE}, "signal|silen|constant"),
        (np.where(X > 0.8, np.nan, X), {"rate": RATE}, "NaN"),
        (X, {"rate": 0}, "rate=0"),
        (X, {"rate": 8000.5}, "whole number"),
        (X, {"n_sources": 0}, "number of sources"),
        (X, {"model": "hall"}, "choose from auto, instant, room"),
        (X, {"model": "room"}, "needs the sample rate"),
        (X, {"model": np.eye(3)}, "a model's name, or a fit"),
    ],
)
def test_bad_input_leaves_nothing(tmp_path, samples, options, cause):
    with pytest.raises(ValueError, match=cause):
        fx.separate(samples, tmp_path / "new" / "out", **options)
    assert not os.listdir(tmp_path)


def test_a_fit_refuses_what_it_does_not_suit(mix):
    fit = fx.separate(mix).fit
    with pytest.raises(ValueError, match="2 channels and the fit 3"):
        fx.separate(X[:, :2], model=fit)
    for rate in None, RATE:
        with pytest.raises(ValueError, match="NaN"):
            fx.separate(np.where(X > 0.8, np.nan, X), rate=rate, model=fit)


# Separates argv[1] into argv[2], and runs argv[3] once the sources are partly written.
DISTURBED = """
import glob, os, resource, signal, sys
import numpy as np
import fastica_ext as fx

class Rows:
    samples = np.load(sys.argv[1])
    shape = samples.shape

    def __getitem__(self, rows):
        if rows.start and glob.glob(sys.argv[2] + "/.*/*/source*"):
            exec(sys.argv[3])
            sys.argv[3] = ""
        return self.samples[rows]

signal.signal(signal.SIGINT, signal.default_int_handler)
fx.separate(Rows(), sys.argv[2], rate=eval(sys.argv[4]), force=True, max_memory=1 << 20)
"""
FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))"


@posix
@pytest.mark.parametrize(
    ("event", "rate", "status", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGINT)", RATE, -signal.SIGINT, "KeyboardInterrupt"),
        (FULL_DISK, RATE, 1, "File too large: '{}'"),
        (FULL_DISK, None, 1, "File too large: '{}'"),
    ],
)
def test_a_disturbed_run_leaves_the_folder_as_it_was(tmp_path, mix, event, rate, status, message):
    np.save(tmp_path / "x.npy", X)
    fx.separate(mix, out := tmp_path / "out")
    before = contents(out)
    command = [sys.executable, "-c", DISTURBED, tmp_path / "x.npy", out, event, str(rate)]
    run = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == status
    assert run.stderr.strip().endswith(message.format(out))
    assert contents(out) == before
