"""`remove` writes new numbers in a table's channels, and copies every other byte."""

import re

import numpy as np
import pytest

import fastica_ext as fx
from fastica_ext.cli import main

pytest.importorskip("pyarrow")

N = 6000  # more than the 128 kB that show the encoding
RNG = np.random.default_rng(0)
X = (RNG.laplace(size=(N, 3)) @ RNG.normal(size=(3, 3))).round(5)
NUMBER = re.compile(r"-?[0-9]+[.,][0-9]{5,}")


def table(row="{},{},{},{}", end="\r\n", note="x", last="x"):
    rows = [row.format(note, *(f"{value:.5f}" for value in values)) for values in X]
    rows[-1] = rows[-1].replace(note, last, 1)
    return end.join([row.format("note", *"abc"), *rows, ""])


TABLES = {
    "a late byte of another encoding": (table(last="ü €"), "cp1252"),
    "Windows' encoding": (table(note="ü €"), "cp1252"),
    "a line break in a cell": (table(note='"two\nlines"'), "utf-8"),
    "a formula": (table(note='="007"'), "utf-8"),
    "needless quotes and padding": (table('"{}", "{}",  {} ,"{}"'), "utf-8"),
    "commas in a tabbed table": (table("{}\t{}\t{}\t{}", note='1, 2 and 3"'), "utf-8"),
    "aligned": (table("  {}   {}\t{}  {} "), "utf-8"),
    "mixed line ends, and none at the end": (table().replace("\r\n", "\n", 9)[:-2], "utf-8"),
    "old Mac": (table(end="\r"), "utf-8"),
    "a byte order mark": ("\ufeff# rest\n" + table() + "\n# end", "utf-8"),
    "big-endian": ("\ufeff" + table(note="µ"), "utf-16-be"),
    "decimal commas in quotes": (table('{},"{}","{}","{}"').replace(".", ","), "utf-8"),
    "a footer and a header again": (table() + "note,a,b,c\r\nMean,1,2,3\r\n", "utf-8"),
}


def removed(folder, content):
    (folder / "t.txt").write_bytes(content)
    fit = fx.ica(X)
    fit.save(folder / "fit.npz")
    paths = [str(folder / name) for name in ("fit.npz", "t.txt", "clean.txt")]
    assert main(["remove", *paths[:2], "--sources", "1", "-o", paths[2], "--max-memory", "4M"]) == 0
    return (folder / "clean.txt").read_bytes(), fit


@pytest.mark.parametrize("way", TABLES)
def test_only_the_numbers_change(tmp_path, way):
    text, encoding = TABLES[way]
    written, fit = removed(tmp_path, text.encode(encoding))
    after = written.decode(encoding)
    assert NUMBER.split(after) == NUMBER.split(text)
    numbers = [float(number.replace(",", ".")) for number in NUMBER.findall(after)]
    np.testing.assert_allclose(np.reshape(numbers, X.shape), fit.remove(X, 0), atol=1e-5)


def test_a_new_decimal_comma_gets_its_quotes(tmp_path):
    text = table('{},"{}","{}","{}"').replace(".", ",") + 'x,1,"2",3\r\n'
    written, _ = removed(tmp_path, text.encode())
    assert re.fullmatch(rb'x(,"-?[0-9]+,[0-9]+"){3}', written.splitlines()[-1])
