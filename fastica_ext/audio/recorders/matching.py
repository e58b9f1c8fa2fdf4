"""Whether two tracks hold the same sound, and whether they need different clocks to."""

from __future__ import annotations

import numpy as np

from ..._base.types import warn
from ...recordings.sound.tracks import Track
from .drift import SHORTEST, Match, refine
from .listening import Clock, Ear, phases
from .start import propose

# What one recorder can show by itself, through the talkers' distances and their movements.
_TRAVEL = 0.025  # seconds of offset: 8.5 m
_SWAY = 50e-6  # seconds of slip over the whole recording: 17 mm
_SURE = 6  # standard errors of the drift

_CLEARLY = 0.5  # the likeness that needs no other support
_FRAME = 1024


def find_clock(first: Track, other: Track) -> Clock | None:
    """Return the other's clock, which is ``Clock()`` if it is the same; None if it is unrelated."""
    with first.open() as read_first, other.open() as read_other:
        a, b = Ear(first, read_first), Ear(other, read_other)
        seconds = min(a.seconds, b.seconds)
        if seconds < SHORTEST:
            return Clock()
        matches = filter(None, (refine(a, b, clock) for clock in propose(a, b)))
        match = next((m for m in matches if m.steady or m.likeness > _CLEARLY), None)
        if match and _is_same(match, seconds):
            return Clock()
        # Steady tones match at any offset, so a move has to do better than none.
        unmoved = refine(a, b, Clock())
        if unmoved and (not match or unmoved.likeness > match.likeness - _margin(match)):
            if not match or _is_same(unmoved, seconds):
                return Clock()
            match = max(match, unmoved, key=lambda m: m.likeness)
        if not match:
            return Clock() if _mixed_at_once(a, b) else None
    if not match.steady:
        warn(
            f"one offset and drift fit only part of {other.file.name}: its recorder paused, lost "
            "samples or changed speed, or it heard nothing for long; if the sources are poor, "
            "cut the files into shorter parts"
        )
    return match.clock if abs(match.clock.drift) > 2 * match.error else Clock(match.clock.offset)


def _is_same(match: Match, seconds: float) -> bool:
    offset, drift = match.clock
    return abs(offset) < _TRAVEL and abs(drift) < _SURE * match.error + _SWAY / seconds


def _margin(match: Match) -> float:
    """Return by how much it has to do better; within a room's echo, none does nearly as well."""
    return 0.1 if abs(match.clock.offset) > 0.25 else 0.02


def _mixed_at_once(first: Ear, other: Ear) -> bool:
    """Whether values or magnitudes go together sample by sample, or a track is unused.

    A mixing desk can give channels that are uncorrelated, but not independent.
    """
    rate, seconds = min(first.rate, other.rate), min(first.seconds, other.seconds)
    count = max(rate // 2, 2 * _FRAME)
    power = np.zeros((2, _FRAME))
    for time in np.linspace(0, seconds - 0.5, min(int(2 * seconds), 32)):
        a, b = (ear.hear(round(time * ear.rate), count, rate) for ear in (first, other))
        for row, (u, v) in zip(power, [(a, b), (np.abs(a), np.abs(b))], strict=True):
            cross = (phases(u, _FRAME) * phases(v, _FRAME).conj()).sum(axis=0)
            row += np.fft.irfft(cross) ** 2
    return bool((power[:, 0] >= 2 * power[:, 16:-16].max(axis=1)).any())
