"""Short frames, in which a syllable or a drum's stroke can be told from the pause after it."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Array, Floats

_SHORT_SECONDS = 0.064
_MIN_SIZE = 16  # rows


def short_frame(rate: float) -> int:
    """Return the rows of a short frame: a power of two."""
    rows = max(_SHORT_SECONDS * rate, _MIN_SIZE)
    return 1 << round(math.log2(rows))


def sine_window(size: int) -> Floats:
    """Return the window whose squares sum to 1 where frames overlap by half."""
    return np.sin(np.pi * (np.arange(size) + 0.5) / size)


def stft(x: Array, size: int, overlap: int = 1) -> Array:
    """Return [..., frame, bin] for the whole frames of [..., row], in the precision of ``x``."""
    frames = np.lib.stride_tricks.sliding_window_view(x, size, axis=-1)[..., :: size // overlap, :]
    return np.fft.rfft(frames * sine_window(size).astype(x.dtype))
