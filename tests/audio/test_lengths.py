"""Files of different lengths: the outputs last until the last one ends."""

import numpy as np
import pytest
import soundfile

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.cli.sounds import RATE, band, conversation
from fastica_ext.rooms import RoomFilter, simulate_room

X, IMAGES = simulate_room(0.01 * np.column_stack(list(conversation().values())), RATE, close=True)
BAND = 0.03 * np.column_stack(list(band().values()))
END = 7 * RATE
FADE = RATE // 50


def saved(folder, *tracks):
    paths = [folder / f"{name}.wav" for name in "abcd"[: len(tracks)]]
    for path, samples in zip(paths, tracks, strict=True):
        soundfile.write(path, samples, RATE, "FLOAT")
    return paths


@pytest.fixture(scope="module")
def room():
    return fx.separate(X[:END], rate=RATE).fit


@pytest.mark.parametrize("short", [0, 1])
def test_a_track_goes_on_when_the_other_file_ends(tmp_path, capsys, room, short):
    paths = saved(tmp_path, *(x[:END] if i == short else x for i, x in enumerate(X.T)))
    out = tmp_path / "out"
    assert main(["separate", *map(str, paths), "-o", str(out), "--keep-names"]) == 0
    said, warned = capsys.readouterr()
    assert not warned and "separated from 0:00:00.00 to 0:00:07.00; elsewhere each is its" in said
    tracks = np.column_stack([soundfile.read(out / path.name)[0] for path in paths])
    np.testing.assert_allclose(tracks[END:, 1 - short], X[END:, 1 - short], atol=1e-6)
    assert not tracks[END:, short].any()
    np.testing.assert_allclose(tracks[: END - FADE], room.transform(X[:END])[:-FADE], atol=1e-3)


@pytest.mark.parametrize("options", [{"sync": False}, {"max_memory": 4 << 20}])
def test_an_earlier_fit_gives_the_same_however_the_files_are_read(tmp_path, options):
    fit = RoomFilter(np.random.default_rng(0).normal(0, 0.1, (2, 2, 33)), np.zeros(2), RATE)
    long = np.tile(X, (3, 1))
    paths = saved(tmp_path, long[:, 0], long[:END, 1])
    with pytest.warns(fx.IcaWarning, match="poorly separated"):
        usual, other = (fx.separate(paths, model=fit, **given) for given in ({}, options))
    assert len(usual.sources) == len(long)
    np.testing.assert_allclose(other.sources, usual.sources, atol=1e-6)


@pytest.mark.filterwarnings("ignore:sources . and . are poorly separated")
@pytest.mark.parametrize("seed", range(4))
def test_no_join_clicks_however_close_the_ends_are(tmp_path, seed):
    rng = np.random.default_rng(seed)
    hum = 0.1 * np.sin(2 * np.pi * 60 * np.arange(RATE)[:, None] / RATE + rng.uniform(0, 6, 4))
    ends = rng.permutation([RATE, *(RATE // 2 + rng.integers(2 * FADE, size=3))])
    paths = saved(tmp_path, *(x[:end] for x, end in zip(hum.T, ends, strict=True)))
    fit = RoomFilter(rng.uniform(-0.5, 0.5, (4, 4, 1)), np.zeros(4), RATE, microphones=(0, 1, 2, 3))
    tracks = fx.separate(paths, model=fit, sync=False).sources
    assert np.abs(np.diff(tracks, axis=0)).max() < 3 * np.abs(np.diff(hum, axis=0)).max()
    np.testing.assert_allclose(tracks[-FADE:], hum[-FADE:] * (ends == RATE), atol=1e-6)


@pytest.mark.parametrize("short", [0, 1])
def test_sources_heard_at_one_microphone_go_on_in_the_first(tmp_path, room, short):
    fit = RoomFilter(room.taps, room.mean, RATE, microphones=(0, 0))
    paths = saved(tmp_path, *(x[:END] if i == short else x for i, x in enumerate(X.T)))
    rest = fx.separate(paths, model=fit).sources[END:]
    np.testing.assert_allclose(rest, X[END:, [1 - short]] * [1, 0], atol=1e-6)


@pytest.mark.parametrize("n_sources", [2, 3])
def test_instant_sources_stay_separated_while_there_are_channels_enough(tmp_path, n_sources):
    S = BAND[:, :n_sources].copy()
    S[END:, 2:] = 0  # the third player leaves with the third microphone
    mixed = S @ np.array([[1, 0.5, 0.3], [0.4, 1, 0.5], [0.3, 0.4, 1]])[:n_sources]
    sources = fx.separate(saved(tmp_path, mixed[:, :2], mixed[:END, 2])).sources
    assert fx.metrics.match(sources, S).correlation.min() > 0.995


def test_remove_keeps_the_rest_as_it_is(tmp_path, room):
    paths = saved(tmp_path, X[:, 0], X[:END, 1])
    with pytest.warns(fx.IcaWarning, match="only while all files run, from 0:00:00.00 to 0:00:07"):
        left = soundfile.read(fx.remove(room, paths, [1], tmp_path / "left.wav"))[0]
    np.testing.assert_allclose(left[END:], X[END:] * [1, 0], atol=1e-7)
    assert (left - IMAGES)[:END, 0].std() < (X - IMAGES)[:END, 0].std() / 2


def test_samples_that_are_not_numbers_are_refused_in_the_rest_too(tmp_path, room):
    paths = saved(tmp_path, np.append(X[:, 0], np.nan), X[:END, 1])
    with pytest.raises(ValueError, match="NaN"):
        fx.separate(paths, model=room, sync=False)
