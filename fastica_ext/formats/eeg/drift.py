"""The drift that a source picks up from the electrodes, which must stay when it is removed.

A fit of high-passed data knows nothing of what is slower. Its weights sum the drift of all
electrodes, and subtracting that sum would add it to the channels in the source's pattern. So a
source is subtracted less its drift, which is estimated from its median in each second. Blinks do
not move those medians, and are subtracted whole. The drift is what is slower than 0.1 Hz in the
medians, plus the share of the rest that the electrodes' independent wander explains. A source
whose drift is smaller than its deviation in the fit is subtracted whole, exactly as by `ICA.apply`.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import interpolate, ndimage, sparse
from scipy.sparse.linalg import splu

from ..._base.types import Array, Floats
from ...mne.matrices import Linear
from ...mne.samples import piece_length, stretches
from ...preprocessing.silence import SHORTEST_SILENCE
from ...recordings.selection import spans_of

_HERTZ = 0.1  # where evoked potentials are high-passed: all that is slower counts as drift
_BLOCK_SECONDS = 1.0  # a blink fills under half of it, and so hardly moves its median
_MEDIAN_BLOCKS = 5  # in a running median, so that it ignores a movement of two seconds
_BLOCKS_PER_CHANNEL = 2  # with fewer, the channels predict each other by chance
_USUAL = 0.95  # of the changes between blocks; the largest may be glitches
_RANK_BOUND = 1e-8  # of the largest variance: what an average reference leaves is far below
_HARMLESS = 1.0  # deviations of the source in its fit; what is smaller may well be its own


class Drift(NamedTuple):
    """The slow course of each source, as straight lines between knots; zero if it has none."""

    knots: Floats  # samples
    values: Floats  # [source, knot]

    @classmethod
    def none(cls, fit: Linear) -> Drift:
        """Return zero drift, for sources that are to be subtracted whole."""
        return cls(np.zeros(1), np.zeros((len(fit.unmixing), 1)))

    @classmethod
    def of(cls, raw: Any, fit: Linear) -> Drift:
        """Read a recording once, and return the drift of the fit's sources."""
        if not len(fit.unmixing):
            return cls.none(fit)
        unbroken = list(_unbroken_blocks(raw, fit))
        if not unbroken:  # every sample has a gap in some channel
            return cls.none(fit)
        share = _electrodes_share(unbroken, fit)
        parts = [_smoothed(blocks, share) for blocks in unbroken]
        knots = np.concatenate([part.knots for part in parts])
        values = np.hstack([part.values for part in parts])
        is_harmless = np.sqrt(np.mean(values**2, axis=1)) < _HARMLESS
        values[is_harmless] = 0
        return cls(knots, values)

    def at(self, start: int, stop: int) -> Floats:
        """Return ``[source, sample]`` for these samples."""
        samples = np.arange(start, stop)
        result = np.zeros((len(self.values), len(samples)))
        for source in np.flatnonzero(self.values.any(axis=1)):
            result[source] = np.interp(samples, self.knots, self.values[source])
        return result


class _Block(NamedTuple):
    start: int
    stop: int
    medians: Floats  # of the sources
    means: Floats  # of the channels


def _unbroken_blocks(raw: Any, fit: Linear) -> Iterator[list[_Block]]:
    """Yield the blocks of each stretch between two steps: breaks, and the ends of dropouts."""
    for first, last in stretches(raw, 0, raw.n_times, by_annotation=False):
        unbroken: list[_Block] = []
        for follows_step, block in _blocks(raw, fit, first, last):
            if follows_step and unbroken:
                yield unbroken
                unbroken = []
            if block is not None:
                unbroken.append(block)
        if unbroken:
            yield unbroken


