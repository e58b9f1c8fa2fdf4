"""Counts and lists of names, as messages and summaries give them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence


def counted(number: int, noun: str) -> str:
    """Return a phrase such as "1 sample" or "2,000 samples"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 12) -> str:
    """Return names as a phrase of bounded length."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def with_reasons(skipped: Mapping[str, Sequence[str]]) -> str:
    """Return a phrase such as "Time (times); Battery, Gain (constant)"."""
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in skipped.items())
