"""A recorder's clock, finely, from one that is roughly right.

The cross-spectrum of a second of two recordings is the mark of where its talker sits. When that
talker speaks again the mark returns, delayed by as much as the clocks have slipped meanwhile. So
only seconds that are alike are compared, and a change of talker is not taken for a slip.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...._base.types import Array, Floats
from .listening import Clock, Ear, band, phases
from .start import MOST_DRIFT, SEARCHED

SHORTEST = 2.0  # seconds that two recordings must share

_RATE = 8000
_FRAME = 1024
_LAGS = 4 * _FRAME  # correlations are interpolated to this many points
_PIECES = 64
_AGREE = 60e-6  # seconds within which a slip lies on the line: a quarter of the shortest period
_GROUPS = 8  # of neighbouring pieces, left out in turn to find the error
_ROUNDS = 4
_DIRECT = 0.65  # a peak this high is the direct sound's
_DETOUR = 0.02  # seconds by which the strongest echo may follow it
_CHANCE = 1 / (2 * _RATE // _FRAME - 1)  # the coherence of unrelated sound over a second's frames
_ALIKE = 0.35  # marks of the same sound correlate at 0.7 or more, and others at about 0.2
_STRAY = 3e-4  # seconds off the line that no talker in the same place accounts for


class Match(NamedTuple):
    """How two recordings lie to each other."""

    clock: Clock  # with the offset halfway between the talkers' delays
    doubt: float  # seconds by which echoes may have put that offset out
    error: float  # the drift's standard error
    likeness: float  # from 0 to 1: how well the pieces' marks return in distant ones
    steady: bool  # whether the one line holds throughout


def refine(first: Ear, other: Ear, clock: Clock) -> Match | None:
    """Return the match near ``clock``, or None if the recordings share no sound there."""
    reach = float(SEARCHED)  # a rough clock holds only where it was found
    for _ in range(_ROUNDS):
        start, end = clock.span(other.seconds, first.seconds)
        stop, reach = min(end, start + reach), np.inf
        if stop - start < SHORTEST:
            return None
        seconds = min(1.0, (stop - start) / _GROUPS)
        times = np.linspace(start, stop - seconds, min(int((stop - start) / seconds), _PIECES))
        marks = np.array([_mark(first, other, clock, time, seconds) for time in times])
        marks /= np.linalg.norm(marks, axis=1, keepdims=True) + 1e-30
        pairs = _Pairs(marks, times := times + seconds / 2)
        slope, error = pairs.slope()
        if pairs.likeness() < _ALIKE and pairs.returning(slope).mean() < 0.5:
            return None
        delay, doubt = _delay(marks, slope * times)
        drift = (1 + clock.drift) * (1 + slope) - 1
        clock = Clock(-(clock.own(0) + delay) / (1 + drift), drift)
        settled = abs(slope) * (stop - start) < _AGREE and abs(delay) < _FRAME / _RATE / 8
        if settled and stop == end:
            break
    if abs(drift) > 4 * MOST_DRIFT:
        return None
    return Match(clock, doubt, error, pairs.likeness(), pairs.steady(slope))


def owed_to_offset(first: Ear, other: Ear, clock: Clock) -> float:
    """Return the share of the coherence under ``clock`` that would be lost without its offset."""
    clocks = clock, Clock(0, clock.drift)
    starts, stops = zip(*(c.span(other.seconds, first.seconds) for c in clocks), strict=True)
    if (shared := min(stops) - max(starts)) < 1:
        return 1.0
    times = max(starts) + np.linspace(0, shared - 1, min(int(2 * shared), _PIECES // 2))
    passed = band(_FRAME, _RATE, first, other)
    moved, unmoved = (
        np.array([np.mean(np.abs(_mark(first, other, c, t, 1.0)[passed]) ** 2) for t in times])
        for c in clocks
    )
    # Piece by piece, since a wrong offset may suit one talker better and lose another.
    gained, beyond_chance = (np.maximum(moved - c, 0).sum() for c in (unmoved, _CHANCE))
    return float(gained / (beyond_chance + 1e-30))


def _mark(first: Ear, other: Ear, clock: Clock, time: float, seconds: float) -> Array:
    """Return the cross-spectrum of the piece from ``time`` on; 1 in size where coherent."""
    here = round(time * first.rate)
    exact = clock.own(here / first.rate) * other.rate
    there, count = max(round(exact), 0), int(seconds * _RATE)
    a = phases(first.hear(here, count, _RATE), _FRAME)
    b = phases(other.hear(there, count, _RATE, clock.drift), _FRAME)
    cross = (b * a.conj()).sum(axis=0) * band(_FRAME, _RATE, first, other)
    cross *= _delayed((there - exact) / other.rate)
    return cross / len(a)


def _delayed(seconds: float | Floats) -> Array:
    return np.exp(-2j * np.pi * np.multiply.outer(seconds, np.fft.rfftfreq(_FRAME, 1 / _RATE)))


def _peaks(correlations: Array) -> tuple[Floats, Floats]:
    """Return the lag in seconds and the height of each row's peak, by a parabola."""
    at, rows = correlations.argmax(axis=1), np.arange(len(correlations))
    left, top, right = (correlations[rows, (at + step) % _LAGS] for step in (-1, 0, 1))
    lags = (at + _LAGS // 2) % _LAGS - _LAGS // 2
    shift = (right - left) / np.maximum(4 * top - 2 * left - 2 * right, 1e-30)
    return (lags + shift) * _FRAME / _LAGS / _RATE, top.astype(float) * _LAGS / 2


class _Pairs:
    """For every two pieces, how alike their marks are, and by how much the later has slipped."""

    def __init__(self, marks: Array, times: Floats) -> None:
        self._count = len(marks)
        self._i, self._j = np.triu_indices(len(marks), 1)
        found = [
            _peaks(np.fft.irfft(marks[n + 1 :] * mark.conj(), _LAGS))
            for n, mark in enumerate(marks[:-1].astype(np.complex64))
        ]
        self._slips, self._heights = map(np.concatenate, zip(*found, strict=True))
        self._gaps = times[self._j] - times[self._i]
        self._weights = self._heights**6 * self._gaps

    def likeness(self) -> float:
        """Return how well the better pieces' marks return, an eighth of the way on or further."""
        heights = np.zeros((self._count, self._count))
        far = self._gaps >= self._gaps.max() / 8
        heights[self._i, self._j] = heights[self._j, self._i] = self._heights * far
        return float(np.quantile(heights.max(axis=1), 0.75))

    def slope(self) -> tuple[float, float]:
        """Return the seconds slipped in a second, and their standard error by the jackknife."""

        def agreeing(slope: float) -> Floats:
            return self._weights * np.exp(-0.5 * ((slips - slope * gaps) / _AGREE) ** 2)

        def fitted(weights: Floats) -> float:
            return float(weights @ slips / (weights @ gaps + 1e-300))

        # Each of the best pairs proposes a slope; the one that most agree with is refined.
        slips, gaps = self._slips, self._gaps
        best = np.argsort(-self._weights)[:100]
        slope = max([0.0, *slips[best] / gaps[best]], key=lambda slope: agreeing(slope).sum())
        for _ in range(3):
            slope = fitted(weights := agreeing(slope))
        i, j = (index * _GROUPS // self._count for index in (self._i, self._j))
        without = [fitted(weights * (i != group) * (j != group)) for group in range(_GROUPS)]
        return slope, float(np.std(without) * np.sqrt(_GROUPS - 1))

    def returning(self, slope: float) -> Array:
        """Return whether each piece's mark returns on the line twice, which is rare by chance."""
        on_line = np.abs(self._slips - slope * self._gaps) < 2 * _AGREE
        return np.bincount(np.r_[self._i[on_line], self._j[on_line]], minlength=self._count) >= 2

    def steady(self, slope: float) -> bool:
        """Whether marks return on the line, and no long stretch has none that returns."""
        on_line = np.abs(self._slips - slope * self._gaps) < _STRAY
        matched = np.flatnonzero(self.returning(slope))
        longest = np.diff(matched, prepend=0, append=self._count).max()
        return bool(
            self._weights @ on_line > 0.7 * self._weights.sum()
            and longest <= max(self._count / 4, 5)
        )


def _delay(marks: Array, slips: Floats) -> tuple[float, float]:
    """Return the middle of the delays with which the other hears the talkers, and its doubt."""
    marks = marks * _delayed(-slips)
    # Each mark is averaged with its like, so that one talker has one delay.
    alike = np.maximum((marks @ marks.conj().T).real - np.eye(len(marks)), 0) ** 4
    marks = alike @ marks
    support = np.linalg.norm(marks, axis=1) + 1e-300
    lags, heights = _peaks(np.abs(np.fft.irfft(marks / support[:, None], _LAGS)))
    heights /= np.sqrt(np.count_nonzero(marks.any(axis=0)) or 1)  # a pure delay's is 1
    order = np.argsort(lags)
    share = np.cumsum(np.sqrt(alike.max(axis=1)[order]) + 1e-300)
    early, late = lags[order][np.searchsorted(share, np.array([0.1, 0.9]) * share[-1])]
    # A microphone that is aimed away hears an echo best; talkers on both sides make up for that.
    doubt = 0 if np.quantile(heights, 0.75) > _DIRECT else max(_DETOUR - (late - early) / 2, 0)
    return float(early + late) / 2, float(doubt)
