"""Threads work in a process shared with other packages' OpenMP runtimes."""

import importlib.util
import os
import subprocess
import sys

import pytest

DATA = """
import numpy as np
rng = np.random.default_rng(0)
mixing = rng.standard_normal((8, 8))
X = rng.laplace(size=(100_000, 8)) @ mixing.T
"""
OURS = """
import fastica_ext as fx
fit = fx.ica(X, n_threads=2)
gains = np.sort(abs(fit.unmixing @ mixing), axis=1)
assert fit.converged and (gains[:, -2] < 0.05 * gains[:, -1]).all()
"""
THEIRS = {
    "sklearn": """
from sklearn.cluster import KMeans
halves = np.vstack([X[:5000], X[:5000] + 1000])
assert KMeans(2, random_state=0).fit(halves).labels_.sum() == 5000
""",
    "torch": """
import torch
np.testing.assert_allclose(torch.tanh(torch.from_numpy(X)).sum().item(), np.tanh(X).sum())
""",
}


@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize("neighbour", THEIRS)
def test_either_import_order(neighbour, ours_first, tmp_path):
    if not importlib.util.find_spec(neighbour):
        pytest.skip(f"{neighbour} is not installed")
    turns = OURS + THEIRS[neighbour] if ours_first else THEIRS[neighbour] + OURS
    # scikit-learn may have set the KMP variables in this process, which would hide a clash.
    env = {name: value for name, value in os.environ.items() if not name.startswith("KMP_")}
    subprocess.run(
        [sys.executable, "-c", DATA + 2 * turns],
        cwd=tmp_path,
        env=env | {"OMP_NUM_THREADS": "2"},
        check=True,
        timeout=300,
    )
