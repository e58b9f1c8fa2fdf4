"""An HDF5 data set may keep its values elsewhere, and no output may land there."""

import os

import numpy as np
import pytest

import fastica_ext as fx

h5py = pytest.importorskip("h5py")
X = np.random.default_rng(0).laplace(size=(2000, 2)) @ [[1, 0.7], [0.4, 0.6]]


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("run")
    with h5py.File("run/raw.h5", "w") as file:
        file["x"] = X
        file["spare"] = np.zeros_like(X)
        file["hard"] = file["x"]
        file["soft"] = h5py.SoftLink("/x")
        add_virtual(file, "here", ".", "x")
    with h5py.File("run/links.h5", "w") as file:
        file["link"] = h5py.ExternalLink("raw.h5", "x")
        add_virtual(file, "inner", "raw.h5", "x")
    return fx.ica(X)


def add_virtual(file, name, source_file, source_name):
    layout = h5py.VirtualLayout(X.shape, X.dtype)
    layout[:] = h5py.VirtualSource(source_file, source_name, X.shape)
    return file.create_virtual_dataset(name, layout)


def assert_refused(fit, source, out):
    with pytest.raises(ValueError, match="would overwrite the input"):
        fit.transform(source, out=out)


@pytest.mark.parametrize(
    "source",
    [
        ("raw.h5", "x"),
        ("run/raw.h5", "x"),
        ("/moved/away/raw.h5", "x"),
        ("raw.h5", "hard"),
        ("raw.h5", "soft"),
        ("raw.h5", "here"),
        ("links.h5", "link"),
        ("links.h5", "inner"),
    ],
    ids=":".join,
)
def test_the_source_of_a_virtual_data_set(fit, source):
    with h5py.File("run/raw.h5", "r+") as raw, h5py.File("run/view.h5", "w") as file:
        view = add_virtual(file, "view", *source)
        assert_refused(fit, view, raw["x"])
        assert_refused(fit, raw["x"], view)
        fit.transform(view, out=raw["spare"])
        np.testing.assert_allclose(raw["spare"], fit.transform(X))


def test_a_virtual_data_set_under_dask(fit):
    da = pytest.importorskip("dask.array")
    with h5py.File("run/raw.h5", "r+") as raw:
        assert_refused(fit, da.from_array(raw["here"]), raw["x"])


def test_an_external_link(fit):
    with h5py.File("run/raw.h5", "r+") as raw, h5py.File("run/links.h5", "r+") as links:
        assert_refused(fit, links["link"], raw["hard"])


def test_external_storage(fit):
    np.save("x.npy", X)
    mapped = np.load("x.npy", mmap_mode="r+")
    storage = [("x.npy", mapped.offset, X.nbytes)]
    with h5py.File("outside.h5", "w") as file:
        one, other = (file.create_dataset(n, X.shape, X.dtype, external=storage) for n in "ab")
        for out in other, mapped, "x.npy":
            assert_refused(fit, one, out)
        assert_refused(fit, mapped, one)
        with pytest.raises(ValueError, match="is an input"):
            fx.remove(fit, one, 0, "x.npy", force=True)
    np.testing.assert_array_equal(np.load("x.npy"), X)


def test_a_memory_map_of_the_file_itself(fit):
    with h5py.File("run/raw.h5") as raw:
        mapped = np.memmap("run/raw.h5", X.dtype, "r+", raw["x"].id.get_offset(), X.shape)
        assert_refused(fit, raw["x"], mapped)
