"""Roughly when one recorder started, by another's clock.

Short probes of one recording are correlated with all of the other. Over a probe the drift does not
matter, and where the probes' correlations swell lies the line that is the clock. It is the swell
and not a peak that counts, since a microphone may hear its neighbour only by the echoes.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...._base.types import Array
from .listening import Clock, Ear, band, phases

SEARCHED = 900  # seconds at the start of each recording
MOST_DRIFT = 250e-6

_RATE = 2000
_FRAME = 128
_PROBE = 4 * _RATE  # the most drift shifts its ends by half a period of the highest frequency
_PROBES = 24
_CELL = 64  # lags that count as one: 32 ms
_SWELL = 3  # cells that the talkers' delays and early echoes fill
_AROUND = 65  # cells by which a swell is measured; a held note correlates at all these lags
_CHANCE = 1.3  # the swell that is common by chance
_TIE = 0.75  # sound that repeats matches at several offsets; the nearest comes first
_PROPOSED = 3


def propose(first: Ear, other: Ear) -> list[Clock]:
    """Return the likeliest clocks of the other, each to within a cell or two."""
    passed = band(_FRAME, _RATE, first, other)
    a, b = (_whitened(ear, passed) for ear in (first, other))
    swapped = len(a) < len(b)  # probes of the shorter are the likelier to be in both
    whole, probed = (b, a) if swapped else (a, b)
    length = min(_PROBE, len(probed))
    count = min(_PROBES, len(probed) // length)
    cells = np.linspace(0, (len(probed) - length) // _CELL, count).astype(int)
    # votes[probe, c]: the probed recording starts c - cells[-1] cells after the whole one.
    votes = np.zeros((count, cells[-1] + len(whole) // _CELL), np.float32)
    size = 4 * _PROBE
    hop = size - _PROBE
    padded = np.pad(whole, (0, size))
    spectra = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[::hop])
    for row, cell in zip(votes, cells, strict=True):
        probe = np.fft.rfft(probed[cell * _CELL :][:length], size).conj()
        correlation = np.concatenate([np.fft.irfft(part * probe)[:hop] for part in spectra])
        found = _swells(correlation[: len(whole) // _CELL * _CELL])
        row[cells[-1] - cell :][: len(found)] = found
    # The probed recording's time t is the whole one's offset + t (1 + slope).
    return [
        Clock(-offset / (1 + slope), slope) if swapped else Clock(offset, 1 / (1 + slope) - 1)
        for offset, slope in _best_lines(votes, cells)
    ]


def _whitened(ear: Ear, passed: Array) -> Array:
    """Return the start of a recording at one level in every band and at every moment."""
    hop = _FRAME // 2
    signal = ear.hear(0, int(min(ear.seconds, SEARCHED) * _RATE) // hop * hop, _RATE)
    white = np.zeros((len(signal) // hop, hop), np.float32)
    taper = np.hanning(_FRAME).astype(np.float32)
    for start in range(0, len(white) - 1, 1024):
        spectra = phases(signal[start * hop : (start + 1025) * hop], _FRAME)
        frames = np.fft.irfft(spectra * passed) * taper
        white[start : start + len(frames)] += frames[:, :hop]
        white[start + 1 : start + 1 + len(frames)] += frames[:, hop:]
    return white.ravel()


def _swells(correlation: Array) -> Array:
    """Return for each cell the log of the factor by which its power passes chance."""
    power = np.square(correlation, out=correlation).reshape(-1, _CELL).mean(axis=1)
    near, around = (
        np.convolve(np.pad(power, cells // 2, "reflect"), np.ones(cells) / cells, "valid")
        for cells in (_SWELL, _AROUND)
    )
    # Beside digital silence there is too little around to measure by.
    around = np.maximum(around, power.mean() / 2) + 1e-30
    return np.log(np.maximum(near / around / _CHANCE, 1))


def _best_lines(votes: Array, cells: Array) -> Iterator[tuple[float, float]]:
    """Yield the offset in seconds and the slope of the lines that collect the most votes."""
    most = int(np.ceil(MOST_DRIFT * cells[-1] - 0.5))
    width = votes.shape[1]
    best, slopes = np.zeros(width + 2 * most, np.float32), np.zeros(width + 2 * most)
    for slip in sorted(range(-most, most + 1), key=abs):
        total, slope = np.zeros_like(best), slip / max(cells[-1], 1)
        for row, cell in zip(votes, cells, strict=True):
            total[most - round(slope * cell) :][:width] += row
        slopes[total > best] = slope
        np.maximum(best, total, out=best)
    offsets = (np.arange(len(best)) - most - cells[-1] + 0.5) * _CELL / _RATE
    for _ in range(_PROPOSED):
        if best.any():
            ties = np.flatnonzero(best >= _TIE * best.max())
            nearest = ties[np.abs(offsets[ties]).argmin()]
            close = np.flatnonzero(np.abs(np.arange(len(best)) - nearest) <= 2 * most + _SWELL)
            top = close[best[close].argmax()]
            yield float(offsets[top]), float(slopes[top])
            best[close] = 0
