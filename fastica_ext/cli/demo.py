"""The demo: mix known sounds, separate the WAV files as a user's would be, and score them."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from .. import metrics, signals
from .._base.files import atomic, check_replaceable, staged, together
from .._base.resources import resources
from .._base.types import Floats
from ..formats import Options
from ..formats.sound import SoundFormat
from ..formats.sound.levelling import PEAK
from ..formats.sound.writing import write_wavs
from ..rooms import simulate_room
from ..separation.separating import separate_with
from .sounds import RATE, band, conversation
from .summary import printable, table

_GUIDE = """\
Made by `fastica-ext demo`, which replaces these folders' files when it is run again.

instant/  three sounds, mixed as on a mixing desk
room/     two sounds, picked up by two microphones in a simulated room
podcast/  two people with a microphone each, which also picks up the other

Listen to mixture_*.wav, then to source_*.wav, which were separated from the mixtures alone.
original_*.wav are the sounds that went in.
"""
_MIXING = [[1.0, 0.8, 0.6], [0.7, 1.0, 0.9], [0.9, 0.5, 1.0]]


def run(folder: Path, force: bool) -> None:
    """Write the scenes under ``folder``, and print how well each sound came back."""
    guide = folder / "README.txt"
    instant, room, podcast = scenes = [folder / name for name in ("instant", "room", "podcast")]
    ours = guide.is_file() and guide.read_bytes().startswith(_GUIDE.encode().splitlines()[0])
    check_replaceable([guide, *(p for scene in scenes for p in scene.glob("*"))], force or ours)

    sounds = band()
    names, S = list(sounds), np.column_stack(list(sounds.values()))
    with together() as outputs:
        outputs.make(folder)
        with atomic(guide) as partial:
            partial.write_text(_GUIDE)
    print("Three sounds, mixed as on a mixing desk")
    _scene(instant, names, signals.mix(S, _MIXING), S)
    print("Two sounds, and two microphones in a simulated room")
    _scene(room, names[:2], *simulate_room(S[:, :2], RATE, 0))
    print("Two people, with a microphone each")
    voices = conversation()
    S = np.column_stack(list(voices.values()))
    _scene(podcast, list(voices), *simulate_room(S, RATE, 0, close=True))
    print(f"Listen to mixture_1.wav and then source_*.wav in each folder of {printable(folder)}.")


def _scene(folder: Path, names: list[str], X: Floats, truth: Floats) -> None:
    mixtures = [f"mixture_{number + 1}.wav" for number in range(X.shape[1])]
    files = mixtures + [f"original_{name}.wav" for name in names]
    samples = PEAK * np.hstack([X / np.abs(X).max(), truth / np.abs(truth).max(axis=0)])
    with staged(folder, SoundFormat.outputs.fullmatch, force=True) as stage:
        write_wavs([stage / name for name in files], [(0, samples)], len(X), RATE, "PCM_16")

    inputs = [folder / name for name in mixtures]
    result, opened = separate_with(inputs, Options(resources(), output=folder))
    found = metrics.match(result.sources, truth)
    heard = result.microphones or [0] * len(names)
    rows = [
        (
            names[i],
            result.paths[j].name,
            f"{r:.4f}",
            _decibels(X[:, heard[j]], truth[:, i]),
            f"{sdr:.1f} dB",
        )
        for i, j, r, sdr in zip(
            found.source, found.estimate, found.correlation, found.sdr, strict=True
        )
    ]
    print(f"Model chosen: {result.model}")
    print(table([("sound", "recovered as", "correlation", "SDR in the mixture", "SDR now"), *rows]))
    if find_spec("matplotlib"):
        from .picture import draw

        draw(folder / "separation.png", opened, result, truth, names)
        print(f"Picture: {printable(folder / 'separation.png')}")
    print()


def _decibels(estimate: Floats, source: Floats) -> str:
    return f"{metrics.match(estimate, source).sdr[0]:.1f} dB"
