"""From a recording as it comes to whitened data that a solver can trust."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

import numpy as np

from .._base.linalg import eigh, inverse_root
from .._base.types import Array, Floats
from ..recordings import Recording, Selection
from ..sums.moments import Moments
from ..sums.white import WhiteData
from ..unmixing import LeftOut
from . import glitches
from .glance import Glance
from .ordinary import HARMLESS, Ordinary, heavy
from .rank import Known, whitener
from .subsample import draw, enough_for
from .survey import survey
from .whitening import Whitening, already_white, principal

__all__ = ["Cleaning", "Known", "Screened", "screen"]

Cleaning = bool | Literal["proven"]  # "proven": even silence goes only if it bends the fit


class Screened(NamedTuple):
    """A recording, the rows of it that count, and their whitening."""

    recording: Recording
    selection: Selection
    moments: Moments
    whitening: Whitening
    subsample: Recording
    subsample_moments: Moments
    left_out: LeftOut
    glitches: Array  # their row numbers, whether left out or kept

    def white(self, accuracy: float, wide: bool | None = None) -> WhiteData:
        """Return all the rows that count, whitened; see `WhiteData` for the arguments."""
        frame, K = self.whitening.frame, self.whitening.scaled
        return WhiteData(self.recording, self.selection, self.moments, frame, K, accuracy, wide)

    def white_subsample(self) -> WhiteData | None:
        """Return the subsample in the same coordinates; None if it is no shortcut."""
        own, K = self.subsample_moments, self.whitening.scaled
        if own.n == self.moments.n or own.n < enough_for(len(K)):
            return None
        root, d = inverse_root(_white_covariance(own, K, self.moments))
        if not 0.2 < d[0] <= d[-1] < 5:  # it has missed a source that sounds only briefly
            return None
        # The least turn that makes the subsample exactly white too, as the solvers assume.
        K = root @ K * (self.moments.frame.scale / own.frame.scale)
        return WhiteData(self.subsample, None, own, own.frame, K, accuracy=1e-4)


class _Look(NamedTuple):
    """What one pass shows of the selected rows."""

    glance: Glance
    moments: Moments
    subsample_moments: Moments
    K: Floats
    flat: Array
    silence: Array


def screen(
    recording: Recording,
    rng: np.random.Generator,
    n_components: float | None = None,
    *,
    whiten: bool = True,
    mask: Array | None = None,
    clean: Cleaning = True,
    keep_glitches: bool = False,
    known: Known | None = None,
) -> Screened:
    """Choose the rows that count and whiten them. Clean input takes one pass."""
    selection = Selection(recording.shape[0], mask)
    chosen = selection.count()
    rule = known or Known(), n_components is not None and n_components >= 1
    look = _look(recording, selection, rng, rule, bool(clean))
    if len(look.silence):
        selection = selection.without(look.silence)
        look = _look(recording, selection, rng, rule)
    sounding = look.moments.n
    wild = _glitches(recording, selection, look) if clean else np.empty(0, np.int64)
    if len(wild) and not keep_glitches:
        selection = selection.without(np.column_stack([wild, wild + 1]))
        look = _look(recording, selection, rng, rule)

    if not whiten:
        whitening = already_white(look.moments, recording.unit)
    elif len(look.K):
        whitening = principal(look.moments, look.K, n_components, recording.unit)
    else:
        raise ValueError(
            f"{recording.name} holds no signal: every channel is constant, or varies only in its "
            "last digit; check that it is the recording you meant"
        )
    left_out = LeftOut(
        masked=recording.shape[0] - chosen,
        silent=chosen - sounding,
        glitches=sounding - look.moments.n,
        flat_channels=tuple(look.flat.tolist()) if whiten else (),
        redundant=recording.shape[1] - whitening.rank - (len(look.flat) if whiten else 0),
    )
    subsample = look.glance.subsample, look.subsample_moments
    return Screened(recording, selection, look.moments, whitening, *subsample, left_out, wild)


def _look(
    recording: Recording,
    selection: Selection,
    rng: np.random.Generator,
    rule: tuple[Known, bool],
    silence: bool = False,
) -> _Look:
    if selection.count() < 2:
        raise ValueError(
            f"{recording.name} has no samples to fit on: all are silent or masked, or it is empty"
        )
    with np.errstate(all="ignore"):  # until the survey has refused NaN and infinity
        glance = Glance(draw(recording, selection, rng), recording.dtype, recording.unit)
        moments, runs = survey(recording, selection, glance.frame, silence)
        whole = glance.subsample.shape[0] == moments.n
        own = moments if whole else survey(glance.subsample, None, glance.frame)[0]
        K, flat = whitener(glance, moments, *rule)
    gaps = runs.silence() if runs else selection.gaps[:0]
    return _Look(glance, moments, own, K, flat, gaps)


def _white_covariance(own: Moments, K: Floats, whole: Moments) -> Floats:
    K = K * (whole.frame.scale / own.frame.scale)
    return K @ own.covariance @ K.T


def _glitches(recording: Recording, selection: Selection, look: _Look) -> Array:
    """Spend a pass on finding glitches only if there is a sign of any that matter."""
    glance, moments, own, K, *_ = look
    none = np.empty(0, np.int64)
    if not len(K):
        return none
    # Glitches that the subsample missed leave it with less variance than the whole.
    by_chance = (1 - math.sqrt(len(K) / own.n)) ** 2 * (1 - HARMLESS)
    missed = own is not moments and eigh(_white_covariance(own, K, moments))[0][0] < by_chance
    with np.errstate(all="ignore"):  # a glitch may be as large as any float
        if not missed and not heavy(glance, moments, K):
            return none
        ordinary = Ordinary.of(glance)
        if ordinary is None:
            return none
        long = moments.n > 50 * own.n  # a pass then costs more than a fit of the subsample
        if not missed and own is not moments and not glitches.in_subsample(glance, ordinary, long):
            return none
        return glitches.find(recording, selection, glance, ordinary)
