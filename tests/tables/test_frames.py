"""A DataFrame gives the channels that its file gives, and is read where it lies."""

import subprocess
import sys

import numpy as np
import pytest

import fastica_ext as fx
from fastica_ext._base.resources import resources
from fastica_ext.formats.table.reading import read_table

pd = pytest.importorskip("pandas")

N = 6000
RNG = np.random.default_rng(0)
X = (RNG.laplace(size=(N, 3)) @ RNG.normal(size=(3, 3))).round(5)
SIGNALS = pd.DataFrame(X, columns=list("abc"))
LOG = SIGNALS.assign(
    Time=np.arange(N) / 250,
    packet=np.arange(N) % 256,
    note=np.resize(["rest", "move"], N),
    day=pd.date_range("2024-01-01", periods=N, freq="s"),
    moving=RNG.random(N) < 0.5,
    label=RNG.integers(3, size=N),
    battery=80,
    warmth=RNG.normal(size=N).repeat(50)[:N],
    rare=np.where(np.arange(N) % 10, np.nan, RNG.normal(size=N)),
    unused=np.nan,
)


def read(X, **options):
    return read_table(X, resources(), **options)


def values(table):
    return table.take(np.arange(table.shape[0]))


def test_a_frame_gives_what_its_file_gives(tmp_path):
    pytest.importorskip("pyarrow")
    frame = LOG.assign(b=LOG.b.mask(LOG.index == 7), c=LOG.c.astype(object))
    frame.loc[9, "a"] = np.inf
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    ours, its = read(frame), read(path)
    assert ours.channels == its.channels == ("a", "b", "c")
    assert ours.skipped == its.skipped and len(ours.skipped) == 8
    assert ours.label == its.label == "Time"
    assert ours.rows_left_out() == its.rows_left_out() != []
    np.testing.assert_array_equal(values(ours), values(its))
    assert fx.ica(frame).channels == fx.separate(frame).channels == ours.channels


def test_a_frame_needs_no_parser_and_no_file():
    script = """
import sys, tempfile
sys.modules["pyarrow"] = tempfile.TemporaryFile = None
import numpy as np, pandas as pd, fastica_ext as fx
frame = pd.DataFrame(np.random.default_rng(0).laplace(size=(2000, 2))).assign(note="x")
assert fx.ica(frame).transform(frame).shape == fx.separate(frame).sources.shape == (2000, 2)
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)


def test_a_frame_of_numbers_is_not_copied():
    table = read(SIGNALS)
    ((_, block),) = table.blocks()
    assert table.in_memory and np.shares_memory(block, SIGNALS.to_numpy())
    assert table.stored_in(SIGNALS.to_numpy())


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_float32_stays_float32(dtype):
    frame = LOG.astype(dict.fromkeys("abc", dtype))
    assert read(frame).dtype == fx.ica(frame).transform(frame).dtype == np.float32


@pytest.mark.parametrize("frame", [SIGNALS, pd.DataFrame(X), LOG], ids=["named", "numbered", "log"])
def test_a_fit_follows_its_columns(frame):
    fit = fx.ica(frame)
    reverse = frame.iloc[:, ::-1]
    np.testing.assert_allclose(fit.transform(reverse), fit.transform(X), atol=1e-12)
    np.testing.assert_allclose(fit.transform(reverse[:1]), fit.transform(X[:1]), atol=1e-12)


def test_numbered_columns_are_followed_when_others_are_dropped():
    frame = pd.DataFrame(np.column_stack([np.arange(N), X]))
    fitted = read(frame).channels
    assert fitted == ("column_2", "column_3", "column_4")
    for other in frame, frame[[3, 2, 1]], pd.DataFrame(X), SIGNALS:
        np.testing.assert_array_equal(values(read(other, fitted=fitted)), X)


def test_a_fit_of_an_array_takes_as_many_columns_of_numbers():
    frame = SIGNALS.assign(note="x", level=80)
    assert read(frame, n_fitted=4).channels == ("a", "b", "c", "level")
    assert read(frame[:1], n_fitted=4).shape == (1, 4)
    assert read(frame, n_fitted=3).channels == ("a", "b", "c")
    assert read(frame[["a"]], n_fitted=1).channels == ("a",)


def test_a_column_that_changes_only_outside_the_sample_is_not_constant():
    frame = SIGNALS.assign(key=0.5)
    frame.loc[300, "key"] = 1.5
    assert read(frame).skipped == {"seldom changing": ["key"]}


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (SIGNALS.assign(b=SIGNALS.b.astype(object).mask(LOG.index == 5, "x")), "row 5 .* 'x' in"),
        (SIGNALS + 1j, "complex"),
        (SIGNALS[:0], "is empty"),
    ],
    ids=["a word", "complex", "empty"],
)
def test_what_is_wrong_with_a_frame_is_named(frame, cause):
    with pytest.raises(ValueError, match=cause):
        read(frame)
