"""No output lands on an input, and an input that changes or has gaps gives no silent result."""

import os
import shutil
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import soundfile

import fastica_ext as fx
from fastica_ext._base.resources import Resources
from fastica_ext.recordings import as_recording

X = np.random.default_rng(0).laplace(size=(30_000, 3)) / 20
STREAMED = Resources(memory=200_000)


def doubled(source, out=None):
    def double(block, target):
        target[:] = 2 * block.samples

    return as_recording(source, STREAMED).map(double, 3, np.dtype(float), out)


@pytest.fixture
def zarr(tmp_path, monkeypatch):
    zarr = pytest.importorskip("zarr")
    monkeypatch.chdir(tmp_path)
    for name in "xy":
        zarr.open("g.zarr", path=name, mode="a", shape=X.shape, chunks=(9000, 3), dtype="f8")[:] = X
    return zarr


def test_a_zarr_input_is_known_by_any_handle(zarr, tmp_path):
    da = pytest.importorskip("dask.array")
    dask = pytest.importorskip("dask")
    (tmp_path / "link").symlink_to(tmp_path / "g.zarr", target_is_directory=True)
    z = zarr.open("g.zarr/x")
    handles = [
        z,
        zarr.open(str(tmp_path / "g.zarr/x")),
        zarr.open("g.zarr")["x"],
        zarr.open("link/x"),
        zarr.open((tmp_path / "g.zarr").as_uri(), path="x"),
    ]
    lazy = [
        da.from_zarr(z),
        da.from_zarr("link", "x", inline_array=True).rechunk(5000) + 1,
        da.from_delayed(dask.delayed(lambda: z[:])(), X.shape, float),
    ]
    for source in handles + lazy:
        for out in handles:
            with pytest.raises(ValueError, match="would overwrite the input"):
                doubled(source, out)
    np.testing.assert_array_equal(z[:], X)
    for source in handles[2], lazy[0]:
        np.testing.assert_array_equal(doubled(source, zarr.open("g.zarr")["y"])[:], 2 * X)


def test_zarr_arrays_in_memory_are_told_apart(zarr):
    group, other = zarr.group(), zarr.group()
    for parent, name in (group, "x"), (group, "y"), (other, "x"):
        parent.zeros(name=name, shape=X.shape, dtype="f8")
    with pytest.raises(ValueError, match="would overwrite the input"):
        doubled(group["x"], group["x"])
    for out in group["y"], other["x"]:
        assert doubled(group["x"], out) is out


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("chunks", [None, {}])
def test_a_store_under_xarray_is_known(zarr, chunks):
    xr = pytest.importorskip("xarray")
    xr.Dataset({"x": (("t", "c"), X)}, {"c": [1, 2, 3]}).to_zarr("d.zarr")
    source = xr.open_zarr("d.zarr", chunks=chunks).x
    with pytest.raises(ValueError, match="would overwrite the input"):
        doubled(source, zarr.open("d.zarr/x"))
    np.testing.assert_array_equal(doubled(source, source.copy(False, np.zeros(X.shape))), 2 * X)


def test_files_under_dask_are_known(tmp_path):
    da, dask, h5py = map(pytest.importorskip, ["dask.array", "dask", "h5py"])
    np.save(path := tmp_path / "x.npy", X)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["x"] = X
        loaded = da.from_delayed(dask.delayed(np.load)(path), X.shape, float)
        for source, out in (loaded, path), (da.from_array(file["x"]), file["x"]):
            with pytest.raises(ValueError, match="would overwrite the input"):
                doubled(source, out)


def save(path, samples):
    np.save(path, samples) if path.suffix == ".npy" else soundfile.write(path, samples, 8000)
    return path


