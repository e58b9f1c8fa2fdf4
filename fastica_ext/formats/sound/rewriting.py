"""One sound file of many channels, as like its inputs as its kind allows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from ..._base.types import warn
from ...recordings.saving import Blocks
from .libsndfile import Stream, native
from .tracks import AudioFile
from .writing import BYTES, deepest, encoded, explained, wav_container

_ALIASES = {"AIF": "AIFF"}


def container_of(path: Path) -> str:
    """Return the kind of sound file that a name asks for."""
    ending = path.suffix[1:].upper()
    container = _ALIASES.get(ending, ending)
    if container == "RAW" or container not in soundfile.available_formats():
        raise ValueError(f"{path} names no kind of file that is written; end it in .wav or .npy")
    return container


def write_like(
    path: Path,
    container: str,
    inputs: Sequence[AudioFile],
    shape: tuple[int, int],
    blocks: Callable[[], Blocks],
) -> None:
    """Write samples at the inputs' rate and depth, with the first's tags, and never clipped."""
    wanted = deepest(inputs), "PCM_24", soundfile.default_subtype(container)
    depth = next(depth for depth in wanted if soundfile.check_format(container, depth))
    if _write(path, container, depth, inputs[0], shape, blocks()):
        return
    if not soundfile.check_format(container, "FLOAT"):
        raise ValueError(f"{path.name} would be clipped; end its name in .wav, which holds floats")
    warn(f"{path.name} passes full scale, so it is written in floating point")
    _write(path, container, "FLOAT", inputs[0], shape, blocks())


def _write(
    path: Path, container: str, depth: str, like: AudioFile, shape: tuple[int, int], blocks: Blocks
) -> bool:
    """Write the file, or give up at the first sample that it cannot hold."""
    if container == "WAV":
        container = wav_container(shape[0] * shape[1], depth)
    try:
        file = Stream(native(path), "w", like.rate, shape[1], depth, format=container)
    except soundfile.LibsndfileError:
        raise ValueError(
            f"{container} cannot hold {shape[1]} channels at {like.rate} Hz; write a .wav file"
        ) from None
    with explained(path), file:
        with suppress(soundfile.LibsndfileError), Stream(native(like.path)) as tagged:
            for name, text in tagged.copy_metadata().items():
                setattr(file, name, text)
        for _, samples in blocks:
            if depth.startswith("PCM"):
                step = 2.0 ** (1 - 8 * BYTES[depth])
                if np.abs(samples).max() > 1 + step:
                    return False
                samples = samples.astype(float).clip(-1, 1 - step)
            for first in range(0, len(samples), 1 << 14):  # Vorbis overruns its stack on more
                file.write(encoded(samples[first : first + (1 << 14)], depth))
    return True
