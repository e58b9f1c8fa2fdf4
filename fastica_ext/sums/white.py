"""A whitened recording as a solver sees it: something that answers with sums."""

from __future__ import annotations

import math

import numpy as np

from .._base.types import Floats
from ..contrasts import Contrast
from ..recordings import ArrayRecording, Block, Recording, Selection
from . import blocks
from .blocks import Sums
from .moments import Frame, Moments

_NARROW_ERROR = 5e-8  # of a gradient from float32 arithmetic on white data
_WIDE_ERROR = 1e-15
_ROUGH_ERRORS = {1: 1e-5, 2: 2e-6}  # by pass
_CACHE_BYTES = 1 << 25
_PASSES_BEFORE_COPY = 6  # by then a fit is a long one, and a copy will pay for itself


class WhiteData:
    """The rows z = K (x − centre) · scale of a recording that are in ``selection``.

    Sums are computed in float32 wherever its error is well under ``accuracy``, and in float64
    otherwise. With ``wide`` given, they are all in that precision (True for float64).
    """

    def __init__(
        self,
        recording: Recording,
        selection: Selection | None,
        moments: Moments,
        frame: Frame,
        K: Floats,
        accuracy: float,
        wide: bool | None = None,
    ) -> None:
        self.n, self.k = moments.n, len(K)
        self._recording, self._selection, self._frame, self._K = recording, selection, frame, K
        self._moments = moments
        self._covariance: Floats | None = None
        self._accuracy, self._forced, self._passes = accuracy, wide, 0
        # Rounding W K to float32 moves y by more, the nearer the channels are to each other.
        spread = float((K * K).sum(axis=0) @ moments.covariance.diagonal())
        self._narrow_error = _NARROW_ERROR * (1 + math.sqrt(abs(spread)) / self.k / 2)
        self._steepness = 1.0  # how much the contrast magnifies an error in y
        self.error = self._narrow_error  # of the last gradient

    def covariance(self) -> Floats:
        """Return E[z zᵀ]: the identity, unless the user only said that the data are white."""
        if self._covariance is None:
            own = self._moments.frame
            mean = self._K @ ((own.centre - self._frame.centre) * own.scale)
            C = self._K @ self._moments.covariance @ self._K.T
            self._covariance = C + mean[:, None] * mean
        return self._covariance

    def sums(
        self, W: Floats, contrast: Contrast, *, detail: bool = False, against_input: bool = False
    ) -> Sums:
        """Return the expectations for y = W z, with products against y or, if asked, z."""
        self._passes += 1
        if self._passes == _PASSES_BEFORE_COPY:
            self._copy_if_it_pays(len(W))
        form = contrast.form
        wide = form is None or self._wide()
        self.error = _WIDE_ERROR if wide else self._narrow_error * self._steepness
        matrix = (W if form is None or form.gamma == 1 else form.gamma * W).dot(self._K)

        def one(block: Block, frame: Frame = self._frame) -> Floats:
            if form is None:
                return blocks.callable_sums(block, frame, matrix, contrast, detail, against_input)
            return blocks.score_sums(block, frame, matrix, form, wide, detail, against_input)

        total = self._recording.reduce(one, self._selection)
        sums = Sums.of(total, len(W), 1.0 if form is None else form.beta)
        if against_input:
            sums = sums._replace(products=sums.products @ self._K.T)
        if form is not None and form.gamma != 1:
            sums = sums.stretched(form.gamma, against_input)
        if form is not None and form.score == "cube":  # the only score that has no bound
            self._steepness = max(float(sums.fourth.max()), 3.0)
        if form is not None and form.alpha:
            yz = W @ self.covariance()
            yu = yz if against_input else yz @ W.T
            sums = sums.plus_linear(form.alpha, yu, (yz * W).sum(axis=1))
        return sums

    def block_covariances(self, W: Floats, length: int, most: int) -> Floats:
        """Return E[y yᵀ] of at most ``most`` blocks of ``length`` rows, spread over the data."""
        count = min(self.n // length, most)
        starts = np.arange(count) * (self.n // length) // count * length
        selection = self._selection or Selection(self.n)
        source, matrix, parts = self._recording, W @ self._K, []
        step = source.resources.count("block", 8 * length * (source.shape[1] + 3))
        for first in range(0, count, step):
            rows = selection.locate(
                (starts[first : first + step, None] + np.arange(length)).ravel()
            )
            block = Block(source.take(rows), 0, None, source.resources.threads)
            parts.append(blocks.block_covariances(block, self._frame, matrix, length))
        return np.concatenate(parts)

    def _wide(self) -> bool:
        if self._forced is not None:
            return self._forced
        # A solver's first passes only aim its first steps, and may be rough.
        error = self._narrow_error * self._steepness
        return error > max(self._accuracy / 3, _ROUGH_ERRORS.get(self._passes, 0))

    def _copy_if_it_pays(self, rows: int) -> None:
        """Go on from a white copy in memory, which is quicker to read and safe in float32."""
        source = self._recording
        wide = self._forced
        if wide is None:
            wide = self._accuracy < 8 * _NARROW_ERROR * self._steepness
        dtype = np.dtype(np.float64 if wide else np.float32)
        smaller = self.n * self.k * dtype.itemsize < math.prod(source.shape) * source.dtype.itemsize
        # A pass for one row is mostly reading, and a copy that stays in cache needs no transposing.
        cached = rows == 1 and self.n * self.k * dtype.itemsize <= _CACHE_BYTES
        pays = smaller or cached or wide != self._wide() or not source.in_memory
        # The subsample and the blocks being read share the rest of the budget.
        fits = source.resources.holds("copy", self.n * self.k * dtype.itemsize)
        if not (source.local and pays and fits):
            return
        Z, filled = np.empty((self.k, self.n), dtype).T, 0
        for block in source.selected(self._selection):
            if block.keep is not None:
                block = block._replace(samples=block.samples[block.keep])
            target = Z[filled : filled + len(block.samples)]
            blocks.projected(block, self._frame, self._K, target, wide=self._wide())
            filled += len(target)
        self.covariance()
        self._recording, self._selection = ArrayRecording(Z, source.resources), None
        self._frame, self._K = Frame(np.zeros(self.k), np.ones(self.k)), np.eye(self.k)
        self._narrow_error = 1.5 * _NARROW_ERROR
