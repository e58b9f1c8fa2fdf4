"""A long table, from start to exit, against the script that people write for it."""

import subprocess
import sys

import numpy as np
import polars
from harness import mixture

from fastica_ext.metrics import match

CHANNELS, ROWS = 16, 6_850_000  # 1 GB of text

# The quickest of their ways: known types, float32, and NumPy's writer, which beats to_csv.
SCRIPT = """
import numpy as np
import pandas as pd
from sklearn.decomposition import FastICA

table = pd.read_csv("table.csv", index_col=0, dtype={f"ch{i}": "float32" for i in range(16)})
model = FastICA(whiten_solver="eigh", random_state=0)
sources = np.column_stack([table.index, model.fit_transform(table)])
np.savetxt("theirs.csv", sources, "%.6f", ",", header="sources")
pd.DataFrame(model.mixing_, table.columns).to_csv("their_mixing.csv")
"""


def test_a_table_from_start_to_exit(compare, tmp_path):
    X = mixture(CHANNELS, ROWS)
    frame = polars.DataFrame(X, [f"ch{i}" for i in range(CHANNELS)])
    frame.insert_column(0, polars.Series("time", np.arange(len(X)) / 250))
    frame.write_csv(tmp_path / "table.csv", float_precision=5)
    size = (tmp_path / "table.csv").stat().st_size
    del X, frame

    def start(*words):
        return lambda: subprocess.run(
            [sys.executable, *words], cwd=tmp_path, check=True, capture_output=True
        )

    try:
        compare(
            "Files",
            f"`fastica-ext separate`, {size / 1e9:.1f} GB of CSV with {CHANNELS} channels",
            start("-m", "fastica_ext", "separate", "table.csv", "--force"),
            "pandas and scikit-learn",
            start("-c", SCRIPT),
            threads=[2],
        )
        ours, theirs = (
            np.loadtxt(tmp_path / name, delimiter=",", skiprows=1, max_rows=2000)
            for name in ("sources/sources.csv", "theirs.csv")
        )
    finally:
        for path in tmp_path.rglob("*.csv"):
            path.unlink()
    np.testing.assert_allclose(ours[:, 0], theirs[:, 0], atol=1e-6)
    assert match(ours[:, 1:], theirs[:, 1:]).correlation.min() > 0.95
