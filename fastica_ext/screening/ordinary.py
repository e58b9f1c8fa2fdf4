"""How far out a row is: its length after whitening by the subsample's ordinary rows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._base.linalg import eigh
from .._base.types import Array, Floats
from ..recordings import Recording, Selection
from ..recordings.subset import Subset
from ..sums.blocks import square_norms
from ..sums.moments import Frame, Moments
from .glance import Glance
from .rank import Known, _directions, _precision, whitener
from .survey import survey

HARMLESS = 0.1  # share of one direction's variance that far-out rows may hold unexamined
WILD = 2.0  # times the ordinary rows' reach
FAR = 1e12  # distances are cut here, so that their squares stay finite
_TRIMS = 3


def reach(k: int) -> float:
    """Return the distance within which nearly all ordinary rows of k components lie."""
    return math.sqrt(2 * k + 30)


def _norms(rows: Recording, frame: Frame, matrix: Floats, wide: bool) -> Array:
    parts = [square_norms(block, frame, matrix, wide) for block in rows.selected()]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def heavy(glance: Glance, moments: Moments, K: Floats) -> bool:
    """Return whether far-out rows of the subsample hold enough variance to bend a fit."""
    # Many equal glitches hide each other from the distance, but not from the channel's width.
    if (moments.covariance.diagonal() > (glance.width * moments.frame.scale) ** 2).any():
        return True
    squares = _norms(glance.subsample, moments.frame, K, wide=False)
    far = np.flatnonzero(~(squares <= reach(len(K)) ** 2))
    limit = HARMLESS * len(squares)
    if squares[far].sum() < limit:
        return False
    Z = (glance.subsample.take(far) - moments.frame.centre) * moments.frame.scale @ K.T
    return not np.isfinite(Z).all() or eigh(Z.T @ Z)[0][-1] >= limit


def _noise(glance: Glance, moments: Moments, rank: int) -> Floats:
    (centre, scale), std = moments.frame, moments.std()
    eps, step = np.transpose([_precision(x) for x in np.sort(glance.study().T)])
    eps = np.maximum(eps, 2.0**-10 if glance.dtype.char == "e" else 0)
    floors = np.maximum(4 * eps * np.hypot(std, centre * scale), step * scale / math.sqrt(3))
    floors = np.where(std > 0, np.maximum(floors, 1e-6 * std), np.inf)
    return _directions(moments.covariance, floors)[1][: len(std) - rank]


class Ordinary(NamedTuple):
    """The subsample's ordinary rows, and the distance that they define."""

    selection: Selection
    moments: Moments
    K: Floats  # whitens the directions that hold signal
    metric: Floats  # K, then the other directions, in units of their noise
    flat: Array  # the channels that do not vary in these rows

    @classmethod
    def of(cls, glance: Glance) -> Ordinary | None:
        """Trim the subsample: first channel by channel, and then by distance."""
        rows, frame = glance.subsample, glance.frame
        metric = np.diag(1 / np.where(glance.width > 0, glance.width * frame.scale, 1))
        bound, keep, found = reach(len(metric)), np.empty(0, bool), None
        for _ in range(_TRIMS):
            before, keep = keep, _norms(rows, frame, metric, wide=True) <= bound**2
            if np.array_equal(keep, before) or keep.mean() < 0.5:
                break
            selection = Selection(len(keep), keep)
            moments, _ = survey(rows, selection, glance.frame)
            trimmed = Glance(Subset(rows, np.flatnonzero(keep)).gathered(), glance.dtype)
            K, flat = whitener(trimmed, moments, Known(), False)[0], moments.std() == 0
            if not len(K):
                break
            noise = _noise(glance, moments, len(K))
            # Anything at all in a flat channel is far out.
            metric = np.concatenate([K, noise, 1e6 * np.eye(len(flat))[flat]])
            frame, bound = moments.frame, reach(len(K))
            found = cls(selection, moments, K, metric, flat)
        return found

    def framed(self, X: Array) -> Floats:
        """Return rows in the frame's units, cut to a length whose square is finite."""
        centre, scale = self.moments.frame
        with np.errstate(over="ignore"):
            Z = np.nan_to_num((X - centre) * scale)
        return Z / np.maximum(np.abs(Z).max(axis=1, keepdims=True) / FAR, 1)
