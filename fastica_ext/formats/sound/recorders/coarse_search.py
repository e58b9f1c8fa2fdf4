"""Candidates for a recorder's clock, each good to some tens of milliseconds.

Both recordings are whitened below 1 kHz. Short probes of the shorter one are then cross-correlated
with all of the longer one. A probe is short enough for the drift within it not to matter.

Each probe votes for the lags at which its correlation has more power than at the lags around them.
The power over a range of lags is used instead of a peak, since a microphone may pick up a distant
talker only through the echoes, which spread the correlation out.

In the plane of probe time and lag, the votes for the true clock lie on a line. Its intercept gives
the offset and its slope the drift. A Hough transform finds the lines with the most votes.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...._base.types import Array, Floats
from ....rooms.constants import TINY
from .analysis import ChannelResampler, phat_spectra, usable_bins
from .clock import MAX_DRIFT, SEARCH_SECONDS, Clock

_RATE = 2000  # Hz: low, so that all of the searched time fits in a few megabytes
_FRAME_SIZE = 128  # samples in a frame of the whitening
_BLOCK_FRAMES = 1024  # frames that are whitened at a time, to bound the memory

# At the largest drift, each end of a probe of 4 s slips by 0.5 ms against its middle. That is half
# a period at 1 kHz, so a longer probe would start to cancel its own correlation.
_PROBE_SIZE = 4 * _RATE
_MAX_PROBES = 24  # more would find a shorter overlap, and each costs a whole cross-correlation
_FFT_SIZE = 4 * _PROBE_SIZE  # of the overlap-save correlation
_FFT_HOP = _FFT_SIZE - _PROBE_SIZE  # lags of each FFT that are free of wrap-around

# Lags are pooled into cells, which are the resolution of the search.
_CELL_SIZE = 64  # lags: 32 ms
_PEAK_CELLS = 3  # the width of a true match, which the talkers' delays and early echoes fill
_BACKGROUND_CELLS = 65  # about 2 s: a held note correlates at all these lags, and so gets no vote

# A peak gets a vote once its power exceeds the background by this ratio. A lower ratio lets chance
# fluctuations vote, and a higher one silences faint matches.
_CHANCE_RATIO = 1.3
# Next to digital silence the background is nearly zero, and anything would stand out from it. So
# it is taken to be at least this share of the mean power over all lags.
_BACKGROUND_FLOOR = 0.5

# Sound that repeats matches at several offsets. Lines with this share of the best line's votes
# count as tied with it, and the one with the smallest offset is proposed first.
_TIE_SHARE = 0.75
_MAX_CANDIDATES = 3  # each wrong one costs a refinement before it is rejected


def candidate_clocks(reference: ChannelResampler, other: ChannelResampler) -> list[Clock]:
    """Return the likeliest clocks of ``other``, in the order in which to try them."""
    bins = usable_bins(reference, other, _FRAME_SIZE, _RATE)
    white_reference = _whitened(reference, bins)
    white_other = _whitened(other, bins)

    # Probes come from the shorter recording, since they are the likelier to be in both.
    if len(white_reference) < len(white_other):
        lines = _matching_lines(probed=white_reference, searched=white_other)
        # t_other = intercept + t_reference (1 + slope)
        return [Clock(-intercept / (1 + slope), slope) for intercept, slope in lines]
    lines = _matching_lines(probed=white_other, searched=white_reference)
    # t_reference = intercept + t_other (1 + slope)
    return [Clock(intercept, 1 / (1 + slope) - 1) for intercept, slope in lines]


def _whitened(recording: ChannelResampler, bins: Array) -> Array:
    """Return the start of a recording, resynthesised from its PHAT spectra in these bins.

    The result has the same level in every band and at every moment, so its plain
    cross-correlation with another such signal acts as GCC-PHAT.
    """
    hop = _FRAME_SIZE // 2
    seconds = min(recording.seconds, SEARCH_SECONDS)
    n_hops = int(seconds * _RATE) // hop
    signal = recording.segment(0, n_hops * hop, _RATE)

    # Overlap-add, with a row for each hop: frame i covers rows i and i + 1.
    white = np.zeros((n_hops, hop), np.float32)
    window = np.hanning(_FRAME_SIZE).astype(np.float32)
    for start in range(0, n_hops - 1, _BLOCK_FRAMES):
        block = signal[start * hop : (start + _BLOCK_FRAMES + 1) * hop]
        spectra = phat_spectra(block, _FRAME_SIZE)
        frames = np.fft.irfft(spectra * bins) * window
        stop = start + len(frames)
        white[start:stop] += frames[:, :hop]
        white[start + 1 : stop + 1] += frames[:, hop:]
    return white.ravel()


def _matching_lines(probed: Array, searched: Array) -> Iterator[tuple[float, float]]:
    """Yield the intercept, in seconds, and the slope of the lines with the most votes.

    On such a line, time t of ``probed`` is time intercept + t (1 + slope) of ``searched``.
    """
    probe_size = min(_PROBE_SIZE, len(probed))
    n_probes = min(_MAX_PROBES, len(probed) // probe_size)
    last_start = (len(probed) - probe_size) // _CELL_SIZE
    probe_starts = np.linspace(0, last_start, n_probes).astype(int)  # in cells

    votes = _probe_votes(probed, searched, probe_starts, probe_size)
    max_slip = int(np.ceil(MAX_DRIFT * probe_starts[-1] - 0.5))  # cells, to the nearest
    scores, slopes = _hough_transform(votes, probe_starts, max_slip)
    intercept_cells = np.arange(len(scores)) - max_slip - probe_starts[-1]
    intercepts = (intercept_cells + 0.5) * _CELL_SIZE / _RATE

    # Lines of other slopes cross the votes of a match too, at intercepts up to this far from it.
    peak_radius = 2 * max_slip + _PEAK_CELLS
    for peak in _best_peaks(scores, intercepts, peak_radius):
        yield float(intercepts[peak]), float(slopes[peak])


def _probe_votes(probed: Array, searched: Array, probe_starts: Array, probe_size: int) -> Array:
    """Return each probe's votes for where ``probed`` starts within ``searched``.

    Column c stands for a start of c − ``probe_starts[-1]`` cells, which may be negative.
    """
    n_cells = len(searched) // _CELL_SIZE
    votes = np.zeros((len(probe_starts), probe_starts[-1] + n_cells), np.float32)
    padded = np.pad(searched, (0, _FFT_SIZE))
    block_spectra = np.fft.rfft(sliding_window_view(padded, _FFT_SIZE)[::_FFT_HOP])

    for row, start in zip(votes, probe_starts, strict=True):
        first_sample = start * _CELL_SIZE
        probe = probed[first_sample : first_sample + probe_size]
        correlation = _cross_correlation(block_spectra, probe)
        first_column = probe_starts[-1] - start
        row[first_column : first_column + n_cells] = _cell_votes(correlation, n_cells)
    return votes


def _cross_correlation(block_spectra: Array, probe: Array) -> Array:
    """Return a probe's correlation with a signal at every lag from 0, by overlap-save."""
    conjugate = np.fft.rfft(probe, _FFT_SIZE).conj()
    blocks = [np.fft.irfft(spectrum * conjugate)[:_FFT_HOP] for spectrum in block_spectra]
    return np.concatenate(blocks)


