from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.styles import Font

import fastica_ext as fx

N = 400
RNG = np.random.default_rng(0)
S = RNG.uniform(-1, 1, (N, 2))
X = np.round(S @ [[30, 10], [20, 40]], 3)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def workbook():
    """Notes on a sheet of their own; then a title, a margin, times, and a row of means."""
    book = openpyxl.Workbook()
    book.active.append(["made on", "Monday"])
    sheet = book.create_sheet("Data")
    for row in ["A test,\nin two lines"], [], [None, "Time (s)", "left", "right"]:
        sheet.append(row)
    for row, values in enumerate(X.tolist()):
        sheet.append([None, row / 100, *values])
    sheet.append([None, "Mean", *X.mean(axis=0).tolist()])
    sheet["C4"].font = Font(bold=True)
    sheet["A2"] = "=SUM(C4:C9)"
    return book


def test_a_workbook_is_a_table_and_keeps_all_but_its_channels():
    workbook().save("a.xlsx")
    out = fx.separate("a.xlsx", "out")
    assert (out.channels, out.rate) == (("left", "right"), 100)
    assert (
        fx.metrics.match(pd.read_csv("out/sources.csv").values[:, 1:], S).correlation.min() > 0.99
    )
    fx.remove(out, "a.xlsx", [0], "b.xlsx")
    book = openpyxl.load_workbook("b.xlsx")
    sheet = book["Data"]
    values = [[cell.value for cell in row] for row in sheet[f"C4:D{N + 3}"]]
    assert np.allclose(values, X - np.outer(out.sources[:, 0], out.fit.mixing[:, 0]), atol=1e-4)
    assert (sheet["A2"].value, sheet["B5"].value) == ("=SUM(C4:C9)", 0.01)
    assert sheet["C4"].font.bold
    assert book.worksheets[0]["B1"].value == "Monday"
    with pytest.raises(ValueError, match="is an input"):
        fx.remove(out, "a.xlsx", [0], "a.xlsx", force=True)


def test_one_of_several_sheets_must_be_named():
    book = workbook()
    book.copy_worksheet(book["Data"])["C9"] = "1..5"
    book.save("a.xlsx")
    with pytest.raises(ValueError, match="choose from Data, Data Copy with --sheet"):
        fx.separate("a.xlsx")
    assert fx.separate("a.xlsx", variable="Data").sources.shape == (N, 2)
    with pytest.raises(ValueError, match=r"line 9 of a\.xlsx \(sheet Data Copy\)"):
        fx.separate("a.xlsx", variable="Data Copy")


def test_parquet_is_a_table_and_keeps_all_but_its_channels():
    frame = pd.DataFrame(
        {
            "left": X[:, 0].astype("f4"),
            "right": pd.array(np.rint(100 * X[:, 1]), "Int32"),
            "who": "me",
        },
        pd.date_range("2020-01-01", periods=N, freq="10ms", name="time"),
    )
    frame.iloc[5, 1] = None
    frame.to_parquet("a.parquet")
    out = fx.separate("a.parquet", "out")
    assert (out.channels, out.rate) == (("left", "right"), 100)
    assert (pd.to_datetime(pd.read_csv("out/sources.csv")["time"]) == frame.index).all()
    with pytest.warns(fx.IcaWarning, match="1 of the rows"):
        fx.remove(out, "a.parquet", [1], "b.parquet")
    with pytest.warns(fx.IcaWarning, match="1 of the rows"):
        expected = fx.remove(out, frame, [1]).astype({"left": "f4"})
    pd.testing.assert_frame_equal(
        pd.read_parquet("b.parquet"), expected, check_freq=False, atol=1e-3
    )


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.ods", "a.parquet"])
def test_another_kind_of_file_is_refused(name):
    Path(name).write_text("1,2\n3,4\n" * 100)
    with pytest.raises(ValueError, match=f"{name} (cannot be read|is not a whole)"):
        fx.separate(name)
