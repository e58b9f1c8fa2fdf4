import functools
import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fastica_ext.recordings import Block, Selection
from fastica_ext.screening import silence
from fastica_ext.screening.silence import Runs


def runs_of(x, cuts):
    parts = []
    for start, stop in itertools.pairwise(sorted({0, *cuts, len(x)})):
        same = np.r_[False, np.diff(x[start:stop]) == 0].view(np.uint8)
        parts.append(Runs.of(Block(x[start:stop, None], start, None, 1), same, int(same.sum())))
    middle = len(parts) // 2
    halves = [
        functools.reduce(Runs.joined, half) for half in (parts[:middle], parts[middle:]) if half
    ]
    return functools.reduce(Runs.joined, halves)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.integers(2, 60), min_size=1, max_size=6), st.data())
def test_runs_are_found_wherever_blocks_are_cut(held, data):
    lengths = data.draw(st.permutations(held + [1] * 400))
    x = np.repeat(np.arange(len(lengths)), lengths)
    cuts = data.draw(st.lists(st.integers(0, len(x)), max_size=40))
    stops = np.cumsum(lengths)
    expected = [[b - n, b] for n, b in zip(lengths, stops, strict=True) if n >= 16]
    assert sorted(runs_of(x, cuts).silence().tolist()) == expected


def test_past_the_limit_the_longest_runs_are_kept(monkeypatch):
    monkeypatch.setattr(silence, "_MOST_RUNS", 10)
    lengths = np.ones(6000, int)
    lengths[100::100], lengths[150::1000] = 20, 70
    x = np.repeat(np.arange(len(lengths)), lengths)
    for cuts in ([], range(0, len(x), 37)):
        assert np.diff(runs_of(x, cuts).silence()).ravel().tolist() == [70] * 6


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 90), st.integers(1, 10)), min_size=1), st.booleans())
def test_selection_equals_a_boolean_mask(gaps, masked):
    mask = np.arange(100) % 7 > 0 if masked else None
    expected, selection = np.ones(100, bool) if mask is None else mask.copy(), Selection(100, mask)
    for start, length in gaps:
        expected[start : start + length] = False
        selection = selection.without(np.array([[start, start + length]]))
    assert selection.count() == expected.sum()
    assert (selection.locate(np.arange(expected.sum())) == np.flatnonzero(expected)).all()
    keep = selection.keep(30, 60)
    assert expected[30:60].all() if keep is None else (keep == expected[30:60]).all()
