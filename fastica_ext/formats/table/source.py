"""What a file and a DataFrame both offer, before the channels are chosen among their columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ..._base.choices import placeholder
from ..._base.phrases import listed
from ..._base.resources import Resources
from ..._base.types import Array
from ...recordings.base import Recording
from ...recordings.spool import Spool, Spooled
from .grid import GARBLED, WORD, Grid
from .roles import COUNTER, TIME, find_roles

_SHOWN_CHARACTERS = 40  # of a cell, in a message


class Source(ABC):
    """All the columns of a table."""

    name: str  # what a message calls it
    paths: tuple[str, ...] = ()
    width: int
    headings: list[str] | None
    is_text: Array  # for each column, whether it is known to hold no numbers
    label_column: int | None  # the one that says which row is which
    n_footer_rows = 0  # below the data, and left out of `grid`
    grid: Grid

    @abstractmethod
    def samples(self, columns: Sequence[int]) -> Recording:
        """Return these columns as a recording, in which a row that is not complete is all NaN."""

    @abstractmethod
    def labels(self) -> Iterator[bytes]:
        """Yield the rows' labels, many at a time, as lines of UTF-8."""

    @abstractmethod
    def locate(self, row: int, column: int) -> tuple[str, str]:
        """Return where a user finds a row, and its cell in that column."""

    @cached_property
    def names(self) -> list[str]:
        """A different name for each column."""
        headings = self.headings or [""] * self.width
        if all(headings) and len(set(headings)) == len(headings):
            return headings
        counts = Counter(headings)
        names = []
        for column, heading in enumerate(headings):
            if not heading:
                names.append(placeholder(column))
            elif counts[heading] > 1:
                names.append(f"{heading} (column {column + 1})")
            else:
                names.append(heading)
        return names

    @cached_property
    def roles(self) -> list[str]:
        """What each column is."""
        return find_roles(self.grid, self.headings)

    def label_name(self) -> str | None:
        """Return a heading for the labels, if there are any."""
        column = self.label_column
        if column is None:
            return None
        if self.headings and self.headings[column]:
            return self.names[column]
        return {TIME: "time", COUNTER: "row"}.get(self.roles[column], "label")

    def find_complete(self, channels: Grid, columns: Sequence[int]) -> Array | None:
        """Return which rows have a number in each channel, or None if all do.

        ``channels`` holds the values of ``columns``. What may be a mistyped number is refused.
        """
        if channels.is_full:
            return None
        counts = channels.counts
        is_empty = counts.numbers + counts.garbled == 0
        if is_empty.any():
            name = self.names[columns[int(is_empty.argmax())]]
            raise ValueError(f"column {name} of {self.name} holds no numbers; choose others")

        complete = np.empty(channels.n_rows, bool)
        for start, values in channels.blocks():
            is_number = np.isfinite(values)
            is_word = values == WORD
            complete[start : start + len(values)] = is_number.all(axis=1)
            # A word in a row that lacks other numbers too is an event, and not a typing error.
            is_sample = is_number.any(axis=1) & (is_number | is_word).all(axis=1)
            is_mistyped = (values == GARBLED) | (is_word & is_sample[:, None])
            if is_mistyped.any():
                row, channel = np.argwhere(is_mistyped)[0]
                raise self._not_a_number(start + row, columns[channel])
        if not complete.any():
            names = [self.names[column] for column in columns]
            raise ValueError(
                f"no row of {self.name} has a number in each of {listed(names)}; "
                "choose columns that belong together with columns="
            )
        return complete

    def _not_a_number(self, row: int, column: int) -> ValueError:
        place, cell = self.locate(row, column)
        return ValueError(
            f"{place} of {self.name} has {cell[:_SHOWN_CHARACTERS]!r} in column "
            f"{self.names[column]}, which is not a plain number as the table writes them; "
            "correct it, or choose the other channels with columns="
        )


class SpooledSource(Source):
    """A file's columns, whose values are kept in a temporary file at 8 bytes a cell."""

    _values: Spool
    _resources: Resources

    def samples(self, columns: Sequence[int]) -> Recording:
        """Return these columns as a recording, which is read from the temporary file."""
        samples = Spooled(self._values, columns, self._resources)
        samples.complete = self.find_complete(self.grid.select(columns), columns)
        return samples


def label_lines(cells: Iterable[object]) -> bytes:
    """Return each cell as one line of UTF-8."""
    lines = ["" if cell is None else " ".join(str(cell).splitlines()) for cell in cells]
    return "\n".join(lines).encode(errors="replace")
