"""Each channel's level and size, as far as a few of its values show them."""

from __future__ import annotations

import numpy as np

from .._base.types import Floats
from ..recordings import Recording
from ..sums.moments import Frame, power_of_two
from .subsample import spread

_GLANCE = 96  # rows: enough for a median and a width
_STUDY = 4096  # rows: enough to show a converter's grid, and a shape to within a few percent


class Glance:
    """What a few evenly spread rows of the subsample show, at almost no cost.

    ``width`` spans the middle three quarters of each channel's values: about two standard
    deviations, whatever glitches there are.
    """

    def __init__(self, subsample: Recording, dtype: np.dtype[np.generic], unit: float = 1) -> None:
        self.subsample, self.dtype, self.unit = subsample, dtype, unit
        n = subsample.shape[0]
        count = min(_GLANCE, n)
        self.values = values = np.array(
            subsample.take(np.arange(count) * n // count).T, dtype=float, order="C"
        )
        values.sort()
        self.width = values[:, -1 - count // 8] - values[:, count // 8]
        if not self.width.all():
            self.width = np.where(self.width, self.width, values[:, -1] - values[:, 0])
        scale = power_of_two(self.width, narrow=subsample.dtype.itemsize <= 4, inverse=True)
        # A value of the channel itself, so that a flat channel becomes exactly zero.
        self.frame = Frame(values[:, count // 2].copy(), scale)

    def least_gaps(self) -> Floats:
        """Return each channel's smallest gap between two values; infinity if it has only one."""
        gaps = self.values[:, 1:] - self.values[:, :-1]
        return np.minimum.reduce(gaps, axis=1, where=gaps > 0, initial=np.inf)

    def study(self) -> Floats:
        """Return more of the rows, in short runs, for a closer look."""
        return spread(self.subsample, _STUDY)
