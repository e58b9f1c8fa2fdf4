"""The statistics of the rows that count, which each step of `prepare` passes to the next."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.types import Floats, NoSignalError
from ..recordings import Recording, Selection
from ..recordings.sensors import SensorInfo
from ..sums.moments import Moments
from . import dimension, rank
from .channels import ChannelSummary
from .gaussian_noise import without_gaussian_noise
from .options import Preprocessing
from .projection import Projection
from .subsample import draw
from .subspace import principal_subspace
from .survey import survey
from .whitening import Whitening, already_white, principal, unit_by_type
from .wide import Reduced, is_wide


@dataclass(eq=False)
class Statistics:
    """What one pass shows of the selected rows. Rank and whitening follow when asked for."""

    source: Recording  # the channels themselves
    recording: Recording  # the same or, for a wide table, its leading principal coordinates
    selection: Selection
    options: Preprocessing
    summary: ChannelSummary  # of a subsample, which it holds
    moments: Moments
    subsample_moments: Moments
    run_lengths: Floats | None  # a histogram of the runs of equal rows, if there are any
    n_silent: int  # rows that have been left out as silence so far

    @classmethod
    def of(
        cls,
        source: Recording,
        selection: Selection,
        options: Preprocessing,
        n_silent: int = 0,
    ) -> Statistics:
        """Take the statistics of the selected rows."""
        if selection.count() < 2:
            raise NoSignalError(
                f"{source.name} has no samples to fit on: all are silent, damaged or masked"
            )
        recording = source
        if options.whiten and is_wide(source.shape, options.n_components):
            assert options.n_components is not None
            subspace = principal_subspace(source, selection, options.n_components, options.accuracy)
            recording = Reduced(source, selection, subspace)

        with np.errstate(all="ignore"):  # until the survey has refused NaN and infinity
            subsample = draw(recording, selection)
            summary = ChannelSummary(subsample, recording)
            moments, runs = survey(recording, selection, summary.standardizer, options.clean)
            if subsample.shape[0] == moments.n:
                subsample_moments = moments
            else:
                subsample_moments, _ = survey(subsample, None, summary.standardizer)
        return cls(
            source=source,
            recording=recording,
            selection=selection,
            options=options,
            summary=summary,
            moments=moments,
            subsample_moments=subsample_moments,
            run_lengths=runs,
            n_silent=n_silent,
        )

    def narrowed(self, selection: Selection, as_silence: bool = False) -> Statistics:
        """Return the statistics of fewer rows; those that go may count ``as_silence``."""
        fewer = Statistics.of(self.source, selection, self.options, self.n_silent)
        if as_silence:
            fewer.n_silent += self.n_rows - fewer.n_rows
        return fewer

    @property
    def n_rows(self) -> int:
        """The number of rows that count."""
        return self.moments.n

    @property
    def mean(self) -> Floats:
        """The channels' means, in the user's units."""
        if isinstance(self.recording, Reduced):
            return self.recording.subspace.mean * self.source.unit
        return self.moments.standardizer.centre * self.source.unit

    @property
    def n_components(self) -> float | str | None:
        """What is asked for; the coordinates of a wide table were already chosen by it."""
        if isinstance(self.recording, Reduced):
            return self.recording.shape[1]
        return self.options.n_components

    @cached_property
    def whitening(self) -> Whitening | None:
        """The whitening of the components that are kept; None if no direction holds signal."""
        if not self.options.whiten:
            return already_white(self.moments, self.recording.unit)
        K = self._signal.whitener
        if not len(K):
            return None
        unit = unit_by_type(self.moments, self.recording)
        n_components = self.n_components
        with np.errstate(all="ignore"):  # an outlier may be as large as any float
            if isinstance(n_components, str):
                n_components = self._above_noise(principal(self.moments, K, None, unit))
            whitening = principal(
                self.moments, K, n_components, unit, self.recording.resources.threads
            )
            if self.options.n_components == "auto" and not self.options.keep_gaussian:
                whitening = without_gaussian_noise(whitening, self.summary.subsample)
        return whitening.by_peaks() if isinstance(self.recording, Reduced) else whitening

    @property
    def K(self) -> Floats:
        """The whitener of the components that are kept, acting on standardized channels."""
        assert self.whitening is not None
        return self.whitening.scaled

    @property
    def white(self) -> Projection:
        """The map from rows to those components, whitened."""
        return Projection(self.moments.standardizer, self.K, self.recording.resources.threads)

    @property
    def drops_components(self) -> bool:
        """Whether some directions that hold signal are not kept."""
        assert self.whitening is not None
        return len(self.K) < self.whitening.rank

    @property
    def flat_channels(self) -> tuple[int, ...]:
        """The channels that never change."""
        if isinstance(self.recording, Reduced):
            return tuple(self.recording.subspace.flat.tolist())
        return tuple(self._signal.flat.tolist()) if self.options.whiten else ()

    @property
    def n_redundant(self) -> int:
        """The number of directions, other than flat channels, that hold no signal."""
        if not self.options.whiten:
            return 0
        return self.recording.shape[1] - len(self._signal.whitener) - len(self._signal.flat)

    def sensors_with_precision(self) -> SensorInfo:
        """Return what is known of the sensors, with the precision that their values now show."""
        if isinstance(self.recording, Reduced):
            return self.source.sensors
        return rank.with_precision(self.source.sensors, self.summary, self.moments)

    @cached_property
    def _signal(self) -> rank.Signal:
        # Whoever asks for a number of components gets every direction that is not empty.
        wanted = self.n_components
        keep_rounding = not isinstance(wanted, str | None) and wanted >= 1
        with np.errstate(all="ignore"):
            return rank.signal(self.summary, self.moments, self.recording.sensors, keep_rounding)

    def _above_noise(self, whole: Whitening) -> int:
        n_live = self.recording.shape[1] - len(self._signal.flat)
        return dimension.above_noise(whole.shares(), self.n_rows, n_live)
