"""How loud the sources are: at their peaks, on average, and from moment to moment."""

from __future__ import annotations

import numpy as np

from ..._base.types import Array, Floats

_MOMENTS_A_SECOND = 5
_MOST_MOMENTS = 1 << 14  # of a longer recording, they are longer
_FEW = 10  # moments, which may be bangs
_ACTIVE = 1e-3  # of a loud moment's power


class Meter:
    """The peaks and the power of blocks of sources.

    ``tops`` holds each source's ``glitches + 1`` largest magnitudes, in rising order.
    """

    def __init__(self, shape: tuple[int, int], rate: int, glitches: int) -> None:
        n, k = shape
        self.tops = np.zeros((k, glitches + 1))
        self._moment = max(rate // _MOMENTS_A_SECOND, n // _MOST_MOMENTS, 1)
        self._rows = np.diff(np.r_[0 : n : self._moment, n])
        self._energy = np.zeros((k, len(self._rows)))

    def add(self, start: int, block: Array) -> None:
        """Take in the rows from ``start`` on."""
        edges = np.arange(-(start % self._moment), len(block), self._moment).clip(0)
        moments = start // self._moment + np.arange(len(edges))
        for top, energy, source in zip(self.tops, self._energy, block.T, strict=True):
            if max(source.max(), -source.min()) > top[0]:
                top[:] = np.sort(np.r_[top, _largest(source, len(top))])[-len(top) :]
            with np.errstate(over="ignore"):  # a glitch may be as large as any float
                energy[moments] += np.add.reduceat(source * source, edges)

    def read(self, gains: Floats) -> tuple[Floats, Floats]:
        """Return, after these gains, each source's level in dBFS and its share of time active.

        Active is within 30 dB of the loud moments of the loudest.
        """
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            power = np.fmin(self._energy / self._rows * gains[:, None] ** 2, 1)
            levels = 10 * np.log10(np.average(power, 1, self._rows))
        loud = np.sort(power)[:, -min(_FEW, len(self._rows) // 4 + 1)].max()
        return levels, np.average(power > _ACTIVE * loud, 1, self._rows)


def _largest(source: Array, count: int) -> Array:
    first = max(len(source) - count, 0)
    return np.partition(np.abs(source), first)[first:]
