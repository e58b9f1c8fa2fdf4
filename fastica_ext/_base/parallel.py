"""Python functions on several threads, with results that do not depend on how many."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar

from .threads import thread_pool

A = TypeVar("A")
B = TypeVar("B")


def side_by_side(
    function: Callable[[A], B], items: Iterable[A], threads: int
) -> Generator[B, None, None]:
    """Yield ``function`` of each item in order, working only a few items ahead."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = thread_pool(threads, "worker")
    coming: deque[Future[B]] = deque()
    try:
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > threads + 1:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
