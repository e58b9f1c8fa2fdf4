"""Separate recorders are put on one clock, and files that share one are left alone."""

import functools
import pickle
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy import signal

import fastica_ext as fx
from fastica_ext._base.resources import Resources
from fastica_ext.cli import main
from fastica_ext.formats.sound.reading import open_tracks
from fastica_ext.formats.sound.recorders import _synchronised, join, shared_part

RATE = 8000


@functools.cache
def talk(seed=0, seconds=24, k=2, delay=0.003):
    """[sample, microphone]: noises that take turns, each near a microphone, in a small room."""
    rng, n = np.random.default_rng(seed), seconds * RATE
    turns = np.resize(rng.permutation(k), seconds // 2).repeat(2 * RATE)
    X = rng.normal(0, 1e-4, (n, k))
    for who in range(k):
        dry = rng.normal(0, 0.03, n) * rng.uniform(0.1, 1, n // 800).repeat(800) * (turns == who)
        for m in range(k):
            echo = rng.normal(0, 0.02, 800) * np.exp(-np.arange(800) / 150)
            echo[0] = 1 if m == who else 0.2
            lag = 0 if m == who else round(delay * RATE)
            X[:, m] += signal.fftconvolve(dry, np.pad(echo, (lag, 0)))[:n]
    return X


def recorded(x, offset=0.0, ppm=0.0, rate=RATE):
    """What a recorder has that starts late and runs fast, by interpolating on a fine grid."""
    times = np.arange(offset, len(x) / RATE, 1 / rate / (1 + ppm * 1e-6))
    fine = signal.resample_poly(x, 16, 1)
    return np.interp(times * RATE * 16, np.arange(len(fine)), fine, 0, 0)


@pytest.fixture
def files(tmp_path):
    def files(*tracks, rates=()):
        paths = [tmp_path / f"{name}.wav" for name in "abcd"[: len(tracks)]]
        for path, x, rate in zip(paths, tracks, rates or [RATE] * len(paths), strict=True):
            soundfile.write(path, x, rate)
        return paths

    return files


def joined(paths, memory=1 << 28):
    recording = join(paths, Resources(memory=memory), True)
    return recording, np.concatenate([x * recording.unit for _, x in recording.blocks()])


@pytest.mark.parametrize(
    ("offset", "ppm", "rate"),
    [(0.05, 0, RATE), (0, 10, RATE), (9.3, -200, RATE), (-70.1, 150, 11_025), (0, 0, 16_000)],
)
def test_a_recorder_is_put_on_the_first_one_s_clock(files, offset, ppm, rate):
    X = talk()
    paths = files(X[:, 0], recorded(X[:, 1], offset, ppm, rate), rates=[RATE, rate])
    recording, Y = joined(paths, memory=1 << 20)
    assert recording.files[1].offset == pytest.approx(offset, abs=3e-4)
    assert recording.files[1].drift == pytest.approx(ppm, abs=0.3)
    assert 0 <= len(Y) - len(X) <= 1  # the second recorder's last sample may end after the first's
    Y = Y[: len(X)]
    assert np.abs(Y[:, 0] - X[:, 0]).max() < 2**-14
    # Early and late, the track is the true one but for one and the same small delay.
    start = round(max(offset, 0) * RATE)
    phases = [
        signal.csd(X[rows, 1], Y[rows, 1], RATE)[1][10:100]
        for rows in (np.s_[start : start + 4 * RATE], np.s_[-4 * RATE :])
    ]
    assert np.abs(np.angle(phases[0] / phases[1])).max() < 0.15
    assert not Y[: max(start - 3, 0), 1].any()
    part = shared_part(recording)
    assert abs(part.shape[0] - (len(X) - start)) < 5
    rows = np.r_[0:5, 9000:9005]
    whole = np.concatenate([x.copy() for _, x in part.blocks()])
    np.testing.assert_array_equal(part.take(rows), whole[rows])


def _tones():
    t = np.arange(8 * RATE) / RATE
    S = np.column_stack([signal.sawtooth(2 * np.pi * 9 * t), np.sin(2 * np.pi * 347 * t)])
    return S @ [[0.5, 0.3], [0.2, -0.6]]


def _echoed():
    rng, x = np.random.default_rng(0), talk()[:, 0]
    echoes = rng.normal(0, 0.02, 800) * np.exp(-np.arange(800) / 300)
    echoes[:40], echoes[280] = 0, 0.1
    return np.column_stack([x, signal.fftconvolve(x, echoes)[: len(x)]])


_white = np.random.default_rng(0).laplace(0, 0.03, (8 * RATE, 2))
SHARED = {
    "close microphones": talk,
    "seven metres apart": lambda: talk(1, delay=0.02),
    "one far from all": lambda: np.column_stack([talk()[120:, 0], talk()[:-120, 1]]),
    "heard only by an echo": _echoed,
    "a loop": lambda: np.tile(talk()[: 4 * RATE], (5, 1)),
    "steady tones": _tones,
    "sum and difference": lambda: _white @ [[1, 1], [1, -1]],
    "an unused input": lambda: talk() * [1, 0],
    "a second": lambda: talk()[:RATE],
}


@pytest.mark.parametrize("kind", SHARED)
def test_files_that_share_a_clock_keep_their_bits(files, kind):
    paths = files(*SHARED[kind]().T)
    expected = np.column_stack([soundfile.read(path)[0] for path in paths])
    recording, Y = joined(paths)
    assert shared_part(recording) is recording and recording.dtype == np.int16
    np.testing.assert_array_equal(Y, expected)


@pytest.mark.parametrize("folder", ["office_speech", "office_music", "sisec_130ms"])
def test_real_rooms(files, data, folder):
    paths = sorted((data / "rooms" / folder).glob("mic?.wav"))
    assert not any(file.offset or file.drift for file in joined(paths)[0].files)
    (a, rate), (b, _) = map(soundfile.read, paths)
    late = joined(files(a, b[rate:], rates=[rate, rate]))[0].files[1]
    assert late.offset == pytest.approx(1, abs=1e-3) and abs(late.drift) < 5


def test_a_file_is_found_through_a_third(files):
    near, far = talk()[:, 0], talk(2)[:, 0]
    recording, _ = joined(files(near, recorded(far, 3), recorded(near + far, 1, 50)))
    assert [round(file.offset, 2) for file in recording.files] == [0, 3, 1]


def test_unrelated_files_get_a_warning(files):
    with pytest.warns(fx.IcaWarning, match=r"no sound of .*a\.wav is found in .*b\.wav"):
        recording, _ = joined(files(talk()[:, 0], talk(2)[:, 1]))
    assert not recording.files[1].offset


@pytest.mark.parametrize("lost", [16, 4000])
def test_lost_samples_get_a_warning(files, lost):
    X = talk()
    b = np.delete(X[RATE:, 1], np.s_[12 * RATE : 12 * RATE + lost])
    with pytest.warns(fx.IcaWarning, match=r"fit only part of .*b\.wav"):
        joined(files(X[:, 0], b))


def test_a_talker_who_walks_is_no_drift(files):
    rng = np.random.default_rng(0)
    dry = rng.normal(0, 0.03, 20 * RATE)
    # The direct sound comes steadily later, and the echoes are new in each second.
    X = np.column_stack([dry, recorded(dry, ppm=40)[: len(dry)]])
    for second in np.split(np.arange(len(dry)), 20):
        echoes = rng.normal(0, 0.03, (400, 2)) * np.exp(-np.arange(400) / 150)[:, None]
        X[second] += signal.fftconvolve(dry[second, None], echoes, axes=0)[:RATE]
    assert not joined(files(*X.T))[0].files[1].drift


def test_a_drift_beyond_the_limit_is_not_undone(files):
    X = talk()
    with pytest.warns(fx.IcaWarning, match="more than recorders do"):
        recording, _ = joined(files(X[:, 0], recorded(X[:, 1], 0, 400)[: len(X)]))
    assert not recording.files[1].drift


def test_the_streams_of_one_file_move_together(files):
    X = talk(k=3)
    late = [recorded(X[:, 1], 2), recorded(X[:, 2], 3)]
    first, second, third = open_tracks(files(X[:, 0], *late))
    third = replace(third, file=second.file)
    assert [track.file.offset for track in _synchronised([second, third])] == [0, 0]
    offsets = [track.file.offset for track in _synchronised([first, second, third])]
    assert offsets == pytest.approx([0, 2, 2], abs=0.01)


@pytest.mark.parametrize("hiss", [0, 1e-4])
def test_an_unused_first_file_takes_no_part(files, hiss):
    X = talk()
    unused = np.random.default_rng(1).normal(0, hiss, len(X))
    recording, _ = joined(files(unused, X[:, 0], recorded(X[:, 1], 2)))
    assert [round(file.offset, 2) for file in recording.files] == [0, 0, 2]


def test_recorders_that_never_ran_together_are_refused(files):
    X = talk(k=3)
    with pytest.raises(ValueError, match="at no time did all"):
        fx.separate(files(X[:, 0], X[: 10 * RATE, 1], X[12 * RATE :, 2]))


def test_a_recorder_that_starts_late_and_ends_last_is_kept_whole(files):
    X = talk()
    tracks = fx.separate(files(X[: 16 * RATE, 0], X[2 * RATE :, 1])).sources
    assert abs(len(tracks) - len(X)) < 3
    np.testing.assert_allclose(tracks[:RATE], X[:RATE] * [1, 0], atol=2**-14)
    np.testing.assert_allclose(tracks[-7 * RATE :], X[-7 * RATE :] * [0, 1], atol=2**-14)


def test_the_summary_names_a_recorder_that_started_before_the_first(files):
    out = fx.separate(files(talk()[RATE:, 0], talk()[:, 1]))
    assert "b.wav starts 0:00:01.00 before the sources do" in str(out.describe())


def test_the_command_gives_offset_and_drift(files, tmp_path, capsys):
    pytest.importorskip("matplotlib")
    X = talk()
    paths = files(X[:, 0], recorded(X[:, 1], 2, 80, 16_000), rates=[RATE, 16_000])
    words = ["separate", *map(str, paths), "-o", str(tmp_path / "out")]
    assert main([*words, "--no-sync"]) == 1
    assert "sample rate of 16000 Hz" in capsys.readouterr().err
    assert main([*words, "--plot", str(tmp_path / "a.png")]) == 0
    out = capsys.readouterr().out
    *_, offset, _, drift, unit = out.splitlines()[2].split()
    assert (offset, round(float(drift)), unit) == ("+2.000", 80, "ppm")
    assert "all files run from 0:00:02.00 to 0:00:24.00" in out
    assert soundfile.info(tmp_path / "out/source_2.wav").frames == len(X)


def test_an_earlier_fit_is_applied_with_a_warning(files):
    X = talk()
    paths = files(X[:, 0], recorded(X[:, 1], 1, -40))
    first = pickle.loads(pickle.dumps(fx.separate(paths, model="room")))
    with pytest.warns(fx.IcaWarning, match="separate recorders"):
        np.testing.assert_array_equal(fx.separate(paths, model=first.fit).sources, first.sources)
