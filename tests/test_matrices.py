"""MATLAB files and NumPy archives."""

from pathlib import Path

import hdf5storage
import numpy as np
import pytest
from scipy.io import loadmat, savemat

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.formats.matrices import matlab

RNG = np.random.default_rng(0)
S = RNG.laplace(size=(2000, 3))
X = np.rint(200 * S @ RNG.standard_normal((3, 3)))


def save_73(path, variables):
    hdf5storage.savemat(path, variables, store_python_metadata=False)


FILES = {
    "4": ("a.mat", lambda path, variables: savemat(path, variables, format="4"), loadmat),
    "5": ("a.mat", savemat, loadmat),
    "7": ("a.mat", lambda path, variables: savemat(path, variables, do_compression=True), loadmat),
    "7.3": ("a.mat", save_73, hdf5storage.loadmat),
    "npz": ("a.npz", lambda path, variables: np.savez_compressed(path, **variables), np.load),
}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("turn", "dtype"), [(np.asarray, "f8"), (np.transpose, "i2")])
@pytest.mark.parametrize("version", FILES)
def test_the_matrix_is_separated_and_written_back(version, turn, dtype):
    name, save, load = FILES[version]
    save(name, {"val": turn(X).astype(dtype), "Fs": np.array([[250.0]]), "gains": np.ones((1, 3))})
    out = fx.separate(name, "out")
    assert out.rate == 250
    assert fx.metrics.match(out.sources, S).correlation.min() > 0.99
    if version != "npz":
        assert np.array_equal(turn(loadmat("out/sources.mat")["sources"]), out.sources)
    fx.remove(out, name, [1], f"clean_{name}")
    after = load(f"clean_{name}")
    assert np.allclose(turn(after["val"]), X - np.outer(out.sources[:, 1], out.fit.mixing[:, 1]))
    assert after["Fs"] == 250


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_a_field_of_a_structure_is_chosen_by_name(version):
    name, save, load = FILES[version]
    save(name, {"EEG": {"data": X.T.astype("f4"), "srate": 128.0, "who": "me"}, "other": X[:9]})
    with pytest.raises(ValueError, match=r"more than one matrix; choose from EEG\.data, other"):
        fx.separate(name)
    assert main(["separate", name, "--variable", "EEG.data", "--save", "fit.npz"]) == 0
    fx.remove("fit.npz", name, [0, 1, 2], "b.mat", variable="EEG.data")
    after = load("b.mat")
    data = np.stack(after["EEG"]["data"].ravel()).reshape(X.T.shape)
    assert data.dtype == np.float32
    assert np.allclose(data.T, X.mean(axis=0), atol=0.01)
    assert np.array_equal(after["other"], X[:9])


def test_times_and_rows_with_gaps_stay_as_they_are():
    table = np.c_[np.arange(2000) / 500, X]
    table[7, 2] = np.nan
    savemat("a.mat", {"table": table})
    out = fx.separate("a.mat")
    assert (out.rate, out.sources.shape) == (500, (2000, 3))
    assert fx.separate("a.mat", columns="2-3").sources.shape == (2000, 2)
    with pytest.warns(fx.IcaWarning, match="1 of the rows"):
        fx.remove(out, "a.mat", [0], "b.mat")
    after = loadmat("b.mat")["table"]
    assert np.array_equal(after[:, 0], table[:, 0])
    assert np.array_equal(after[7], table[7], equal_nan=True)


def test_sources_past_the_limit_of_format_5_go_to_7_3(monkeypatch):
    monkeypatch.setattr(matlab, "_LARGEST_VARIABLE", 1000)
    savemat("a.mat", {"val": X.T})
    out = fx.separate("a.mat", "out")
    assert np.array_equal(hdf5storage.loadmat("out/sources.mat")["sources"], out.sources.T)


@pytest.mark.parametrize("version", FILES)
def test_a_cut_file_is_refused(version):
    name, save, _ = FILES[version]
    save(name, {"val": X})
    Path(name).write_bytes(Path(name).read_bytes()[:-900])
    with pytest.raises(ValueError, match=f"{name} is not a whole"):
        fx.separate(name)


def test_what_is_no_real_matrix_is_refused():
    for value, cause in (
        (X[:, 0], r"only val \(1 x 2000\)"),
        (X * 1j, "complex"),
        ("a", "no matrix"),
    ):
        savemat("a.mat", {"val": value})
        with pytest.raises(ValueError, match=cause):
            fx.separate("a.mat")
