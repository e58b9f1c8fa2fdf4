"""The rows below a table's data that a spreadsheet adds: blank ones, and totals."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .grid import Grid, is_numeric, only_numbers
from .roles import SIGNAL

MOST_FOOTER_ROWS = 1
_SUM_TOLERANCE = 1e-3  # of the totals, which may have been rounded


def find_footer(grid: Grid, roles: Sequence[str], last_labels: Sequence[bytes]) -> tuple[int, int]:
    """Return how many rows are data, and how many rows of totals follow them."""
    n_rows = grid.n_rows
    while not last_labels and not is_numeric(grid.rows(n_rows - 1, n_rows)).any():
        n_rows -= 1
    is_signal = np.array(roles) == SIGNAL
    last = grid.rows(n_rows - 1, n_rows)[0]
    total = np.zeros(grid.width)
    for _, values in grid.first_rows(n_rows - 1).blocks():
        total += np.nansum(only_numbers(values), axis=0)
    error = np.linalg.norm((last - total)[is_signal])
    if error < _SUM_TOLERANCE * np.linalg.norm(total[is_signal]):
        return n_rows - 1, 1
    return n_rows, 0
