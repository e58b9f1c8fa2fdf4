import re
import runpy
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
import soundfile

from fastica_ext import metrics

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run an example in an empty folder, and return the lines that it prints."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        for picture in tmp_path.rglob("*.png"):
            pages = (page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
            assert any(f"images/{picture.name}" in text for text in pages)
        return capsys.readouterr().out.splitlines()

    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield run
    plt.close("all")


def numbers(line):
    return np.array(re.findall(r"-?\d+\.\d+", line), float)


def test_three_waves(run, tmp_path):
    scores = np.array([numbers(line) for line in run("three_waves.py")[1:]])
    assert scores.shape == (4, 3)
    assert scores.min() > 0.98
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_only_a_window_follows_the_change(run):
    windowed, whole = map(numbers, run("live.py"))
    assert max(*windowed, whole[0]) < 0.03 < 0.1 < whole[1]


def test_three_mixings_are_found(run):
    _, assigned, one, several = run("mixtures.py")
    assert numbers(assigned)[0] > 99
    assert numbers(one)[0] < 0.9 < 0.99 < numbers(several)[0]


def test_only_the_default_fit_survives_the_outliers(run):
    kept, left_out = map(numbers, run("outliers.py"))
    assert kept.min() < 0.9 < 0.99 < left_out.min()


def test_only_the_sources_that_are_not_gaussian_are_stable(run):
    [index] = map(numbers, run("stability.py"))
    assert (index > 0.9).sum() == 3


def test_only_the_light_tailed_priors_recover_the_waves(run, tmp_path):
    _, _, *lines = run("activations.py")
    assert len(lines) == 4
    for line in lines:
        prior, *correlations = numbers(line)
        assert (min(correlations) > 0.99) == (prior < 0) == ("warned" not in line)
    assert len(list(tmp_path.glob("*.png"))) == 5


def test_only_the_heavy_tailed_priors_recover_the_sounds(run):
    _, logcosh, student, *light = run("cocktail_party.py")
    assert min(*numbers(logcosh), *numbers(student)) > 25
    assert [numbers(line).max() < 10 and "warned" in line for line in light] == [True, True]


def test_the_party_takes_the_users_files_and_overwrites_nothing(run):
    S = np.random.default_rng(0).laplace(scale=0.05, size=(9000, 2))
    soundfile.write("mono.wav", S[:8000, 0], 8000)
    soundfile.write("stereo.wav", S[:, [1, 1]], 8000)
    run("cocktail_party.py", "mono.wav", "stereo.wav", "-o", "out")
    Y = np.column_stack([soundfile.read(f"out/logcosh_{i}.wav")[0] for i in (1, 2)])
    pairs = metrics.match(Y, S[:8000])
    assert pairs.estimate.tolist() == [0, 1]
    assert pairs.correlation.min() > 0.995
    with pytest.raises(SystemExit):
        run("cocktail_party.py", "-o", "out")


@pytest.mark.parametrize("name", ["genes.py", "scans.py", "pictures.py"])
def test_what_was_simulated_is_found(run, name):
    [worst] = map(numbers, run(name))
    assert worst.item() > 0.9


def test_constellations(run):
    [correlations] = map(numbers, run("constellations.py"))
    assert correlations.min() > 0.99
