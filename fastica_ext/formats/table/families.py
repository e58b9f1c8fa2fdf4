"""Whether a table's channels are of unlike kinds, as a headband's electrodes and gyroscopes are.

A logger names the columns of one kind alike. So do the groups of a study, whose columns do belong
together, so the families of names must also differ in the size of their values.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ..._base.phrases import listed
from ..._base.types import Floats, warn
from .grid import only_numbers
from .source import Source

_SMALLEST_FAMILY = 3  # the axes of a motion sensor
_MOST_CHANNELS = 256  # more are genes or wavelengths, whose names tell no kinds
_UNLIKE_SPREADS = 10  # times; electrodes over different parts of a head differ by far less
_ROWS = 256  # enough to tell a spread to a tenth

_UNIT = re.compile(r"[(\[].+[)\]]$")
_STEM = re.compile(r"[^\W\d_]+?(?=[XYZ]?(?:[\W\d_]|$))")  # Gyro of Gyro_X, GyroX and Gyro1


def warn_of_unlike_kinds(source: Source, channels: Sequence[int]) -> None:
    """Warn if the channels, which the user did not choose, seem to measure different things."""
    if not 2 * _SMALLEST_FAMILY <= len(channels) <= _MOST_CHANNELS:
        return
    families = _families(source.names, channels)
    if len(families) < 2:
        return
    spreads = _spreads(source)
    sizes = [float(np.median(spreads[family])) for family in families]
    if not max(sizes) > _UNLIKE_SPREADS * min(sizes) > 0:
        return
    largest = [source.names[column] for column in families[sizes.index(max(sizes))]]
    smallest = [source.names[column] for column in families[sizes.index(min(sizes))]]
    warn(
        f"the columns of {source.name} seem to be of unlike kinds: {listed(largest, 4)} vary "
        f"{max(sizes) / min(sizes):,.0f} times as much as {listed(smallest, 4)}. Sources are found "
        "only in channels that measure the same thing; choose those with columns="
    )


def _families(names: Sequence[str], channels: Sequence[int]) -> list[list[int]]:
    """Return the channels by their unit or first word. Those with few of their like go together."""
    by_key: dict[str, list[int]] = {}
    for column in channels:
        found = _UNIT.search(names[column]) or _STEM.match(names[column])
        by_key.setdefault(found[0] if found else "", []).append(column)
    families = [family for family in by_key.values() if len(family) >= _SMALLEST_FAMILY]
    rest = [column for few in by_key.values() if len(few) < _SMALLEST_FAMILY for column in few]
    return [*families, rest] if len(rest) >= _SMALLEST_FAMILY else families


def _spreads(source: Source) -> Floats:
    """Return each column's interquartile range, which glitches do not change."""
    sample = source.grid.sample
    rows = only_numbers(sample[:: len(sample) // _ROWS + 1])
    in_order = np.sort(rows, axis=0)  # with NaN last
    n_numbers = np.count_nonzero(~np.isnan(rows), axis=0)
    columns = np.arange(source.width)
    return in_order[3 * n_numbers // 4, columns] - in_order[n_numbers // 4, columns]
