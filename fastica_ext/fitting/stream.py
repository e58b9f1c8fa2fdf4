"""A fit that follows a stream: a few warm-started steps on a bounded memory of it."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.linalg import orthonormal, svd
from .._base.resources import Resources
from .._base.threads import single_blas
from .._base.types import Array, Floats, NoSignalError
from ..left_out import LeftOut
from ..preprocessing import Prepared, Preprocessing, prepare
from ..preprocessing.highpass import Highpass
from ..preprocessing.options import check_components
from ..preprocessing.survey import finite_peaks
from ..recordings import MAX_CHANNELS, ArrayRecording, Recording, Selection
from ..recordings.selection import merged
from ..solvers import METHODS, Settings, Solution
from ..unmixing import Unmixing
from .diagnostics import non_gaussianity
from .fit import as_result
from .stream_channels import ChannelWatch
from .stream_order import Places
from .stream_rows import StreamRows

_RENEWALS = 24  # of the fit, while the memory is replaced once
_MOST_STEPS = 30
_STEP_WORK = 1 << 27  # rows × components² that the steps of one renewal may cost
_SAMPLE_VALUES = 1 << 21  # in an even sample
_SAMPLE_ROWS_PER_CHANNEL = 100  # in an even sample, at the least
_RUN_REACHES = 8  # the length of a sampled run, so that most of it is far from its ends
_LEAST_RUNS = 16  # in an even sample: with fewer it would not be even
_NEW_ROW = 1e-3  # the size of a new component's random start, so that it moves no other


def least_rows(n_channels: int) -> int:
    """Return the rows that the first fit waits for."""
    return 2 * n_channels + 16


class Stream:
    """The state of `ICA.partial_fit`. Its ``fit`` is all zeros until enough rows have come."""

    def __init__(
        self,
        n_channels: int,
        n_components: Any,
        window: int | None,
        highpass: Highpass | None,
        rng: np.random.Generator,
        limits: Resources,
        start: Unmixing | None = None,
    ) -> None:
        if start is not None and n_components is not None:
            n_components = start.n_components
        _check(n_channels, n_components, window, limits)
        self._n_components, self._highpass, self._rng = n_components, highpass, rng
        if window:
            self._memory = StreamRows(n_channels, window, None)
        else:
            self._memory = _even_sample(n_channels, highpass, rng, limits)
        self._channels = ChannelWatch(n_channels)
        self._places = Places(n_channels)
        self._time = 0  # the rows given so far
        self._seen_at_renewal = 0
        if start is None:
            self.fit = _blank(min(n_components or n_channels, n_channels), n_channels)
            self._rows_to_wait = least_rows(n_channels)
        else:
            self.fit = start
            self._rows_to_wait = min(start.n_samples, self._memory.capacity)

    def push(self, block: Recording, mask: Array | None, settings: Settings, clean: bool) -> None:
        """Remember the rows, and renew the fit if enough of the memory is new."""
        if METHODS[settings.method].ordered:
            raise ValueError(
                f"{settings.method} needs the samples in order, which partial_fit does not keep; "
                "use fit, or another method"
            )
        self._remember(block, Selection(block.shape[0], mask), clean)
        n_held = len(self._memory)
        n_new = self._memory.seen - self._seen_at_renewal
        if n_held < self._rows_to_wait or n_new * _RENEWALS < n_held:
            return
        # Twice the rows earn twice the steps, so the cost of a row does not depend on the blocks.
        steps_per_renewal = max(_STEP_WORK // (n_held * self.fit.n_components**2), 1)
        steps = steps_per_renewal * (n_new * _RENEWALS // n_held)
        settings = settings._replace(max_iter=min(steps, settings.max_iter or _MOST_STEPS))
        with single_blas():
            prepared = self._prepare(block.resources, clean)
            if prepared is not None:
                self._renew(prepared, settings, share_new=min(n_new / n_held, 1))
        self._seen_at_renewal = self._memory.seen

    def _remember(self, block: Recording, selection: Selection, clean: bool) -> None:
        finite_peaks(block, selection)  # refuses the whole block before any of it is kept
        for start, samples in block.blocks():
            rows = selection.rows(start, start + len(samples))
            if len(rows):
                kept = self._memory.add(samples[rows - start], self._time + rows, clean)
                self._channels.add(kept)
        self._time += block.shape[0]

    def _prepare(self, limits: Resources, clean: bool) -> Prepared | None:
        """Prepare the memory as any recording; None if it holds too little signal to fit."""
        X = self._memory.rows
        dead = self._channels.dead(X)
        recording = ArrayRecording(np.where(dead, 0, X) if dead.any() else X, limits)
        if self._highpass:
            steps = np.diff(self._memory.times)
            recording.breaks = 1 + np.flatnonzero((steps < 0) | (steps > self._highpass.reach))
        options = Preprocessing(self._n_components, clean=clean, highpass=self._highpass)
        try:
            prepared = prepare(recording, options)
        except NoSignalError:
            return None
        return prepared if prepared.moments.n >= least_rows(X.shape[1]) else None

    def _renew(self, prepared: Prepared, settings: Settings, share_new: float) -> None:
        # The sources of the last fit, in the new whitening, are where the steps start.
        in_use = self.fit.unmixing.any(axis=1)
        W = self.fit.unmixing[in_use] @ prepared.channel_whitening().inverse
        problem = settings.problem(prepared.white(settings.tol))
        start = Solution(_completed(W, problem.data.k, self._rng))
        if in_use.any():
            start = start._replace(method=settings.method)
        solution = METHODS[settings.method].solver(problem, start)
        new, solution = as_result(prepared, problem, solution, settings)

        assert solution.sums is not None
        not_noise = non_gaussianity(solution.sums, new.n_samples) >= 1
        place = self._places.assign(new.mixing, self.fit, not_noise, new.n_samples, share_new)
        self.fit = replace(
            new,
            unmixing=place @ new.unmixing,
            mixing=new.mixing @ place.T,
            explained_variance_ratio=np.abs(place) @ new.explained_variance_ratio,
            kurtosis=np.abs(place) @ new.kurtosis,
            left_out=self._left_out(prepared),
            densities=None,  # a place may be empty, and has none
            log_likelihood=None,
        )

    def _left_out(self, prepared: Prepared) -> LeftOut:
        """Return what was left out of the memory, with its rows numbered as in the stream."""
        left_out = prepared.left_out
        left_out = left_out._replace(silent=left_out.silent + self._memory.forgotten)
        keep = prepared.selection.keep(0, len(self._memory))
        if keep is None:
            return left_out
        times = self._memory.times[~keep]
        return left_out.at(merged(np.column_stack([times, times + 1])))


def _even_sample(
    n_channels: int, highpass: Highpass | None, rng: np.random.Generator, limits: Resources
) -> StreamRows:
    """Return a memory that samples the whole stream; in runs of rows, if a filter needs them."""
    capacity = max(_SAMPLE_VALUES // n_channels, _SAMPLE_ROWS_PER_CHANNEL * n_channels)
    capacity = min(capacity, limits.count("kept", 8 * n_channels))
    capacity = max(capacity, least_rows(n_channels))
    run = min(_RUN_REACHES * highpass.reach, capacity // _LEAST_RUNS) if highpass else 1
    return StreamRows(n_channels, capacity, rng, run)


def _check(n_channels: int, n_components: Any, window: Any, limits: Resources) -> None:
    check_components(n_components)
    if not isinstance(n_components, numbers.Integral | None):
        raise ValueError(
            f"partial_fit cannot choose n_components={n_components!r} from its first block; give a "
            "whole number, or call fit on a first stretch"
        )
    if n_channels > MAX_CHANNELS:
        raise ValueError(
            f"partial_fit takes at most {MAX_CHANNELS:,} features, not {n_channels:,}; use fit"
        )
    if window is None:
        return
    if not isinstance(window, numbers.Integral) or window < least_rows(n_channels):
        raise ValueError(
            f"window is {window!r}; for {n_channels} features give a whole number from "
            f"{least_rows(n_channels)}, or None"
        )
    size = 8 * n_channels * int(window)
    if not limits.holds("kept", size):
        raise ValueError(
            f"a window of {window:,} samples takes {size / 1e6:,.0f} MB, over half of max_memory; "
            "shorten it or raise max_memory"
        )


def _completed(W: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Return k orthonormal rows, as near to those of W as can be."""
    if len(W) > k:  # a direction has gone: so does the row that the others best make up for
        leverage = np.square(svd(W)[0]).sum(axis=1)
        W = W[np.sort(leverage.argsort()[-k:])]
    new_rows = _NEW_ROW * rng.standard_normal((k - len(W), k))
    return orthonormal(np.concatenate([W, new_rows]))


def _blank(n_components: int, n_channels: int) -> Unmixing:
    return Unmixing(
        unmixing=np.zeros((n_components, n_channels)),
        mixing=np.zeros((n_channels, n_components)),
        mean=np.zeros(n_channels),
        converged=False,
        history=np.zeros(0),
        explained_variance_ratio=np.zeros(n_components),
        kurtosis=np.zeros(n_components),
        method="fastica",
        n_samples=0,
        left_out=LeftOut(),
    )
