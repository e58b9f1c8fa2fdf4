"""What `prepare` returns, and every fit starts from."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple, cast

from .._base.linalg import inverse_root, transformed
from .._base.parts import as_blocks, as_parts
from .._base.types import Array, Floats
from ..left_out import LeftOut
from ..recordings import Recording, Selection
from ..sums.complex import ComplexData
from ..sums.moments import Moments, Standardizer
from ..sums.white import WhiteData
from .channels import ChannelSummary
from .complex import complex_moments, on_parts
from .highpass import Highpass
from .projection import Projection
from .subsample import enough_for
from .whitening import Whitening
from .wide import Reduced

# If the subsample's variance in some direction is this many times more or less than that of all
# rows, it has missed, or overrates, a source that sounds only briefly.
_UNREPRESENTATIVE = 5
_SUBSAMPLE_ACCURACY = 1e-4  # of its gradients: far under its sampling error


class Prepared(NamedTuple):
    """A recording, the rows of it that count, and their whitening."""

    recording: Recording  # high-passed, if that was asked for; `Reduced`, for a wide table
    selection: Selection
    moments: Moments
    whitening: Whitening
    summary: ChannelSummary
    subsample_moments: Moments
    left_out: LeftOut
    highpass: Highpass | None = None
    unfiltered_mean: Floats | None = None  # of the channels, if they were then high-passed

    @property
    def is_complex(self) -> bool:
        """Whether the whitening is complex. The recording and its moments are then of the parts."""
        return self.recording.parts == 2

    @property
    def projection(self) -> Projection:
        """The map from rows of the recording to the whitened data, or to their parts."""
        standardizer, K = self._on_columns(
            self.whitening.standardizer, self.whitening.scaled, self.moments
        )
        return Projection(standardizer, K, self.recording.resources.threads)

    def sources(self, W: Array) -> Projection:
        """Return the map from rows to the sources W z; for complex ones, to their real parts."""
        return self.projection.then(as_blocks(W)[0::2] if self.is_complex else W)

    def of_channels(self, moments: Moments) -> Moments:
        """Return moments of the recording's columns as those on which the whitening acts."""
        return complex_moments(moments) if self.is_complex else moments

    def white(self, accuracy: float, in_float64: bool | None = None) -> WhiteData:
        """Return all the rows that count, whitened; see `WhiteData` for the arguments."""
        standardizer, K, _ = self.projection
        data = WhiteData(
            self.recording, self.selection, self.moments, standardizer, K, accuracy, in_float64
        )
        return self._for_solver(data)

    def white_subsample(self) -> WhiteData | None:
        """Return the subsample in the same coordinates; None if it is no shortcut."""
        own = self.subsample_moments
        if own.n == self.moments.n or own.n < enough_for(len(self.whitening.scaled)):
            return None
        whitening, variances, _ = self.rewhitened(own)
        if not 1 / _UNREPRESENTATIVE < variances[0] <= variances[-1] < _UNREPRESENTATIVE:
            return None
        standardizer, K = self._on_columns(whitening.standardizer, whitening.scaled, own)
        subsample = self.summary.subsample
        return self._for_solver(
            WhiteData(subsample, None, own, standardizer, K, _SUBSAMPLE_ACCURACY)
        )

    def rewhitened(
        self, moments: Moments, least: float = 1e-300
    ) -> tuple[Whitening, Floats, Array]:
        """Return the nearest whitening that suits some of the rows exactly, as the solvers assume.

        Also return those rows' variances before, and the correction, in which they count as no
        less than ``least``.
        """
        own = self.of_channels(moments)
        K = self.whitening.scaled * (self.whitening.standardizer.scale / own.standardizer.scale)
        correction, variances = inverse_root(transformed(own.covariance, K), least)
        whitening = replace(self.whitening, standardizer=own.standardizer, scaled=correction @ K)
        return whitening, variances, correction

    def _on_columns(
        self, standardizer: Standardizer, K: Array, moments: Moments
    ) -> tuple[Standardizer, Floats]:
        """Return a whitener and its units for the recording's columns, which have these moments."""
        if not self.is_complex:
            return standardizer, K
        parts = Standardizer(as_parts(standardizer.centre), moments.standardizer.scale)
        return parts, on_parts(K, standardizer, parts)

    def _for_solver(self, data: WhiteData) -> WhiteData:
        # Of all that real data offer, the complex solver asks only for sums.
        return cast(WhiteData, ComplexData(data)) if self.is_complex else data

    def channel_whitening(self) -> Whitening:
        """Return the whitening of the user's own channels, whether they were reduced or not."""
        if isinstance(self.recording, Reduced):
            return self.recording.lift(self.whitening)
        return self.whitening
