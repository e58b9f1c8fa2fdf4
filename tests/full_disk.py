"""A stand-in for a disk that fills."""

from contextlib import contextmanager

import pytest


@contextmanager
def files_limited_to(size):
    """As ``ulimit -f``. Python ignores the signal, so a write is cut short and the next fails."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
