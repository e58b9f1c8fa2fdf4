import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fastica_ext._base.resources import Resources
from fastica_ext.preprocessing.silence import sounding
from fastica_ext.preprocessing.survey import survey
from fastica_ext.recordings import ArrayRecording, Selection
from fastica_ext.sums.moments import Standardizer


class Cut(ArrayRecording):
    def __init__(self, x, cuts):
        super().__init__(x[:, None], Resources())
        self.edges = sorted({0, *cuts, len(x)})

    def blocks(self):
        return ((a, self.samples[a:b]) for a, b in itertools.pairwise(self.edges))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.integers(2, 60), min_size=1, max_size=6), st.data())
def test_runs_are_found_wherever_blocks_are_cut(held, data):
    lengths = np.array(data.draw(st.permutations(held + [1] * 400)))
    x = np.repeat(np.arange(len(lengths)), lengths)
    recording = Cut(
        x,
        data.draw(
            st.lists(
                st.integers(0, len(x) // 16).map(lambda i: 16 * i).filter(lambda i: i < len(x))
            )
        ),
    )
    runs = survey(recording, None, Standardizer(np.zeros(1), np.ones(1)), find_runs=True)[1]
    rest = Selection(len(x)) if runs is None else sounding(recording, Selection(len(x)), runs)
    assert np.array_equal(rest.locate(np.arange(rest.count())), np.flatnonzero(lengths[x] < 16))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(0, 99_999), st.integers(1, 100_000))
def test_struck_rows_equal_a_boolean_mask(seed, start, length):
    rng = np.random.default_rng(seed)
    expected, selection = np.ones(100_000, bool), Selection(100_000)
    for first in rng.integers(100_000, size=3):
        marks = rng.random(100_000 - first) < 10 ** rng.uniform(-4, 0)
        selection = selection.struck_out(Selection.packed(first, marks))
        expected[first:] &= ~marks
    assert np.array_equal(selection.locate(np.arange(selection.count())), np.flatnonzero(expected))
    part = selection.window(start, min(start + length, 100_000))
    assert part.count() == expected[start : start + length].sum()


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
