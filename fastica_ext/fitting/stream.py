"""A fit that follows a stream: a few warm-started steps on a bounded memory of it."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np

from .._base.linalg import orthonormal, svd
from .._base.resources import Resources
from .._base.threads import single_blas
from .._base.types import Array, Floats
from ..contrasts import LOGCOSH
from ..preprocessing import screen
from ..preprocessing.preparation import check_components
from ..preprocessing.survey import finite_peaks
from ..recordings import MAX_CHANNELS, ArrayRecording, Recording, Selection
from ..solvers import METHODS, Settings, Solution
from ..sums.affine import apply
from ..unmixing import LeftOut, Unmixing
from .canonical import canonical
from .diagnostics import tail_scores
from .stream_order import Places
from .stream_rows import StreamRows

_RENEWALS = 24  # of the fit, while the memory is replaced once
_MOST_STEPS = 30
_STEP_WORK = 1 << 27  # rows × components² that the steps of one renewal may cost
_SAMPLE_VALUES = 1 << 21  # in an even sample
_REVIEWED = 1024  # old rows that are judged anew in each renewal


def least_rows(p: int) -> int:
    """Return the rows of ``p`` channels that the first fit waits for."""
    return 2 * p + 16


class Stream:
    """The state of `ICA.partial_fit`. Its ``fit`` is all zeros until enough rows have come."""

    def __init__(
        self,
        p: int,
        n_components: Any,
        window: int | None,
        rng: np.random.Generator,
        limits: Resources,
        start: Unmixing | None = None,
    ) -> None:
        if start is not None and n_components is not None:
            n_components = start.n_components
        _check(p, n_components, window, limits)
        self._n_components, self._rng = n_components, rng
        sample = min(max(_SAMPLE_VALUES // p, 100 * p), limits.count("kept", 8 * p))
        self.memory = StreamRows(p, window or max(sample, least_rows(p)), None if window else rng)
        self._places = Places(p)
        self.fit = start or _blank(min(n_components or p, p), p)
        self._wild = np.zeros(0, bool)  # for each row of the memory
        self._renewed = self._renewals = 0  # the rows seen by the last renewal, and their count
        self._wait = least_rows(p) if start is None else min(start.n_samples, self.memory.capacity)

    def push(self, block: Recording, mask: Array | None, settings: Settings, clean: bool) -> None:
        """Remember the rows, and renew the fit if enough of the memory is new."""
        if METHODS[settings.method].ordered:
            raise ValueError(
                f"{settings.method} needs the samples in order, which partial_fit does not keep; "
                "use fit, or another method"
            )
        finite_peaks(block, selection := Selection(block.shape[0], mask))
        for part in block.selected(selection):
            if len(rows := part.samples if part.keep is None else part.samples[part.keep]):
                self.memory.add(rows)
        held, fresh = len(self.memory), self.memory.seen - self._renewed
        if held >= self._wait and fresh * _RENEWALS >= held:
            k = self.fit.n_components
            # Twice the rows earn twice the steps, so the cost of a row does not depend on blocks.
            earned = max(_STEP_WORK // (held * k * k), 1) * (fresh * _RENEWALS // held)
            steps = min(earned, settings.max_iter or _MOST_STEPS)
            with single_blas():
                self._renew(settings._replace(max_iter=steps), block.resources, clean)
            self._renewed, self._renewals = self.memory.seen, self._renewals + 1

    def _renew(self, settings: Settings, limits: Resources, clean: bool) -> None:
        memory = self.memory
        X, keep, live = memory.rows, np.ones(len(memory), bool), ~memory.dead
        if (usable := memory.usable()) is not None:
            keep, live = usable
            X = np.where(np.isnan(X) | ~live, 0, X)
        if keep.sum() < least_rows(X.shape[1]):
            return
        wild = self._glitches(X, keep, live, limits) if clean else np.zeros(len(X), bool)
        keep = keep & ~wild
        try:
            recording, mask = ArrayRecording(X, limits), None if keep.all() else keep
            prepared = screen(recording, self._rng, self._n_components, mask=mask, clean=False)
        except ValueError:  # no channel holds a signal: the last fit stands
            return

        # The sources of the last fit, in the new whitening, are where the steps start.
        last = self.fit.unmixing[self.fit.unmixing.any(axis=1)] @ prepared.whitening.inverse
        problem = settings.problem(data := prepared.white(settings.tol))
        start = Solution(
            _completed(last, data.k, self._rng), settings.method if len(last) else None
        )
        solution = METHODS[settings.method].solver(problem, start)
        form = canonical(prepared, solution.W)
        sums = solution.sums or data.sums(solution.W / form.std[:, None], LOGCOSH)

        share = min((memory.seen - self._renewed) / len(memory), 1)
        known = np.abs(tail_scores(sums, data.n)).max(axis=0)[form.order] >= 1
        place = self._places.assign(form.mixing, self.fit, known, data.n, share)
        self.fit = Unmixing(
            unmixing=place @ form.unmixing,
            mixing=form.mixing @ place.T,
            mean=form.mean,
            converged=solution.converged,
            history=np.array(problem.driver.history),
            explained_variance_ratio=np.abs(place) @ form.share,
            kurtosis=np.abs(place) @ (sums.fourth[form.order] - 3),
            method=solution.method or settings.method,
            n_samples=data.n,
            left_out=prepared.left_out._replace(
                masked=0, silent=memory.silent, glitches=int(wild.sum())
            ),
        )

    def _glitches(self, X: Floats, keep: Array, live: Array, limits: Resources) -> Array:
        """Mark the rows that lie far beyond nine tenths of the memory, and are no source's peak.

        New rows and marked ones are judged, and a share of the others that goes round. So what
        first looks like a glitch counts once there is enough of it, as after a change of gain.
        """
        stride = -(-len(X) // _REVIEWED)
        wild = np.pad(self._wild, (0, len(X) - len(self._wild)))
        sample = np.zeros(len(X), bool)
        sample[self._renewals % stride :: stride] = True
        judged = np.flatnonzero(keep & (sample | wild | (self.memory.times >= self._renewed)))
        if not (sample := sample[judged]).any():
            return wild & keep
        fit, rows = self.fit, X[judged]
        with np.errstate(all="ignore"):  # a glitch may be as large as any float
            if fit.n_samples and not fit.unmixing[:, ~live].any():
                Y = np.square(apply(ArrayRecording(rows, limits), fit.unmixing, fit.mean))
                Y.partition(-1, axis=1)
                peak, rest = Y[:, -1], Y[:, :-1].sum(axis=1)
                # A row that alone would hold half of a component's variance is no sample of it.
                rest[peak > max(fit.n_samples / 2, 100)] = math.inf
            else:  # there is no fit of these channels yet, so each is taken by itself
                Y = np.abs(rows - np.median(rows[sample], axis=0))
                width = np.quantile(Y[sample], 0.75, axis=0)
                rest = np.square(Y[:, width > 0] / width[width > 0]).sum(axis=1)
            usual = np.quantile(np.nan_to_num(rest[sample], nan=math.inf), 0.9, method="lower")
            wild[judged] = ~(rest <= 8 * usual + 30) & (usual < 1e300)
        self._wild = wild
        return wild & keep


def _check(p: int, n_components: Any, window: Any, limits: Resources) -> None:
    check_components(n_components)
    if not isinstance(n_components, numbers.Integral | None):
        raise ValueError(
            f"n_components is {n_components!r}, which the start of a stream cannot settle; give a "
            "whole number, or call fit on a first stretch"
        )
    if p > MAX_CHANNELS:
        raise ValueError(f"partial_fit takes at most {MAX_CHANNELS:,} features, not {p:,}; use fit")
    if window is None:
        return
    if not isinstance(window, numbers.Integral) or window < least_rows(p):
        raise ValueError(
            f"window is {window!r}; for {p} features give a whole number from {least_rows(p)}, "
            "or None"
        )
    if not limits.holds("kept", 8 * p * int(window)):
        raise ValueError(
            f"a window of {window:,} samples takes {8 * p * int(window) / 1e6:,.0f} MB, over half "
            "of max_memory; shorten it or raise max_memory"
        )


def _completed(W: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Return k orthonormal rows, as near to those of W as can be."""
    if len(W) > k:  # a direction has gone: so does the row that the others best make up for
        W = W[np.sort(np.square(svd(W)[0]).sum(axis=1).argsort()[-k:])]
    return orthonormal(np.concatenate([W, 1e-3 * rng.standard_normal((k - len(W), k))]))


def _blank(k: int, p: int) -> Unmixing:
    unmixing, mixing, mean, none = np.zeros((k, p)), np.zeros((p, k)), np.zeros(p), np.zeros(k)
    return Unmixing(unmixing, mixing, mean, False, np.zeros(0), none, none, "fastica", 0, LeftOut())
