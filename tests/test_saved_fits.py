"""Fits that earlier versions saved open whole, and give the sources that they gave then."""

from pathlib import Path

import mne
import numpy as np
import pytest

import fastica_ext as fx

SAVED = Path(__file__).parent / "saved"
MIXING = [[1, 0.5, 0.2], [0.3, 1, -0.4], [-0.2, 0.6, 1]]
X = np.random.default_rng(0).laplace(size=(6000, 3)) @ MIXING


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.npz")), ids=lambda path: path.name)
def test_no_array_is_lost(path, tmp_path):
    fx.load(path).save(tmp_path / "again.npz")
    with np.load(path) as old, np.load(tmp_path / "again.npz") as new:
        for name in old:
            assert np.array_equal(old[name], new[name]), name


def test_a_fit_of_a_table():
    fit = fx.load(SAVED / "version_1_table.npz")
    assert (fit.channels, fit.left_out) == (("a", "b", "c"), (0, 40, 1, (), 0))
    assert np.allclose(fit.transform(X[:1]), [[-1.76584151, 0.21215918, -0.46462034]])


def test_a_room_with_its_microphones():
    fit = fx.load(SAVED / "version_1_microphones.npz")
    assert fit.microphones == (0, 0)
    assert np.allclose(fit.transform(X[:1024, :2])[500], [-1.65611829, 0.20496208])


@pytest.mark.parametrize("name", ["version_1_eeg.npz", "version_1-ica.fif"])
def test_a_fit_of_eeg(name):
    info = mne.create_info(["Fp1", "Cz", "O1"], 100, "eeg")
    out = fx.separate(mne.io.RawArray(1e-5 * X.T, info), model=fx.load(SAVED / name))
    assert np.allclose(out.sources[0], [-1.78823234, 0.23088977, -0.46734705], atol=1e-5)


def test_a_complex_fit():
    fit, Z = fx.load(SAVED / "version_1_complex.npz"), (X[::2] + 1j * X[1::2]) * [1, 1j, -1]
    assert np.allclose(np.cov(fit.transform(Z).T, bias=True), np.eye(3))


def test_a_mixture():
    mix = fx.load(SAVED / "version_1_mixture.npz")
    found = mix.predict(np.vstack([X[:4000], X[4000:, ::-1] * [1, 3, -1]]))
    assert np.mean(found == (np.arange(6000) >= 4000)) > 0.99
