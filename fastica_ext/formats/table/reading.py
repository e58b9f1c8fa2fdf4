"""A table as a recording, with the columns that are signals as its channels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..._base.choices import Choice, chosen
from ..._base.extras import needing
from ..._base.phrases import listed
from ..._base.resources import Resources
from ..._base.types import Array
from ...recordings.base import Recording
from ...recordings.storage import is_path
from .clock import sample_rate
from .counts import warn_of_raw_counts
from .families import warn_of_unlike_kinds
from .frame import FrameSource
from .matching import columns_for_count, columns_for_names, signal_columns
from .roles import SIGNAL
from .source import Source

__all__ = ["Table", "read_table"]

_NOT_CHOSEN = "not chosen"


def read_table(
    X: Any,
    resources: Resources,
    columns: Choice | None = None,
    fitted: Sequence[str] = (),
    n_fitted: int | None = None,
) -> Table:
    """Read a file or a DataFrame.

    Parameters
    ----------
    X : path, DataFrame or Source
    resources : Resources
    columns : str or iterable, optional
        The user's choice of channels, which overrules all else.
    fitted : sequence of str
        The channels' names in the fit that the table is read for.
    n_fitted : int, optional
        The number of that fit's channels, if it has no names for them.
    """
    source = _open(X, resources)
    if columns is not None:
        channels = chosen(columns, source.names)
    elif fitted:
        channels = columns_for_names(source, fitted)
    elif n_fitted is not None:
        channels = columns_for_count(source, n_fitted)
    else:
        channels = signal_columns(source)
        warn_of_unlike_kinds(source, channels)
        warn_of_raw_counts(source, channels)

    by_hand = columns is not None
    for column in channels:
        if source.is_text[column]:
            name = source.names[column]
            raise ValueError(f"column {name} of {source.name} holds text; choose others")
    fewest = 1 if 1 in (n_fitted, len(fitted)) else 2
    if len(channels) < fewest:
        raise _too_few_channels(source, channels, by_hand)
    return Table(source, channels, by_hand)


class Table(Recording):
    """A table's signals. A row that is not `complete` is all NaN.

    Attributes
    ----------
    source : Source
        All the table's columns.
    columns : list of int
        Where the channels are among them.
    """

    def __init__(self, source: Source, columns: list[int], by_hand: bool) -> None:
        self.source = source
        self.columns = columns
        self._by_hand = by_hand
        self.name = source.name
        self.paths = source.paths
        self.channels = tuple(source.names[column] for column in columns)

        self._samples = samples = source.samples(columns)
        self.shape = samples.shape
        self.dtype = samples.dtype
        self.resources = samples.resources
        self.in_memory = samples.in_memory
        self.complete = samples.complete

    @cached_property
    def skipped(self) -> dict[str, list[str]]:  # type: ignore[override]
        """The names of the other columns, under the reason why they are left out."""
        return _skipped(self.source, self.columns, self._by_hand)

    @cached_property
    def label(self) -> str | None:
        """The name of the column whose cells `labels` yields."""
        return self.source.label_name()

    def labels(self) -> Iterator[bytes]:
        """Yield the rows' labels, many at a time, as lines of UTF-8. A footer's come last."""
        return self.source.labels()

    def checked_rate(self, given: Any) -> float | None:
        """Return the rate that the user gave, or else that of the column of times."""
        return super().checked_rate(given) or sample_rate(self.source)

    def rows_left_out(self) -> list[str]:
        """Return a phrase for each kind of row that is no sample."""
        phrases = []
        n_footer_rows = self.source.n_footer_rows
        if n_footer_rows == 1:
            phrases.append("the last row, which holds totals or other statistics of the rest")
        elif n_footer_rows:
            phrases.append(
                f"the last {n_footer_rows} rows, which hold totals or other statistics of the rest"
            )
        if self.complete is not None:
            count = np.count_nonzero(~self.complete)
            phrases.append(f"{count:,} of the rows, which lack a number and so have no sources")
        return phrases

    def blocks(self) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, samples)`` in order."""
        return self._samples.blocks()

    def take(self, rows: Array) -> Array:
        """Return a readable copy of the given rows, which are sorted."""
        return self._samples.take(rows)

    def stored_in(self, out: Any) -> bool:
        """Whether writing to ``out`` would change the file, or the frame's values."""
        return super().stored_in(out) or self._samples.stored_in(out)


def _open(X: Any, resources: Resources) -> Source:
    if isinstance(X, Source):
        return X
    if not is_path(X):
        return FrameSource(X, resources)
    with needing("pyarrow", "tables", f"the table {X}"):
        import pyarrow  # noqa: F401

        from .text import TextSource
    return TextSource(X, resources)


def _skipped(source: Source, channels: Sequence[int], by_hand: bool) -> dict[str, list[str]]:
    skipped: dict[str, list[str]] = {}
    for column in sorted(set(range(source.width)) - set(channels)):
        is_unwanted = by_hand or source.roles[column] == SIGNAL
        reason = _NOT_CHOSEN if is_unwanted else source.roles[column]
        skipped.setdefault(reason, []).append(source.names[column])
    return skipped


def _too_few_channels(source: Source, channels: Sequence[int], by_hand: bool) -> ValueError:
    skipped = _skipped(source, channels, by_hand)
    reasons = "; ".join(f"{listed(names)}: {reason}" for reason, names in skipped.items())
    found = "a single column of signal" if channels else "no column of signal"
    if reasons:
        found += f" ({reasons})"
    return ValueError(
        f"{source.name} has {found}; separation needs two or more, which "
        "you can choose with columns="
    )
