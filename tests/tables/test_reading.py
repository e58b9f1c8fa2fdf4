"""Tables as instruments, spreadsheets and other programs save them give the numbers put in."""

import os
import sys
import tracemalloc

import numpy as np
import pytest

from fastica_ext._base.choices import chosen
from fastica_ext._base.resources import resources
from fastica_ext.formats.table.reading import read_table

pytest.importorskip("pyarrow")

N = 300
RNG = np.random.default_rng(0)
X = (20 * RNG.laplace(size=(N, 4))).round(4)
CELLS = [[f"{value:.4f}" for value in row] for row in X]
NAMES = ["Fp1", "Fp2", "C3 (µV)", "C4 (µV)"]
NUMBERS = [f"column_{i}" for i in range(1, 7)]
CLOCK = [f"10:15:{i / 250:06.3f}" for i in range(N)]
SECONDS = [f"{i / 256:.3f}" for i in range(N)]
GENES = [f"gene {i * 7}" for i in range(N)]
HELD = [f"{value:.3f}" for value in RNG.normal(size=N).repeat(10)[:N]]
STAMPS = [str(1557936053329 + step) for step in RNG.choice([0, 1, 7, 8], N).cumsum()]


def text(rows, mark=",", end="\n"):
    return "".join(mark.join(row) + end for row in rows)


def beside(*columns):
    """The rows, with the signals where ``...`` stands; a string fills a column."""
    return [
        [
            cell
            for column in columns
            for cell in (row if column is ... else [column if type(column) is str else column[i]])
        ]
        for i, row in enumerate(CELLS)
    ]


def counted(period=N, step=1, first=0):
    return [str(first + i * step % period) for i in range(N)]


def changed(line, new):
    lines = PLAIN.splitlines()
    lines[line - 1] = new
    return "\n".join(lines)


def read(folder, content, name="t.csv", memory=None, **options):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, resources(2, memory), **options)


def values(table):
    return table.take(np.arange(table.shape[0]))


def labels(table):
    return b"\n".join(table.labels()).decode().split("\n") if table.label else None


