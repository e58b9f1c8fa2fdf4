"""The default number of threads against one, beside twice as many spinning processes as cores."""

import os
import subprocess
import sys

import pytest
from harness import SMALL, mixture
from real_data import eeg

import fastica_ext as fx


@pytest.fixture(params=["idle", "busy"])
def machine(request):
    count = 2 * os.cpu_count() if request.param == "busy" and not SMALL else 0
    spin = "import time\nend = time.time() + 120\nwhile time.time() < end: pass"
    spinners = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(count)]
    yield request.param
    for spinner in spinners:
        spinner.kill()
        spinner.wait()


@pytest.mark.parametrize("name", ["EEG", "500,000 × 8"])
def test_default_threads(compare, machine, data, name):
    X = eeg(data)[:, : 4 if SMALL else None] if name == "EEG" else mixture(8, 500_000)
    repeats = range(1 if SMALL else 8 if name == "EEG" else 40)  # the least time would hide waits
    fits = compare(
        "Threads", f"{name}, {len(repeats)} fits, {machine} machine",
        lambda: [fx.ica(X) for _ in repeats],
        "one thread", lambda: [fx.ica(X, n_threads=1) for _ in repeats], threads=[1],
    )  # fmt: skip
    assert fits[0].converged
