"""Centring and whitening as steps of their own."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.resources import resources
from .._base.threads import single_blas
from .._base.types import Array
from ..preprocessing import Preprocessing, prepare
from ..preprocessing.channels import ChannelSummary
from ..preprocessing.subspace import EXACT, finite_extent
from ..preprocessing.survey import survey
from ..preprocessing.whitening import Whitening
from ..preprocessing.wide import is_wide
from ..recordings import MAX_CHANNELS, Block, Selection, as_recording
from ..recordings.checks import every_column
from ..sums.affine import apply
from .fit import warn_of_fewer_components


def center(X: Any) -> Any:
    """Return a recording less the mean of each channel.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels)
        Or anything else that `ica` takes. Every column of a DataFrame is used, except empty ones.

    Returns
    -------
    array of shape (n_samples, n_channels)
    """
    recording = as_recording(every_column(X), resources())
    if 0 in recording.shape:
        raise ValueError(f"{recording.name} is empty; give at least one sample and one channel")
    (n, k), unit = recording.shape, recording.unit
    if is_wide(recording.shape, 1):
        mean = finite_extent(recording, Selection(n)).total / n

        def subtract(block: Block, target: Array) -> None:
            target[:] = (block.samples - mean) * unit

        return recording.map(subtract, k, recording.result_dtype)
    with np.errstate(all="ignore"):
        rough = ChannelSummary(recording, recording).standardizer
        moments, _ = survey(recording, Selection(n), rough)
    return apply(recording, np.eye(k), moments.standardizer.centre * unit)


def whiten(
    X: Any, n_components: float | str | None = None, *, kind: str = "pca"
) -> tuple[Any, Whitening]:
    """Centre a recording and make its channels uncorrelated, with unit variance.

    Directions that hold only rounding noise are dropped. No sample is left out. X may be complex.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels)
        Or anything else that `ica` takes. Every column of a DataFrame is used, except empty ones.
    n_components : int, float or "auto", optional
        As for `ica`.
    kind : {"pca", "zca"}
        With the covariance E D Eᵀ, ``"pca"`` applies D^-½ Eᵀ. ``"zca"`` applies E D^-½ Eᵀ, which
        gives one output for each channel, as similar to it as possible, even at a lower rank.

    Returns
    -------
    Z : array of shape (n_samples, n_outputs)
    whitening : Whitening
    """
    if kind not in ("pca", "zca"):
        raise ValueError(f"kind is {kind!r}; give 'pca' or 'zca'")
    recording = as_recording(every_column(X), resources(), complex_too=True)
    if kind == "zca" and recording.shape[1] > MAX_CHANNELS:
        raise ValueError(f"kind='zca' takes at most {MAX_CHANNELS:,} channels; use kind='pca'")
    with single_blas():
        options = Preprocessing(n_components, clean=False, least_channels=1, accuracy=EXACT)
        prepared = prepare(recording, options)
        warn_of_fewer_components(prepared, options)
        whitening = prepared.channel_whitening()
        if kind == "zca":
            whitening = whitening.symmetric()
    return apply(recording, whitening.matrix, whitening.mean), whitening
