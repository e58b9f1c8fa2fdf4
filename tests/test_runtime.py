import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from colours import coloured
from threadpoolctl import threadpool_info, threadpool_limits

import fastica_ext as fx
from fastica_ext import _kernels
from fastica_ext._base import threads
from fastica_ext.solvers import METHODS

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and CPU affinity")


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return coloured(rng.laplace(size=(150_000, 8))) @ rng.standard_normal((8, 8))


def run(code, tmp_path, **environment):
    env = {**os.environ, **environment}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=env, cwd=tmp_path)


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize("method", METHODS)
def test_same_bits_for_any_number_of_threads(X, method):
    fits = [fx.ica(X, method=method, n_threads=count) for count in (1, 2, 5)]
    assert all(np.array_equal(fit.unmixing, fits[0].unmixing) for fit in fits)


def test_fits_at_once_agree_and_restore_blas(X):
    alone = fx.ica(X)
    before, during = blas_threads(), []
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda _: fx.ica(X), range(12)))
        pool.submit(fx.ica, X, callback=lambda _: during.extend(blas_threads())).result()
    with pytest.raises(ZeroDivisionError):
        fx.ica(X, callback=lambda _: 1 / 0)
    assert blas_threads() == before
    assert set(during) <= {1}
    assert all(np.array_equal(fit.unmixing, alone.unmixing) for fit in fits)


def fit_on_two_threads(X):
    return fx.ica(X, n_threads=2)


@linux
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_fit_after_its_parent(X):
    expected = fit_on_two_threads(X)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        fits = pool.map_async(fit_on_two_threads, [X, X]).get(timeout=120)
    assert all(np.array_equal(fit.unmixing, expected.unmixing) for fit in fits)
    assert np.array_equal(fit_on_two_threads(X).unmixing, expected.unmixing)


def test_joblib(X):
    joblib = pytest.importorskip("joblib")
    fits = joblib.Parallel(2)(joblib.delayed(fx.ica)(X) for _ in range(2))
    assert np.array_equal(fits[1].unmixing, fx.ica(X).unmixing)


@linux
def test_default_thread_count(tmp_path, monkeypatch):
    code = "import fastica_ext._base.threads as r; print(r.default_threads())"
    assert run(code, tmp_path, OMP_NUM_THREADS="1").stdout == "1\n"
    with threadpool_limits(1, user_api="openmp"):
        assert threads.default_threads() == 1
    with monkeypatch.context() as patch:
        patch.setattr(os, "sched_getaffinity", lambda _: {0})
        assert threads.default_threads() == 1
    monkeypatch.setattr(threads, "_cpu_quota", lambda: 1)
    assert threads.default_threads() == 1


@linux
@pytest.mark.skipif(not _kernels.OPENMP, reason="needs OpenMP")
@pytest.mark.parametrize(
    ("name", "value", "count"),
    [
        ("OMP_PROC_BIND", "true", 2),
        ("OMP_PLACES", "threads", 2),
        ("GOMP_CPU_AFFINITY", "{0} {1}", 2),
        ("GOMP_CPU_AFFINITY", "{1}", 1),
    ],
)
def test_threads_that_openmp_binds_are_all_used(tmp_path, monkeypatch, name, value, count):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # which a Dask cluster leaves behind
    if threads.default_threads() < 2:
        pytest.skip("needs two CPUs")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    code = f"""
import os
os.sched_setaffinity(0, {cpus})
from fastica_ext._base import parallel, threads
(of_a_worker,) = parallel.side_by_side(os.sched_getaffinity, [0], threads=2)
print(threads.default_threads(), len(of_a_worker))
"""
    assert run(code, tmp_path, **{name: value.format(*cpus)}).stdout == f"{count} {count}\n"


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
        ({"cpu.max": ""}, None),
        ({"cpu.max": "max 1", "a/cpu.max": "2 1", "a/b/cpu.max": "4 1", "c/cpu.max": "1 1"}, 2),
        ({"cpu/d/cpu.cfs_quota_us": "3\n", "cpu/d/cpu.cfs_period_us": "1\n"}, 3),
    ],
)
def test_container_quotas(tmp_path, files, cpus):
    for name, text in (files | {"groups": "5:memory:/c\n4:cpu,cpuacct:/d/e\n0::/a/b\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert threads._cpu_quota(str(tmp_path), str(tmp_path / "groups")) == cpus


class Pool(threading.local):
    """A library whose limit is each thread's own."""

    threads = 4

    def __init__(self, user_api, internal_api):
        self.user_api, self.internal_api = user_api, internal_api

    def get_num_threads(self):
        return self.threads

    def set_num_threads(self, count):
        self.threads = count


@pytest.mark.parametrize("blas", ["mkl", "openblas"])
def test_limits_that_act_per_thread_are_set_and_restored_in_each(monkeypatch, blas):
    openmp, pool = Pool("openmp", "openmp"), Pool("blas", "mkl")
    if blas == "openblas":  # built on OpenMP, it has no limit of its own
        access = {name: getattr(openmp, name) for name in ("get_num_threads", "set_num_threads")}
        pool = SimpleNamespace(user_api="blas", internal_api=blas, **access)
    controller = SimpleNamespace(lib_controllers=[pool, openmp])
    monkeypatch.setattr(threads, "_controller", lambda: controller)
    monkeypatch.setattr(threads, "kernels", SimpleNamespace(default_threads=openmp.get_num_threads))
    default, hold = threads.default_threads(), threads.single_blas()

    def state():
        return pool.get_num_threads(), threads.default_threads()

    with ThreadPoolExecutor(1) as other:
        with hold:
            other.submit(hold.__enter__).result()
            assert state() == other.submit(state).result() == (1, default)
        other.submit(hold.__exit__).result()
        assert state() == other.submit(state).result() == (4, default)


def test_too_many_lags_are_refused_before_they_are_made(X):
    class Lags(Sequence):  # as range(10**9), without its 8 GB if the test fails
        def __len__(self):
            return 10**9

        def __getitem__(self, index):
            return index + 1

        def __array__(self, *_, **__):
            pytest.fail("all of the lags were asked for")

    for lags in Lags(), range(10**9), 10**9:
        with pytest.raises(ValueError, match="past the limit"):
            fx.ica(X[:1000], method="sobi", lags=lags)


def test_ctrl_c_stops_a_fit_that_would_never_end(X):
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            fx.ica(X, tol=0, max_iter=10**9)
    finally:
        signal.signal(signal.SIGINT, before)


def test_the_instruction_set_can_be_forced(tmp_path):
    code, oldest = "import fastica_ext; fastica_ext.show_config()", _kernels.architectures()[-1]
    assert f"instruction set  {oldest} " in run(code, tmp_path, FASTICA_EXT_ARCH=oldest).stdout
    assert "this CPU runs" in run(code, tmp_path, FASTICA_EXT_ARCH="mmx").stderr


def test_import_loads_only_numpy_and_the_kernels(tmp_path):
    loaded = run("import sys, fastica_ext; print(*sys.modules)", tmp_path).stdout.split()
    assert "fastica_ext._kernels" in loaded
    assert not {"scipy", "sklearn", "matplotlib", "soundfile", "mne", "dask", "tqdm"} & {*loaded}


def test_help_works_without_the_extras():
    code = (
        "import sys; sys.modules.update(sklearn=None, mne=None, matplotlib=None); "
        "import pydoc, fastica_ext; print(pydoc.plain(pydoc.render_doc(fastica_ext)))"
    )
    assert "Find the independent sources" in subprocess.check_output(
        [sys.executable, "-X", "utf8", "-c", code], encoding="utf-8"
    )
