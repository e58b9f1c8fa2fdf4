import time
import warnings
from importlib.metadata import version

import pytest
from harness import DATA, SMALL, THREADS, at_best_threads, best_time, peak_megabytes

from fastica_ext import _kernels


def pytest_benchmark_update_machine_info(machine_info):
    names = ("numpy", "scipy", "scikit-learn", "python-picard", "mne")
    software = [f"{name} {version(name)}" for name in names]
    machine_info["software"] = ", ".join([f"the {_kernels.architecture()} kernels", *software])


@pytest.fixture(scope="session")
def data():
    if DATA is None:
        pytest.skip("FASTICA_EXT_DATA does not name the folder of real recordings")
    return DATA


@pytest.fixture
def compare(benchmark):
    """Time `ours` and a peer, each at its least over repeated calls, and record both.

    `title` is the table in docs/performance.md and `case` its row. `gradients` holds two functions
    that turn our result and the peer's into the gradient reached. `timed` is what `at_best_threads`
    gave for the peer, if that is known. Returns our result.
    """

    def run(
        title,
        case,
        ours,
        peer=None,
        theirs=None,
        *,
        gradients=None,
        objective=None,
        threads=THREADS,
        timed=None,
    ):
        benchmark.group, info = title, benchmark.extra_info
        info.update(case=case)
        time.sleep(0 if SMALL else 0.2)  # for BLAS's idle threads to stop spinning
        start = time.perf_counter()
        info["megabytes"] = peak_megabytes(ours)  # which also warms it up
        if (once := time.perf_counter() - start) < 1:
            once, _ = best_time(ours, seconds=0.2)
        with warnings.catch_warnings(action="ignore"):
            rounds = 1 if SMALL or once > 5 else max(2, min(int(1 / once), 1000))
            result = benchmark.pedantic(ours, rounds=rounds)
        if gradients:
            info["gradient"] = gradients[0](result)
        if objective:
            info["objective"] = objective(result)
        if theirs or timed:
            seconds, count, their_result = timed or at_best_threads(theirs, threads)
            info.update(peer=peer, peer_seconds=seconds, peer_threads=count)
            if theirs and seconds < 3:
                info["peer_megabytes"] = peak_megabytes(theirs)
            if gradients:
                info["peer_gradient"] = gradients[1](their_result)
            if objective:
                info["peer_objective"] = objective(their_result)
        return result

    return run
