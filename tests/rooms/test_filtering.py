import numpy as np
import pytest
from scipy.signal import fftconvolve

import fastica_ext as fx
from fastica_ext.rooms import RoomFilter


def random_filter(length, sources=2, channels=3):
    rng = np.random.default_rng(length)
    return RoomFilter(rng.standard_normal((sources, channels, length)), rng.random(channels), 8000)


@pytest.mark.parametrize("length", [1, 2, 33, 1000])
@pytest.mark.parametrize("n", [1, 20, 999, 6096, 6097, 40_001])
def test_blocks_join_into_one_convolution(record, n, length):
    fit, X = random_filter(length), np.random.default_rng(n).standard_normal((n, 3))
    whole = fftconvolve(fit.taps, (X - fit.mean).T[None], axes=2).sum(axis=1)
    starts, blocks = zip(*fit.blocks(record(X, 1, 2 << 20)), strict=True)
    assert list(starts) == np.cumsum([0, *map(len, blocks[:-1])]).tolist()
    np.testing.assert_allclose(np.concatenate(blocks), whole.T[length // 2 :][:n], atol=1e-10)
    np.testing.assert_array_equal(np.concatenate(blocks), fit.transform(X))


@pytest.mark.parametrize("seed", range(30))
def test_unfiltered_tracks_and_unused_channels_are_convolved_too(seed):
    rng = np.random.default_rng(seed)
    channels, length = rng.integers(1, 7), rng.integers(1, 60)
    taps = rng.standard_normal((rng.integers(1, channels + 1), channels, length))
    taps[:, rng.random(channels) < 0.3] = 0
    for filters in taps:
        if rng.random() < 0.5:  # a single tap, which most often leaves its channel as it is
            filters[:] = 0
            lag = rng.choice([length // 2, 0], p=[0.8, 0.2])
            filters[rng.integers(channels), lag] = rng.choice([1, -1, 0.5], p=[0.8, 0.1, 0.1])
    fit = RoomFilter(taps, rng.random(channels), 8000)
    X = rng.standard_normal((rng.integers(1, 12_000), channels)).astype(rng.choice(["f4", "f8"]))
    whole = fftconvolve(taps, (X - fit.mean).T[None], axes=2).sum(axis=1)
    expected = whole.T[length // 2 :][: len(X)]
    np.testing.assert_allclose(fit.transform(X), expected, atol=1e-4)
    stream = fit.stream()
    np.testing.assert_allclose(np.vstack([stream.push(X), stream.flush()]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("given", "result"), [("i2", "f8"), ("f4", "f4"), ("i4", "f8"), ("f8", "f8")]
)
def test_precision_holds_the_samples(given, result):
    assert random_filter(8).transform(np.ones((50, 3), given)).dtype == result


def test_no_rows():
    assert random_filter(8).transform(np.ones((0, 3))).shape == (0, 2)


def test_refusals(record):
    X = np.zeros((50_000, 3))
    with pytest.raises(ValueError, match=r"has 2 channels.*fitted on 3"):
        random_filter(8).blocks(record(X[:, :2]))
    with pytest.raises(ValueError, match="larger max_memory="):
        random_filter(20_000).transform(X, max_memory=1 << 20)
    X[45_678, 2] = np.inf
    with pytest.raises(ValueError, match="infinity at sample 45,678, channel 2"):
        random_filter(8).transform(X, max_memory=1 << 20)


def test_save_and_load(tmp_path):
    fit = random_filter(64)
    fit.save(tmp_path / "fit.npz")
    loaded = fx.load(tmp_path / "fit.npz")
    assert repr(loaded) == "<RoomFilter: 2 sources from 3 microphones, 64 taps at 8000 Hz>"
    np.testing.assert_array_equal(loaded.taps, fit.taps)
    np.testing.assert_array_equal(loaded.mean, fit.mean)


@pytest.mark.parametrize(
    "damage",
    [
        {"taps": None},
        {"taps": np.ones((2, 3))},
        {"taps": np.ones((2, 3, 0))},
        {"taps": np.ones((4, 3, 8))},
        {"taps": np.full((2, 3, 8), np.nan)},
        {"taps": np.ones((2, 3, 8), complex)},
        {"mean": np.ones(2)},
        {"microphones": np.array([0, 3])},
        {"microphones": np.array([0])},
        {"rate": np.array(0)},
        {"rate": np.array("8000")},
        {"rate": np.ones(2)},
    ],
)
def test_damaged_arrays_are_refused(damage):
    arrays = {"taps": np.ones((2, 3, 8)), "mean": np.ones(3), "rate": np.array(8000), **damage}
    with pytest.raises(ValueError, match=next(iter(damage))):
        RoomFilter.from_arrays({name: a for name, a in arrays.items() if a is not None})


@pytest.mark.parametrize("length", [1, 2, 33, 1000])
@pytest.mark.parametrize("most", [1, 50, 5000])
def test_a_stream_gives_what_transform_does_within_its_delay(length, most):
    fit, rng = random_filter(length), np.random.default_rng(most)
    X, stream = rng.standard_normal((1500, 3)), fit.stream()
    parts, done, behind = [], 0, []
    while done < len(X):
        block = X[done : done + rng.integers(most + 1)]
        parts.append(stream.push(block))
        done += len(block)
        behind.append(done - sum(map(len, parts)))
    np.testing.assert_allclose(np.vstack([*parts, stream.flush()]), fit.transform(X), atol=1e-10)
    assert max(behind) <= stream.delay <= 0.7 * length
    assert most > 1 or max(behind) == stream.delay


def test_a_stream_survives_a_bad_block_and_ends_with_its_flush():
    fit, X = random_filter(64), np.ones((300, 3), "f4")
    stream = fit.stream()
    first = stream.push(X[:100])
    for block, cause in [(X * np.nan, "NaN"), (X[:, :2], "fitted on 3"), (X[0], "2-D")]:
        with pytest.raises(ValueError, match=cause):
            stream.push(block)
    Y = np.vstack([first, stream.push(X[100:]), stream.flush()])
    assert Y.dtype == "f4"
    np.testing.assert_allclose(Y, fit.transform(X), atol=1e-4)
    with pytest.raises(ValueError, match="flushed"):
        stream.push(X)
