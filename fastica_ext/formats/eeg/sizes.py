"""Refuse a file of bare samples whose size shows that they are not where its header puts them."""

from __future__ import annotations

from pathlib import Path


def check_size(data: Path, expected: int) -> None:
    """Raise the cause, for the reader to report."""
    size = data.stat().st_size
    if size != expected:
        raise ValueError(
            f"{data.name} has {size:,} bytes where its header needs {expected:,}, as if it had "
            "been cut or its line ends converted"
        )