def _blocks(raw: Any, fit: Linear, first: int, last: int) -> Iterator[tuple[bool, _Block | None]]:
    """Yield for each block whether a dropout starts or ends there, and the block unless all NaN."""
    block_length = math.ceil(_BLOCK_SECONDS * raw.info["sfreq"])
    length = block_length * piece_length(block_length * len(raw.ch_names))
    for start in range(first, last, length):
        stop = min(start + length, last)
        # With margins, so that a dropout is known however little of it is in this piece.
        offset = max(start - SHORTEST_SILENCE, first)
        data = raw.get_data(fit.picks(raw), offset, min(stop + SHORTEST_SILENCE, last))
        sources = fit.sources(data)
        steps = offset + _dropouts(data).ravel()
        edges = np.union1d(np.arange(start, stop, block_length), [*steps, stop])
        edges = edges[(start <= edges) & (edges <= stop)]
        for begin, end in itertools.pairwise(edges):
            known = np.arange(begin, end) - offset
            known = known[np.isfinite(sources[0, known])]
            block = None
            if len(known):
                medians = np.median(sources[:, known], axis=1)
                block = _Block(begin, end, medians, data[:, known].mean(axis=1))
            yield begin in steps, block


def _dropouts(data: Floats) -> Array:
    """Return the ``[start, stop)`` samples in which all channels hold still."""
    spans = spans_of((data[:, 1:] == data[:, :-1]).all(axis=0))
    spans[:, 1] += 1
    return spans[spans[:, 1] - spans[:, 0] >= SHORTEST_SILENCE]


def _electrodes_share(unbroken: list[list[_Block]], fit: Linear) -> Floats:
    """Return how much of each source's change from block to block is the electrodes' own.

    The eyes move many channels together, and an electrode wanders alone. Its own variance is what
    the others cannot predict, uᵢ = 1 / (C⁻¹)ᵢᵢ, and a source with weights w gets Σ wᵢ² uᵢ of that.
    """
    channels = np.vstack([np.diff([b.means for b in blocks], axis=0) for blocks in unbroken])
    sources = np.vstack([np.diff([b.medians for b in blocks], axis=0) for blocks in unbroken])
    if len(channels) < _BLOCKS_PER_CHANNEL * len(fit.names):
        return np.zeros(len(fit.unmixing))
    sizes = np.linalg.norm(channels, axis=1)
    usual = sizes <= np.quantile(sizes, _USUAL)
    channels, sources = channels[usual], sources[usual]
    moving = channels.any(axis=0)
    deviations = np.sqrt(np.mean(channels[:, moving] ** 2, axis=0))
    scaled = channels[:, moving] / deviations
    precision = np.linalg.pinv(scaled.T @ scaled / len(scaled), _RANK_BOUND, hermitian=True)
    own = fit.unmixing[:, moving] ** 2 @ (deviations**2 / precision.diagonal())
    total = np.mean(sources**2, axis=0)
    return np.divide(own, total, out=np.ones_like(own), where=own < total)


def _smoothed(blocks: list[_Block], share: Floats) -> Drift:
    """Return what is slower than `_HERTZ` in the medians, and this ``share`` of the rest of them.

    Whittaker's smoother minimises |z − y|² + λ |Δ²z|². Its gain is 1 / (1 + λ (2 sin πfT)⁴), and
    it goes on straight at the ends, where a filter would have to guess what lies beyond them.
    """
    middles = np.array([(block.start + block.stop - 1) / 2 for block in blocks])
    medians = np.array([block.medians for block in blocks])
    ends = [blocks[0].start, blocks[-1].stop - 1]
    if len(blocks) < _MEDIAN_BLOCKS:
        return Drift(np.array(ends, float), np.tile(np.median(medians, axis=0), (2, 1)).T)

    steady = ndimage.median_filter(medians, (_MEDIAN_BLOCKS, 1), mode="nearest")
    stiffness = (2 * math.sin(math.pi * _HERTZ * _BLOCK_SECONDS)) ** -4
    bends = sparse.diags_array(
        [1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(len(blocks) - 2, len(blocks))
    )
    system = sparse.eye_array(len(blocks)) + stiffness * (bends.T @ bends)
    slow = splu(system.tocsc()).solve(steady)
    line = interpolate.make_interp_spline(middles, slow + share * (medians - slow), k=1)
    knots = np.union1d(middles, ends)
    return Drift(knots, line(knots).T)
