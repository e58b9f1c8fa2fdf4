"""From the outputs of a demixing to tracks: which go together, and where each is heard.

A demixing has an output for each direction of the microphones' signals. With fewer sources than
directions, the spare outputs fill with a talker's echoes or with some of a talker's frequencies.

An output's focus is how well its own best delays explain its phases, up to 1. Direct sound has a
high focus, and echoes have a low one.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._base.types import Array, Floats
from . import places
from .constants import TINY, TINY_FLOAT64
from .spectra import Spectra

_TALKER_POWER = 0.03  # of the loudest output's; a fainter one may be what the others left over
_LONE_PART_POWER = 0.25  # of a talker's: a louder output from the same place is a second talker
_STRAY_POWER = 0.0125  # of all: more direct sound than this outside the tracks is a split talker

_DIRECT_FOCUS = 0.7  # of the louder outputs' focus: echoes have less
# Shares of an output's focus that a louder output's delays reach.
_OTHER_PLACE = 0.5  # with less, the two are in different places
_ALIKE = 0.85  # with more, it may be a part of the louder one
_SAME_PLACE = 0.99  # with more, they are in the very same place; two talkers in line reached 0.95

_MAX_GAIN = 4.0  # bleed is fainter than its source, so a filter with a larger gain cancels none
_LEFTOVER_CLAIM = 0.01  # a faint output's claim to a microphone, so that it takes one that is left
_EARLIER_CHANNEL = 1e-4  # log amplitude: decides between a channel and its copy, and nothing else


@dataclass(frozen=True, eq=False)
class Tracks:
    """Sums of outputs, each as one microphone hears it."""

    members: Array  # [track, output], boolean
    microphones: Array  # [track]
    own: bool = False  # whether each track has a microphone to itself
    n_talkers: int = 0  # the loud and distinct sources, kept or not

    def response(self, spectra: Spectra, W: Array) -> Array:
        """Return the filters' response, [bin, track, channel]. This is projection back."""
        heard = spectra.mixing(W)[:, :, self.microphones].swapaxes(1, 2)
        response = (heard * self.members) @ W @ spectra.K
        if self.own:
            bins, tracks = np.nonzero(np.linalg.norm(response, axis=2) > _MAX_GAIN)
            response[bins, tracks] = np.eye(response.shape[2])[self.microphones[tracks]]
        return response.astype(np.complex64)


