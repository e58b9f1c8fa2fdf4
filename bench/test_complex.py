"""Complex FastICA, beside the same algorithm in NumPy."""

import numpy as np
import pytest
from complex_cases import correlations, mixed, numpy_fastica
from harness import length

import fastica_ext as fx

MIXED = ["QPSK", "BPSK", "16-QAM", "heavy", "8-PSK", "64-QAM", "BPSK", "Student"]
CASES = {
    "QPSK": (["QPSK"] * 3, 5000),
    "PSK and QAM": (["QPSK", "BPSK", "16-QAM", "8-PSK"], 50_000),
    "all kinds": (MIXED, 500_000),
    "all kinds, four of each": (MIXED * 4, 100_000),
}


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", CASES)
def test_complex(compare, benchmark, name, dtype):
    kinds, n = CASES[name]
    X, S = mixed(np.random.default_rng(0), kinds, length(n, 4 * len(kinds)))
    X = X.astype(dtype)
    fit = compare(
        "Complex signals", f"{name}, {len(X):,} × {len(kinds)}, {dtype}",
        lambda: fx.ica(X), "NumPy", lambda: numpy_fastica(X),
    )  # fmt: skip
    ours = correlations(fit.transform(X), S).min()
    theirs = correlations(X @ numpy_fastica(X).T, S).min()
    benchmark.extra_info["note"] = f"least r {ours:.4f} / {theirs:.4f}"
    assert ours > theirs - 0.005
