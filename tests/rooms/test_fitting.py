import tracemalloc

import numpy as np
import pytest
import soundfile
from scipy.signal import resample

from fastica_ext import IcaWarning
from fastica_ext.rooms import fit_room, simulate_room

RATE = 8000


@pytest.fixture(scope="module")
def scene(talkers):
    return simulate_room(talkers(2, 8 * RATE), RATE, 0)


@pytest.fixture(scope="module")
def separate(record):
    return lambda X, rate=RATE, n_sources=None: fit_room(record(X), rate, n_sources).transform(X)


@pytest.fixture(scope="module")
def usual(scene, separate, snr):
    return snr(separate(scene[0]), scene[1])


@pytest.mark.parametrize(
    ("k", "microphones", "gain"),
    [(2, 2, 15), (3, 3, 13), (4, 4, 11), (8, 8, 7), (2, 3, 14), (3, 6, 13), (2, 8, 13)],
)
def test_sources_come_out_as_the_first_microphone_hears_them(
    talkers, separate, snr, k, microphones, gain
):
    X, images = simulate_room(talkers(k, 8 * RATE, seed=k), RATE, 1, n_microphones=microphones)
    Y = separate(X, n_sources=k)
    assert Y.shape == images.shape
    assert snr(Y, images) > snr(X[:, [0] * k], images) + gain


def test_sources_add_up_to_the_first_microphone_and_the_loudest_is_first(talkers, record):
    X, images = simulate_room(talkers(3, 6 * RATE) * [1, 4, 0.3], RATE, 2)
    fit = fit_room(record(X), RATE, 3)
    Y = fit.transform(X)
    np.testing.assert_allclose(Y.sum(axis=1), X[:, 0] - fit.mean[0], atol=1e-3)
    assert abs(Y.T @ images / (images**2).sum(axis=0)).argmax(axis=0).tolist() == [1, 0, 2]


def test_one_source_keeps_the_dominant_sound(talkers, separate, snr):
    X, images = simulate_room(talkers(2, 4 * RATE) * [1, 0.1], RATE, 0)
    assert snr(separate(X, n_sources=1), images[:, :1]) > 15


@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_resampling_costs_little(scene, separate, snr, usual, rate):
    X, images = (resample(signals, 8 * rate) for signals in scene)
    assert snr(separate(X, rate), images) > usual - 2


def test_empty_bands(scene, separate, snr, usual):
    spectra = np.fft.rfft(scene, axis=1)
    hertz = np.fft.rfftfreq(8 * RATE, 1 / RATE)
    spectra[:, (hertz < 300) | (hertz > 1700)] = 0
    X, images = np.fft.irfft(spectra, axis=1)
    assert snr(separate(X), images) > usual - 3


@pytest.mark.parametrize(("seconds", "least"), [(1, 5), (2, 8), (4, 12)])
def test_short_clips(scene, separate, snr, seconds, least):
    X, images = (signals[: seconds * RATE] for signals in scene)
    assert snr(separate(X), images) > least


@pytest.mark.parametrize(("before", "after"), [(2, 0), (20, 30), (301, 200)])
@pytest.mark.parametrize("hiss", [0, 0.02])
def test_pauses_do_not_spoil_the_fit(scene, record, snr, before, after, hiss):
    X, images = scene
    padded = np.pad(X, [(before * RATE, after * RATE), (0, 0)])
    padded += hiss * np.random.default_rng(0).standard_normal(padded.shape)
    sound = padded[before * RATE :][: len(X)]
    alone, paused = (
        snr(fit_room(record(Z), RATE).transform(sound), images) for Z in (sound, padded)
    )
    assert paused > alone - 1.5


def test_a_bang_does_not_spoil_the_fit(scene, record, snr, usual):
    X, images = scene
    banged = X.copy()
    banged[30_000:30_200] += 100 * np.random.default_rng(0).standard_normal((200, 2))
    assert snr(fit_room(record(banged), RATE).transform(X), images) > usual - 3


@pytest.mark.parametrize(
    "mixing",
    [
        [[1, 0], [1, 0], [0, 1]],
        [[1, 0], [0, 1], [0.3, -0.7]],
        [[0, 0], [1, 0], [0, 1]],
        [[1, 0], [0, 0.003]],
    ],
    ids=["copied", "summed", "first dead", "faint"],
)
def test_awkward_channels(scene, separate, snr, usual, mixing):
    X, images = scene
    Y = separate(X @ np.transpose(mixing))
    assert Y.shape == images.shape and snr(Y, images) > usual - 1