class Outputs:
    """The outputs of a demixing W, one for each direction: how loud they are, and where."""

    def __init__(self, spectra: Spectra, W: Array, gains: Floats) -> None:
        A = spectra.mixing(W) / gains
        # Each output's power at each microphone.
        self._heard = (abs(A * spectra.amplitudes(W)) ** 2).sum(axis=0) + TINY_FLOAT64
        self._power = self._heard.sum(axis=1)
        self._is_loud = self._power > _TALKER_POWER * self._power.max()
        self._levels = places.mean_levels(A)
        self._agreement = _delay_agreement(A, spectra)
        self._focus = self._agreement.diagonal()

    def count(self, n_lasting: int) -> int:
        """Return the number of sources, given that of the directions that last in long frames.

        A talker who sways has several such directions, and of many sources the faintest may seem
        to have none. The outputs' places correct both: outputs from one place are one source, and
        a loud one from another place is a further one.
        """
        if n_lasting == 1:  # a single direction is no chance result, however few the frames
            return 1
        _, leaders = self._groups(None)
        leaders = leaders[_largest_first(self._power[leaders])]
        at_least = at_most = 1
        for rank, output in enumerate(leaders[1:], start=1):
            louder = leaders[:rank]
            focus = self._focus[output]
            is_loud = self._is_loud[output]
            is_direct = focus > _DIRECT_FOCUS * np.median(self._focus[louder])
            by_louder = self._agreement[output, louder].max()
            if (is_loud or is_direct) and by_louder < _SAME_PLACE * focus:
                at_most += 1
            if is_loud and is_direct and by_louder < _OTHER_PLACE * focus:
                at_least = at_most
        return int(np.clip(n_lasting, at_least, at_most))

    def at_own_microphones(self, n_tracks: int | None) -> Tracks | None:
        """Return tracks in the order of their microphones, if each talker has one."""
        _, leaders = self._groups(n_tracks)
        talkers = leaders[self._is_loud[leaders]]
        own = _own_microphones(self._levels, talkers)
        if own is None:
            return None
        kept = np.sort(own[_largest_first(self._power)[:n_tracks]])
        # What is weaker than the bleed even at its own microphone is nobody's voice. It is left in
        # every track, since cancelling it would only bring in that microphone's thumps.
        heard = self._heard[:, own]
        is_under_bleed = 2 * heard.diagonal() < heard.sum(axis=0)
        is_nobody = ~self._is_loud & is_under_bleed
        members = (kept[:, None] == own) | is_nobody
        return Tracks(members, kept, own=True, n_talkers=len(talkers))

    def at_one_microphone(self, microphone: int, n_tracks: int) -> Tracks | None:
        """Return so many tracks, the loudest first, or None if they are there only in pieces."""
        groups, leaders = self._groups(n_tracks)
        is_loud = self._is_loud[leaders]
        if n_tracks < len(self._power):
            direct_power = self._power * self._focus**2  # the part that comes from one place
            chosen = _largest_first(direct_power[leaders])[:n_tracks]
            # What is left over belongs to further talkers, or else to the chosen ones.
            focus = self._focus[leaders]
            is_talker = is_loud & (focus > _ALIKE * focus[chosen].mean())
            has_further_talker = np.delete(is_talker, chosen).any()
            stray_power = np.delete(direct_power, leaders[chosen]).sum()
            if not has_further_talker and stray_power > _STRAY_POWER * self._power.sum():
                return None
            groups = groups[chosen]
        groups = groups[_largest_first(groups @ self._heard[:, microphone])]
        return Tracks(groups, np.full(len(groups), microphone), n_talkers=int(is_loud.sum()))

    def _groups(self, n_tracks: int | None) -> tuple[Array, Array]:
        """Return [group, output] for the outputs that go together, and each group's loudest.

        Each part joins the louder output whose delays suit it best, but ``n_tracks`` groups stay.
        """
        is_part_of = self._parts(is_count_known=n_tracks is not None)
        groups = np.eye(len(self._power), dtype=bool)
        for output in _largest_first(self._power):
            wholes = np.flatnonzero(is_part_of[output] & groups.diagonal())
            if len(wholes) and groups.trace() > (n_tracks or 1):
                whole = wholes[self._agreement[output, wholes].argmax()]
                groups[whole, output] = True
                groups[output, output] = False
        groups = groups[groups.diagonal()]
        return groups, (groups * self._power).argmax(axis=1)

    def _parts(self, is_count_known: bool) -> Array:
        """Return [output, other]: whether it has the delays and the levels of that louder one."""
        k = len(self._power)
        if k <= 2:  # a single delay is too little to go by
            return np.zeros((k, k), bool)
        power, focus = self._power[:, None], self._focus[:, None]
        is_part_of = power < self._power
        is_part_of &= self._agreement > _ALIKE * focus
        # The phases of low notes fit any delays fairly well, so the misfits are compared too.
        is_part_of &= 1 - focus > _ALIKE * (1 - self._agreement)
        level_spread = np.ptp(self._levels[:, None] - self._levels, axis=2)
        is_part_of &= level_spread < places.CLEARLY_LOUDER

        # Several parts show that directions are spare. A lone one may be a talker: a loud one
        # behind the other, or a faint one that crosstalk has given the other's place.
        if np.count_nonzero(is_part_of.any(axis=1)) <= 1:
            is_part_of &= self._is_loud[:, None]
            if not is_count_known:
                is_part_of &= power < _LONE_PART_POWER * self._power
        return is_part_of


def _own_microphones(levels: Floats, talkers: Array) -> Array | None:
    """Return a microphone for each output, if each talker is clearly loudest at theirs.

    Talkers are compared in pairs, each at both microphones, so that the microphones' gains cancel.
    """
    k, n_microphones = levels.shape
    if k == 1:
        return None
    rivals = talkers if len(talkers) > 1 else np.arange(k)
    claims = levels - levels[rivals].mean(axis=0)
    claims[np.setdiff1d(np.arange(k), rivals)] *= _LEFTOVER_CLAIM
    tie_breaks = _EARLIER_CHANNEL * np.arange(n_microphones)
    _, own = linear_sum_assignment(claims - tie_breaks, maximize=True)

    at_own = levels[:, own]
    leads = at_own.diagonal()[:, None] - at_own  # at its own microphone over at the other's
    margins = (leads + leads.T) / 2
    np.fill_diagonal(margins, np.inf)
    least_margin = margins[np.ix_(talkers, rivals)].min()
    # A stereo recorder has two microphones near its owner, and the end of an array has more. So a
    # talker must also be clearly louder at the nearest than at the third.
    if n_microphones > 2:
        ranked = np.sort(claims[talkers])
        least_margin = min(least_margin, (ranked[:, -1] - ranked[:, -3]).min())
    return own if least_margin > places.CLEARLY_LOUDER else None


def _delay_agreement(A: Array, spectra: Spectra) -> Floats:
    """Return [output, other]: how well its phases agree with the other's delays, up to 1."""
    power = (abs(A) ** 2).sum(axis=2, keepdims=True) + TINY_FLOAT64
    weights = spectra.bin_weights() * power / power.sum(axis=1, keepdims=True)
    weights = weights.astype(np.float32)
    phases = places.phase_differences(A)
    cosines = places.agreement(phases, places.best_delays(weights * phases, spectra.spacing))
    return (weights * cosines).sum(axis=0) / (weights.sum(axis=0) + TINY)


def _largest_first(values: Floats) -> Array:
    return np.argsort(-values, kind="stable")
