import csv
import os
from pathlib import Path

import numpy as np
import pytest

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.formats.table.decimals import as_csv
from fastica_ext.metrics import match

pytest.importorskip("pyarrow")
pd = pytest.importorskip("pandas")

N = 4000
S = np.random.default_rng(0).laplace(size=(N, 3))
A = np.array([[1, 0.6, 0.2], [0.5, 1, -0.4], [0.1, -0.3, 1]])
X = (S @ A.T + 50).round(5)
TABLE = pd.DataFrame({"Time": np.arange(N) / 250, "a": X[:, 0], "b": X[:, 1], "c": X[:, 2]})


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.assign(Battery=80).to_csv("t.csv", index=False)


def run(line):
    return main(line.split())


def test_the_command_writes_sources_and_mixing(capsys):
    assert run("separate t.csv -o out --plot out/t.png --method infomax") == 0
    sources, mixing = pd.read_csv("out/sources.csv"), pd.read_csv("out/mixing.csv", index_col=0)
    assert list(sources) == ["Time", "source_1", "source_2", "source_3"] == ["Time", *mixing]
    assert sources.Time.equals(TABLE.Time) and list(mixing.index) == ["a", "b", "c"]
    Y = sources.to_numpy()[:, 1:]
    assert match(Y, S).correlation.min() > 0.995
    np.testing.assert_allclose(Y @ mixing.to_numpy().T + X.mean(axis=0), X, atol=1e-5)
    said = capsys.readouterr().out
    for words in "4,000 rows", "a, b, c", "Time (times)", "Battery (constant)", "Method: infomax":
        assert words in said
    assert Path("out/t.png").read_bytes().startswith(b"\x89PNG")


def test_ica_takes_a_path_and_leaves_out_rows_with_an_empty_cell():
    gaps = TABLE.copy()
    gaps.loc[[0, 17], "b"] = np.nan
    gaps.to_csv("gaps.tsv", sep="\t", index=False)
    whole = gaps.b.notna().to_numpy()
    fit = fx.ica("gaps.tsv")
    np.testing.assert_allclose(fit.unmixing, fx.ica(X, mask=whole).unmixing, atol=1e-5)
    assert fit.channels == ("a", "b", "c") and fit.left_out.masked == 2
    out = fx.separate("gaps.tsv", "out")
    for Y in fit.transform("gaps.tsv"), out.sources, pd.read_csv(out.paths[0]).to_numpy()[:, 1:]:
        assert np.isnan(Y[~whole]).all()
        np.testing.assert_allclose(Y[whole], fit.transform(X[whole]), atol=1e-6)


def test_a_saved_fit_finds_its_columns(capsys):
    assert run("separate t.csv -o one --save fit.npz") == 0
    TABLE[["c", "Time", "a", "b"]].assign(d=S[::-1, 0]).to_csv("other.csv", index=False)
    assert run("apply fit.npz other.csv -o two") == 0
    assert Path("one/sources.csv").read_bytes() == Path("two/sources.csv").read_bytes()
    fit = fx.load("fit.npz")
    np.testing.assert_allclose(fit.transform(pd.read_csv("other.csv")), fit.transform(X), atol=1e-9)
    TABLE.rename(columns={"b": "B2"}).to_csv("other.csv", index=False)
    assert run("apply fit.npz other.csv") == 1
    assert "lacks the fit's column b" in capsys.readouterr().err
    assert run("apply fit.npz other.csv --columns 2-4") == 0


def test_data_frames():
    frame = TABLE.drop(columns="Time").assign(unused=np.nan)
    fit = fx.ica(frame)
    assert fit.channels == ("a", "b", "c")
    np.testing.assert_allclose(fit.transform(frame), fx.ica(X).transform(X), atol=1e-6)
    frame.index = pd.Index([f"g{i}" for i in range(N)], name="gene")
    out = fx.separate(frame.assign(kind="x"), "out")
    assert out.skipped == {"empty": ["unused"], "text": ["kind"]}
    assert pd.read_csv("out/sources.csv", index_col=0).index.equals(frame.index)


def test_highpass_fits_through_drift_and_applies_to_the_raw_data():
    drift = 30 * np.random.default_rng(1).normal(size=(N, 3)).cumsum(axis=0).cumsum(axis=0) / N
    raw = X + drift + 5e4
    raw[0] = 0  # as a board that is starting up gives
    np.savetxt("raw.txt", raw)
    out = fx.separate("raw.txt", highpass=2, rate=250)
    assert match(S @ (out.fit.unmixing @ A).T, S).correlation.min() > 0.99
    expected = (raw - raw[1:].mean(axis=0)) @ out.fit.unmixing.T
    np.testing.assert_allclose(out.sources, expected, atol=1e-6)
    with pytest.warns(fx.IcaWarning, match="drifts"):
        assert match(S @ (fx.ica("raw.txt").unmixing @ A).T, S).correlation.min() < 0.9


