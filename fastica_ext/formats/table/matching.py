"""Which of a table's columns are the channels of an earlier fit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._base.choices import PLACEHOLDER, are_real_names, placeholder
from ..._base.phrases import listed
from .roles import COUNTER, SIGNAL, TIME
from .source import Source

_ROWS_TO_TELL_A_CLOCK = 100  # in fewer, a smooth signal may rise as steadily as a clock


def signal_columns(source: Source) -> list[int]:
    """Return the columns that a new fit takes."""
    return [column for column, role in enumerate(source.roles) if role == SIGNAL]


def columns_for_count(source: Source, n_channels: int) -> list[int]:
    """Return the columns for a fit of an array, of which only their number is known."""
    numeric = np.flatnonzero(~source.is_text).tolist()
    return numeric if len(numeric) == n_channels else signal_columns(source)


def columns_for_names(source: Source, fitted: Sequence[str]) -> list[int]:
    """Return the columns with the fit's names or, if either side has none, in the fit's places."""
    places = _places(source.names)
    found = [places.get(name, places.get(name.casefold())) for name in fitted]
    columns = [column for column in found if column is not None]
    missing = [name for name, column in zip(fitted, found, strict=True) if column is None]

    if missing and are_real_names(fitted) and are_real_names(source.names):
        raise ValueError(
            f"{source.name} lacks the fit's column {listed(missing)}; "
            "give the channels in the fit's order with columns="
        )
    if not missing and are_real_names(fitted):
        return columns
    if not missing and not source.paths and source.width == len(fitted):
        return columns  # a frame with just the fit's numbers for its columns, in whatever order

    # Mere positions hold only if the tables are alike, and no clock has taken a channel's place.
    if missing:
        columns = columns_for_count(source, len(fitted))
    return columns if _could_be_signals(source, columns) else signal_columns(source)


def _places(names: Sequence[str]) -> dict[str, int]:
    """Return the column for each spelling of a name; its own spelling comes before another's."""
    places = {}
    for column, name in enumerate(names):
        places[name.casefold()] = column
        # pandas calls its first unnamed column 0, and writes that to a file.
        if name.isdecimal():
            places[placeholder(int(name))] = column
        elif PLACEHOLDER.fullmatch(name):
            places[str(int(name.removeprefix("column_")) - 1)] = column
    places.update((name, column) for column, name in enumerate(names))
    return places


def _could_be_signals(source: Source, columns: Sequence[int]) -> bool:
    if source.is_text[columns].any():
        return False
    if source.grid.n_rows < _ROWS_TO_TELL_A_CLOCK:
        return True
    return not any(source.roles[column] in (TIME, COUNTER) for column in columns)
