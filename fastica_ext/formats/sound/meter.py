"""A level meter for the sources: their peaks, their mean power, and when they are active."""

from __future__ import annotations

import numpy as np

from ..._base.types import Array, Floats

_WINDOWS_PER_SECOND = 5  # power is measured over 0.2 s, about the length of a syllable
_MAX_WINDOWS = 1 << 14  # a longer recording gets longer windows, so that memory stays bounded

# The loud level is the power of the tenth loudest window, as the very loudest may be bangs. In a
# short recording it is that of the window a quarter of the way down.
_LOUD_RANK = 10
_LOUD_SHARE = 1 / 4

# A source is active in a window in which its power is above all of these.
_OF_OWN_LOUD_LEVEL = 1e-2  # 20 dB down lie the echoes in its pauses
_OF_LOUDEST_LEVEL = 1e-4  # 40 dB below the loudest source lies the noise of an idle microphone
_OF_BLEED = 2.0  # so that more of the sound is its own than the others'


class Meter:
    """Measures sources block by block.

    Parameters
    ----------
    shape : (int, int)
        The number of samples and of sources in the whole recording.
    rate : int
        The sample rate.
    glitches : int
        How many of each source's samples may be glitches, which should not set its gain.

    Attributes
    ----------
    tops : array of shape (n_sources, glitches + 1)
        Each source's largest magnitudes so far, in rising order. The first is thus its peak
        without the glitches, and the last its peak with them.
    """

    def __init__(self, shape: tuple[int, int], rate: int, glitches: int) -> None:
        n_samples, n_sources = shape
        self.tops = np.zeros((n_sources, glitches + 1))
        self._window = max(rate // _WINDOWS_PER_SECOND, n_samples // _MAX_WINDOWS, 1)
        starts = np.arange(0, n_samples, self._window)
        self._window_lengths = np.diff(starts, append=n_samples)  # the last may be short
        self._energy = np.zeros((n_sources, len(starts)))

    def add(self, start: int, block: Array) -> None:
        """Measure a block ``[sample, source]`` whose first row is ``start``."""
        # The block may begin in the middle of a window.
        first_window, rows_before = divmod(start, self._window)
        edges = np.arange(-rows_before, len(block), self._window).clip(min=0)
        windows = first_window + np.arange(len(edges))
        for tops, energy, source in zip(self.tops, self._energy, block.T, strict=True):
            _update_tops(tops, source)
            with np.errstate(over="ignore"):  # a glitch may be as large as any float
                energy[windows] += np.add.reduceat(source * source, edges)

    def read(self, gains: Floats, bleed: Floats | None) -> tuple[Floats, Floats]:
        """Return each source's level in dBFS and its share of time active, after these gains.

        ``bleed[source, other]`` is the share of a source's power that is the other's, if known.
        """
        lengths = self._window_lengths
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            power = self._energy / lengths * gains[:, None] ** 2
            power = np.fmin(power, 1)  # a window with a glitch counts as full scale at most
            mean_power = np.average(power, axis=1, weights=lengths)[:, None]
            levels = 10 * np.log10(mean_power[:, 0])
            relative = np.nan_to_num(power / mean_power)

        rank = min(_LOUD_RANK, int(_LOUD_SHARE * len(lengths)) + 1)
        loud_levels = np.sort(power)[:, [-rank]]
        active = power > _OF_OWN_LOUD_LEVEL * loud_levels
        active &= power > _OF_LOUDEST_LEVEL * loud_levels.max()
        if bleed is not None:
            active &= relative > _OF_BLEED * bleed @ relative
        return levels, np.average(active, axis=1, weights=lengths)


def _update_tops(tops: Floats, source: Array) -> None:
    """Merge a source's largest magnitudes into ``tops``, which stays sorted."""
    peak = max(source.max(), -source.min())
    if peak > tops[0]:  # most blocks change nothing, and are spared the partition
        n_smaller = max(len(source) - len(tops), 0)
        largest = np.partition(np.abs(source), n_smaller)[n_smaller:]
        merged = np.sort(np.concatenate([tops, largest]))
        tops[:] = merged[-len(tops) :]
