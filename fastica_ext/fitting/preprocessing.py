"""Centring and whitening as steps of their own."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.resources import resources
from .._base.threads import single_blas
from ..recordings import Selection, as_recording
from ..screening.glance import Glance
from ..screening.survey import survey
from ..screening.whitening import Whitening
from ..sums.affine import apply
from .preparation import prepare


def center(X: Any) -> Any:
    """Return a recording less the mean of each channel.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels)
        Or anything else that `ica` takes.

    Returns
    -------
    array of shape (n_samples, n_channels)
    """
    recording = as_recording(X, resources())
    if 0 in recording.shape:
        raise ValueError(f"{recording.name} is empty; give at least one sample and one channel")
    with np.errstate(all="ignore"):
        moments, _ = survey(
            recording, Selection(recording.shape[0]), Glance(recording, recording.dtype).frame
        )
    return apply(recording, np.eye(recording.shape[1]), moments.frame.centre * recording.unit)


def whiten(
    X: Any, n_components: float | None = None, *, kind: str = "pca"
) -> tuple[Any, Whitening]:
    """Centre a recording and make its channels uncorrelated, with unit variance.

    Directions that hold only rounding noise are dropped. Every sample counts.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels)
        Or anything else that `ica` takes.
    n_components : int or float, optional
        The number of principal directions to keep, or the share of the variance.
    kind : {"pca", "zca"}
        With the covariance E D Eᵀ, ``"pca"`` applies D^-½ Eᵀ. ``"zca"`` applies E D^-½ Eᵀ, which
        keeps one output per channel, as near to it as can be, even if directions were dropped.

    Returns
    -------
    Z : array of shape (n_samples, n_outputs)
    whitening : Whitening
    """
    if kind not in ("pca", "zca"):
        raise ValueError(f"kind is {kind!r}; give 'pca' or 'zca'")
    recording, rng = as_recording(X, resources()), np.random.default_rng(0)
    with single_blas():
        whitening = prepare(recording, n_components, rng, clean=False, least_channels=1).whitening
        if kind == "zca":
            whitening = whitening.symmetric()
    return apply(recording, whitening.matrix, whitening.mean), whitening
