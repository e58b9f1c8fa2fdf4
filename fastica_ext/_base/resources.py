"""The threads and the working memory of a job, and the one division of that memory."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, replace

from .threads import default_threads

DEFAULT_MEMORY = 256 << 20
MIN_MEMORY = 1 << 20
MAX_THREADS = 4096

# The budget is divided by these. What is kept comes off first; a fit then holds a block, the
# subsample and a copy at once. A room fit has a stage to itself.
_DIVISORS = {
    "kept": 2,  # an input that is read only once, or an output that stays in memory
    "copy": 3,  # a whitened copy of the rows that count
    "subsample": 4,
    "block": 4,  # the rows in hand, with their temporaries
    "stage": 1,
}


@dataclass(frozen=True)
class Resources:
    """The threads and the bytes of working memory that one job may use."""

    threads: int = 1
    memory: int = DEFAULT_MEMORY

    def holds(self, use: str, size: int) -> bool:
        """Return whether ``size`` bytes fit the share of that ``use``."""
        return size <= self.memory // _DIVISORS[use]

    def count(self, use: str, each: int) -> int:
        """Return how many items of ``each`` bytes fit the share of that ``use``; at least one."""
        return max(self.memory // _DIVISORS[use] // max(each, 1), 1)

    def less(self, kept: int) -> Resources:
        """Return what is left beside ``kept`` bytes."""
        return replace(self, memory=self.memory - kept)


def resources(n_threads: int | None = None, max_memory: float | None = None) -> Resources:
    """Check the user's limits and fill in the defaults."""
    if n_threads is None:
        n_threads = default_threads()
    elif not isinstance(n_threads, numbers.Integral) or not 1 <= n_threads <= MAX_THREADS:
        raise ValueError(
            f"n_threads is {n_threads!r}; give a whole number from 1 to {MAX_THREADS}, or None"
        )
    if max_memory is None:
        max_memory = DEFAULT_MEMORY
    elif not isinstance(max_memory, numbers.Real) or not MIN_MEMORY <= max_memory < math.inf:
        raise ValueError(f"max_memory is {max_memory!r}; give a number of bytes from {MIN_MEMORY}")
    return Resources(int(n_threads), int(max_memory))
