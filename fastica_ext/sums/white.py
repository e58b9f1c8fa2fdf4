"""A whitened recording as a solver sees it: something that answers with sums."""

from __future__ import annotations

import numpy as np

from .._base.types import Floats
from ..contrasts import Contrast
from ..recordings import Block, Recording, Selection
from ..recordings.subset import Subset
from . import blocks
from .blocks import Sums
from .copying import PASSES_BEFORE_COPY, white_copy
from .moments import Frame, Moments
from .precision import Precision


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
        self._precision = Precision(K, moments, accuracy, wide)

    @property
    def error(self) -> float:
        """The rounding error of the last gradient."""
        return self._precision.error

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
        if self._precision.passes + 1 == PASSES_BEFORE_COPY:
            self._copy(len(W))
        form = contrast.form
        wide = self._precision.next_pass(compiled=form is not None)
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
            self._precision.steepness = max(float(sums.fourth.max()), 3.0)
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
        rows = selection.locate((starts[:, None] + np.arange(length)).ravel())
        frame, matrix = self._frame, W @ self._K

        def one(block: Block) -> list[Floats]:
            return [blocks.block_covariances(block, frame, matrix, length)]

        source = self._recording
        step = length * source.resources.count("block", 8 * length * (source.shape[1] + 3))
        return np.concatenate(Subset(source, rows, step).reduce(one))

    def _copy(self, rows: int) -> None:
        """Go on from a white copy in memory, if that pays for passes of so many ``rows`` of W."""
        source = self._recording, self._selection, self._frame, self._K
        if (copy := white_copy(*source, self.n, self._precision, rows)) is not None:
            self.covariance()
            self._recording, self._selection = copy, None
            self._frame, self._K = Frame(np.zeros(self.k), np.ones(self.k)), np.eye(self.k)
            self._precision.on_white_copy()
