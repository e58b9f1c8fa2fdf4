"""What `separate` says of the bleed that is left, `suppress`, and inputs that are not in use."""

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.formats.sound.suppression import Suppressor
from fastica_ext.rooms import RoomFilter, fit_room, needs_room, simulate_room

RATE = 8000


def speech(k, seconds, seed, turns=True):
    """Noises in syllables, [sample, talker], which take turns of two seconds."""
    rng = np.random.default_rng(seed)
    syllables = (rng.random((8 * seconds, k)) ** 2).repeat(RATE // 8, axis=0)
    gates = np.eye(k)[np.arange(seconds) // 2 % k].repeat(RATE, axis=0) if turns else 1
    return 0.01 * gates * syllables * rng.standard_normal(syllables.shape)


def decibels(part, whole):
    return 10 * np.log10(part.var(axis=0) / whole.var(axis=0))


def hiss(like, seed=0):
    return 1e-3 * like.std() * np.random.default_rng(seed).standard_normal(len(like))


def with_bleed(seed, level):
    """Two talkers, the echoing bleed of each other's, and a fit that takes nothing out."""
    S, rng = speech(2, 12, seed), np.random.default_rng(seed)
    echoes = rng.standard_normal((2000, 2)) * np.exp(-np.arange(2000) / 500)[:, None]
    bleed = fftconvolve(S[:, ::-1], echoes, axes=0)[: len(S)]
    bleed *= 10 ** (level / 20) * S.std(axis=0) / bleed.std(axis=0)
    return S, bleed, RoomFilter(np.eye(2)[:, :, None], np.zeros(2), RATE, microphones=(0, 1))


@pytest.mark.parametrize("seed", range(2))
def test_the_estimate_follows_the_true_bleed(seed):
    errors = []
    for level in -50, -40, -30:
        S, bleed, fit = with_bleed(seed, level)
        out = fx.separate(S + bleed, model=fit)
        errors.append(out.bleed - level)
        np.testing.assert_allclose(out.active, 0.47, atol=0.1)
    # The scale allows for the late echoes of a real room, which these lack.
    assert np.ptp(errors) < 3 and 0 < np.mean(errors) < 12


@pytest.mark.parametrize("seed", range(2))
def test_a_talker_too_many_gets_a_warning(seed):
    X, _ = simulate_room(speech(3, 10, seed, turns=False), RATE, seed, n_microphones=2)
    with pytest.warns(fx.IcaWarning, match="poorly separated"):
        fx.separate(X, rate=RATE)


@pytest.mark.parametrize("most", [3, 12])
def test_suppression_takes_bleed_from_the_pauses_and_no_more_than_asked(most):
    S, bleed, fit = with_bleed(0, -30)
    Y = fx.separate(S + bleed, model=fit, suppress=most).sources
    pause = np.s_[2 * RATE + 1000 : 4 * RATE - 1000, 0]
    assert -most - 0.1 < decibels(Y[pause], bleed[pause]) < -0.7 * most
    assert (decibels(Y - S, S) < -20).all()


@pytest.mark.parametrize("n", [1, 255, 256, 16_384, 16_640, 40_001])
@pytest.mark.parametrize("block", [100, 50_000])
def test_with_no_leak_suppression_changes_nothing(n, block):
    Y = np.random.default_rng(n).standard_normal((n, 2))
    blocks = [(start, Y[start : start + block]) for start in range(0, n, block)]
    starts, parts = zip(*Suppressor(np.zeros((2, 2, 8)), 20, RATE).apply(blocks, n), strict=True)
    assert list(starts) == np.cumsum([0, *map(len, parts[:-1])]).tolist()
    np.testing.assert_allclose(np.vstack(parts), Y, atol=1e-12)


@pytest.mark.parametrize("suppress", [-6, np.nan, np.inf, "12", True])
def test_suppress_must_be_decibels(suppress):
    with pytest.raises(ValueError, match="give the most decibels"):
        fx.separate(speech(2, 4, 0), rate=RATE, suppress=suppress)


def test_suppress_needs_enough_sound():
    with pytest.raises(ValueError, match="does not apply"):
        fx.separate(speech(2, 4, 0), suppress=6)
    with pytest.raises(ValueError, match="needs 2 s"):
        fx.separate(speech(2, 1, 0, turns=False), rate=RATE, suppress=6)


@pytest.fixture(scope="module")
def podcast():
    X = simulate_room(speech(2, 12, 0), RATE, close=True)[0]
    return X, fx.separate(X, rate=RATE)


@pytest.mark.parametrize("place", [0, 2])
def test_an_unused_input_changes_nothing_and_passes_as_it_is(podcast, place):
    X, alone = podcast
    noise = hiss(X)
    both = np.insert(X, place, noise, axis=1)
    out = fx.separate(both, rate=RATE)
    assert needs_room(both, RATE) and out.microphones == fit_room(both, RATE).microphones
    np.testing.assert_allclose(out.sources[:, place], noise, atol=1e-12)
    np.testing.assert_allclose(np.delete(out.sources, place, axis=1), alone.sources, atol=1e-5)
    np.testing.assert_allclose(out.bleed, np.insert(alone.bleed, place, np.nan), atol=1)
    assert out.active[place] == 0


def test_beside_one_microphone_an_unused_input_stays_faint(podcast):
    X = np.column_stack([hiss(podcast[0]), podcast[0][:, 0]])
    np.testing.assert_allclose(fx.separate(X, rate=RATE).sources, X, atol=1e-9)


def test_in_an_instant_mixture_hiss_is_no_source_but_one_rare_sound_is():
    X = speech(2, 20, 0, turns=False) @ [[1, 0.5], [0.4, 1]]
    noise = hiss(X)
    assert fx.separate(np.column_stack([X, noise]), rate=RATE).fit.n_sources == 2
    noise[70_000:70_400] *= 300
    assert fx.separate(np.column_stack([X, noise]), rate=RATE).fit.n_sources == 3


@pytest.mark.parametrize(("seed", "seconds", "most_bleed"), [(0, 1, 1), (1, 3, -10)])
def test_a_caller_who_speaks_once_is_cancelled_or_at_least_no_louder(seed, seconds, most_bleed):
    """The caller is heard in the room, and their own channel hears nothing of the room."""
    S = np.pad(speech(2, 240, seed), [(0, 0), (0, 1)])
    call = slice(41 * RATE, (41 + seconds) * RATE)
    S[call] = speech(1, seconds, seed + 9) * [0, 0, 1]
    X, images = simulate_room(S, RATE, seed, close=True)
    X[:, 2] = images[:, 2]
    X += np.column_stack([hiss(X, channel) for channel in range(3)])
    Y = fit_room(X, RATE).transform(X[call])
    assert decibels(Y[:, :2], X[call, :2]).max() < most_bleed


def test_the_command_names_an_unused_file_and_suppresses(podcast, tmp_path, capsys):
    X = podcast[0]
    paths = [str(tmp_path / name) for name in ("spare.wav", "ann.wav", "bo.wav")]
    for path, x in zip(paths, [hiss(X), *X.T], strict=True):
        soundfile.write(path, x, RATE, "PCM_24")
    out = tmp_path / "out"
    assert main(["separate", *paths, "-o", str(out), "--keep-names", "--suppress", "9"]) == 0
    summary, warnings = capsys.readouterr()
    assert not warnings and "spare.wav (unused" in summary and "by up to 9 dB" in summary
    np.testing.assert_array_equal(soundfile.read(out / "spare.wav")[0], soundfile.read(paths[0])[0])
