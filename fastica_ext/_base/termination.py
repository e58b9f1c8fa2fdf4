"""Keep signals from leaving half-written output behind."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

_FATAL = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def orderly_termination() -> AbstractContextManager[None]:
    """Let SIGTERM and SIGHUP run the enclosed clean-up code before they end the process."""
    unhandled = [number for number in _FATAL if signal.getsignal(number) is signal.SIG_DFL]
    return _postponed(unhandled, unwind=True)


def uninterrupted() -> AbstractContextManager[None]:
    """Hold back Ctrl-C, SIGTERM and SIGHUP until the enclosed few steps are all done."""
    # A handler that was not set from Python shows as None, and could not be put back.
    numbers = [n for n in (signal.SIGINT, *_FATAL) if signal.getsignal(n) is not None]
    return _postponed(numbers, unwind=False)


@contextmanager
def _postponed(numbers: Iterable[int], unwind: bool) -> Iterator[None]:
    """Deliver these signals only on leaving, which ``unwind`` makes the first of them hasten."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        received.append(number)
        if unwind and len(received) == 1:
            raise SystemExit(128 + number)

    may_handle = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, note) for number in numbers if may_handle}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
