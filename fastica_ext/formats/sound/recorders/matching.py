"""Whether two tracks hold the same sound, and whether they need different clocks to."""

from __future__ import annotations

import numpy as np

from ...._base.types import warn
from ..tracks import Track
from .drift import SHORTEST, Match, owed_to_offset, refine
from .listening import Clock, Ear, phases
from .start import propose

# What one recorder can show by itself, through the talkers' distances and their movements.
_TRAVEL = 0.025  # seconds of offset: 8.5 m
_SWAY = 50e-6  # seconds of slip over the whole recording: 17 mm
_SURE = 6  # standard errors of the drift

_CLEARLY = 0.5  # the likeness that needs no other support
_ECHO = 0.1  # seconds of offset within which a talker's mark returns, moved or not
_OWED = 0.2  # of the coherence
_BETTER = 0.1  # in likeness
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
        if not match:
            return Clock() if refine(a, b, Clock()) or _mixed_at_once(a, b) else None
        offset, drift = match.clock
        drifts = abs(drift) > _SURE * match.error + _SWAY / seconds
        near = abs(offset) < _TRAVEL + match.doubt
        if near and not drifts:
            return Clock()
        if not near and not _better_moved(a, b, match):
            return Clock(0.0, drift if drifts else 0.0)
    if not match.steady:
        warn(
            f"one offset and drift fit only part of {other.file.name}: its recorder paused, lost "
            "samples or changed speed, or it heard nothing for long; if the sources are poor, "
            "cut the files into shorter parts"
        )
    return Clock(offset, drift if abs(drift) > 2 * match.error else 0.0)


def _better_moved(first: Ear, other: Ear, match: Match) -> bool:
    """Whether the offset does better than none; steady tones and loops match at many."""
    if abs(match.clock.offset) < _ECHO:
        return owed_to_offset(first, other, match.clock) > _OWED
    unmoved = refine(first, other, Clock())
    return not unmoved or match.likeness > unmoved.likeness + _BETTER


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
