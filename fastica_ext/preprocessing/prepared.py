"""What `prepare` returns, and every fit starts from."""

from __future__ import annotations

from typing import NamedTuple

from .._base.linalg import inverse_root
from .._base.types import Floats
from ..left_out import LeftOut
from ..recordings import Recording, Selection
from ..sums.moments import Moments
from ..sums.white import WhiteData
from .channels import ChannelSummary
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
    def projection(self) -> Projection:
        """The map from rows of the recording to the whitened data."""
        return Projection(self.whitening.standardizer, self.whitening.scaled)

    def white(self, accuracy: float, wide: bool | None = None) -> WhiteData:
        """Return all the rows that count, whitened; see `WhiteData` for the arguments."""
        standardizer, K = self.whitening.standardizer, self.whitening.scaled
        return WhiteData(
            self.recording, self.selection, self.moments, standardizer, K, accuracy, wide
        )

    def white_subsample(self) -> WhiteData | None:
        """Return the subsample in the same coordinates; None if it is no shortcut."""
        own, K = self.subsample_moments, self.whitening.scaled
        if own.n == self.moments.n or own.n < enough_for(len(K)):
            return None
        K = K * (self.moments.standardizer.scale / own.standardizer.scale)
        # The least change that makes the subsample exactly white too, as the solvers assume.
        correction, variances = inverse_root(K @ own.covariance @ K.T)
        if not 1 / _UNREPRESENTATIVE < variances[0] <= variances[-1] < _UNREPRESENTATIVE:
            return None
        subsample = self.summary.subsample
        return WhiteData(
            subsample, None, own, own.standardizer, correction @ K, _SUBSAMPLE_ACCURACY
        )

    def channel_whitening(self) -> Whitening:
        """Return the whitening of the user's own channels, whether they were reduced or not."""
        if isinstance(self.recording, Reduced):
            return self.recording.lift(self.whitening)
        return self.whitening
