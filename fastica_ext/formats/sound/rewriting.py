"""Writing one sound file of many channels, with the rate, depth and tags of the input files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from ..._base.types import warn
from ...recordings.saving import Blocks
from .libsndfile import PlainSoundFile, native
from .tracks import AudioFile
from .writing import BYTES, deepest, encoded, explained, wav_container

_ALIASES = {"AIF": "AIFF"}  # endings that are not libsndfile's name for the format
_WRITE_ROWS = 1 << 14  # at a time: the Vorbis encoder overruns its stack on more


def container_of(path: Path) -> str:
    """Return libsndfile's name for the format that a path's ending asks for."""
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
    """Write samples at the inputs' rate and depth, with the tags of the first input.

    If a sample would clip, the file is written again in floating point. So ``blocks`` is a
    function, which gives the samples afresh each time.
    """
    depth = _supported_depth(container, deepest(inputs))
    written = _write_unless_clipped(path, container, depth, inputs[0], shape, blocks())
    if written:
        return
    if not soundfile.check_format(container, "FLOAT"):
        raise ValueError(f"{path.name} would be clipped; end its name in .wav, which holds floats")
    warn(f"{path.name} passes full scale, so it is written in floating point")
    _write_unless_clipped(path, container, "FLOAT", inputs[0], shape, blocks())


def _supported_depth(container: str, wanted: str) -> str:
    """Return the ``wanted`` encoding if the format has it, or else 24 bits, or else its default."""
    choices = (wanted, "PCM_24", soundfile.default_subtype(container))
    return next(depth for depth in choices if soundfile.check_format(container, depth))


def _write_unless_clipped(
    path: Path, container: str, depth: str, like: AudioFile, shape: tuple[int, int], blocks: Blocks
) -> bool:
    """Write the file and return True, or return False at the first sample that it cannot hold."""
    file = _create(path, container, depth, like.rate, shape)
    with explained(path), file:
        _copy_tags(like, file)
        for _, samples in blocks:
            if depth.startswith("PCM"):
                # PCM runs from −1 to 1 − step. An excess of a step is rounding, not clipping.
                bits = 8 * BYTES[depth]
                step = 2.0 ** (1 - bits)
                if np.abs(samples).max() > 1 + step:
                    return False
                samples = samples.astype(float).clip(-1, 1 - step)
            for start in range(0, len(samples), _WRITE_ROWS):
                file.write(encoded(samples[start : start + _WRITE_ROWS], depth))
    return True


def _create(
    path: Path, container: str, depth: str, rate: int, shape: tuple[int, int]
) -> PlainSoundFile:
    """Open a new file for samples of this shape."""
    frames, channels = shape
    if container == "WAV":
        container = wav_container(frames * channels, depth)
    try:
        return PlainSoundFile(
            native(path), "w", samplerate=rate, channels=channels, subtype=depth, format=container
        )
    except soundfile.LibsndfileError:
        raise ValueError(
            f"{container} cannot hold {channels} channels at {rate} Hz; write a .wav file"
        ) from None


def _copy_tags(source: AudioFile, target: PlainSoundFile) -> None:
    """Copy the title, the artist and so on, as far as libsndfile can read and write them."""
    with suppress(soundfile.LibsndfileError), PlainSoundFile(native(source.path)) as tagged:
        for name, text in tagged.copy_metadata().items():
            setattr(target, name, text)
