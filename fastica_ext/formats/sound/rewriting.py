"""Writing one sound file of many channels, with the rate, depth and metadata of the inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import soundfile

from ..._base.types import warn
from ...recordings.saving import Blocks
from .encoder import BYTES, Encoder
from .metadata import metadata_of
from .tracks import AudioFile
from .writing import deepest

_ALIASES = {"AIF": "AIFF"}  # endings that are not libsndfile's name for the format
_NOT_WRITTEN = ("RAW", "SD2", "MAT4", "MAT5")  # what they hold could not be read back from one file
_WRITE_ROWS = 1 << 14  # at a time: the Vorbis encoder overruns its stack on more


def container_of(path: Path) -> str:
    """Return libsndfile's name for the format that a path's ending asks for."""
    ending = path.suffix[1:].upper()
    container = _ALIASES.get(ending, ending)
    if container in _NOT_WRITTEN or container not in soundfile.available_formats():
        raise ValueError(f"{path} names no kind of file that is written; end it in .wav or .npy")
    return container


def write_like(
    path: Path,
    container: str,
    inputs: Sequence[AudioFile],
    shape: tuple[int, int],
    blocks: Callable[[], Blocks],
) -> None:
    """Write samples at the inputs' rate and depth, with the metadata of the first input.

    If a sample would clip, the file is written again in floating point. So ``blocks`` is a
    function, which gives the samples afresh each time.
    """
    first = inputs[0]
    metadata = metadata_of(first.path, container, path)

    def written_as(depth: str) -> bool:
        with Encoder(path, container, depth, first.rate, shape, metadata) as encoder:
            return _write_unless_clipped(encoder, depth, blocks())

    if written_as(_supported_depth(container, deepest(inputs))):
        return
    if not soundfile.check_format(container, "FLOAT"):
        raise ValueError(f"{path.name} would be clipped; end its name in .wav, which holds floats")
    warn(f"{path.name} passes full scale, so it is written in floating point")
    written_as("FLOAT")


def _supported_depth(container: str, wanted: str) -> str:
    """Return the ``wanted`` encoding if the format has it, or else 24 bits, or else its default."""
    choices = (wanted, "PCM_24", soundfile.default_subtype(container))
    return next(depth for depth in choices if soundfile.check_format(container, depth))


def _write_unless_clipped(encoder: Encoder, depth: str, blocks: Blocks) -> bool:
    """Write the file and return True, or return False at the first sample that it cannot hold."""
    for _, samples in blocks:
        if depth.startswith("PCM"):
            # PCM runs from −1 to 1 − step. An excess of a step is rounding, not clipping.
            bits = 8 * BYTES[depth]
            step = 2.0 ** (1 - bits)
            if np.abs(samples).max() > 1 + step:
                return False
            samples = samples.astype(float).clip(-1, 1 - step)
        for start in range(0, len(samples), _WRITE_ROWS):
            encoder.write(samples[start : start + _WRITE_ROWS])
    return True
