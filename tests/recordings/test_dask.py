import os
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastica_ext._base.resources import Resources
from fastica_ext.recordings import Selection, as_recording

X = np.arange(180).reshape(60, 3)
SMALL = Resources(threads=2, memory=1000)  # six rows in a block


def cuts(length, most):
    """Chunk sizes that add up to length, some of them zero."""
    inner = st.lists(st.integers(0, length), max_size=most)
    return inner.map(lambda edges: tuple(np.diff([0, *sorted(edges), length]).tolist()))


def kept_rows(block):
    numbers = block.start + np.arange(len(block.samples))
    rows = np.column_stack([numbers, block.samples])
    return (rows if block.keep is None else rows[block.keep]).tolist()


def numbered_sums(block, target):
    target[:, 0] = block.start + np.arange(len(target))
    target[:, 1] = block.samples.sum(axis=1)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(rows=cuts(60, 30), columns=cuts(3, 2), seed=st.integers(0, 99))
def test_any_chunking_gives_the_rows_in_order(rows, columns, seed):
    recording = as_recording(da.from_array(X, (rows, columns)), SMALL)
    mask = np.random.default_rng(seed).random(60) < 0.7
    selection = Selection(60, mask, np.array([[3, 9], [20, 41]]))
    kept = np.setdiff1d(np.flatnonzero(mask), np.r_[3:9, 20:41])
    numbered = np.column_stack([np.arange(60), X])

    assert recording.reduce(kept_rows) == numbered.tolist()
    assert recording.reduce(kept_rows, selection) == numbered[kept].tolist()
    assert np.array_equal(recording.take(kept), X[kept])
    assert [row for block in recording.selected() for row in kept_rows(block)] == numbered.tolist()
    mapped = recording.map(numbered_sums, 2, np.dtype("f4")).compute()
    assert mapped.dtype == "f4"
    assert np.array_equal(mapped, np.column_stack([np.arange(60), X.sum(axis=1)]))


def test_a_deep_tree_keeps_the_order():
    recording = as_recording(da.arange(150, chunks=1)[:, None], SMALL)
    assert recording.reduce(lambda block: (block.start,)) == tuple(range(150))


def test_unknown_sizes_are_counted_without_changing_the_input():
    whole = da.from_array(X, (7, 2))
    filtered = whole[(whole[:, 0] > 50) & (whole[:, 0] % 2 == 0)]
    recording = as_recording(filtered, SMALL)
    assert np.array_equal(recording.take(np.arange(recording.shape[0])), X[18::2])
    assert np.isnan(filtered.shape[0])


def test_only_the_chunks_that_are_needed_are_computed():
    computed = []

    def note(chunk):
        computed.append(chunk[0, 0] // 3)
        return chunk

    recording = as_recording(da.from_array(X, (10, 3)).map_blocks(note, meta=X[:0]), SMALL)
    lazy = recording.map(numbered_sums, 2, np.dtype("f8"))
    assert recording.take(np.array([], int)).shape == (0, 3)
    assert computed == []
    lazy[25].compute()
    recording.take(np.array([41, 42]))
    next(recording.blocks())
    assert computed == [20, 40, 0]


def test_a_task_takes_one_thread_and_blocks_within_the_budget():
    recording = as_recording(da.from_array(X, (30, 3)), SMALL)
    assert set(recording.reduce(lambda block: [(block.threads, len(block.samples))])) == {(1, 6)}


BLAS_IN_TASKS = """
import dask, dask.array as da, scipy.linalg
from threadpoolctl import threadpool_info
from fastica_ext.recordings import Resources, as_recording

def blas(block=None):
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

before = blas()
for scheduler in "synchronous", "threads":
    with dask.config.set(scheduler=scheduler, num_workers=2):
        assert set(as_recording(da.ones((8, 2), chunks=1), Resources()).reduce(blas)) <= {1}
    assert blas() == before
"""


def test_tasks_hold_blas_to_one_thread_and_restore_it():
    # A new process, since threadpoolctl may let only one thread raise BLAS's count for the test.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.run([sys.executable, "-c", BLAS_IN_TASKS], env=environment).returncode == 0


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (da.ones(5), "2-D"),
        (da.ones((5, 2), dtype="S4"), "convert it"),
        (da.ma.masked_equal(da.from_array(X, (10, 2)), 100), "masked"),
        (da.from_delayed(dask.delayed(X), (50, 3), X.dtype), "right chunks"),
    ],
)
def test_bad_arrays_are_refused(array, message):
    with pytest.raises(ValueError, match=message):
        as_recording(array, SMALL).reduce(kept_rows)


def test_other_input_does_not_load_dask():
    code = (
        "import sys; from fastica_ext.recordings import *;"
        "as_recording([[1, 2]]); print('dask' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