PLAIN = text([NAMES, *CELLS])
UNITS = text([["'Elapsed time'", *(f"'{n}'" for n in NAMES)], ["'hh:mm:ss.mmm'", *["'mV'"] * 4]])
SAVED = {
    "plain": (PLAIN, NAMES, None),
    "no header": (text(CELLS), NUMBERS[:4], None),
    "old Mac": (text(beside(SECONDS, ...), "\t", "\t\r"), NUMBERS[1:5], SECONDS),
    "mixed line ends": (PLAIN.replace("\n", "\r\n", 50), NAMES, None),
    "Excel, in Windows' encoding": (PLAIN.encode("cp1252"), NAMES, None),
    "Excel's Unicode text": (text([NAMES, *CELLS], "\t", "\r\n").encode("utf-16"), NAMES, None),
    "Excel, with a title and blank rows": (
        "\ufeff" + text([["Rest", "", "", ""], [""] * 4, NAMES, *CELLS, [""] * 4], end="\r\n"),
        NAMES,
        None,
    ),
    "Excel, with totals": (
        text([["gene", *NAMES], *beside(GENES, ...), ["Sum", *map(str, X.sum(axis=0).round(2))]]),
        NAMES,
        [*GENES, "Sum"],
    ),
    "a wrapped heading": (PLAIN.replace("C3 (µV)", '"C3\n(µV)"'), NAMES, None),
    "decimal commas": ("sep=;\n" + text([NAMES, *CELLS], ";").replace(".", ","), NAMES, None),
    "decimal commas, no header": (
        text(beside(SECONDS, ...), ";").replace(".", ","),
        NUMBERS[1:5],
        SECONDS,
    ),
    "decimal commas in quotes": (
        text([[f'"{cell}"'.replace(".", ",") for cell in row] for row in [NAMES, *CELLS]]),
        NAMES,
        None,
    ),
    "decimal commas, aligned": (text(CELLS, "  ").replace(".", ","), NUMBERS[:4], None),
    "aligned": (
        text([[c.rjust(12) for c in row] for row in [["t", *NAMES], *beside(SECONDS, ...)]], ""),
        NAMES,
        SECONDS,
    ),
    "NumPy's header": ("# made today\n# a b c d\n" + text(CELLS, " "), list("abcd"), None),
    "pandas, unnamed": (text([["", *"0123"], *beside(counted(), ...)]), list("0123"), counted()),
    "pandas, no index": (text([list("0123"), *CELLS]), list("0123"), None),
    "R": (
        text([[f'"{n}"' for n in "abcd"], *beside([f'"{g}"' for g in GENES], ...)], " "),
        list("abcd"),
        GENES,
    ),
    "R, numbered": (
        text([NAMES, *beside(counted(first=1), ...)], "\t"),
        NAMES,
        counted(first=1),
    ),
    "PhysioNet": (UNITS + text(beside([f"'{c}'" for c in CLOCK], ...)), NAMES, CLOCK),
    "PhysioNet, padded": (
        text(
            [
                [cell.rjust(10) for cell in row]
                for row in [["Time", *NAMES], ["(s)", *["(mV)"] * 4], *beside(SECONDS, ...)]
            ],
            "\t",
        ),
        NAMES,
        SECONDS,
    ),
    "OpenBCI": (
        "%OpenBCI Raw EXG Data\n%Sample Rate = 250 Hz\n"
        + text([["Sample Index", *NAMES, "Accel", "Other", "Other", "Timestamp"]], ", ")
        + text(beside(counted(256), ..., HELD, "0", "0", STAMPS), ", ")
        + "%STOP AT\n%0001, 0002\n",
        NAMES,
        STAMPS,
    ),
    "OpenBCI, no header": (
        "%OpenBCI Raw EEG Data\n%\n%First Column = SampleIndex\n"
        + text(beside(counted(256, 2), ..., "0.000", CLOCK, STAMPS), ", "),
        NUMBERS[1:5],
        STAMPS,
    ),
    "genes, by number": (
        text([["Entrez_Gene_Id", *NAMES], *beside(STAMPS[::2] + STAMPS[1::2], ...)], "\t"),
        NAMES,
        STAMPS[::2] + STAMPS[1::2],
    ),
    "genes, described": (
        f"#1.2\n{N}\t4\n"
        + text([["Name", "About", *NAMES], *beside(GENES, "kinase 3, 5' end, type 2", ...)], "\t"),
        NAMES,
        GENES,
    ),
    "patients, by number": (
        text([["probe", "1005", "1010", "3002", "4006"], *beside(GENES, ...)]),
        ["1005", "1010", "3002", "4006"],
        GENES,
    ),
    "GEO": (
        '!Series_title\t"A study"\n!Sample_taxid\t"9606"\t"9606"\t"9606"\t"9606"\n!table_begin\n'
        + text([['"ID_REF"', *NAMES], *beside(GENES, ...)], "\t")
        + "!table_end\n",
        NAMES,
        GENES,
    ),
    "a logger's settings": (
        "Device,Logger 3\nRate,250\nGain,1,1,2,2\n\n" + text([["Date", *NAMES]])
        + text(beside("31.01.2024", ...)),
        NAMES,
        ["31.01.2024"] * N,
    ),
    "a class and a rare marker": (
        text([[*NAMES, "class", "mark"], *beside(..., [*"0110"] * N, ["7", "8", *[""] * N])]),
        NAMES,
        None,
    ),
    "a title with a comma": ("Monday, room 4\n" + text(CELLS), NUMBERS[:4], None),
    "bars": (text([NAMES, *CELLS], "|"), NAMES, None),
    "a typographic minus": (PLAIN.replace("-", "\N{MINUS SIGN}"), NAMES, None),
}  # fmt: skip


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(tmp_path, way):
    content, names, first_column = SAVED[way]
    table = read(tmp_path, content)
    np.testing.assert_array_equal(values(table), X)
    assert (list(table.channels), labels(table)) == (names, first_column)


@pytest.mark.parametrize("seed", range(20))
def test_random_dialects(tmp_path, seed):
    rng = np.random.default_rng(seed)
    mark = rng.choice([",", ", ", ";", "; ", "\t", "|", " ", "   "])
    decimal = "." if "," in mark else rng.choice([".", ","])
    spelling = rng.choice(["{:.0f}", "{:.2f}", "{:.5f}", "{:.7e}", "{!r}"])
    Y = rng.normal(rng.choice([0, 900]), 50, (rng.choice([30, 200]), rng.choice([2, 3, 9, 250])))
    cells = [[spelling.format(x) for x in row] for row in Y.tolist()]
    rows = [[cell.replace(".", decimal) for cell in row] for row in cells]
    rows = [[f"ch{i}" for i in range(Y.shape[1])]] * rng.integers(2) + rows
    if rng.integers(2):
        rows = [[f"r{i}", *row] for i, row in enumerate(rows)]
    end = rng.choice(["", mark]) + rng.choice(["\n", "\r\n"])
    content = rng.choice(["", "Session 12\n\n", "# a, b; 3\n"]) + text(rows, mark, end)
    np.testing.assert_array_equal(values(read(tmp_path, content)), np.array(cells, float))


def test_ragged_event_rows_keep_their_place(tmp_path):
    rows = beside(CLOCK, HELD, ..., "80")
    events = {0: [*[""] * 6, "/muse/event/connected"], 2: ["/muse/blink"], N: [*[""] * 7, "1"]}
    for at, event in events.items():
        rows.insert(at, ["10:16:00.000", *event])
    table = read(tmp_path, text([["TimeStamp", "Delta", *NAMES, "Battery", "Elements"], *rows]))
    assert np.flatnonzero(~table.complete).tolist() == list(events)
    np.testing.assert_array_equal(values(table)[table.complete], X)
    assert labels(table) == [row[0] for row in rows]
    assert table.skipped == {
        "text": ["TimeStamp", "Elements"],
        "seldom changing": ["Delta"],
        "constant": ["Battery"],
    }


