import os
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastica_ext as fx
from fastica_ext._base.resources import Resources
from fastica_ext.recordings import as_recording

X = np.random.default_rng(0).standard_normal((30_000, 4))
KEPT, STREAMED = Resources(), Resources(memory=200_000)


class Rows:
    """The least that slices by rows. It notes what was read, and by which thread."""

    def __init__(self, samples):
        self.samples, self.shape = samples, samples.shape
        self.count, self.threads = 0, set()

    def __getitem__(self, rows):
        self.count += len(self.samples[rows])
        self.threads.add(threading.current_thread())
        return self.samples[rows]


def npy(folder, samples=X):
    np.save(folder / "x.npy", samples)
    return folder / "x.npy"


def hdf5(folder):
    file = pytest.importorskip("h5py").File(folder / "x.h5", "w")
    return file.create_dataset("x", data=X, chunks=(700, 2))


def zarr(folder):
    array = pytest.importorskip("zarr").open(folder / "x.zarr", shape=X.shape, chunks=(900, 4))
    array[:] = X
    return array


KINDS = {
    "npy": npy,
    "npy in Fortran order": lambda folder: npy(folder, np.asfortranarray(X)),
    "big-endian npy": lambda folder: str(npy(folder, X.astype(">f8"))),
    "upper-case npy": lambda folder: [npy(folder).rename(folder / "X.NPY")],
    "memory map": lambda folder: np.load(npy(folder), mmap_mode="r"),
    "transposed memory map": lambda folder: np.load(npy(folder, X.T.copy()), mmap_mode="r+").T,
    "hdf5": hdf5,
    "zarr": zarr,
    "rows": lambda folder: Rows(X),
    "data frame": lambda folder: pytest.importorskip("pandas").DataFrame(X),
    "nullable data frame": lambda folder: pytest.importorskip("pandas").DataFrame(
        X, dtype="Float64"
    ),
    "nothing masked": lambda folder: np.ma.masked_invalid(X),
    "lists": lambda folder: X.tolist(),
}


def double(block, target):
    target[:] = 2 * block.samples


def doubled(source, out, resources=STREAMED):
    return as_recording(source, resources).map(double, 4, np.dtype(float), out)


@pytest.mark.parametrize("resources", [KEPT, STREAMED], ids=["kept", "streamed"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_holds_the_same_samples(tmp_path, kind, resources):
    source = KINDS[kind](tmp_path)
    np.testing.assert_array_equal(doubled(source, None, resources), 2 * X)
    rows = np.r_[0:5, 1000:1100, 29_990:30_000]
    np.testing.assert_array_equal(as_recording(source, resources).take(rows), X[rows])


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(0, len(X) - 1), max_size=40), st.integers(2_000, 500_000))
def test_take_equals_indexing(rows, memory):
    rows = np.sort(np.array(rows, np.int64))
    taken = as_recording(Rows(X), Resources(memory=memory)).take(rows)
    np.testing.assert_array_equal(taken, X[rows])


def test_take_reads_only_sparse_rows():
    source, rows = Rows(X), np.r_[10:20, 12_000:12_010, 25_000:25_010]
    as_recording(source, STREAMED).take(rows)
    assert source.count == len(rows)


def test_what_fits_is_read_once_and_counted_against_the_budget():
    recording = as_recording(source := Rows(X), KEPT)
    for _ in range(2):
        list(recording.blocks())
        recording.take(np.arange(9))
    assert source.count == len(X)
    assert recording.resources.memory == KEPT.memory - X.nbytes


def test_a_thread_reads_ahead_and_ends_with_the_pass():
    blocks = as_recording(source := Rows(X), STREAMED).blocks()
    next(blocks)
    (reader,) = source.threads - {threading.current_thread()}
    blocks.close()
    assert not reader.is_alive()


