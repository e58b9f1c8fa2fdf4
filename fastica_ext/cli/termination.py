"""Let a command that is told to end clear up first. The library itself sets no handlers."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_FATAL = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def orderly_termination() -> Iterator[None]:
    """Unwind on SIGTERM or SIGHUP, and only then let the signal end the process."""
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second one must not cut the clearing up short
            raise SystemExit(128 + number)

    may_handle = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in _FATAL if may_handle and signal.getsignal(n) is signal.SIG_DFL]
    for number in unhandled:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
