"""What only all of a table's rows show: its notation, its footer, and a second header."""

import numpy as np
import pytest

from fastica_ext import IcaWarning
from fastica_ext._base.resources import resources
from fastica_ext.formats.table.reading import read_table

pytest.importorskip("pyarrow")

N = 1500  # more than the rows that show the layout
RNG = np.random.default_rng(0)
X = (20 * RNG.laplace(size=(N, 3))).round(2)
COUNTS = RNG.integers(1, 999, (N, 3))
LARGE = RNG.integers(1, 2_000_000, N)


def lines(rows, mark=",", spelling="{}"):
    return [mark.join(spelling.format(cell) for cell in row) for row in np.asarray(rows).tolist()]


def labelled(labels, rows):
    return [f"{label},{row}" for label, row in zip(labels, rows, strict=True)]


def german(line):
    return line.translate(str.maketrans(".,", ",."))


@pytest.fixture(params=[None, 1 << 20], ids=["one piece", "several"])
def read(request, tmp_path):
    def read(*rows, **options):
        (path := tmp_path / "t.csv").write_text("\n".join(rows) + "\n", "utf-8")
        return read_table(path, resources(2, request.param), **options)

    return read


def values(table):
    return table.take(np.arange(table.shape[0]))


def test_thousands_beside_decimal_points(read):
    rows = [f'{a},{b},"{c:,}"' for (a, b, _), c in zip(X, LARGE % 9000 + 1000, strict=True)]
    np.testing.assert_array_equal(values(read("a,b,c", *rows))[:, 2], LARGE % 9000 + 1000)


@pytest.mark.parametrize("mark", [".", " ", "\xa0", "\u202f", "'"])
def test_thousands_beside_decimal_commas(read, mark):
    Y = np.column_stack([X[:, 0], LARGE, 1000 * X[:, 1].round(1) + 0.5])
    rows = [german(row).replace(".", mark).replace(",0;", ";") for row in lines(Y, ";", "{:,}")]
    np.testing.assert_array_equal(values(read("a;b;c", *rows)), Y)


def test_a_late_thousands_mark_follows_the_notation(read):
    table = read("a;b;c", *map(german, lines(X, ";")), "1,5;1.234;2")
    assert values(table)[-1].tolist() == [1.5, 1234, 2]


@pytest.mark.parametrize(
    ("proof", "expected"),
    [("0,5", [1234, 0.5]), ("1.234.567", [1234, 1234567]), ("0.5", [1.234, 0.5])],
)
def test_a_late_row_decides_the_notation(read, proof, expected):
    table = read("a;b;c", *lines(COUNTS, ";"), "1;1.234;2", *lines(COUNTS, ";"), f"1;{proof};2")
    assert values(table)[[N, -1], 1].tolist() == expected


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_a_mark_that_nothing_explains_is_named(read, cell):
    rows = "a;b;c", *lines(COUNTS, ";"), f"1;{cell};2"
    with pytest.raises(ValueError, match=f"line 1,502 of .* has {cell}, whose mark"):
        read(*rows)
    assert read(*rows, columns="a,c").shape == (N + 1, 2)


def test_another_notation_is_named(read):
    with pytest.raises(ValueError, match=r"line 1,502 of .* '2\.5' in column b"):
        read("a;b;c", *map(german, lines(X, ";")), "1,5;2.5;2")


def test_three_decimal_places_throughout_are_decimals(read):
    Y = (500 + X).round(3)
    np.testing.assert_array_equal(values(read(*lines(Y, ",", "{:.3f}"))), Y)


@pytest.mark.parametrize("error", ["#NV", "#N/D", "#I/T", "#Н/Д", "#¡VALOR!", "#ÉRTÉK!", "#YOK"])
def test_a_spreadsheets_error_starts_no_comment(read, error):
    table = read("a,b,c", f"{error},1,2", *lines(X), f"{error},1,2", "#1.5,2,3", "# so, 1, 2")
    assert np.flatnonzero(~table.complete).tolist() == [0, N + 1]
    assert table.shape[0] == N + 2


