"""A check of whether a separation of sound has worked, from its inputs and outputs alone.

A sound that is in two signals makes their spectrograms rise and fall together, whatever its
phases. So the check measures how the spectrograms of two sources correlate, and compares that with
the same measure for the inputs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from ..._models import Model
from ...recordings import ArrayRecording, Recording
from ...rooms.detection import LOWEST_RATE
from ...rooms.excerpt import take_excerpt

# The check looks at an excerpt, so that its cost does not grow with the recording.
_EXCERPT_SECONDS = 16
_CANDIDATE_SECONDS = 256  # single seconds, from which those of the excerpt are chosen
_BYTES_PER_SAMPLE = 64  # allowed for each sample's copies and spectra, as input and as source

_FRAME_SECONDS = 0.128  # long enough to resolve the harmonics of a voice
_HIGHEST_HZ = 8000.0  # speech has little power above this
# The spectrogram is cut into tiles, and only the detail within a tile is compared.
_TILE_FRAMES = 8  # about a second, in which one talker at a time may be expected
_TILE_BINS = 16  # about 125 Hz, which is about the spacing of a low voice's harmonics
_MIN_FRAMES = 2 * _TILE_FRAMES  # about 2 s: with fewer, chance correlations would be too large

_FAINT_POWER = 0.02  # of the loudest source's: a fainter source is a leftover, and is not judged

# Limits on the correlation of two spectrograms.
_CROSSTALK_CORRELATION = 0.11  # sources that were separated well stay below this
_NEGLIGIBLE_CORRELATION = 0.06  # below this, two signals have no sound in common to speak of
_UNIMPROVED_SHARE = 0.9  # of the inputs' correlation: sources that keep more have gained nothing

# A source whose power varies by less than this share of its mean is steady, as a machine is.
_STEADY_VARIATION = 0.25
_VARIATION_BANDS = 8  # few, so that each averages out the chance variation of single bins

_TINY_POWER = 1e-30  # keeps silence from dividing by zero, and is not zero in float32
_TINY_NORM = 1e-15  # its square root


class SeparationCheck(NamedTuple):
    """What an excerpt of a recording shows of its separation."""

    nearest: tuple[int, ...]  # the channel at which each source is loudest
    warning: str | None  # a warning for the user, if the separation seems to have failed


def check_separation(fit: Model, recording: Recording, rate: int) -> SeparationCheck | None:
    """Compare some seconds of the inputs with their sources; return None if there are too few."""
    if rate < LOWEST_RATE:
        return None
    frame_size = 2 ** round(np.log2(_FRAME_SECONDS * rate))
    excerpt = _excerpt_and_sources(fit, recording, rate, min_rows=_MIN_FRAMES * frame_size)
    if excerpt is None:
        return None
    inputs, sources = excerpt
    n_bins = int(_HIGHEST_HZ / rate * frame_size)
    X = _stft(inputs, frame_size, n_bins)
    Y = _stft(sources, frame_size, n_bins)

    # In each bin, the power of channel x that a least-squares filter of source y accounts for is
    # |Σ y x*|² / Σ |y|², with the sums over frames.
    source_power = (np.abs(Y) ** 2).sum(axis=2) + _TINY_POWER
    cross_power = np.abs(Y @ X.conj().swapaxes(1, 2)) ** 2
    explained = (cross_power / source_power[:, :, None]).sum(axis=0)  # [source, channel]
    nearest = tuple(explained.argmax(axis=1).tolist())

    # Where the sources' scale is arbitrary, their loudness is what they add to the channels.
    loudness = source_power.sum(axis=0) if fit.has_levels else explained.sum(axis=1)
    judged = np.flatnonzero(loudness > _FAINT_POWER * loudness.max())
    return SeparationCheck(nearest, _warning(fit, X, Y, judged))


def _excerpt_and_sources(
    fit: Model, recording: Recording, rate: int, min_rows: int
) -> tuple[Array, Array] | None:
    """Return a centred excerpt ``[sample, channel]`` and its sources, if it has ``min_rows``."""
    n_rows, n_channels = recording.shape
    affordable_rows = recording.resources.count("stage", _BYTES_PER_SAMPLE * n_channels)
    max_rows = min(_EXCERPT_SECONDS * rate, affordable_rows)
    if min(n_rows, max_rows) < min_rows:
        return None
    excerpt = take_excerpt(recording, rate, max_rows, piece=rate, candidates=_CANDIDATE_SECONDS)
    if excerpt is None or excerpt.samples.shape[1] < min_rows:
        return None

    inputs = excerpt.samples.T * (excerpt.scale / excerpt.gains)  # in the recording's units
    uncentred = ArrayRecording(inputs + excerpt.mean, recording.resources)
    blocks = fit.blocks(uncentred, recording.exact_dtype)
    sources = np.concatenate([block for _, block in blocks])
    return inputs, sources


def _warning(fit: Model, X: Array, Y: Array, judged: Array) -> str | None:
    """Return what is wrong with the ``judged`` sources in Y, if anything. X holds the inputs."""
    if len(judged) < 2:  # there is no pair to compare
        return None
    numbers = judged + 1  # messages count from 1
    steady = numbers[_power_variation(Y[:, judged]) < _STEADY_VARIATION]
    # A single steady source can still be told from all the others.
    if fit.by_loudness and len(steady) > 1:
        return (
            f"sources {', '.join(map(str, steady))} are steady, as machines are, and are probably "
            "still mixed: in a room, sounds are told apart by when they are loud"
        )

    worst_of_inputs = _spectrogram_correlations(X).max()
    correlations = _spectrogram_correlations(Y[:, judged])
    worst = correlations.max()
    if worst > max(_UNIMPROVED_SHARE * worst_of_inputs, _NEGLIGIBLE_CORRELATION):
        finding = "the sources are no more independent than the inputs"
    elif worst > _CROSSTALK_CORRELATION:
        i, j = np.unravel_index(correlations.argmax(), correlations.shape)
        finding = f"sources {numbers[i]} and {numbers[j]} still share some of their sound"
    else:
        return None
    return (
        f"{finding}; there may be more sounds than microphones, as in a stereo song, or they may "
        "move. Each sound needs a microphone, and must stay in its place"
    )


def _stft(samples: Array, frame_size: int, n_bins: int) -> Array:
    """Return the STFT ``[bin, signal, frame]`` of ``[sample, signal]``, from bin 1 to ``n_bins``.

    Frames do not overlap, and their number is cut to whole tiles.
    """
    n_tiles = len(samples) // (frame_size * _TILE_FRAMES)
    n_frames = n_tiles * _TILE_FRAMES
    frames = samples[: n_frames * frame_size].T.reshape(-1, n_frames, frame_size)
    peak = np.abs(frames).max() or 1.0
    frames = (frames / peak).astype(np.float32)  # scaled first, so that any units fit float32
    frames *= np.sin(np.pi * (np.arange(frame_size) + 0.5) / frame_size)
    spectra = [np.fft.rfft(signal)[:, 1:n_bins] for signal in frames]
    return np.array(spectra, np.complex64).transpose(2, 0, 1)


def _spectrogram_correlations(Z: Array) -> Floats:
    """Return, above the diagonal, how the fine detail of each two signals' magnitudes correlates.

    The coarse shape is taken out of each tile first. Over time, talkers who take turns would
    correlate negatively, and hide a shared sound. Over frequency, any two sounds that start
    together would correlate across the band, and feign one.
    """
    n_bins, n_signals, n_frames = Z.shape
    signal_power = (np.abs(Z) ** 2).sum(axis=(0, 2), keepdims=True)
    magnitudes = np.abs(Z) / np.sqrt(signal_power + _TINY_POWER)
    # The spectrum is whitened halfway, so that a few loud bins do not decide.
    bin_power = (magnitudes**2).sum(axis=(1, 2), keepdims=True)
    magnitudes /= (bin_power + _TINY_POWER) ** 0.25

    n_bands = n_bins // _TILE_BINS
    n_stretches = n_frames // _TILE_FRAMES
    by_signal = magnitudes[: n_bands * _TILE_BINS].swapaxes(0, 1)
    tiles = by_signal.reshape(n_signals, n_bands, _TILE_BINS, n_stretches, _TILE_FRAMES)
    tiles = tiles - tiles.mean(axis=4, keepdims=True)  # each bin's mean over the tile's frames
    tiles = tiles - tiles.mean(axis=2, keepdims=True)  # each frame's mean over the tile's bins

    detail = tiles.reshape(n_signals, -1)
    norms = np.linalg.norm(detail, axis=1) + _TINY_NORM
    correlations = detail @ detail.T / norms / norms[:, None]
    return np.triu(correlations, 1)


def _power_variation(Z: Array) -> Floats:
    """Return the coefficient of variation over time of each signal's power, pooled over bands."""
    power = np.abs(Z) ** 2
    # The spectrum is whitened halfway, so that a few loud bins do not decide.
    power /= np.sqrt(power.mean(axis=2, keepdims=True) + _TINY_POWER)
    band_starts = np.arange(_VARIATION_BANDS) * len(power) // _VARIATION_BANDS
    bands = np.add.reduceat(power, band_starts)
    deviation = bands.std(axis=2).sum(axis=0)
    mean = bands.mean(axis=2).sum(axis=0)
    return deviation / (mean + _TINY_POWER)
