"""Threads, memory and the instruction set."""

from __future__ import annotations

import contextlib
import functools
import math
import numbers
import os
import sys
import threading
from typing import Any

from .recordings import DEFAULT_MEMORY, Resources

if sys.platform == "darwin":
    # LLVM's OpenMP aborts the process on finding a second copy of itself, and PyTorch bundles one.
    # threadpoolctl allows it in the same way, but is imported after our copy has started.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")

try:
    import fastica_ext._kernels as _kernels
except ModuleNotFoundError as error:
    raise ImportError(
        f"the compiled kernels are not in {os.path.dirname(__file__)}. If that is the source "
        "folder, it hides the installed package: run Python from another folder, or use the "
        "editable install that `make install` puts in .venv"
    ) from error

MIN_MEMORY = 1 << 20

if _wanted := os.environ.get("FASTICA_EXT_ARCH"):
    if _wanted not in _kernels.architectures():
        raise ImportError(
            f"FASTICA_EXT_ARCH is {_wanted!r}; this CPU runs {', '.join(_kernels.architectures())}"
        )
    _kernels.use_architecture(_wanted)


def resources(n_threads: int | None = None, max_memory: float | None = None) -> Resources:
    """Check the user's limits and fill in the defaults."""
    if n_threads is None:
        n_threads = default_threads()
    elif not isinstance(n_threads, numbers.Integral) or n_threads < 1:
        raise ValueError(f"n_threads is {n_threads!r}; give a whole number from 1, or None")
    if max_memory is None:
        max_memory = DEFAULT_MEMORY
    elif not isinstance(max_memory, numbers.Real) or not MIN_MEMORY <= max_memory < math.inf:
        raise ValueError(f"max_memory is {max_memory!r}; give a number of bytes from {MIN_MEMORY}")
    return Resources(int(n_threads), int(max_memory))


def default_threads() -> int:
    """OpenMP's count (OMP_NUM_THREADS, threadpoolctl), within the CPUs that we may use."""
    threads = _kernels.default_threads()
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
def _blas() -> Any:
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
                self.before = [(pool, pool.get_num_threads()) for pool in _blas().lib_controllers]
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
    os.register_at_fork(before=_kernels.stop_threads, after_in_child=_hold.after_fork)


def single_blas(needed: bool = True) -> contextlib.AbstractContextManager[None]:
    """Hold BLAS to one thread: its idle threads spin, and starve the kernels'."""
    # A BLAS built on OpenMP shares its setting with the kernels, which pass their own count.
    return _hold if needed else contextlib.nullcontext()


def show_config() -> None:
    """Print the version, the instruction set, the threads and the BLAS in use."""
    from importlib.metadata import version

    runs = ", ".join(_kernels.architectures())
    threading_kind = "OpenMP" if _kernels.OPENMP else "built without OpenMP"
    lines = {
        "fastica_ext": version("fastica_ext"),
        "instruction set": f"{_kernels.architecture()} (this CPU runs {runs})",
        "threads": f"{default_threads()} ({threading_kind})",
        "Python": sys.version.split()[0],
        "NumPy": version("numpy"),
        "SciPy": version("scipy"),
        "BLAS": "; ".join(f"{pool['internal_api']} {pool['version']}" for pool in _blas().info())
        or "the system's",
    }
    for name, value in lines.items():
        print(f"{name:<16} {value}")
