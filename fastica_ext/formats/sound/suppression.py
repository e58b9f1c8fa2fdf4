"""A post-filter that turns a track down at the times and frequencies where bleed outweighs it.

Unlike the separation it is not linear: what a track's owner says under a louder sound goes too.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._base.types import Array, Floats
from ...recordings.saving import Blocks
from ...rooms.constants import TINY
from ...rooms.stft import short_frame, sine_window, stft
from .bleed import BAND_BINS

_OVERESTIMATE = 4.0  # times the estimated bleed: a cell that holds this much is turned down by half
# What the filters leave of the bleed is late echoes, which keep this share of their power a frame.
_DECAY = 0.9
_STEP_FRAMES = 64  # at a time, so that memory does not depend on the blocks


class Suppressor:
    """A Wiener gain on the tracks' short-time spectra, with the other tracks as the noise.

    Parameters
    ----------
    leaks : array of shape (n_tracks, n_tracks, n_bands)
        As in `Bleed`. Higher frequencies take the median of the bands.
    decibels : float
        The most by which anything is turned down.
    rate : int
        The sample rate.
    """

    def __init__(self, leaks: Floats, decibels: float, rate: int) -> None:
        self._size = short_frame(rate)
        self._least_gain = 10 ** (-decibels / 20)
        by_bin = leaks.repeat(BAND_BINS, axis=2)
        n_higher = self._size // 2 + 1 - by_bin.shape[2]
        by_bin = np.pad(by_bin, [(0, 0), (0, 0), (0, n_higher)], "median")
        self._leaks = _OVERESTIMATE * by_bin

    def apply(self, blocks: Blocks, n_rows: int) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, tracks)`` for blocks of ``n_rows`` in all, cut at other rows."""
        hop = self._size // 2
        window = sine_window(self._size)
        lingering = np.zeros((len(self._leaks), hop + 1))  # the bleed's power in the last frame
        overhang = np.zeros((len(self._leaks), hop))  # the second half of that frame
        start = -hop
        for step in _steps(blocks, hop):
            Y = stft(step.astype(float), self._size, overlap=2)
            power = np.abs(Y) ** 2
            bleed = np.einsum("ijb,jtb->itb", self._leaks, power)
            for frame in bleed.swapaxes(0, 1):
                lingering = np.maximum(frame, _DECAY * lingering, out=frame)
            gains = _wiener(power, bleed)
            # Echoes and the filters smear bleed into other cells, so a whole frame is turned down
            # too, and more steeply, if it holds little else.
            gains *= _wiener(power.sum(axis=2) ** 2, bleed.sum(axis=2) ** 2)[:, :, None]
            frames = np.fft.irfft(Y * np.maximum(gains, self._least_gain)) * window

            halves = frames[:, :, :hop]
            halves[:, 0] += overhang
            halves[:, 1:] += frames[:, :-1, hop:]
            overhang = frames[:, -1, hop:]
            tracks = halves.reshape(len(halves), -1).astype(step.dtype)
            within = tracks[:, max(-start, 0) : max(n_rows - start, 0)]
            if within.size:
                yield max(start, 0), within.T
            start += tracks.shape[1]


def _wiener(power: Array, bleed: Array) -> Array:
    """Return power / (power + bleed), which is 1 where there is neither."""
    return 1 - bleed / (power + bleed + TINY)


def _steps(blocks: Blocks, hop: int) -> Iterator[Array]:
    """Yield [track, row] in whole frames of two hops, with silence before and after the blocks."""
    length = (_STEP_FRAMES + 1) * hop
    held = None
    for _, block in blocks:
        if held is None:
            held = np.zeros((block.shape[1], hop), block.dtype)
        held = np.hstack([held, block.T])
        while held.shape[1] >= length:
            yield held[:, :length]
            held = held[:, length - hop :]
    if held is not None:
        to_whole_hops = -held.shape[1] % hop
        yield np.pad(held, [(0, 0), (0, to_whole_hops + hop)])
