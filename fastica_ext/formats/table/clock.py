"""The sample rate that a table's column of times gives.

The column may hold ISO dates, times of day, times since 1970, fractions of seconds, or numbers
whose unit is in the heading, as in "time (ms)". Whole numbers with no unit give no rate.
"""

from __future__ import annotations

import re
from datetime import datetime, time

import numpy as np

from ..._base.types import Floats
from .roles import is_named_as_time
from .source import Source

_LEAST_ROWS = 100  # fewer are no signal in time
_STEPS = 8  # over which the rate is measured, so that stamps may jitter, repeat or leave a gap
_RISING = 0.98  # of the rows: a clock falls only at midnight, or between joined recordings
_SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60}
_UNIT = re.compile(r"(?i)(?:^|[ _(\[])(ns|us|µs|ms|s|sec|min)(?:onds?|utes?)?[)\]]?$")
_SINCE_1970 = 3e8, 1e10  # seconds, from 1980 to 2280: too short a span to fit two units
_DIGITS = 4  # to which a rate is rounded; stamps are seldom better


def sample_rate(source: Source) -> float | None:
    """Return the rows a second; None without a column of times, or if its unit is in doubt."""
    heading = source.label_name()
    if heading is None or source.grid.n_rows < _LEAST_ROWS:
        return None
    cells = next(source.labels()).decode(errors="replace").split("\n")[: source.grid.n_rows]
    seconds = _seconds(cells, heading)
    if seconds is None or len(seconds) <= _STEPS or np.mean(np.diff(seconds) >= 0) < _RISING:
        return None
    stride = (len(seconds) - 1) // _STEPS
    period = np.median(np.diff(seconds[::stride])) / stride
    return float(f"{1 / period:.{_DIGITS}g}") if period > 0 else None


def _seconds(cells: list[str], heading: str) -> Floats | None:
    """Return the times in these cells, or None if they are something else."""
    for read in _number, _date, _time_of_day:
        try:
            values = np.array([read(cell.strip()) for cell in cells])
        except ValueError:
            continue
        unit = _unit(values, heading) if read is _number else 1
        return values * unit if unit else None
    return None


def _number(cell: str) -> float:
    return float(cell.replace(",", "."))


def _date(cell: str) -> float:
    return (datetime.fromisoformat(cell).replace(tzinfo=None) - datetime.min).total_seconds()


def _time_of_day(cell: str) -> float:
    return _date(f"0001-01-01 {time.fromisoformat(cell)}")


def _unit(times: Floats, heading: str) -> float | None:
    """Return the seconds in the unit of these numbers, if they are times and it can be told."""
    if not is_named_as_time(heading):
        return None
    if named := _UNIT.search(heading):
        return _SECONDS_IN[named[1].lower()]
    for unit in 1, 1e-3, 1e-6, 1e-9:
        if _SINCE_1970[0] < times[0] * unit < _SINCE_1970[1]:
            return unit
    # Steps of 4 may be of any unit, but nobody counts milliseconds in steps of 0.004.
    return 1 if np.median(np.diff(times)) < 1 and (times % 1).any() else None