@pytest.mark.parametrize("header", [["name,a,b,c"], []])
@pytest.mark.parametrize("n_marked", [3, N])
@pytest.mark.parametrize("mark", [",", " "])
def test_a_rows_name_starts_no_comment(read, header, n_marked, mark):
    names = [f"#{i}" if i < n_marked else f"r{i}" for i in range(N)]
    rows = [row.replace(",", mark) for row in header + labelled(names, lines(X))]
    np.testing.assert_array_equal(values(read("# made today", *rows, "# run 2")), X)


STATISTICS = [np.mean, np.min, np.max, np.std, np.sum]


@pytest.mark.parametrize("statistics", [*([one] for one in STATISTICS), STATISTICS])
@pytest.mark.parametrize("gap", [[], [",,"]])
def test_a_footer_is_known_by_its_values(read, statistics, gap):
    footer = lines([statistic(X, axis=0) for statistic in statistics], spelling="{:.2f}")
    table = read("a,b,c", *lines(X), *gap, *footer, ",,")
    np.testing.assert_array_equal(values(table), X)
    assert "statistics" in table.rows_left_out()[0]


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        (np.arange(N) / 250, "Mittelwert"),
        ([f"10:{i // 60:02}:{i % 60:02}" for i in range(N)], "Médiane"),
        ([f"g{i}" for i in range(N)], "Median"),
    ],
    ids=["seconds", "clock", "names"],
)
def test_a_footer_is_known_by_its_label(read, labels, name):
    table = read(
        "t,a,b,c,battery", *(f"{row},80" for row in labelled(labels, lines(X))), f"{name},1,2,3,4"
    )
    np.testing.assert_array_equal(values(table), X)
    assert table.skipped["constant"] == ["battery"]


def test_a_footers_name_may_be_in_a_channel(read):
    _, b, c = X.mean(axis=0)
    np.testing.assert_array_equal(values(read("a,b,c", *lines(X), f"Mean,{b},{c}")), X)


def test_a_last_sample_is_no_footer(read):
    clipped = np.clip(X, -30, 30)
    for Y in (
        np.vstack([X - X.mean(axis=0), np.zeros(3)]),
        np.vstack([clipped, [30, 30, 30], [30, 30, 30]]),
        np.vstack([X, X.max(axis=0) + 1]),
        np.vstack([COUNTS % 5, [2, 2, 2]]),
    ):
        assert read(*lines(Y)).shape == Y.shape
    for labels in [*range(N - 1), "NA"], [*(f"{i}h" for i in range(N - 1)), "control"]:
        assert read(*labelled(labels, lines(X))).shape == X.shape


@pytest.mark.parametrize(
    "header",
    [["a,b,c"], ["Rest,,", "a,b,c", "mV,mV,mV"], ["# a,b,c"], ["\ufeffa,b,c"], ["400,410,420"]],
    ids=["names", "units", "comment", "byte order mark", "numbers"],
)
def test_the_same_header_again_is_no_row(read, header):
    again = header[-2:]
    table = read(*header, *lines(X), *again, *lines(X))
    np.testing.assert_array_equal(values(table), np.vstack([X, X]))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("a,b,c", "b,a,c"),
        ("a,b,c", "c,a"),
        ("a,b,c", "x,y,z"),
        ("# a,b,c", "# c,b,a"),
        ("400,410,420", "420,410,400"),
    ],
)
def test_another_header_is_named(read, first, second):
    with pytest.raises(ValueError, match=r"line 1,502 of .* is a second header"):
        read(first, *lines(X), second, *lines(X))


def test_an_event_is_no_header(read):
    table = read("a b c", *lines(X, " "), "lost lost lost", "the subject sat up", *lines(X, " "))
    np.testing.assert_array_equal(values(table)[table.complete], np.vstack([X, X]))


@pytest.mark.parametrize("names", [["400.5", "412.25", "431.5"], ["900", "850", "700"]])
@pytest.mark.parametrize("data", [X, COUNTS], ids=["decimals", "counts"])
@pytest.mark.parametrize(
    ("word", "cells"),
    [("class", [0, 1, 1]), ("Probe", ["s1", "s2", "s3"]), ("type", ["oak", "ash", "elm"])],
    ids=["over numbers", "over names", "over words"],
)
def test_wavelengths_and_one_word_are_a_header(read, names, data, word, cells):
    others = np.resize(cells, N)
    header = ",".join(names)
    for rows in (
        [f"{word},{header}", *labelled(others, lines(data))],
        [f"{header},{word}", *labelled(lines(data), others)],
    ):
        table = read(*rows)
        assert list(table.channels) == names
        np.testing.assert_array_equal(values(table), data)