def test_file_to_file_stays_in_the_budget(tmp_path):
    path = npy(tmp_path, np.tile(X, (10, 1)))
    doubled(path, tmp_path / "y.npy")
    tracemalloc.start()
    result = doubled(path, tmp_path / "y.npy", Resources(memory=1 << 20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20
    np.testing.assert_array_equal(result[-len(X) :], 2 * X)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no madvise")
def test_a_large_map_does_not_stay_resident(tmp_path):
    process = pytest.importorskip("psutil").Process()
    samples = np.memmap(tmp_path / "x", np.int16, "w+", shape=(25_000_000, 4))
    before = process.memory_info().rss
    blocks = as_recording(samples, Resources(memory=32 << 20)).blocks()
    assert max(process.memory_info().rss for _, block in blocks if not block.any()) < before + 6e7


def test_changes_to_a_copy_on_write_map_survive(tmp_path):
    samples = np.load(npy(tmp_path, np.zeros((700_000, 4))), mmap_mode="c")
    samples[5] = 1
    assert doubled(samples, None).sum() == 8
    assert samples.sum() == 4


def test_a_failed_map_leaves_the_old_file(tmp_path):
    def fail(block, target):
        if block.start:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        as_recording(-X, STREAMED).map(fail, 4, np.dtype(float), path := npy(tmp_path))
    assert list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(np.load(path), X)


def test_out_never_overwrites_the_input(tmp_path):
    path, array, dataset, store = npy(tmp_path), X.copy(), hdf5(tmp_path), zarr(tmp_path)
    (tmp_path / "link.npy").hardlink_to(path)
    mapped = np.load(path, mmap_mode="r")
    pairs = [
        (path, path),
        (path, tmp_path / "link.npy"),
        (path, np.load(path, mmap_mode="r+")),
        (mapped, path),
        (np.asarray(mapped), path),
        (mapped, np.load(path, mmap_mode="r+")),
        (array, array[::-1]),
        (dataset, dataset.file["x"]),
        (store, pytest.importorskip("zarr").open(tmp_path / "x.zarr")),
    ]
    for source, out in pairs:
        with pytest.raises(ValueError, match="would overwrite the input"):
            doubled(source, out)


def test_out_may_lie_beside_the_input(tmp_path):
    both, dataset = np.hstack([X, X]), hdf5(tmp_path)
    np.testing.assert_array_equal(doubled(both[:, :4], both[:, 4:]), 2 * X)
    beside = dataset.file.create_dataset("y", X.shape, float)
    np.testing.assert_array_equal(doubled(dataset, beside), 2 * X)


def test_out_must_be_named_npy(tmp_path):
    with pytest.raises(ValueError, match=r"only \.npy files"):
        doubled(X, tmp_path / "y.wav")


@pytest.mark.parametrize("wrap", [lambda samples: samples, Rows])
def test_masked_values_are_refused(wrap):
    with pytest.raises(ValueError, match="masked values"):
        doubled(wrap(np.ma.masked_greater(X, 3)), None)


def test_a_text_column_is_named():
    table = pytest.importorskip("pandas").DataFrame({"a": [1.0, 2.0], "label": ["x", "y"]})
    with pytest.raises(ValueError, match="label: text"):
        as_recording(table, KEPT)
    with pytest.raises(ValueError, match="column 'label'"):
        fx.whiten(table)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (X[:, 0], "must be 2-D"),
        (X.astype("S4"), "convert it"),
        (X.astype(object), "not a whole .npy file of numbers"),
    ],
)
def test_bad_npy_files_are_named(tmp_path, samples, cause):
    with pytest.raises(ValueError, match=f"x.npy .*{cause}"):
        as_recording(npy(tmp_path, samples), KEPT)


def test_a_transposed_npy_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"x\.npy .*transposed"):
        fx.ica(npy(tmp_path, X.T))


def test_a_cut_off_npy_file_is_refused(tmp_path):
    path = npy(tmp_path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="not a whole"):
        as_recording(path, KEPT)
