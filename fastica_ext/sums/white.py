"""A whitened recording as a solver sees it: something that answers with sums."""

from __future__ import annotations

import numpy as np

from .._base.linalg import product, transformed
from .._base.types import Array, Floats
from ..contrasts import Contrast
from ..recordings import Block, Recording, Selection
from . import blocks, lagged
from .blocks import Sums, Wanted
from .copying import passes_before_copy, white_copy
from .moments import Moments, Standardizer
from .precision import Precision
from .stretches import Stretches

_BOUNDED = ("tanh", "radial")  # scores within ±1, whose precision is known before a pass
_HISTOGRAM_ERROR = 1e-5  # in y, which is far under the width of a bin
_FEW_COMPONENTS = 32  # whose lagged covariances cost little even in float64


class WhiteData:
    """The rows z = K (x − centre) · scale of a recording that are in ``selection``.

    Sums are computed in float32 wherever its error is well under ``accuracy``, and in float64
    otherwise. With ``in_float64`` given, they are all in that precision (True for float64).
    """

    def __init__(
        self,
        recording: Recording,
        selection: Selection | None,
        moments: Moments,
        standardizer: Standardizer,
        K: Floats,
        accuracy: float,
        in_float64: bool | None = None,
    ) -> None:
        self.n, self.k = moments.n, len(K)
        self.threads = recording.resources.threads
        self._recording, self._selection = recording, selection
        self._standardizer, self._K = standardizer, K
        self._source, self._moments = (recording, selection, standardizer, K), moments
        self._copied = False
        self._covariance: Floats | None = None
        self.precision = Precision(K, moments, accuracy, in_float64)

    def covariance(self) -> Floats:
        """Return E[z zᵀ]: the identity, unless the user only said that the data are white."""
        if self._covariance is None:
            own = self._moments.standardizer
            mean = self._K @ ((own.centre - self._standardizer.centre) * own.scale)
            C = transformed(self._moments.covariance, self._K, self.threads)
            self._covariance = C + mean[:, None] * mean
        return self._covariance

    def sums(
        self,
        W: Floats,
        contrast: Contrast,
        *,
        detail: bool = False,
        against_input: bool = False,
        pairs: bool = False,
    ) -> Sums:
        """Return the expectations for y = W z, with products against y or, if asked, z."""
        form = contrast.form
        bounded = form is not None and form.score in _BOUNDED
        if self.precision.passes == passes_before_copy(self.k, self._source[0].shape[1], bounded):
            self._copy(len(W))
        packable = bounded and not against_input and self.precision.packs(len(W))
        arithmetic = self.precision.next_pass(form is not None, packable)
        in_float64, packed = arithmetic == "float64", arithmetic == "int16"
        matrix = W if form is None or form.gamma == 1 else form.gamma * W
        if not self._copied:
            matrix = product(matrix, self._K, self.threads, rough=packed)

        wanted = Wanted(detail, against_input, pairs)

        def one(block: Block, standardizer: Standardizer = self._standardizer) -> Floats:
            if form is None:
                return blocks.callable_sums(block, standardizer, matrix, contrast, wanted)
            return blocks.score_sums(block, standardizer, matrix, form, in_float64, wanted, packed)

        total = self._recording.for_sums().reduce(one, self._selection)
        sums = Sums.of(total, len(W), 1.0 if form is None else form.beta, pairs)
        if against_input:
            sums = sums._replace(products=sums.products @ self._K.T)
        if form is not None and form.gamma != 1:
            sums = sums.stretched(form.gamma, against_input)
        if form is not None and form.score in ("cube", "square"):  # these have no bound
            self.precision.steepness = max(float(sums.fourth.max()), 3.0)
        elif form is not None and form.table is not None:
            self.precision.steepness = max(float(-sums.slope.min()), 1.0)
        if form is not None and form.alpha:
            yz = W @ self.covariance()
            yu = yz if against_input else yz @ W.T
            sums = sums.plus_linear(form.alpha, yu, (yz * W).sum(axis=1))
        return sums

    def histograms(self, W: Floats) -> Floats:
        """Return `blocks.histograms` of y = W z."""
        standardizer, matrix = self._standardizer, W @ self._K
        in_float64 = self.precision.needs_float64(_HISTOGRAM_ERROR)
        return self._recording.reduce(
            lambda block: blocks.histograms(block, standardizer, matrix, in_float64),
            self._selection,
        )

    def block_covariances(self, W: Floats, length: int, most: int) -> Floats:
        """Return E[y yᵀ] of at most ``most`` blocks of ``length`` rows, spread over the data."""
        standardizer, matrix = self._standardizer, W @ self._K
        return np.concatenate(
            self._stretches(length, most).reduce(
                lambda block: [blocks.block_covariances(block, standardizer, matrix, length)]
            )
        )

    def lagged_covariances(self, lags: Array) -> tuple[Floats, Array]:
        """Return `lagged.lagged_covariances` of z, from the recording with its gaps in place."""
        in_float64 = (
            self.k <= _FEW_COMPONENTS
            or self.precision.copy_needs_float64()
            or self.precision.coarse
        )
        return lagged.lagged_covariances(*self._source, lags, in_float64)

    def sample(self, W: Floats, length: int, most: int) -> Array:
        """Return y ``[component, row]``, in float32, of the same rows as `block_covariances`."""
        rows, matrix, in_float64 = self._stretches(length, most), W @ self._K, self.precision.coarse
        Y = np.empty((len(W), rows.shape[0]), np.float32)
        for block in rows.selected():
            target = Y.T[block.start : block.start + len(block.samples)]
            blocks.projected(block, self._standardizer, matrix, target, in_float64)
        return Y

    def _stretches(self, length: int, most: int) -> Recording:
        if self.n == self._recording.shape[0] <= most and length == 1:
            return self._recording
        return Stretches(
            self._recording, self._selection or Selection(self.n), self.n, length, most
        )

    def _copy(self, rows: int) -> None:
        """Go on from a white copy in memory, if that pays for passes of so many ``rows`` of W."""
        if not self._copied and (copy := white_copy(*self._source, self.n, self.precision, rows)):
            self.covariance()  # while K is still that of the channels
            self._recording, self._selection, self._copied = copy, None, True
            self._standardizer = Standardizer.identity(self.k)
            self._K = np.eye(self.k)
            self.precision.on_white_copy()