@pytest.mark.parametrize("name", ["x.npy", "x.wav"])
@pytest.mark.parametrize("event", ["replaced", "removed"])
def test_a_file_that_changes_during_a_fit_is_one_error(tmp_path, name, event):
    path = save(tmp_path / name, np.tile(X, (4, 1)))
    other = save(tmp_path / f"other{name}", np.tile(X[:, ::-1], (4, 1)))

    def disturb(_):
        if other.exists():
            other.replace(path)
            if event == "removed":
                path.unlink()

    with pytest.raises(ValueError, match=f"{name} was .*{event} while it was being read"):
        fx.ica(path, max_memory=1 << 20, tol=0, max_iter=3, callback=disturb)


def test_a_zarr_array_that_is_removed_gives_no_zeros(zarr):
    recording = as_recording(zarr.open("g.zarr/x"), STREAMED)
    shutil.rmtree("g.zarr")
    with pytest.raises(ValueError, match="was removed"):
        list(recording.blocks())


class Rows:
    """Like PyTables' arrays in its shape, and like netCDF's in taking one thread at a time."""

    busy = threading.Lock()

    def __init__(self, samples):
        self.samples, self.dtype = samples, samples.dtype
        self.shape = tuple(map(np.int64, samples.shape))

    def __getitem__(self, rows):
        assert self.busy.acquire(blocking=False)
        time.sleep(0.002)
        self.busy.release()
        return self.samples[rows]

    def __setitem__(self, rows, values):
        self[rows][:] = values


def test_numpy_integers_in_a_shape(tmp_path):
    np.testing.assert_array_equal(doubled(Rows(X), tmp_path / "y.npy"), 2 * X)


def test_nothing_is_read_while_out_is_written():
    np.testing.assert_array_equal(doubled(Rows(X), Rows(np.empty_like(X))).samples, 2 * X)


@pytest.mark.parametrize("dtype", ["Int16", "Int64", "UInt8", "Boolean"])
def test_a_null_in_polars_is_missing(dtype):
    pl = pytest.importorskip("polars")
    table = pl.DataFrame({name: [1, 0] * 15_000 for name in "abc"}).cast(getattr(pl, dtype))
    table[20_000, "b"] = None
    assert np.argwhere(np.isnan(doubled(table))).tolist() == [[20_000, 1]]


def test_damaged_npy_headers_give_samples_or_a_value_error(tmp_path):
    whole, outcomes = save(path := tmp_path / "x.npy", X[:9]).read_bytes(), set()
    for position in range(6, 75):
        for byte in b"\0('9-":
            path.write_bytes(whole[:position] + bytes([byte]) + whole[position + 1 :])
            try:
                outcomes.add(bool(list(as_recording(path).blocks())))
            except ValueError as error:
                assert "x.npy" in str(error)
                outcomes.add("refused")
    assert outcomes >= {True, "refused"}


def test_xarray_over_dask_runs_on_dask():
    da, xr = map(pytest.importorskip, ["dask.array", "xarray"])
    loads = []
    lazy = da.from_array(X, (10_000, 3)).map_blocks(lambda x: loads.append(1) or x, meta=X[:0])
    expected, count = fx.ica(lazy, max_memory=1 << 20), len(loads)
    fit = fx.ica(xr.DataArray(lazy), max_memory=1 << 20)
    assert len(loads) == 2 * count
    np.testing.assert_array_equal(fit.unmixing, expected.unmixing)
    assert isinstance(fit.transform(xr.DataArray(lazy)), da.Array)


def test_dask_s_query_planning(tmp_path):
    pytest.importorskip("dask.array")
    code = """
import dask.array as da, numpy as np, fastica_ext as fx
X = np.random.default_rng(0).laplace(size=(9000, 3))
fit = fx.ica(lazy := (da.from_array(X / 2, (2000, 2)) * 2)[5:])
assert isinstance(sources := fit.transform(lazy), da.Array)
np.testing.assert_allclose((sources + 1).compute(), fx.ica(X[5:]).transform(X[5:]) + 1, atol=1e-3)
"""
    env = {**os.environ, "DASK_ARRAY__QUERY_PLANNING": "True"}
    subprocess.run([sys.executable, "-c", code], check=True, env=env, cwd=tmp_path)
