"""Cross-spectra of short segments of two recordings, and the delays that they show."""

from __future__ import annotations

import numpy as np

from ...._base.types import Array, Floats
from ....rooms.constants import TINY
from .analysis import ChannelResampler, phat_spectra, usable_bins
from .clock import Clock

RATE = 8000  # Hz: keeps the band in which speech has most of its power
FRAME_SIZE = 1024  # samples: 128 ms, which shows delays of up to 64 ms either way
SEGMENT_SECONDS = 1.0  # short enough to hold one talker as a rule, long enough to average frames

_N_LAGS = 4 * FRAME_SIZE  # correlations are oversampled, so that a parabola fits their peaks

# The squared coherence of unrelated signals, estimated from n frames, is about 1 / n.
_SEGMENT_FRAMES = int(SEGMENT_SECONDS * RATE) // (FRAME_SIZE // 2) - 1
CHANCE_COHERENCE = 1 / _SEGMENT_FRAMES


def cross_spectrum(
    reference: ChannelResampler, other: ChannelResampler, clock: Clock, time: float, seconds: float
) -> Array:
    """Return the PHAT cross-spectrum of a segment, with ``other`` aligned by ``clock``.

    The segment starts at ``time`` in the reference. A bin's magnitude is the phase coherence of
    the two recordings, from 0 to 1, and its phase shows the delay of ``other`` that remains.
    """
    reference_start = round(time * reference.rate)
    exact_start = clock.local_time(reference_start / reference.rate) * other.rate
    other_start = max(round(exact_start), 0)

    length = int(seconds * RATE)
    reference_segment = reference.segment(reference_start, length, RATE)
    other_segment = other.segment(other_start, length, RATE, clock.drift)
    reference_spectra = phat_spectra(reference_segment, FRAME_SIZE)
    other_spectra = phat_spectra(other_segment, FRAME_SIZE)

    cross = (other_spectra * reference_spectra.conj()).sum(axis=0)
    cross *= usable_bins(reference, other, FRAME_SIZE, RATE)
    # The other's segment had to start at a whole sample, which this makes up for.
    cross *= delay_response((other_start - exact_start) / other.rate)
    return cross / len(reference_spectra)


def mean_coherence(
    reference: ChannelResampler, other: ChannelResampler, clock: Clock, times: Floats
) -> Array:
    """Return the squared coherence, averaged over frequency, of the segments at these times."""
    bins = usable_bins(reference, other, FRAME_SIZE, RATE)
    coherences = []
    for time in times:
        cross = cross_spectrum(reference, other, clock, time, SEGMENT_SECONDS)
        coherences.append(np.mean(np.abs(cross[bins]) ** 2))
    return np.array(coherences)


def delay_response(seconds: float | Floats) -> Array:
    """Return exp(−2πi f τ) at the bins' frequencies, for one delay τ or a row for each of many."""
    frequencies = np.fft.rfftfreq(FRAME_SIZE, 1 / RATE)
    return np.exp(-2j * np.pi * np.multiply.outer(seconds, frequencies))


def correlations(cross_spectra: Array) -> Array:
    """Return the circular cross-correlation of each row, oversampled for `correlation_peaks`."""
    return np.fft.irfft(cross_spectra, _N_LAGS)


def correlation_peaks(rows: Array) -> tuple[Floats, Floats]:
    """Return the lag in seconds and the height of the peak in each row of `correlations`.

    The height is the real part of the sum of the cross-spectrum, with that lag taken out.
    """
    each_row = np.arange(len(rows))
    peak = rows.argmax(axis=1)
    left = rows[each_row, (peak - 1) % _N_LAGS]
    top = rows[each_row, peak]
    right = rows[each_row, (peak + 1) % _N_LAGS]

    # The second half of a circular correlation holds the negative lags.
    whole_lag = (peak + _N_LAGS // 2) % _N_LAGS - _N_LAGS // 2
    # The vertex of the parabola through the three points.
    fraction = (right - left) / np.maximum(4 * top - 2 * left - 2 * right, TINY)
    seconds = (whole_lag + fraction) * FRAME_SIZE / _N_LAGS / RATE
    heights = top.astype(float) * _N_LAGS / 2  # undoes the scaling of the inverse FFT
    return seconds, heights
