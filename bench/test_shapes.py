"""Everyday shapes, cut at random from real tables, and thousands of components."""

import time
from statistics import geometric_mean

import numpy as np
import pytest
from harness import SMALL, THREADS, best_time, objective
from real_data import REAL
from sklearn.decomposition import FastICA
from threadpoolctl import threadpool_limits

import fastica_ext as fx

TABLES = ["EEG", "leukaemia genes", "S. aureus genes", "blood cells"]
WORTH_TIMING = 0.005  # seconds: under this, nobody waits for either library
SECONDS = 0.1  # for the repeats of each call


def log_uniform(rng, low, high):
    return int(np.exp(rng.uniform(np.log(low), np.log(high))))


def cuts(data, seed, count):
    """Yield (X, n_components): 400 to 25,000 rows, 3 to 800 columns and 2 to 60 components."""
    rng, tables = np.random.default_rng(seed), [REAL[name][0](data) for name in TABLES]
    for index in range(count):
        table = tables[index % len(tables)]
        n = min(log_uniform(rng, 400, 25_000), len(table))
        p = min(log_uniform(rng, 3.2, 800), table.shape[1], n // 2)
        k = max(min(log_uniform(rng, 2.5, 63), p, n // 30), 2)
        columns = np.sort(rng.permutation(table.shape[1])[:p])
        yield np.ascontiguousarray(table[:n, columns], rng.choice(["f4", "f8"])), k


@pytest.fixture(scope="module")
def shapes(data):
    """Each cut, with scikit-learn's best time and its objective."""
    found = []
    for X, k in cuts(data, seed=2027, count=2 if SMALL else 64):
        peer, times = FastICA(k, whiten_solver="eigh", random_state=0), []
        for threads in THREADS:
            with threadpool_limits(threads, user_api="blas"):
                times.append(best_time(lambda X=X, peer=peer: peer.fit(X), SECONDS)[0])
        found.append((X, k, min(times), objective(peer.transform(X))))
    return found


ENTRY_POINTS = {
    "`ica`": fx.ica,
    "`ICA`": lambda X, k: fx.ICA(k).fit(X),
    "the drop-in `FastICA`": lambda X, k: fx.FastICA(k, random_state=0).fit(X),
}


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_everyday_shapes(compare, benchmark, shapes, name):
    call = ENTRY_POINTS[name]
    fits = compare(
        "Everyday shapes", f"{name}, {len(shapes)} shapes",
        lambda: [call(X, k) for X, k, *_ in shapes],
        "scikit-learn", timed=(sum(shape[2] for shape in shapes), None, None),
    )  # fmt: skip
    speed_ups, objectives, waited = [], [], []
    for (X, k, seconds, their_objective), fit in zip(shapes, fits, strict=True):
        speed_ups.append(seconds / best_time(lambda X=X, k=k: call(X, k), SECONDS)[0])
        objectives.append(objective(fit.transform(X)) / their_objective)
        if seconds >= WORTH_TIMING:
            waited.append(speed_ups[-1])
    benchmark.extra_info["note"] = (
        f"geometric mean {geometric_mean(speed_ups):.2f}×, at {geometric_mean(objectives):.3f} of "
        f"its objective; of the {len(waited)} that take it 5 ms, {np.less(waited, 1).sum()} are "
        f"slower, and the worst is {min(waited, default=1):.2f}×"
    )
    assert geometric_mean(objectives) > (0 if SMALL else 0.98)


@pytest.mark.parametrize(
    "k", [24] if SMALL else [1024, 2048, pytest.param(4096, marks=pytest.mark.more)]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_many_components(benchmark, k):
    """Tell the set-up from a step, by fits of one step and of several. Sources swell together."""
    rng, n, steps = np.random.default_rng(0), max(10 * k, 2000 if SMALL else 20_000), 6
    S = rng.laplace(size=(n, k)).astype("f4") * rng.gamma(8, size=(n, 1)).astype("f4")
    X = S + S @ rng.standard_normal((k, k), "f4") / np.float32(2 * k**0.5)

    def timed(fit):
        """Return the seconds of the set-up and of a step."""
        seconds = []
        for count in 1, 1 + steps:
            start = time.perf_counter()
            fit(count)
            seconds.append(time.perf_counter() - start)
        step = (seconds[1] - seconds[0]) / steps
        return seconds[0] - step, step, seconds[1]

    theirs = timed(lambda count: FastICA(whiten_solver="eigh", max_iter=count, tol=0).fit(X))
    fits = []
    ours = timed(lambda count: fits.append(fx.ica(X, max_iter=count)))
    benchmark.group = "Many components"
    benchmark.pedantic(lambda: None, rounds=1)
    benchmark.extra_info.update(
        case=f"{n:,} × {k:,}, float32, {1 + steps} steps",
        seconds=ours[2],
        peer="scikit-learn",
        peer_seconds=theirs[2],
        note=f"set-up {ours[0]:.2f} / {theirs[0]:.2f} s; a step {ours[1]:.2f} / {theirs[1]:.2f} s",
    )
    assert [fit.n_iter for fit in fits] == [1, 1 + steps]
