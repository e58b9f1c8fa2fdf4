"""Sizes, data, the timing of peers, and an independent measure of accuracy."""

import os
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

SMALL = os.environ.get("FASTICA_BENCH_SMALL") == "1"
THREADS = (1,) if SMALL else (1, 2)
DATA = Path(folder).resolve() if (folder := os.environ.get("FASTICA_EXT_DATA")) else None


def length(n, k):
    """The number of samples to run with: n, unless only checking that the benchmark works."""
    return min(n, max(2000, 60 * k)) if SMALL else n


def mixture(k, n, dtype="float32", order="C", seed=0):
    """Laplace sources through a Gaussian random matrix."""
    rng = np.random.default_rng([seed, k, n])
    X = rng.laplace(size=(length(n, k), k)) @ rng.standard_normal((k, k))
    if np.dtype(dtype).kind == "i":
        X = np.rint(X * (32000 / np.abs(X).max()))
    return np.asarray(X, dtype, order)


def gradient(Y, likelihood=False):
    """The largest entry of the relative log cosh gradient at the sources Y, in plain NumPy."""
    Y = Y - Y.mean(0, dtype=float)
    if likelihood:  # the likelihood sets each source's scale: E[y tanh y] = 1
        for _ in range(12):
            g = np.tanh(Y)
            moment = (Y * g).mean(0)
            Y /= moment ** (moment / (moment + ((1 - g**2) * Y**2).mean(0)))  # Newton on log scale
        return float(np.abs(np.tanh(Y).T @ Y / len(Y) - np.eye(Y.shape[1])).max())
    Y /= Y.std(0)
    g = np.tanh(Y)
    G = g.T @ Y / len(Y)
    G *= np.sign((1 - g**2).mean(0) - G.diagonal())[:, None]
    return float(np.abs(G - G.T).max() / 2)


def gradient_of(X, unmixing, likelihood=False):
    return gradient(X.astype(float) @ np.asarray(unmixing, float).T, likelihood)


def objective(Y):
    """Σ |E[log cosh y] − E[log cosh ν]|, which symmetric FastICA climbs; ν is Gaussian."""
    sizes = np.abs((Y - Y.mean(0, dtype=float)) / Y.std(0, dtype=float))
    log_cosh = sizes + np.log1p(np.exp(-2 * sizes)) - np.log(2)
    return float(np.abs(log_cosh.mean(0) - 0.374567207).sum())


def best_time(function, seconds=1.0):
    """The least time of repeated calls, and the last result."""
    times, total = [], 0.0
    while not times or (not SMALL and (len(times) < 2 or total < seconds) and total < 4):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            result = function()
        times.append(time.perf_counter() - start)
        total += times[-1]
    return min(times), result


def at_best_threads(function, threads=THREADS):
    """Time a peer with each number of BLAS threads: (seconds, threads, result) of the quickest."""
    runs = []
    for count in threads:
        with threadpool_limits(count, user_api="blas"):
            seconds, result = best_time(function)
        runs.append((seconds, count, result))
    return min(runs, key=lambda run: run[0])


def peak_megabytes(function):
    """The most that NumPy and the kernels hold at once during a call."""
    tracemalloc.start()
    try:
        with warnings.catch_warnings(action="ignore"):
            function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def more(*values):
    """Parameters that only `make bench-all` runs."""
    return pytest.param(*values, marks=pytest.mark.more)
