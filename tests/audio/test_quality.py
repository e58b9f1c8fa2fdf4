import numpy as np
import pytest
import soundfile

import fastica_ext as fx
from fastica_ext import signals
from fastica_ext.cli.sounds import RATE, band
from fastica_ext.metrics import amari_distance, match
from fastica_ext.rooms import simulate_room

BAND = np.column_stack(list(band().values()))


def tones(hertz):
    t = np.arange(32_000) / RATE
    waves = signals.sine_wave, signals.square_wave, signals.sawtooth
    return np.column_stack([wave(t, 1 / f) for wave, f in zip(waves, hertz, strict=True)])


def mixed(S, seed=0, noise=0):
    A = signals.random_mixing(S.shape[1], random_state=seed)
    X = signals.mix(S, A, level=True, noise=noise, random_state=seed)
    return np.rint(32767 * X / np.abs(X).max()).astype(np.int16)


def gain_over_scikit_learn(S, seed, noise=0):
    peer = pytest.importorskip("sklearn.decomposition").FastICA(random_state=seed)
    X = mixed(S, seed, noise)
    result = fx.separate(X, rate=RATE)
    assert result.model == "instant"
    return match(result.sources, S).sdr.mean() - match(peer.fit_transform(X), S).sdr.mean()


@pytest.mark.parametrize(("noise", "least"), [(0, 10), (0.1, 0)])
@pytest.mark.parametrize("folder", ["five_sources", "eight_sources"])
def test_real_sounds_are_cleaner_than_from_scikit_learn(data, folder, noise, least):
    paths = sorted(path for path in (data / folder).iterdir() if "mix" not in path.name)
    S = np.column_stack([soundfile.read(path, 190_000)[0] for path in paths])
    assert np.mean([gain_over_scikit_learn(S, seed, noise) for seed in (20, 21, 22)]) >= least


def test_sounds_that_swell_and_fade_are_sharpened():
    X = mixed(BAND)
    fit = fx.separate(X, rate=RATE).fit
    assert (fit.method, fit.converged) == ("nonstationary", True)
    assert amari_distance(fit.unmixing, fx.ica(X, method="nonstationary").mixing) < 1e-4
    assert gain_over_scikit_learn(BAND, 0) > 10


def test_noise_in_the_pauses_does_no_harm():
    assert min(gain_over_scikit_learn(BAND, seed, noise=0.1) for seed in range(10, 16)) > -0.5


@pytest.mark.parametrize(("lengths", "hiss"), [(0.3, 30), (2, 100), (9, 1)])
def test_hiss_after_the_take_does_no_harm(lengths, hiss):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        S = rng.laplace(size=(40_000, 4)) * (rng.random((40, 4)) ** 3).repeat(1000, axis=0)
        X = mixed(S, seed)
        after = np.rint(rng.normal(0, hiss, (int(lengths * len(X)), 4))).astype(X.dtype)
        alone, padded = (fx.separate(Y).sources[: len(X)] for Y in (X, np.vstack([X, after])))
        assert match(padded, S).sdr.mean() > match(alone, S).sdr.mean() - 3


def test_sources_that_really_are_correlated_are_sharpened():
    S = BAND.copy()
    S[:, 1] += 0.3 * S[:, 0] * (np.abs(S[:, 1]) > 0.5)
    assert gain_over_scikit_learn(S, 0) > 20


STEADY = {
    "tones": tones([440, 313, 197]),
    "slow waves": tones([3.1, 7.3, 11.9]),
    "noise": np.random.default_rng(0).laplace(size=(20_000, 3)),
    "one envelope": tones([440, 313, 197]) * np.linspace(0.5, 1, 32_000)[:, None],
}


@pytest.mark.parametrize("kind", STEADY)
def test_steady_sources_keep_the_answer_of_fastica(kind):
    X = mixed(STEADY[kind])
    fit, plain = fx.separate(X, rate=RATE).fit, fx.ica(X)
    assert fit.method == "fastica"
    assert amari_distance(fit.unmixing, plain.mixing) < 1e-4
    np.testing.assert_allclose(fx.ica(X, method="nonstationary").unmixing, plain.unmixing)


def test_steady_sources_beside_varied_ones_stay_apart():
    S = np.hstack([STEADY["tones"], BAND[16_000:48_000, ::2]])
    X = mixed(S)
    ours, plain = match(fx.separate(X, rate=RATE).sources, S), match(fx.ica(X).transform(X), S)
    assert ours.sdr.mean() > plain.sdr.mean() + 3
    assert ours.sdr.min() > 35


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    X, images = simulate_room(BAND[:, :2], RATE, 0)
    path, gain = tmp_path_factory.mktemp("room") / "room.wav", 0.3 / np.abs(X).max()
    soundfile.write(path, gain * X, RATE)
    return path, gain * images, fx.separate(path)


def test_a_room_is_noticed_and_heard_as_at_the_first_microphone(room):
    _, images, result = room
    assert result.model == "room"
    found = match(result.sources, images)
    assert found.sdr.min() > 10
    np.testing.assert_allclose(result.sources.std(0)[found.estimate], images.std(0), rtol=0.1)


def test_the_model_can_be_named(room):
    with pytest.warns(fx.IcaWarning, match="poorly separated"):
        assert fx.separate(room[0], model="instant").model == "instant"
    assert fx.separate(mixed(BAND[:32_000, :2]), rate=RATE, model="room").model == "room"


def test_a_loud_room_is_turned_down_as_a_whole(room, tmp_path):
    path, _, quiet = room
    X = 50 * (soundfile.read(path)[0] - quiet.fit.mean) + quiet.fit.mean
    loud = fx.separate(X, tmp_path, model=quiet.fit)
    assert loud.rate == RATE
    expected = quiet.sources * 0.9 / np.abs(quiet.sources).max()
    np.testing.assert_allclose(loud.sources[:], expected, atol=1e-3)


def test_a_long_room_is_written_as_a_short_one_is(room, tmp_path):
    X = np.tile(soundfile.read(room[0])[0], (4, 1))
    streamed = fx.separate(X, tmp_path, model=room[2].fit, max_memory=16 << 20).sources
    assert not isinstance(streamed, np.ndarray)
    np.testing.assert_allclose(streamed, fx.separate(X, model=room[2].fit).sources, atol=1e-6)


def test_a_room_fit_refuses_another_rate(room):
    with pytest.raises(ValueError, match="8000 Hz and the fit at 16000 Hz"):
        fx.separate(BAND[:, :2], rate=8000, model=room[2].fit)
