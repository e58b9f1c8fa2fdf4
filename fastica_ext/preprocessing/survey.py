"""The first pass over a recording: its moments, its runs of equal rows, and any NaN in it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._base.types import Array, Floats
from ..recordings import Block, Recording, Selection
from ..sums.moments import Frame, Moments, moment_sums, power_of_two
from .glance import Glance
from .rank import Known, whitener
from .silence import OCTAVES, census
from .subsample import draw
from .whitening import Whitening, principal


class Look(NamedTuple):
    """What one pass shows of the selected rows."""

    recording: Recording
    selection: Selection
    glance: Glance
    moments: Moments
    subsample_moments: Moments
    whitening: Whitening | None  # None if no direction holds signal
    flat: Array
    runs: Floats | None
    n_components: float | None
    known: Known

    @classmethod
    def at(
        cls,
        recording: Recording,
        selection: Selection,
        rng: np.random.Generator,
        n_components: float | None,
        known: Known,
        find_runs: bool = False,
    ) -> Look:
        """Take it. A count of components gets every direction that is not numerically empty."""
        if selection.count() < 2:
            raise ValueError(
                f"{recording.name} has no samples to fit on: all are silent, damaged or masked"
            )
        with np.errstate(all="ignore"):  # until the survey has refused NaN and infinity
            glance = Glance(draw(recording, selection, rng), recording)
            moments, runs = survey(recording, selection, glance.frame, find_runs)
            whole = glance.subsample.shape[0] == moments.n
            own = moments if whole else survey(glance.subsample, None, glance.frame)[0]
            K, flat = whitener(glance, moments, known, (n_components or 0) >= 1)
            whitening = principal(moments, K, n_components, recording.unit) if len(K) else None
        return cls(
            recording, selection, glance, moments, own, whitening, flat, runs, n_components, known
        )

    @property
    def K(self) -> Floats:
        """The whitener of the components that are kept, acting on the moments' frame."""
        assert self.whitening is not None
        return self.whitening.scaled


def survey(
    recording: Recording, selection: Selection | None, frame: Frame, find_runs: bool = False
) -> tuple[Moments, Floats | None]:
    """Return the moments of the selected rows and, if asked, the `census` of any runs."""

    def read(frame: Frame) -> tuple[Floats, Floats]:
        def one(block: Block) -> Floats:
            same = np.zeros(len(block.samples), np.uint8) if find_runs else None
            sums = moment_sums(block, frame, same)
            runs = census(same) if same is not None and sums[-1] else np.zeros(OCTAVES)
            return np.concatenate([sums, runs])

        total = recording.reduce(one, selection, _add)
        return total[:-OCTAVES], total[-OCTAVES:]

    sums, runs = read(frame)
    if not math.isfinite(sums[: -2 - len(frame.scale) : len(frame.scale) + 1].max()):
        # Either a value is not finite, or its square is not; those of 2²⁰⁰ add up safely.
        safe = power_of_two(finite_peaks(recording, selection), False, True) * 2.0**200
        sums, _ = read(frame := Frame(frame.centre, np.minimum(frame.scale, safe)))
        if not np.isfinite(sums).all():
            raise ValueError(f"{recording.name} holds values too large to work with; scale it down")
    moments = Moments.of(sums, frame)
    variances = moments.covariance.diagonal().tolist()
    if not 1e-12 < min(variances) <= max(variances) < 1e12:  # the frame was a poor guess
        moments = moments.standardised(narrow=recording.dtype.itemsize <= 4)
    if not sums[-1]:
        return moments, None
    runs[0] = recording.shape[0] - sums[-1] - runs.sum()  # rows that stand alone
    return moments, runs


def _add(a: Floats, b: Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return a + b


def finite_peaks(recording: Recording, selection: Selection | None) -> Floats:
    """Return each channel's largest size, or refuse the first NaN or infinity."""

    def one(block: Block, name: str = recording.name) -> Floats:
        keep = True if block.keep is None else block.keep[:, None]
        size = np.abs(block.samples, dtype=float)
        if np.isfinite(peak := size.max(axis=0, where=keep, initial=0)).all():
            return peak
        row, channel = divmod(int(np.argmax(~np.isfinite(size) & keep)), len(peak))
        kind = "NaN" if np.isnan(size[row, channel]) else "infinity"
        raise ValueError(
            f"{name} holds {kind} at sample {block.start + row:,}, channel {channel}; "
            "mend such samples, or leave them out with mask="
        )

    return recording.reduce(one, selection, np.maximum)
