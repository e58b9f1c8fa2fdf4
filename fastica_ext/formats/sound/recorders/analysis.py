"""What every stage of the search for a clock starts from: mono segments and their PHAT spectra."""

from __future__ import annotations

import numpy as np
import soxr

from ...._base.types import Array
from ....recordings.streamed import Reader
from ....rooms.constants import TINY
from ....rooms.stft import stft
from ..tracks import Track

BLOCK_VALUES = 1 << 19  # samples, over all channels, that are read and resampled at a time

# The loudest channel is chosen from a sample of the file, so that a long one is not read whole.
_LEVEL_EXCERPTS = 64
_LEVEL_ROWS = 4096  # in each excerpt

_SPARE_ROWS = 2  # read past the end of a segment, so that rounding does not leave it short
_PASSBAND = 0.45  # of a sample rate: anti-aliasing filters roll off between here and Nyquist
_RUMBLE_HZ = 80  # below this lie rumble and mains hum, which say nothing of a talker's delay
_MIN_BAND_RATIO = 10  # of the band's edges: at a very low rate, the lower edge moves down too


class ChannelResampler:
    """Reads segments of the loudest channel of an open track, at any sample rate.

    One channel is used instead of their sum, since channels of opposite polarity would cancel.

    Attributes
    ----------
    rate : int
        The track's own sample rate.
    seconds : float
        The track's length.
    """

    def __init__(self, track: Track, read: Reader) -> None:
        self._track = track
        self._read = read
        self.rate = track.rate
        self.seconds = track.frames / track.rate
        self._channel = self._loudest_channel()

    def segment(self, start: int, length: int, rate: int, drift: float = 0.0) -> Array:
        """Return ``length`` samples at ``rate``, from the track's row ``start`` on.

        The resampling undoes a clock ``drift``. Past the end of the track, the samples are zero.
        """
        true_rate = self.rate * (1 + drift)
        rows_needed = int(length * true_rate / rate) + _SPARE_ROWS
        stop = min(start + rows_needed, self._track.frames)
        block_rows = max(BLOCK_VALUES // self._track.file.channels, 1)
        resampler = soxr.ResampleStream(true_rate, rate, num_channels=1, quality="MQ")

        segment = np.zeros(length, np.float32)
        filled = 0
        for block_start in range(start, stop, block_rows):
            block_stop = min(block_start + block_rows, stop)
            block = self.rows(block_start, block_stop - block_start)
            samples = np.ascontiguousarray(block[:, self._channel])
            resampled = resampler.resample_chunk(samples, last=block_stop == stop)
            room_left = max(length - filled, 0)
            segment[filled : filled + len(resampled)] = resampled[:room_left]
            filled += len(resampled)
        return segment

    def _loudest_channel(self) -> int:
        """Return the channel with the largest standard deviation in evenly spread excerpts."""
        channels = self._track.file.channels
        if channels == 1:
            return 0
        starts = np.linspace(0, self._track.frames, _LEVEL_EXCERPTS, endpoint=False)
        levels = np.zeros(channels)
        for start in starts.astype(int):
            levels += self.rows(start, _LEVEL_ROWS).std(axis=0, dtype=float)
        return int(np.argmax(levels))

    def rows(self, start: int, count: int) -> Array:
        """Return up to ``count`` rows of all channels, with zeros for NaN and infinity."""
        count = min(count, self._track.frames - start)
        rows = np.empty((count, self._track.file.channels), np.float32)
        self._read(start, rows)
        if np.isfinite(rows).all():
            return rows
        return np.nan_to_num(rows, nan=0, posinf=0, neginf=0)


def phat_spectra(signal: Array, frame_size: int) -> Array:
    """Return the STFT ``[frame, bin]`` of a signal, with every magnitude set to 1.

    This is the phase transform (PHAT) of GCC-PHAT. With it, neither a loud moment nor a loud band
    outweighs the others in a cross-correlation. Frames overlap by half, under a sine window.
    """
    spectra = stft(signal, frame_size, overlap=2).astype(np.complex64, copy=False)
    return spectra / np.maximum(np.abs(spectra), TINY)


def usable_bins(
    reference: ChannelResampler, other: ChannelResampler, frame_size: int, rate: int
) -> Array:
    """Return a mask of the bins in which both recordings can hold sound when resampled to ``rate``.

    The phase transform would raise the noise in the other bins to the level of the sound.
    """
    highest = _PASSBAND * min(rate, reference.rate, other.rate)
    lowest = min(_RUMBLE_HZ, highest / _MIN_BAND_RATIO)
    frequencies = np.fft.rfftfreq(frame_size, 1 / rate)
    return (frequencies > lowest) & (frequencies < highest)