@pytest.mark.parametrize("row", ["1,,3,4", "1,NA,3,4", "#N/A,2,3,4", "1,-inf,3,4", "1,2", ",,,"])
def test_a_row_that_lacks_a_number(tmp_path, row):
    table = read(tmp_path, changed(9, row + "\n# a, b\n \nlost contact"))
    np.testing.assert_array_equal(values(table), np.where(np.arange(N)[:, None] == 7, np.nan, X))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (changed(9, "1,about 2,3,4"), "line 9 of .* 'about 2' in column Fp2"),
        (changed(2, "1,(2.5),3,4"), r"line 2 of .* '\(2.5\)' in column Fp2"),
        (changed(9, "1,2,3,4,5"), "line 9 of .* numbers beyond the table's 4 columns"),
        (changed(290, '"1,2,3,4'), "line 290 of .* opens a quotation"),
        (changed(9, "1 2 3 4"), "line 9 of .* '1 2 3 4'"),
        (PLAIN.replace(".", ","), "line 1 of .* names 4 columns, but line 2 has 8"),
        (
            text([[*NAMES, "e"], *beside(..., [f"1.{i:03},5" for i in range(N)])], ";"),
            "line 2 of .* '1.000,5' in column e",
        ),
        (text([[f"{abs(x) * 50:,.0f}" for x in row] for row in X], "\t"), "separate thousands"),
        (text([["t", "a"], *zip(SECONDS, CELLS[0] * 75, strict=True)]), r"single .*\(t: times\)"),
        (text([["Time", *NAMES[:3]], *beside(SECONDS, ...)]), "names 4 columns, but line 2 has 5"),
        (text([NAMES]), "no table of numbers"),
        ("Dear diary,\nnothing happened.\n", "no table of numbers"),
        (X.tobytes(), "not text; the kinds that are read"),
        ("", "is empty"),
    ],
    ids=range(14),
)  # fmt: skip
def test_what_is_ambiguous_is_named(tmp_path, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, content)


def test_signals_that_look_like_other_things_stay(tmp_path):
    by_second = X[np.argsort(X[:, 1])]
    counts = RNG.poisson(np.geomspace(0.03, 30, 12), (N, 12))
    drifting = X + 1e5 + 10 * np.arange(N)[:, None]
    for Y in by_second, counts, drifting:
        table = read(tmp_path, text([map(repr, row) for row in Y.tolist()]))
        np.testing.assert_array_equal(values(table), Y)


def test_columns_are_chosen_by_name_number_or_range(tmp_path):
    names = ["t", "Fp1-A1", "Fp2", "7", "a,b", "Cz"]
    for choice, indices in {
        "fp2,1": [2, 0],
        "2-3,Cz": [1, 2, 5],
        "Fp1-A1-Fp2": [1, 2],
        "7,5-": [3, 4, 5],
        "a,b": [4],
        (6, "Fp1-A1", 6): [5, 1],
    }.items():
        assert chosen(choice, names) == indices
    for choice in "0", "8", "3-2", "Oz", "":
        with pytest.raises(ValueError, match="there is no column"):
            chosen(choice, names)
    table = read(tmp_path, changed(9, "1,two,3,4"), columns="4,Fp1")
    np.testing.assert_array_equal(values(table)[8:], X[8:, [3, 0]])


@pytest.mark.parametrize("name", ["a[1].csv", "it's; DROP.TSV", "x=1 é.Txt", "{a,b}.dat"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    (scratch := tmp_path / "it's [tmp]").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    (tmp_path / "a1.csv").write_text("1,2\n3,4\n")
    np.testing.assert_array_equal(values(read(tmp_path, PLAIN, name)), X)
    assert not [name for name in os.listdir(scratch) if name.startswith("fastica")]


def test_a_long_table_is_read_in_pieces(tmp_path):
    notes = [f'"two\nlines, {i}"' for i in range(N)]
    content = text([["note", *NAMES]]) + text(beside(notes, ...)) * 200
    (path := tmp_path / "t.csv").write_text(content + "last,1,2,3,4\n", "utf-8")
    tracemalloc.start()
    table = read_table(path, resources(2, 2 << 20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 << 20 < len(content) and not table.in_memory
    np.testing.assert_array_equal(values(table)[:-1], np.tile(X, (200, 1)))
    assert labels(table)[-2:] == [f"two lines, {N - 1}", "last"]
    with pytest.raises(ValueError, match=f"line {400 * N + 2:,} of"):
        read(tmp_path, content + "last,1,x,3,4\n", memory=1 << 20)


def test_a_missing_extra_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match=r'needs pyarrow: pip install "fastica_ext\[tables\]"'):
        read(tmp_path, PLAIN)