def test_text_stays_text():
    names = ["=1+1", "@x", "-2+3", "a;=b", 'say "a", b', "-0.5"]
    frame = pd.DataFrame(X, columns=names[:3], index=pd.Index(np.resize(names, N), name="+id"))
    frame.to_csv("t.csv")
    fx.separate("t.csv", "out")
    for name, first in ("sources", ["'+id", *names[3:]]), ("mixing", ["channel"]):
        with open(f"out/{name}.csv", newline="") as file:
            cells = [row[0] for row in csv.reader(file)][:7]
        assert cells == [first[0], "'=1+1", "'@x", "'-2+3", *first[1:]]
    assert '"a;=b"' in Path("out/sources.csv").read_text()


def test_numbers_are_written_as_python_writes_them():
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(500, 3)) * 10.0 ** rng.integers(-8, 6, (500, 3))
    Y[:2] = [np.nan, 999.9999996, -1e30], [0, -999.9999994, np.inf]
    expected = [",".join(f"{y:.6f}" if np.isfinite(y) else "" for y in row) for row in Y]
    assert as_csv(np.asfortranarray(Y), []).decode().splitlines() == expected
    assert as_csv(Y[:2], [b"5%", b""]).decode().split() == ["5%," + expected[0], "," + expected[1]]


def test_a_small_budget_gives_the_same_files():
    pd.concat([TABLE] * 12).to_csv("t.csv", index=False)
    one = fx.separate("t.csv", "one")
    two = fx.separate("t.csv", "two", model=one.fit, max_memory=1 << 20)
    assert one.paths[0].read_bytes() == two.paths[0].read_bytes()
    assert isinstance(two.sources, np.memmap)
    np.testing.assert_allclose(two.sources, one.sources, atol=1e-12)


@pytest.mark.parametrize(
    ("mark", "decimal", "encoding"),
    [(",", ".", "utf-8"), (";", ",", "cp1252"), ("\t", ".", "utf-16")]
)  # fmt: skip
def test_remove_changes_only_the_channels(capsys, mark, decimal, encoding):
    frame = TABLE.assign(note=np.resize(["", 'é, "b";'], N)).rename(columns={"a": "a (µV)"})
    frame.loc[5, "b"] = np.nan
    dialect = {"sep": mark, "decimal": decimal}
    text = "%Board 7\r\n" + frame.to_csv(index=False, lineterminator="\r\n", **dialect) + "%End\r\n"
    Path("t.csv").write_bytes(text.encode(encoding))
    assert run("separate t.csv --save fit.npz") == 0
    assert run("remove fit.npz t.csv --sources 1,3 -o new/clean.csv") == 0
    assert "1 of the rows lack" in capsys.readouterr().err
    written = Path("new/clean.csv").read_bytes().decode(encoding)
    assert written.startswith("%Board 7\r\nTime") and written.endswith("\r\n%End\r\n")
    before, after = (
        pd.read_csv(path, comment="%", encoding=encoding, **dialect)
        for path in ("t.csv", "new/clean.csv")
    )
    assert after[["Time", "note"]].equals(before[["Time", "note"]])
    assert after.loc[5].equals(before.loc[5])
    fit = fx.load("fit.npz")
    expected = X - (X - fit.mean) @ (fit.mixing[:, ::2] @ fit.unmixing[::2]).T
    np.testing.assert_allclose(after.drop(5).iloc[:, 1:4], np.delete(expected, 5, 0), atol=1e-5)


def test_a_filter_needs_the_rate_of_a_table_with_no_times(capsys):
    TABLE.drop(columns="Time").to_csv("bare.csv", index=False)
    assert run("separate bare.csv --highpass 1") == 1
    assert "give --rate" in capsys.readouterr().err
    assert run("separate t.csv --highpass 1") == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("separate t.csv --highpass 200 --rate 250", "below half the sample rate"),
        ("separate t.csv --model room --rate 250", "a room is for sound"),
        ("separate t.csv --method best", "method"),
        ("separate t.csv --columns a,z", "no column 'z'"),
        ("separate t.csv --columns a", "single column"),
        ("separate t.csv --no-sync", "does not apply to a table"),
        ("separate t.csv t.csv", "cannot be combined"),
        ("separate t.csv --save t.csv -f", "is an input"),
        ("separate t.csv --save sources/mixing.csv", "another output"),
        ("separate none.csv", "none.csv"),
        ("separate fit.npz", "is a saved fit"),
        ("remove fit.npz t.csv --sources 0 -o c.csv", "numbered 1 to 3"),
        ("remove fit.npz t.csv --sources 1 -o c.wav", "does not name a table"),
        ("remove fit.npz t.csv --sources 1 -o t.csv -f", "is an input"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing(capsys, line, cause):
    fx.ica(X).save("fit.npz")
    assert run(line) == 1
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1
    assert sorted(os.listdir()) == ["fit.npz", "t.csv"]


def test_the_fetal_ecg_gives_both_hearts(data):
    assert main(["separate", str(data / "biosignals/foetal_ecg.dat"), "--rate", "250"]) == 0
    Y = pd.read_csv("sources/sources.csv").to_numpy()[:, 1:]
    energy = Y**2 - 1
    lags = np.arange(75, 215)  # 200 to 70 beats a minute
    alike = np.array([(energy[lag:] * energy[:-lag]).sum(axis=0) for lag in lags])
    beats = (60 * 250 / lags[alike.argmax(axis=0)])[(Y**4).mean(axis=0) > 4.5]
    assert (abs(beats - 81) < 5).sum() >= 2 and (abs(beats - 134) < 5).sum() == 2
