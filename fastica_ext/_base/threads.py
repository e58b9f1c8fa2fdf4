"""How many threads a job may use, and keeping BLAS's out of their way."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import sys
import threading
from typing import Any

from .compiled import kernels


def default_threads() -> int:
    """OpenMP's count (OMP_NUM_THREADS, threadpoolctl), within the CPUs that we may use."""
    threads = kernels.default_threads()
    if sys.platform == "linux":
        threads = min(threads, len(os.sched_getaffinity(0)), _cpu_quota() or threads)
    return threads


@functools.cache
def _cpu_quota(root: str = "/sys/fs/cgroup") -> int | None:
    """Return the CPUs that a container may use (cgroup v2, then v1), or None for no limit."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError):
            words = []
            for name in names:
                with open(os.path.join(root, name), encoding="ascii") as file:
                    words += file.read().split()
            return None if words[0] in ("max", "-1") else math.ceil(int(words[0]) / int(words[1]))
    return None


@functools.cache
def blas_pools() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings its own BLAS, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _set_threads(pool: Any, threads: int) -> None:
    pool.set_num_threads(threads)
    # From 3.8, threadpoolctl ignores all other threads until the one that set a limit lets go.
    if hasattr(pool, "clear_controlling_thread"):
        pool.clear_controlling_thread()


class _BlasHold:
    """Who holds BLAS to one thread; counted, so that the last of several fits restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders: list[int] = []
        self.before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.holders:
                self.before = [
                    (pool, pool.get_num_threads()) for pool in blas_pools().lib_controllers
                ]
                for pool, _ in self.before:
                    _set_threads(pool, 1)
            self.holders.append(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.holders.remove(threading.get_ident())
            self._restore_if_free()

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
    # A BLAS built on OpenMP shares its setting with the kernels, which pass their own count.
    return _hold if needed else contextlib.nullcontext()
