import subprocess
import sys

import numpy as np
import pytest
import soundfile
from scipy.signal import resample

from fastica_ext import signals
from fastica_ext.rooms import delay_score, needs_room, simulate_room

RATE = 8000
WAVES = [signals.sine_wave, signals.square_wave, signals.sawtooth, signals.triangle_wave]


def to_bytes(X):
    return np.rint(X / abs(X).max() * 127 + 128).astype(np.uint8)


SPOILS = {
    "clean": lambda X: X,
    "noisy": lambda X: X + 0.1 * X.std() * np.random.default_rng(0).standard_normal(X.shape),
    "8-bit": to_bytes,
    "amid silence": lambda X: np.pad(X, [(300_000, 100_000), (0, 0)]),
    "copied and dead channels": lambda X: np.column_stack([0 * X[:, 0], X, X[:, 0]]),
    "short": lambda X: X[: 2 * RATE],
    "faint": lambda X: X * 1e-200,
    "looped": lambda X: np.tile(X, (7, 1)),
}


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("k", [2, 3, 8])
def test_the_same_sounds_with_and_without_a_room(talkers, record, spoil, k):
    S = talkers(k, 5 * RATE)
    assert needs_room(record(SPOILS[spoil](simulate_room(S, RATE)[0])), RATE) is True
    assert needs_room(record(SPOILS[spoil](S @ signals.random_mixing(k))), RATE) is False


@pytest.mark.parametrize("delay", [1, 10, 40])
def test_a_delay_alone_needs_the_room(talkers, record, delay):
    S = talkers(2, 5 * RATE)
    late = np.column_stack([np.roll(S[:, 1], delay), np.roll(S[:, 0], 2 * delay)])
    assert needs_room(record(S + 0.6 * late), RATE)


@pytest.mark.parametrize("spoil", SPOILS)
def test_waves_that_keep_in_step_are_instantaneous(record, spoil):
    rng = np.random.default_rng(0)
    for _ in range(12):
        k, rate = rng.integers(2, 5), rng.choice([8000, 44_100])
        t = np.arange(int(10 ** rng.uniform(3.3, 4.7))) / rate
        hertz = rng.choice([1, 10, 55]) * rng.permutation(np.arange(1, 10))
        S = np.column_stack(
            [w(t, 1 / f) for w, f in zip(rng.permutation(WAVES), hertz[:k], strict=False)]
        )
        assert not needs_room(record(SPOILS[spoil](S @ rng.standard_normal((k, k)))), int(rate))


@pytest.mark.parametrize("period", [500, 3001, 8000, 14_000, 24_000, 96_000])
@pytest.mark.parametrize("k", [2, 3])
def test_loops_are_instantaneous(talkers, record, period, k):
    X = np.tile(talkers(k, period) @ signals.random_mixing(k), (500_000 // period, 1))
    assert not needs_room(record(X), RATE)


def test_sources_that_swell_together_are_instantaneous(talkers, record):
    S = np.random.default_rng(0).standard_normal((40_000, 2)) * talkers(1, 40_000) ** 2
    assert delay_score(record(S @ signals.random_mixing(2)), RATE) < 1.5


@pytest.mark.parametrize(
    "X",
    [np.zeros((0, 2)), np.eye(100, 2), np.ones((50_000, 2)), np.eye(50_000, 1), np.eye(10**6, 2)],
)
def test_nothing_to_go_by(record, X):
    assert delay_score(record(X), RATE) == 0


def test_a_bounded_part_is_read(record):
    recording = record(np.broadcast_to(np.zeros(2, "i2"), (10**11, 2)))
    take, counts = recording.take, []
    recording.take = lambda rows: counts.append(len(rows)) or take(rows)
    assert not needs_room(recording, 48_000)
    assert 0 < sum(counts) < 1_000_000


def test_the_room_model_is_not_loaded():
    code = (
        "import sys, numpy as np; from fastica_ext import recordings as r, rooms;"
        "X = np.random.default_rng(0).laplace(size=(9000, 2));"
        "assert rooms.delay_score(r.as_recording(X, r.Resources()), 8000) > 0;"
        "assert 'scipy.fft' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        *(
            (f"rooms/{name}/mic*.wav", True)
            for name in ("office_music", "office_speech", "sisec_130ms")
        ),
        ("two_mixtures/mix*.wav", False),
        ("five_sources/mix*.wav", False),
    ],
)
def test_real_recordings(data, record, files, expected):
    paths = sorted(data.glob(files))
    assert needs_room(record(paths), soundfile.info(paths[0]).samplerate) is expected


@pytest.mark.parametrize("close", [False, True])
def test_the_score_is_alike_at_every_rate(talkers, close):
    S = talkers(2, 96_000, 16_000)
    X = simulate_room(S, 16_000, close=close)[0] if close else S @ signals.random_mixing(2)
    scores = [delay_score(resample(X, 6 * rate), rate) for rate in (16_000, 44_100, 96_000)]
    assert np.ptp(scores) < 0.3 and (min(scores) > 4 if close else max(scores) < 1.5)


def test_only_sound_is_tested_for_echoes(talkers):
    X = simulate_room(talkers(2, 5 * RATE), RATE)[0]
    assert [needs_room(X, rate) for rate in (250, 5000, RATE)] == [False, False, True]


def test_a_heart_is_no_room(data):
    X = np.loadtxt(data / "biosignals" / "foetal_ecg.dat")[:, 1:]
    assert not needs_room(X, 250)
