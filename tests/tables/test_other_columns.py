"""Columns that are not the ones meant: another table's, or those of another kind of sensor."""

import numpy as np
import pytest

import fastica_ext as fx
from fastica_ext._base.resources import resources
from fastica_ext.cli import main
from fastica_ext.formats.table.reading import read_table

pytest.importorskip("pyarrow")

RNG = np.random.default_rng(0)
X = RNG.laplace(size=(2000, 3)) @ RNG.normal(size=(3, 3))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(names, values=X):
    np.savetxt("t.csv", values, "%.6f", ",", header=names, comments="")
    return "t.csv"


def test_a_fit_is_refused_on_other_names(capsys):
    fx.ica(save("Fp1,Fp2,Cz")).save("fit.npz")
    save("wind,rain,warmth")
    command = ["remove", "fit.npz", "t.csv", "--sources", "1", "-o", "clean.csv"]
    assert main(command) == 1
    assert "lacks the fit's column Fp1, Fp2, Cz" in capsys.readouterr().err
    assert main([*command, "--columns", "1-3"]) == 0


@pytest.mark.parametrize("unnamed", ["", "0,1,2"])
def test_with_no_real_names_columns_go_by_position(unnamed):
    for own, other in ("Fp1,Fp2,Cz", unnamed), (unnamed, "Fp1,Fp2,Cz"):
        fit = fx.ica(save(own))
        np.testing.assert_allclose(fit.transform(save(other)), fit.transform(X), atol=1e-4)


def test_a_clock_takes_no_channels_place():
    fit = fx.ica(save(""))
    timed = np.column_stack([np.arange(len(X)) / 250, X])
    np.testing.assert_allclose(fit.transform(save("", timed)), fit.transform(X), atol=1e-4)
    with pytest.raises(ValueError, match="takes"):
        fit.transform(save("", timed[:, :3]))


@pytest.mark.parametrize(
    "names",
    [
        "RAW_TP9,RAW_AF7,RAW_AF8,Gyro_X,Gyro_Y,Gyro_Z",
        "Fp1,Fp2,Cz,AccX,AccY,AccZ",
        "a (µV),b (µV),c (µV),d (g),e (g),f (g)",
    ],
)
def test_unlike_kinds_are_named(names):
    save(names, np.column_stack([800 + 40 * X, RNG.laplace(size=X.shape)]))
    with pytest.warns(fx.IcaWarning, match="unlike kinds.* columns="):
        read_table("t.csv", resources())
    read_table("t.csv", resources(), columns="1-6")


def test_groups_of_one_kind_get_no_warning(data):
    names = "rest_1,rest_2,rest_3,task_1,task_2,task_3"
    read_table(save(names, np.column_stack([X, 3 * X[::-1]])), resources())
    read_table(data / "biosignals/eye_state.csv", resources())
