"""The demo's sounds: a little band playing four bars in A minor, and two people talking."""

from __future__ import annotations

import numpy as np

from .._base.types import Floats

RATE = 16_000
_BEAT = 0.55  # seconds
_LENGTH = round(17 * _BEAT * RATE)

# Pitches are MIDI numbers. The tune is (beat, beats held, pitch, vowel).
_CHORDS = [(45, 52, 57, 60, 64), (41, 48, 53, 57, 60), (43, 50, 55, 59, 62), (45, 52, 57, 60, 64)]
_TUNE: list[tuple[float, float, int, str]] = [
    *[(0.5, 0.5, 57, "a"), (1, 0.5, 60, "i"), (1.5, 1.5, 64, "a"), (3, 0.6, 62, "o")],
    *[(4.5, 0.5, 60, "e"), (5, 0.5, 57, "i"), (5.5, 1.7, 60, "o")],
    *[(8.5, 0.5, 59, "a"), (9, 0.5, 62, "i"), (9.5, 1, 67, "a"), (10.5, 0.9, 64, "e")],
    *[(12, 0.5, 60, "o"), (12.5, 0.5, 59, "e"), (13, 2.2, 57, "a")],
]
_TALKERS: dict[str, tuple[int, list[tuple[float, float]]]] = {
    "host": (45, [(0, 5), (8.5, 13)]),
    "guest": (55, [(4.2, 9), (12, 16.4)]),
}  # a pitch, and turns in beats
_FORMANTS = {  # hertz
    "a": (750, 1200, 2600, 3500),
    "e": (450, 1950, 2700, 3500),
    "i": (320, 2250, 3000, 3700),
    "o": (480, 850, 2600, 3400),
}


def band() -> dict[str, Floats]:
    """Return each player's sound, at unit variance."""
    rng = np.random.default_rng(0)
    sounds = {"voice": _voice(rng, _TUNE), "guitar": _guitar(rng), "drums": _drums(rng)}
    return {name: sound / sound.std() for name, sound in sounds.items()}


def conversation() -> dict[str, Floats]:
    """Return two voices that babble in turn and now and then together, at unit variance."""
    rng = np.random.default_rng(0)
    sounds = {}
    for name, (pitch, turns) in _TALKERS.items():
        beats = [beat for start, stop in turns for beat in np.arange(start, stop, 0.45)]
        syllables = [
            (beat, rng.uniform(0.25, 0.45), pitch + int(rng.integers(6)), rng.choice([*_FORMANTS]))
            for beat in beats
        ]
        sounds[name] = _voice(rng, syllables)
    return {name: sound / sound.std() for name, sound in sounds.items()}


def _hertz(pitch: int) -> float:
    return 440 * 2 ** ((pitch - 69) / 12)


def _times(seconds: float) -> Floats:
    return np.arange(round(seconds * RATE)) / RATE


def _play(track: Floats, beat: float, note: Floats) -> None:
    """Add a note to a track, faded out so that it ends with no click."""
    span = track[round(beat * _BEAT * RATE) :][: len(note)]
    span += note[: len(span)] * np.minimum(np.arange(len(span))[::-1] / (0.05 * RATE), 1)


def _voice(rng: np.random.Generator, tune: list[tuple[float, float, int, str]]) -> Floats:
    """Sing: harmonics with a growing vibrato, and some breath, through a vowel's resonances."""
    track = np.zeros(_LENGTH)
    for beat, held, pitch, vowel in tune:
        t = _times(held * _BEAT)
        bend = 0.012 * np.minimum(2 * t, 1) * np.sin(2 * np.pi * 5.5 * t) - 0.04 * np.exp(-t / 0.04)
        phase = 2 * np.pi * np.cumsum(_hertz(pitch) * (1 + bend)) / RATE
        harmonics = np.arange(1, int(0.45 * RATE / _hertz(pitch)))
        buzz = np.sin(np.outer(phase, harmonics)) @ (1 / harmonics) + rng.normal(0, 0.04, len(t))
        f = np.fft.rfftfreq(len(t), 1 / RATE)
        throat = sum(1 / (1 + 1j * (f - peak) / (40 + peak / 30)) for peak in _FORMANTS[vowel])
        note = np.fft.irfft(np.fft.rfft(buzz) * throat, len(t))
        _play(track, beat, note / note.std() * np.minimum(t / 0.05, 1) * np.exp(-t / 1.5))
    return track


def _guitar(rng: np.random.Generator) -> Floats:
    """Pick each chord's strings in turn, and damp them; high partials die first."""
    track, t, n = np.zeros(_LENGTH), _times(1.2), np.arange(1, 21)
    for bar, chord in enumerate(_CHORDS):
        for step, string in enumerate([0, 2, 3, 4, 1, 3]):
            partials = np.sin(2 * np.pi * _hertz(chord[string]) * np.outer(t, n))
            partials *= np.exp(-np.outer(t, 2.5 + 0.6 * n))
            note = partials @ (np.sin(0.13 * np.pi * n) / n)  # plucked near the bridge
            note += rng.normal(0, 0.1, len(t)) * np.exp(-t / 0.01)
            held = note[t < (3.3 - step / 2) * _BEAT]
            _play(track, 4 * bar + step / 2, held * rng.uniform(0.7, 1))
    return track


def _drums(rng: np.random.Generator) -> Floats:
    """Keep time: bass drum and snare in turn, under a hi-hat."""
    track, t = np.zeros(_LENGTH), _times(0.35)
    bass = np.sin(2 * np.pi * (55 * t + 2.5 * (1 - np.exp(-t / 0.03)))) * np.exp(-t / 0.09)
    for beat in range(16):
        rattle, hiss = rng.standard_normal((2, len(t)))
        snare = (0.3 * rattle + 0.4 * np.sin(2 * np.pi * 185 * t)) * np.exp(-t / 0.05)
        _play(track, beat, snare if beat % 2 else bass)
        _play(track, beat + 0.5, 0.08 * np.diff(hiss, prepend=0) * np.exp(-t / 0.03))
    return track
