import pickle
from pathlib import Path

import dirty_cases
import numpy as np
import pytest

import fastica_ext as fx

SAVED = Path(__file__).parent / "saved" / "version_1.npz"


@pytest.fixture(scope="module")
def X():
    X = dirty_cases.build("zero_channel").X + 2
    X[:100] = 2
    return X


@pytest.fixture(scope="module")
def fit(X):
    return fx.ica(X)


def assert_same(a, b):
    for name, value in vars(a).items():
        assert type(getattr(b, name)) is type(value), name
        np.testing.assert_equal(getattr(b, name), value)


@pytest.mark.parametrize(("dtype", "result"), [("f8", "f8"), ("f4", "f4"), ("i2", "f8")])
def test_transform(X, fit, dtype, result):
    X = (X * 10).astype(dtype)
    S = fit.transform(X)
    assert S.dtype == result
    assert np.allclose(S, (X - fit.mean) @ fit.unmixing.T, atol=1e-4)
    assert fit.transform(X[:0]).shape == (0, 6)
    with pytest.raises(ValueError, match=r"takes \(n_samples, 7\)"):
        fit.transform(X[:, :5])


def test_remove_keeps_what_was_not_modelled(X):
    fit = fx.ica(X, 4)
    S = fit.transform(X)
    assert np.array_equal(fit.remove(X, []), X)
    assert np.allclose(fit.remove(X, [0, 3, 3]), X - S[:, [0, 3]] @ fit.mixing[:, [0, 3]].T)
    assert np.allclose(fit.transform(fit.remove(X, 1)), S * [1, 0, 1, 1])
    for components in ([4], [0.5], True):
        with pytest.raises(ValueError, match="from 0 to 3"):
            fit.remove(X, components)


def test_save_load_and_pickle(fit, tmp_path):
    fit.save(tmp_path / "fit")
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]
    assert_same(fit, fx.load(tmp_path / "fit"))
    assert_same(fit, pickle.loads(pickle.dumps(fit)))


def test_a_file_of_version_1_opens():
    fit = fx.load(SAVED)
    assert fit.unmixing.tolist() == [[0.5, 0.0, -0.25], [0.0, 0.0, 1.0]]
    assert fit.mixing.tolist() == [[2.0, 0.5], [0.0, 0.0], [0.0, 1.0]]
    assert fit.transform([[3, 2, 7]]).tolist() == [[0.0, 4.0]]
    assert (fit.converged, fit.n_iter, fit.method, fit.n_samples) == (True, 2, "fastica", 1000)
    assert fit.left_out == (1, 20, 3, (1,), 0)
    assert fit.kurtosis.tolist() == [3.0, -1.2]


def test_damaged_files(tmp_path):
    whole, path = SAVED.read_bytes(), tmp_path / "fit.npz"
    flipped = whole.replace(np.float64(-0.25).tobytes(), np.float64(0.25).tobytes())
    for content in (b"", b"not a fit", whole[: len(whole) // 2], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"fit\.npz is damaged"):
            fx.load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2.*upgrade"),
        ({"format": "other"}, "damaged"),
        ({"kind": "other"}, "damaged"),
        ({"mean": np.zeros(5)}, "damaged"),
        ({"mean": np.full(3, np.nan)}, "damaged"),
        ({"method": np.array([{}])}, "damaged"),  # would need pickle
    ],
)
def test_files_that_cannot_be_used(tmp_path, change, cause):
    with np.load(SAVED) as arrays:
        np.savez(tmp_path / "fit.npz", **{**arrays, **change})
    with pytest.raises(ValueError, match=cause):
        fx.load(tmp_path / "fit.npz")


def test_a_failed_save_leaves_the_old_file(fit, tmp_path, monkeypatch):
    def full(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    path = tmp_path / "fit.npz"
    path.write_bytes(b"old")
    monkeypatch.setattr(np, "savez", full)
    with pytest.raises(OSError, match=r"No space.*fit\.npz"):
        fit.save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_left_out_rows_are_those_that_do_not_count():
    rng = np.random.default_rng(0)
    X = dirty_cases.mixed(rng, dirty_cases.peaked(rng, 200_000, 3))
    mask = rng.random(len(X)) < 0.9
    X[65_000:66_000], X[131_072, 1], mask[131_072] = 0, 1e5, True
    fit = fx.ica(X, mask=mask)
    counted = np.ones(len(X), bool)
    for start, stop in fit.left_out.rows:
        counted[start:stop] = False
    assert np.array_equal(counted, mask & X.any(axis=1) & (X[:, 1] < 1e5))
    assert (np.diff(fit.left_out.rows.ravel()) > 0).all()


def test_left_out_rows_are_saved_and_pickled(fit, tmp_path):
    fit.save(tmp_path / "fit")
    for twin in fx.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit)):
        assert twin.left_out.rows.tolist() == [[0, 100]]
    assert fx.load(SAVED).left_out.rows is None
