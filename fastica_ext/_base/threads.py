"""How many threads a job may use, and keeping BLAS's out of their way."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .compiled import kernels

# Values of OpenMP's omp_proc_bind_t.
_NOT_BOUND = 0
_BOUND_TO_PRIMARY = 2  # all threads share the first place


def default_threads() -> int:
    """OpenMP's count (OMP_NUM_THREADS, threadpoolctl), within the CPUs that we may use."""
    threads = _hold.own.openmp if _hold.own.depth else kernels.default_threads()
    if sys.platform == "linux":
        cpus = _bound_cpus() or os.sched_getaffinity(0)
        threads = min(threads, len(cpus), _cpu_quota() or threads)
    return threads


def thread_pool(threads: int, job: str) -> ThreadPoolExecutor:
    """Return Python threads that may run on all our CPUs, though OpenMP has bound their parent."""
    return ThreadPoolExecutor(threads, f"fastica_ext {job}", initializer=_unbind)


def _unbind() -> None:
    if sys.platform == "linux" and _bound_cpus():
        with contextlib.suppress(OSError):  # the user's list may name CPUs that are not ours
            os.sched_setaffinity(0, _bound_cpus())


@functools.cache
def _bound_cpus() -> set[int]:
    """Return the CPUs to which OpenMP binds its threads; none, if it does not.

    OMP_PROC_BIND, OMP_PLACES and GOMP_CPU_AFFINITY make it bind the main thread to its first place
    as it loads. From then on, that thread's affinity no longer says what the process may use.
    """
    if not kernels.OPENMP:
        return set()
    openmp = ctypes.CDLL(kernels.__file__)  # also finds the symbols of what the kernels link to
    binding = openmp.omp_get_proc_bind()
    if binding == _NOT_BOUND:
        return set()
    n_places = 1 if binding == _BOUND_TO_PRIMARY else openmp.omp_get_num_places()
    cpus: set[int] = set()
    for place in range(n_places):
        numbers = (ctypes.c_int * openmp.omp_get_place_num_procs(place))()
        openmp.omp_get_place_proc_ids(place, numbers)
        cpus.update(numbers)
    return cpus


@functools.cache
def _cpu_quota(root: str = "/sys/fs/cgroup", groups: str = "/proc/self/cgroup") -> int | None:
    """Return the fewest CPUs that our cgroup, or one above it, may use; None for no limit."""
    own = {"/"}
    with contextlib.suppress(OSError):
        for line in os.fsdecode(Path(groups).read_bytes()).splitlines():
            controllers, _, group = line.partition(":")[2].partition(":")
            if {"", "cpu"} & {*controllers.split(",")}:
                own.add(group)
    quotas = []
    for group in {str(above) for name in own for above in (Path(name), *Path(name).parents)}:
        version_1 = [f"{root}/cpu{group}/cpu.cfs_{name}_us" for name in ("quota", "period")]
        for names in [f"{root}{group}/cpu.max"], version_1:
            with contextlib.suppress(OSError, ValueError, ZeroDivisionError):  # "max" is no number
                quota, period = map(int, b" ".join(Path(n).read_bytes() for n in names).split())
                quotas += [math.ceil(quota / period)] if quota > 0 else []
    return min(quotas, default=None)


@functools.cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings its own BLAS, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def blas_pools() -> Any:
    """Return the controller of every BLAS that is loaded."""
    return _controller().select(user_api="blas")


def _set_threads(pool: Any, threads: int) -> None:
    pool.set_num_threads(threads)
    # From 3.8, threadpoolctl ignores all other threads until the one that set a limit lets go.
    if hasattr(pool, "clear_controlling_thread"):
        pool.clear_controlling_thread()


def _per_thread(pool: Any) -> bool:
    return pool.user_api == "openmp" or pool.internal_api == "mkl"


class _Own(threading.local):
    """What one thread had before it took hold."""

    depth = 0
    openmp = 1  # the kernels' default
    before: list[tuple[Any, int]]


class _BlasHold:
    """Holds BLAS to one thread while any fit runs.

    A limit is the process's, and the last fit restores it; or it is a thread's, as with MKL and
    OpenMP, and each restores its own. A BLAS built on OpenMP sets OpenMP's along with its own.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: list[int] = []
        self.before: list[tuple[Any, int]] = []
        self.own = _Own()

    def __enter__(self) -> None:
        if not self.own.depth:
            pools = _controller().lib_controllers
            with self.lock:
                self.own.openmp = kernels.default_threads()
                self.own.before = [(p, p.get_num_threads()) for p in pools if _per_thread(p)]
                if not self.holders:
                    self.before = [(p, p.get_num_threads()) for p in pools if not _per_thread(p)]
                self.holders.append(threading.get_ident())
                for pool in pools:
                    if pool.user_api == "blas":
                        _set_threads(pool, 1)
        self.own.depth += 1

    def __exit__(self, *_: object) -> None:
        self.own.depth -= 1
        if not self.own.depth:
            with self.lock:
                self.holders.remove(threading.get_ident())
                self._restore_if_free()
                for pool, threads in self.own.before:
                    _set_threads(pool, threads)

    def after_fork(self) -> None:
        """Forget the holders whose threads stayed in the parent."""
        self.lock = threading.Lock()
        self.holders = [holder for holder in self.holders if holder == threading.get_ident()]
        self._restore_if_free()

    def _restore_if_free(self) -> None:
        while self.before and not self.holders:
            _set_threads(*self.before.pop())


_hold = _BlasHold()
if sys.platform != "win32":
    os.register_at_fork(before=kernels.stop_threads, after_in_child=_hold.after_fork)


def single_blas(needed: bool = True) -> contextlib.AbstractContextManager[None]:
    """Hold BLAS to one thread: its idle threads spin, and starve the kernels'."""
    return _hold if needed else contextlib.nullcontext()
