"""Which sources become tracks, and at which microphones they are heard."""

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, sosfiltfilt

import fastica_ext as fx
from fastica_ext.recordings import as_recording
from fastica_ext.rooms import fit_room, simulate_room
from fastica_ext.rooms.pieces import choose_pieces

RATE = 8000


def ratios(Y, images):
    """Each column's signal-to-error ratio in dB, with no gain, filter or order allowed for."""
    return 10 * np.log10((images**2).sum(axis=0) / ((Y - images) ** 2).sum(axis=0))


@pytest.fixture(scope="module")
def podcast(talkers):
    def make(speakers, k, rate=RATE):
        """``speakers`` gives who talks in each second."""
        gates = np.eye(k)[speakers].repeat(rate, axis=0)
        X, images = simulate_room(talkers(k, len(gates), rate) * gates, rate, k, close=True)
        return X + 1e-3 * np.random.default_rng(0).standard_normal(X.shape), images

    return make


@pytest.fixture(scope="module")
def three(podcast):
    return podcast([0, 1, 2] * 4, 3)


@pytest.mark.parametrize("gains", [[1, 1, 1], [1, 0.1, 3], [0.1, 1, 1]])
def test_tracks_are_as_their_own_microphones_hear_them(three, gains):
    X, images = (signals * gains for signals in three)
    fit = fit_room(X, RATE)
    assert fit.microphones == (0, 1, 2)
    assert (ratios(fit.transform(X), images) > ratios(X, images) + 10).all()


def test_sound_above_the_lowest_band_is_cleaned_too(podcast):
    X, images = podcast([0, 1] * 4, 2, 44_100)
    treble = butter(6, 10_000, "high", fs=44_100, output="sos")
    X, Y, images = (
        sosfiltfilt(treble, Z, 0) for Z in (X, fit_room(X, 44_100).transform(X), images)
    )
    assert (ratios(Y, images) > ratios(X, images) + 10).all()


@pytest.mark.parametrize("switched_off", [False, True])
def test_a_microphone_whose_owner_never_speaks_keeps_its_place(podcast, switched_off):
    X, images = podcast([0, 2] * 5, 3)
    X[:, 1] *= not switched_off
    fit = fit_room(X, RATE)
    Y = fit.transform(X)
    assert fit.microphones == (0, 1, 2) and Y[:, 1].std() <= X[:, 1].std() / 2
    assert (ratios(Y[:, ::2], images[:, ::2]) > ratios(X[:, ::2], images[:, ::2]) + 10).all()
    assert fit_room(X, RATE, 2).microphones == (0, 2)


def test_copies_and_a_mixdown_have_no_tracks(three):
    X = three[0]
    fit = fit_room(np.column_stack([X.sum(axis=1), X[:, [0, 0, 1, 1, 2, 2]]]), RATE)
    assert fit.microphones == (1, 3, 5) and fit.left_out.redundant == 4


def test_microphones_are_saved(three, tmp_path):
    fit_room(three[0], RATE, 2).save(tmp_path / "fit.npz")
    assert len(set(fx.load(tmp_path / "fit.npz").microphones)) == 2


@pytest.mark.parametrize("gain", [1, 0.1])
def test_a_brief_guest_gets_a_fair_share_of_the_pieces(gain):
    speakers = np.arange(600) // 5 % 2
    speakers[400:412] = 2
    S = np.random.default_rng(0).laplace(size=(600, 1000, 3)) * np.eye(3)[speakers, None]
    X = S.reshape(-1, 3) @ (0.1 + 0.9 * np.eye(3)) * [1, 1, gain]
    chosen = choose_pieces(as_recording(X), 1000, 1000, 24, 600) // 1000
    assert np.bincount(speakers[chosen], minlength=3).min() >= 6


def test_a_brief_guest_is_cleaned_within_a_small_budget(podcast, record):
    X, images = podcast([0, 1] * 30 + [2] * 3 + [0, 1] * 10, 3)
    Y = fit_room(record(X, 1, 16 << 20), RATE).transform(X)
    assert (ratios(Y, images) > ratios(X, images) + 8).all()


@pytest.mark.parametrize("n_sources", [None, 1])
def test_one_talker_on_many_microphones_is_one_track(data, n_sources):
    voice = soundfile.read(data / "talkers" / "en.flac", 96_000, always_2d=True)[0]
    X, image = simulate_room(voice / voice.std(), 16_000, n_microphones=5)
    X += 0.003 * np.random.default_rng(0).standard_normal(X.shape)
    assert ratios(fit_room(X, 16_000, n_sources).transform(X)[:, :1], image) > 20


@pytest.mark.parametrize(("k", "count"), [(3, 6), (2, 16)])
def test_the_right_count_costs_nothing(talkers, snr, k, count):
    gates = np.eye(k)[np.arange(6) % k].repeat(RATE, axis=0)
    X, images = simulate_room(talkers(k, len(gates)) * gates, RATE, 3, n_microphones=count)
    X += 0.003 * np.random.default_rng(0).standard_normal(X.shape)
    given, free = (snr(fit_room(X, RATE, n).transform(X), images) for n in (k, None))
    assert given > max(free - 1, 12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("k", "count"), [(1, 2), (1, 4), (2, 4), (3, 5)])
def test_sources_are_counted(talkers, k, count, seed):
    X, _ = simulate_room(talkers(k, 10 * RATE, seed=seed), RATE, seed, n_microphones=count)
    X += 0.003 * np.random.default_rng(seed).standard_normal(X.shape)
    fit = fit_room(X, RATE)
    assert fit.n_sources == k
    assert k > 1 or np.allclose(fit.transform(X), X[:, :1])


def test_a_lone_talker_is_counted_in_a_long_recording_too(talkers):
    X, _ = simulate_room(talkers(1, 100 * RATE), RATE, n_microphones=2)
    assert fit_room(X, RATE).n_sources == 1


@pytest.mark.parametrize("latency", [0.01, 0.12])
def test_the_clean_track_of_a_call_passes_and_its_echo_goes(talkers, latency):
    gates = np.eye(2)[np.arange(20) // 2 % 2].repeat(RATE, axis=0)
    near, far = 0.03 * (talkers(2, len(gates)) * gates).T
    echo = 0.3 * simulate_room(far[:, None], RATE)[0][:, 0]
    X = np.column_stack([near + np.roll(echo, round(latency * RATE)), far])
    Y = fx.separate(X, rate=RATE).sources
    np.testing.assert_allclose(Y[:, 1], far, atol=1e-9)
    assert ratios(Y[:, 0], near) > ratios(X[:, 0], near) + 10


@pytest.mark.parametrize("seed", range(2))
def test_no_drum_is_worse_than_its_microphone(data, seed):
    strokes, rng = np.load(data / "drums" / "hits.npy"), np.random.default_rng(seed)
    images = np.zeros((5, 5, 22 * 16_000))
    for eighth in range(80):
        playing = [2, eighth // 2 % 2] if eighth % 2 == 0 else [2]
        for drum in playing if eighth % 32 < 28 else [3 + eighth % 32 // 30]:
            start = 4000 * eighth + rng.integers(200)
            images[drum, :, start : start + strokes.shape[3]] += rng.choice(strokes[drum])
    X, own = images.sum(axis=0).T, np.einsum("ddt->td", images)
    gains = ratios(fit_room(X, 16_000).transform(X), own) - ratios(X, own)
    assert gains.min() > -2 and gains.mean() > 1