def test_identical_channels_are_one_source(scene, separate):
    X = scene[0][:, [0, 0]]
    with pytest.warns(IcaWarning, match="only 1"):
        Y = separate(X, n_sources=2)
    np.testing.assert_allclose(Y[:, 0], X[:, 0], atol=1e-3)


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"),
    [(1000, 32768, "u2"), (1e7, 0, ">i4"), (1, 1e9, "f8"), (1e-200, 0, "f8"), (1e200, 0, "f8"),
     (1e-30, 0, "f4"), (1e25, 0, "f4")],
)  # fmt: skip
def test_units_and_offsets_do_not_matter(scene, separate, snr, usual, scale, offset, dtype):
    X = (scene[0] * scale + offset).astype(dtype)
    before = X.copy()
    assert snr(separate(X).astype(float) / scale, scene[1]) == pytest.approx(usual, abs=0.5)
    np.testing.assert_array_equal(X, before)


def test_a_16_bit_file_gives_the_filter_of_its_samples(scene, record, tmp_path):
    soundfile.write(path := tmp_path / "room.wav", scene[0] / 20 + 0.1, RATE, "PCM_16")
    X = soundfile.read(path)[0]
    expected = fit_room(record(X), RATE).transform(X)
    fit = fit_room(record(path), RATE)
    np.testing.assert_allclose(fit.transform(X), expected, atol=1e-5)
    np.testing.assert_allclose(fit.transform(path), expected, atol=1e-5)


def test_same_bits_for_any_threads_and_layout(talkers, record):
    X, _ = simulate_room(talkers(3, 3 * RATE), RATE)
    expected = fit_room(record(X), RATE).taps
    for samples, threads in [(X, 2), (X, 5), (np.asfortranarray(X), 1)]:
        np.testing.assert_array_equal(fit_room(record(samples, threads), RATE).taps, expected)


@pytest.mark.parametrize("megabytes", [6, 24])
def test_a_long_recording_stays_in_its_budget(talkers, record, snr, megabytes):
    X, images = simulate_room(talkers(2, 120 * RATE), RATE)
    recording = record(X, 2, megabytes << 20)
    fit_room(record(X[:RATE]), RATE)  # loads the modules
    tracemalloc.start()
    try:
        fit = fit_room(recording, RATE)
        rows = sum(len(sources) for _, sources in fit.blocks(recording))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rows == len(X) and peak < megabytes << 20
    assert snr(fit.transform(X), images) > 12


@pytest.mark.filterwarnings("ignore:all sound comes from one direction")
@pytest.mark.parametrize("seed", range(40))
def test_any_signal_gives_finite_sources(record, seed):
    rng = np.random.default_rng(seed)
    n, k = int(10 ** rng.uniform(2.72, 4.3)), rng.integers(2, 6)
    X = [
        rng.standard_normal((n, k)),
        np.sin(np.outer(np.arange(n), rng.choice([0.1, 1, np.pi / 2], k)) + rng.random(k)),
        np.eye(n, k, -rng.integers(n - k)),
        rng.random((n, k)) < 0.01,
        rng.standard_normal((n, k)).cumsum(axis=0).cumsum(axis=0),
    ][seed % 5]
    fit = fit_room(record(X), rng.choice([1, 100, 8000, 11025.5, 192_000]).item())
    Y = fit.transform(X)
    assert np.isfinite(Y).all()
    assert abs(Y).max() < 30 * np.ptp(X.astype(float))


def test_progress_leaves_the_result(scene, record):
    taps = [fit_room(record(scene[0]), RATE, progress=shown).taps for shown in (False, True)]
    np.testing.assert_array_equal(*taps)


NOISE = np.random.default_rng(0).standard_normal((40_000, 17))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (NOISE, {}, "2 to 16 microphones"),
        (NOISE[:, :1], {}, "2 to 16 microphones"),
        (NOISE[:100, :2], {}, "100 samples"),
        (np.full((9000, 2), 0.1), {}, "silent"),
        (np.zeros((10**6, 2), "i2"), {}, "silent"),
        (np.where(np.eye(40_000, 2, -7), np.nan, NOISE[:, :2]), {}, "NaN at sample 7, channel 0"),
        *((NOISE[:, :2], {"n_sources": k}, "can separate 1 to 2") for k in (0, 3, 1.5)),
        *((NOISE[:, :2], {"rate": rate}, "no sample rate") for rate in (0, -1, np.nan, None, 1e9)),
    ],
)
def test_refusals(record, X, options, message):
    with pytest.raises(ValueError, match=message):
        fit_room(record(X), **{"rate": RATE, **options})


def test_too_little_memory_is_refused(record):
    with pytest.raises(ValueError, match="larger max_memory="):
        fit_room(record(NOISE[:, :8], 1, 1 << 20), RATE)


def test_a_recorded_room(data, separate):
    fast_bss_eval = pytest.importorskip("fast_bss_eval")
    folder = data / "rooms" / "sisec_130ms"
    X, dry = (
        np.column_stack([soundfile.read(folder / f"{name}{i}.wav")[0] for i in (1, 2)])
        for name in ("mic", "source")
    )
    before, after = (
        fast_bss_eval.sdr(dry.T, Y.T).mean() for Y in (X[:, [0, 0]], separate(X, 16_000))
    )
    assert after - before > 13
