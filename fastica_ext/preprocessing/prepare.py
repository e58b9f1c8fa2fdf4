"""`prepare`: the one way from a recording to the whitened data of a fit."""

from __future__ import annotations

import numpy as np

from .._base.parts import from_parts
from .._base.types import Array, NoSignalError
from ..left_out import LeftOut
from ..recordings import Recording, Selection
from ..recordings.parts import Parts
from .complex import complex_whitening
from .highpass import highpassed
from .options import (
    Preprocessing,
    check_complex_shape,
    check_components,
    check_few_channels,
    check_long_enough,
    check_not_empty,
    checked_mask,
)
from .outliers import without_outliers
from .prepared import Prepared
from .silence import without_silence
from .statistics import Statistics
from .wide import is_wide


def prepare(recording: Recording, options: Preprocessing) -> Prepared:
    """Mask, silence, outliers, high-pass, rank, whitening: always in this order, for every caller.

    The order matters. A filter spreads a glitch over many samples and makes a dropout move, so
    both are looked for first; outliers that the drift hid are looked for again after it. Rank and
    whitening come last, as each earlier step changes the covariance. A clean recording is read
    once, and once more by the filter.

    No step removes rows. Each narrows a `Selection` of the rows that count, and takes the
    statistics of those again. Only the filter writes, and never to the user's own array.

    Complex channels go through these steps as their real and imaginary parts, of which every
    direction is kept until the whitening.
    """
    _check(recording, options)
    chosen = _masked(recording, options)
    n_components, is_complex = options.n_components, recording.is_complex
    if is_complex:
        recording, options = Parts(recording), options._replace(n_components=None)
    stats = Statistics.of(recording, chosen, options)
    n_chosen = stats.n_rows

    if options.clean:
        stats = without_silence(stats)
        stats = without_outliers(stats, drifting=options.highpass is not None)

    unfiltered = stats
    if options.highpass:
        stats = _after_filter(stats)
        if options.clean:
            damaged = stats.n_rows + stats.n_silent < n_chosen
            stats = without_outliers(stats, damaged=damaged)  # those that the drift hid

    whitening = stats.whitening  # of the directions that hold signal: this settles the rank
    if whitening is None:
        raise NoSignalError(
            f"{recording.name} holds no signal: every channel is constant, or varies only in its "
            "last digit; check that it is the recording you meant"
        )

    flat_channels, n_redundant = stats.flat_channels, stats.n_redundant
    if is_complex:
        whitening = complex_whitening(stats, n_components)
        flat_channels = tuple(c // 2 for c in flat_channels if c % 2 and c - 1 in flat_channels)
        n_redundant = len(whitening.inverse) - len(flat_channels) - whitening.rank

    left_out = LeftOut(
        masked=recording.shape[0] - n_chosen,
        silent=stats.n_silent,
        glitches=n_chosen - stats.n_silent - stats.n_rows,
        flat_channels=flat_channels,
        redundant=n_redundant,
    )
    return Prepared(
        recording=stats.recording,
        selection=stats.selection,
        moments=stats.moments,
        whitening=whitening,
        summary=stats.summary,
        subsample_moments=stats.subsample_moments,
        left_out=left_out.at(stats.selection.left_out()),
        highpass=options.highpass,
        unfiltered_mean=_mean(unfiltered) if options.highpass else None,
    )


def _mean(stats: Statistics) -> Array:
    return from_parts(stats.mean) if stats.source.parts == 2 else stats.mean


def _check(recording: Recording, options: Preprocessing) -> None:
    check_components(options.n_components)
    check_not_empty(recording, options.least_channels)
    if recording.is_complex:
        check_complex_shape(recording)
    elif not (options.whiten and is_wide(recording.shape, options.n_components)):
        if not options.any_shape:
            check_long_enough(recording)
        check_few_channels(recording)
    if not options.whiten and options.n_components not in (None, recording.shape[1]):
        raise ValueError("n_components= needs whiten=True; or pass only the columns that you want")
    if not options.whiten and options.highpass:
        raise ValueError("highpass needs whiten=True, since filtered data are no longer white")


def _masked(recording: Recording, options: Preprocessing) -> Selection:
    """Return the rows that the caller chose."""
    selection = Selection(recording.shape[0], checked_mask(options.mask, recording))
    if options.ordered and len(recording.breaks):
        # Such a method pairs no samples across one that is left out.
        after_breaks = np.column_stack([recording.breaks, recording.breaks + 1])
        return selection.without(after_breaks)
    return selection


def _after_filter(stats: Statistics) -> Statistics:
    """Return the statistics of the same rows, high-passed."""
    assert stats.options.highpass is not None
    # The filter hides how finely the values were stored, which the rank needs to know.
    sensors = stats.sensors_with_precision()._replace(offsets=0.0)
    filtered = highpassed(stats.source, stats.selection, stats.options.highpass)
    filtered.sensors = sensors
    return Statistics.of(filtered, stats.selection, stats.options, stats.n_silent)
