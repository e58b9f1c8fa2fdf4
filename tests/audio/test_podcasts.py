"""What `separate` makes of people with a microphone each, and what it says of its result."""

import os
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import soundfile

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.cli.sounds import RATE, band, conversation
from fastica_ext.rooms import RoomFilter, simulate_room

X, IMAGES = simulate_room(0.01 * np.column_stack(list(conversation().values())), RATE, close=True)
BAND = np.column_stack(list(band().values()))


@pytest.fixture(scope="module")
def result():
    return fx.separate(X, rate=RATE)


def saved(folder, names, samples=X):
    paths = [folder / name for name in names]
    for path, channels in zip(paths, np.hsplit(samples, len(paths)), strict=True):
        path.parent.mkdir(exist_ok=True)
        soundfile.write(path, channels, RATE)
    return paths


def test_tracks_keep_their_order_and_level_and_are_described(result):
    assert (result.model, result.microphones, result.nearest) == ("room", (0, 1), (0, 1))
    assert ((result.sources - IMAGES).std(axis=0) < (X - IMAGES).std(axis=0) / 2).all()
    np.testing.assert_allclose(result.levels, 20 * np.log10(IMAGES.std(axis=0)), atol=0.2)
    np.testing.assert_allclose(result.active, 0.58, atol=0.08)


def test_an_instant_mixture_has_nearest_microphones_but_is_heard_at_none():
    mixing = np.array([[0.2, 1, 0.3], [0.1, 0.4, 1], [1, 0.3, 0.2]])
    result = fx.separate(BAND @ mixing.T, rate=RATE)
    order = fx.metrics.match(result.sources, BAND).estimate
    assert result.microphones is None and np.take(result.nearest, order).tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        (["ann.flac", "bo.wav"], ["ann.wav", "bo.wav"]),
        (["a/take.wav", "b/Take.wav"], ["take_1.wav", "Take_2.wav"]),
        (["both.wav"], ["both_1.wav", "both_2.wav"]),
    ],
)
def test_tracks_can_be_named_after_the_inputs(tmp_path, result, inputs, outputs):
    paths, out = saved(tmp_path, inputs), tmp_path / "out"
    named = fx.separate(paths, out, model=result.fit, keep_names=True)
    assert [path.name for path in named.paths] == outputs and set(os.listdir(out)) == set(outputs)
    with pytest.raises(FileExistsError):
        fx.separate(paths, out, keep_names=True)


def test_earlier_tracks_of_other_names_stay_and_are_listed(tmp_path, result):
    out = tmp_path / "out"
    fx.separate(saved(tmp_path, ["ann.wav", "bo.wav"]), out, model=result.fit, keep_names=True)
    (out / "source_3.wav").touch()
    paths = saved(tmp_path, ["ann.wav", "cy.wav"])
    again = fx.separate(paths, out, model=result.fit, keep_names=True, force=True)
    assert sorted(os.listdir(out)) == ["ann.wav", "bo.wav", "cy.wav"]
    assert f"Not from this run, and left in {out}: bo.wav" in again.describe()[-2]
    from_there = fx.separate(saved(out, ["ann.wav", "bo.wav"]), out, model=result.fit)
    assert f"Not from this run, and left in {out}: cy.wav" in from_there.describe()[-2]


def test_names_never_replace_the_inputs_and_need_a_microphone_each(tmp_path):
    paths = saved(tmp_path, ["a.wav", "b.wav"], BAND[:, :2] @ [[0.05, 0.03], [0.02, 0.05]])
    with pytest.raises(ValueError, match="is an input"):
        fx.separate(paths, tmp_path, keep_names=True, force=True)
    with pytest.raises(ValueError, match="needs audio files"):
        fx.separate(X, tmp_path / "out", rate=RATE, keep_names=True)
    with pytest.warns(fx.IcaWarning, match="numbered"):
        assert fx.separate(paths, tmp_path / "out", keep_names=True).paths[0].name == "source_1.wav"


def test_the_summary_says_who_is_where(tmp_path, capsys):
    paths = saved(tmp_path, ["ann.wav", "bo.wav"])
    assert main(["separate", *map(str, paths), "-o", str(tmp_path / "out"), "--keep-names"]) == 0
    out, err = capsys.readouterr()
    assert not err and "as its own microphone hears it" in out
    *_, unit, active, bleed, _, nearest = next(
        line for line in out.splitlines() if "bo.wav  " in line and "dBFS" in line
    ).split()
    assert (unit, active[-1], nearest) == ("dBFS", "%", "bo.wav") and int(bleed) < -20


@pytest.mark.parametrize(("gain", "passes"), [(1, 1), (20, 2)])
def test_a_long_result_is_filtered_again_only_if_too_loud(
    tmp_path, result, monkeypatch, gain, passes
):
    long, lengths, blocks = gain * np.tile(X, (4, 1)), [], RoomFilter.blocks
    monkeypatch.setattr(
        RoomFilter, "blocks", lambda fit, X, *a: lengths.append(X.shape[0]) or blocks(fit, X, *a)
    )
    written = fx.separate(long, tmp_path, model=result.fit, max_memory=16 << 20)
    assert lengths.count(len(long)) == passes
    np.testing.assert_allclose(
        written.sources, result.fit.transform(long) * written.gains, atol=1e-6
    )
    assert np.abs(written.sources).max() <= 0.9 + 1e-6


def test_the_example_turns_the_bleed_down(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    runpy.run_path(str(Path(__file__).resolve().parents[2] / "examples" / "podcast.py"))
    plt.close("all")
    host, guest = (float(line.split()[-2]) for line in capsys.readouterr().out.splitlines())
    assert min(host, guest) > 15 and (tmp_path / "podcast.png").exists()


def test_a_stereo_song_gets_a_warning():
    with pytest.warns(fx.IcaWarning, match="more sounds than microphones"):
        fx.separate(BAND @ [[1, 0.2], [0.7, 0.7], [0.2, 1]], rate=RATE)


def test_steady_machines_get_a_warning():
    fans = np.random.default_rng(0).standard_normal((5 * RATE, 2))
    with pytest.warns(fx.IcaWarning, match="steady"):
        fx.separate(simulate_room(fans, RATE)[0], rate=RATE)
