"""From a recording as it comes to whitened data that a solver can trust."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from .._base.linalg import inverse_root
from .._base.types import Array
from ..recordings import Recording, Selection
from ..sums.moments import Moments
from ..sums.white import WhiteData
from ..unmixing import LeftOut
from .glance import Glance
from .outliers.judge import verdict
from .outliers.suspects import suspicions
from .rank import Known
from .silence import sounding
from .subsample import enough_for
from .survey import Look
from .whitening import Whitening, already_white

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
    glance: Glance
    samples_per_weight: int = 0  # that each entry of W needs, where a door knows a rule for it

    def white(self, accuracy: float, wide: bool | None = None) -> WhiteData:
        """Return all the rows that count, whitened; see `WhiteData` for the arguments."""
        frame, K = self.whitening.frame, self.whitening.scaled
        return WhiteData(self.recording, self.selection, self.moments, frame, K, accuracy, wide)

    def white_subsample(self) -> WhiteData | None:
        """Return the subsample in the same coordinates; None if it is no shortcut."""
        own, K = self.subsample_moments, self.whitening.scaled
        if own.n == self.moments.n or own.n < enough_for(len(K)):
            return None
        K = K * (self.moments.frame.scale / own.frame.scale)
        root, d = inverse_root(K @ own.covariance @ K.T)
        if not 0.2 < d[0] <= d[-1] < 5:  # it has missed a source that sounds only briefly
            return None
        # The least turn that makes the subsample exactly white too, as the solvers assume.
        return WhiteData(self.subsample, None, own, own.frame, root @ K, accuracy=1e-4)


def screen(
    recording: Recording,
    rng: np.random.Generator,
    n_components: float | None = None,
    *,
    whiten: bool = True,
    mask: Array | None = None,
    clean: Cleaning = True,
    known: Known | None = None,
) -> Screened:
    """Choose the rows that count and whiten them. Clean input takes one pass."""
    selection, strict = Selection(recording.shape[0], mask), clean == "proven"
    rule = rng, n_components, known or Known()
    look = Look.at(recording, selection, *rule, find_runs=bool(clean) and not strict)
    chosen = look.moments.n
    rest = selection if look.runs is None else sounding(recording, selection, look.runs)
    if rest is not selection:
        heard = Look.at(recording, rest, *rule)
        look = look if heard.glance.sorted_table() else heard
    silent = chosen - look.moments.n

    # Gross faults hide lesser ones, so look again after each.
    while clean and look.whitening is not None:
        with np.errstate(all="ignore"):  # a glitch may be as large as any float
            proven = next(filter(None, (verdict(s, look, strict) for s in suspicions(look))), None)
        if proven is None:
            break
        before, look = look.moments.n, Look.at(recording, proven.strike(look), *rule)
        if look.moments.n == before:  # the rule found in a sample what is not in the recording
            break
        silent += before - look.moments.n if proven.kind == "pause" else 0

    whitening = look.whitening if whiten else already_white(look.moments, recording.unit)
    if whitening is None:
        raise ValueError(
            f"{recording.name} holds no signal: every channel is constant, or varies only in its "
            "last digit; check that it is the recording you meant"
        )
    left_out = LeftOut(
        masked=recording.shape[0] - chosen,
        silent=silent,
        glitches=chosen - silent - look.moments.n,
        flat_channels=tuple(look.flat.tolist()) if whiten else (),
        redundant=recording.shape[1] - whitening.rank - (len(look.flat) if whiten else 0),
    )
    glance, own = look.glance, look.subsample_moments
    return Screened(
        recording, look.selection, look.moments, whitening, glance.subsample, own, left_out, glance
    )