def _cell_votes(correlation: Array, n_cells: int) -> Array:
    """Return, for each cell of lags, the log of the factor by which its power exceeds chance.

    A cell that does not exceed it gets 0. The correlation is overwritten, to save memory.
    """
    cells = correlation[: n_cells * _CELL_SIZE].reshape(n_cells, _CELL_SIZE)
    np.square(cells, out=cells)
    power = cells.mean(axis=1)

    peak = _moving_average(power, _PEAK_CELLS)
    background = _moving_average(power, _BACKGROUND_CELLS)
    background = np.maximum(background, _BACKGROUND_FLOOR * power.mean()) + TINY
    excess = peak / background / _CHANCE_RATIO
    return np.log(np.maximum(excess, 1))


def _moving_average(values: Array, width: int) -> Floats:
    """Return the centred moving average, over an odd ``width``."""
    padded = np.pad(values, width // 2, "reflect")
    return np.convolve(padded, np.ones(width) / width, "valid")


def _hough_transform(votes: Array, probe_starts: Array, max_slip: int) -> tuple[Array, Floats]:
    """Return, for each intercept, the votes on the best line through it, and that line's slope.

    The lines that are tried slip by a whole number of cells, up to ``max_slip``, between the first
    probe and the last. Intercepts are the columns of ``votes``, and ``max_slip`` more on each side.
    """
    n_columns = votes.shape[1]
    best_scores = np.zeros(n_columns + 2 * max_slip, np.float32)
    best_slopes = np.zeros(n_columns + 2 * max_slip)
    # The flattest lines come first, so that they win ties.
    for slip in sorted(range(-max_slip, max_slip + 1), key=abs):
        slope = slip / max(probe_starts[-1], 1)
        scores = np.zeros_like(best_scores)
        for row, start in zip(votes, probe_starts, strict=True):
            shift = max_slip - round(slope * start)
            scores[shift : shift + n_columns] += row
        best_slopes[scores > best_scores] = slope
        np.maximum(best_scores, scores, out=best_scores)
    return best_scores, best_slopes


def _best_peaks(scores: Array, intercepts: Floats, radius: int) -> Iterator[int]:
    """Yield the indices of the highest peaks, and erase each from ``scores`` within ``radius``."""
    for _ in range(_MAX_CANDIDATES):
        if not scores.any():
            return
        tied = np.flatnonzero(scores >= _TIE_SHARE * scores.max())
        nearest_to_zero = tied[np.abs(intercepts[tied]).argmin()]
        # That may be the flank of a peak, whose top is then close by.
        distances = np.abs(np.arange(len(scores)) - nearest_to_zero)
        neighbours = np.flatnonzero(distances <= radius)
        yield neighbours[scores[neighbours].argmax()]
        scores[neighbours] = 0
