"""A check of how well a separation of sound has worked, from an excerpt and its sources alone."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._base.types import Array, Floats
from ..._models import Model
from ...recordings import ArrayRecording, Recording
from ...rooms.constants import TINY
from ...rooms.detection import LOWEST_RATE
from ...rooms.excerpt import take_excerpt
from ...rooms.stft import short_frame, stft
from ...rooms.unused import muted, unused_inputs, unused_throughout
from .bleed import Bleed, estimate_bleed, is_steady

# The check looks at an excerpt, so that its cost does not grow with the recording.
_EXCERPT_SECONDS = 16
_CANDIDATE_SECONDS = 256  # single seconds, from which those of the excerpt are chosen
_BYTES_PER_SAMPLE = 64  # allowed for each sample's copies and spectra, as input and as source
_MIN_FRAMES = 32  # about 2 s: with fewer, chance correlations would be too large
_HIGHEST_HZ = 8000.0  # speech has little power above this

_FAINT_POWER = 0.02  # of the loudest source's: a fainter source is a leftover, and is not judged
# The worst two sources are judged by a weighted mean of their bleed in dB. In a measured office,
# most pairs of talkers that gained under 1 dB of SDR were above the limit, and few that gained 6.
_WEIGHTS = (0.2, 0.8)  # of the second worst and the worst
_POOR_BLEED = -7.5
# If the second worst is cleaner than this, the worst is merely quiet, as a hi-hat among drums is.
_CLEAN_BLEED = -16.0


class SeparationCheck(NamedTuple):
    """What an excerpt of a recording shows of its separation."""

    nearest: tuple[int, ...]  # the channel at which each source is loudest
    bleed: Bleed
    warning: str | None  # a warning for the user, if the separation is poor


def check_separation(fit: Model, recording: Recording, rate: int) -> SeparationCheck | None:
    """Compare some seconds of the inputs with their sources; return None if there are too few."""
    if rate < LOWEST_RATE:
        return None
    size = short_frame(rate)
    recording = muted(recording, _unused(fit, recording, rate))
    excerpt = _excerpt_and_sources(fit, recording, rate, min_rows=_MIN_FRAMES * size)
    if excerpt is None:
        return None
    inputs, sources = excerpt
    n_bins = int(_HIGHEST_HZ / rate * size)
    X = _spectra(inputs, size, n_bins, overlap=1)
    Y = _spectra(sources, size, n_bins, overlap=2)
    del excerpt, inputs, sources
    power = np.abs(Y) ** 2

    # In each bin, the power of channel x that a least-squares filter of source y accounts for is
    # |Σ y x*|² / Σ |y|², with the sums over frames.
    source_power = power[:, ::2].sum(axis=1).T + TINY
    cross_power = np.abs(Y[:, ::2].transpose(2, 0, 1) @ X.conj().T) ** 2
    explained = (cross_power / source_power[:, :, None]).sum(axis=0)  # [source, channel]
    nearest = tuple(explained.argmax(axis=1).tolist())
    del X, Y

    # Where the sources' scale is arbitrary, their loudness is what they add to the channels.
    loudness = source_power.sum(axis=0) if fit.has_levels else explained.sum(axis=1)
    judged = np.flatnonzero(loudness > _FAINT_POWER * loudness.max())
    bleed = estimate_bleed(power, fit.by_loudness)
    return SeparationCheck(nearest, bleed, _warning(fit, bleed.decibels(), power, judged))


def _unused(fit: Model, recording: Recording, rate: int) -> tuple[int, ...]:
    """Return the unused inputs. The recording is not read through for those that the fit knows."""
    suspects = unused_inputs(recording, rate)
    if set(suspects) <= set(fit.left_out.flat_channels):
        return suspects
    return unused_throughout(recording, rate)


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


def _warning(fit: Model, bleed: Floats, power: Array, judged: Array) -> str | None:
    """Return what is wrong with the worst two of the ``judged`` sources, if they are poor."""
    worst = judged[np.argsort(bleed[judged])[-2:]]
    if len(worst) < 2:
        return None
    is_poor = bleed[worst] @ _WEIGHTS > _POOR_BLEED and bleed[worst[0]] > _CLEAN_BLEED
    if not is_poor:
        return None
    worst.sort()
    first, second = worst + 1  # messages count from 1
    finding = (
        f"sources {first} and {second} are poorly separated, with bleed at about "
        f"{round(bleed[worst[0]])} and {round(bleed[worst[1]])} dB"
    )
    if fit.by_loudness and is_steady(power[worst]).all():
        return (
            f"{finding}; they are steady, as machines are, and in a room sounds are told apart by "
            "when they are loud"
        )
    return (
        f"{finding}; there may be more sounds than microphones, as in a stereo song, or they may "
        "move, stand in line or be far off in an echoing room. Give each a microphone close to it"
    )


def _spectra(samples: Array, size: int, n_bins: int, overlap: int) -> Array:
    """Return the STFT ``[signal, frame, bin]`` of ``[sample, signal]``, below ``n_bins``."""
    peak = np.abs(samples).max() or 1.0  # scaled first, so that any units fit float32
    signals = ((signal / peak).astype(np.float32) for signal in samples.T)
    return np.array([stft(x, size, overlap)[:, :n_bins].astype(np.complex64) for x in signals])