@pytest.mark.parametrize("mark", [";", "\t", "|"])
def test_a_lone_column_of_grouped_thousands_is_named(read, mark):
    Y = np.column_stack([COUNTS[:, :2], LARGE % 900_000 + 1000])
    rows = [mark.join("abc"), *map(german, lines(Y, mark, "{:,}"))]
    with pytest.raises(ValueError, match=r"line 2 of .* has \d+\.\d{3}, whose mark"):
        read(*rows)
    np.testing.assert_array_equal(values(read(*rows, columns="a,b")), COUNTS[:, :2])


def test_three_places_between_semicolons_are_decimals_with_a_warning(read):
    Y = (500 + X).round(3)
    with pytest.warns(IcaWarning, match="line 1 of .* read as a decimal point"):
        np.testing.assert_array_equal(values(read(*lines(Y, ";", "{:.3f}"))), Y)
    np.testing.assert_array_equal(values(read(*map(german, lines(Y, ";", "{:.3f}")))), Y)


@pytest.mark.parametrize("seed", range(4))
def test_a_footer_of_medians_or_quartiles_needs_no_label(read, seed):
    rng = np.random.default_rng(seed)
    shape = rng.choice([31, 200, 5001]), rng.choice([3, 9])
    Y = (rng.lognormal(size=shape) * rng.uniform(10, 99, shape[1])).round(2)
    assert read(*lines(Y)).shape == Y.shape
    median = np.median(Y, axis=0)
    for footer in [median], [Y.mean(axis=0), median], np.percentile(Y, [0, 25, 50, 75, 100], 0):
        np.testing.assert_array_equal(values(read(*lines(Y), *lines(footer, ",", "{:.2f}"))), Y)


@pytest.mark.parametrize(
    "rows",
    [
        lines(5000 + 20 * X, ",", "{:,.1f}"),
        lines(np.rint(30 * X), ",", "{:,.0f}"),
        [row.replace(",", " ") for row in lines(5000 + 20 * X, " ", "{:,.1f}")],
        [row.replace(".", ",") for row in lines(X, ",", "{:.2f}")],
    ],
    ids=["thousands", "ragged", "blanks", "decimals"],
)
def test_numbers_that_the_delimiter_cuts_are_named(read, rows):
    with pytest.raises(ValueError, match=r"line \d+ of .* may be one number or two cells"):
        read(*rows)


def test_padded_dates_and_numbers_are_not_taken_for_cut_ones(read):
    dated = labelled([f"2024,01,{1 + i // 60:02},{i % 60:02}" for i in range(N)], lines(X))
    np.testing.assert_array_equal(values(read(*dated))[:, -3:], X)
    padded = lines(COUNTS, ",", "{:03}")
    np.testing.assert_array_equal(values(read(*padded)), COUNTS)


def test_where_a_gene_lies_is_no_channel(read):
    places = np.column_stack([LARGE, LARGE + COUNTS[:, 0], COUNTS[:, 0]])
    rows = labelled([f"g{i}" for i in range(N)], labelled(lines(places), lines(X)))
    table = read("Geneid,Start,End,Length,a,b,c", *rows)
    assert table.skipped["labels"] == ["Start", "End", "Length"]
    assert read("length,width,height", *lines(COUNTS)).shape == COUNTS.shape


def test_raw_counts_of_genes_get_a_warning_and_their_logarithms_none(read):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(3, 2, (N, 1)), (N, 3))
    genes = [f"g{i}" for i in range(N)]
    with pytest.warns(IcaWarning, match="raw counts.* logarithms"):
        read("gene,a,b,c", *labelled(genes, lines(counts)))
    read("gene,a,b,c", *labelled(genes, lines(np.log2(counts + 1))))
    read("time,a,b,c", *labelled(np.arange(N) / 250, lines(counts)))
