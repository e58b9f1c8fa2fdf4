"""From as many sources as there are directions to tracks: which go together, and as heard where."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._base.types import Array, Floats
from . import places
from .spectra import Spectra

_TALKER = 0.03  # of the loudest source's power; a fainter one may be what the others left over
_ECHO = 0.25  # of a source's power, the most that a lone part of it has, but for a count
_ASTRAY = 0.0125  # of all power: more direct sound than this outside the tracks is a broken talker
_ALIKE = 0.85  # how nearly as well as its own delays those of the whole must explain such a part
# How well a source's delays explain its phases is its focus.
_DIRECT = 0.7  # of the louder sources' focus: echoes have less
_APART = 0.5  # of its focus: if a louder source's delays explain less, it is in another place
_SAME = 0.99  # and if they explain more, in the very same; two talkers in line reached 0.95
_MAX_GAIN = 4.0  # bleed is fainter than its source, so a larger gain is not cancelling any


@dataclass(frozen=True, eq=False)
class Tracks:
    """Sums of sources, each as one microphone hears it."""

    members: Array  # [track, source], boolean
    microphones: Array  # [track]
    own: bool = False  # whether each track has a microphone to itself
    talkers: int = 0  # how many loud and distinct sources there are, kept or not

    def response(self, spectra: Spectra, W: Array) -> Array:
        """Return the filters' response, [bin, track, channel]."""
        heard = spectra.mixing(W)[:, :, self.microphones].swapaxes(1, 2)
        response = heard * self.members @ W @ spectra.K
        if self.own:
            bins, tracks = np.nonzero(np.linalg.norm(response, axis=2) > _MAX_GAIN)
            response[bins, tracks] = np.eye(response.shape[2])[self.microphones[tracks]]
        return response.astype(np.complex64)


class Outputs:
    """The sources of a demixing W, one for each direction: how loud they are, and where."""

    def __init__(self, spectra: Spectra, W: Array, gains: Floats) -> None:
        A = spectra.mixing(W) / gains
        self._heard = (abs(A * spectra.amplitudes(W)) ** 2).sum(axis=0) + 1e-100
        self._power = self._heard.sum(axis=1)
        self._profile = profiles(A)
        self._fits = _fits(A, spectra)
        self._loud = self._power > _TALKER * self._power.max()

    def count(self, lasting: int) -> int:
        """Return the number of sources, given that of the directions that last in long frames.

        A talker who sways has several such directions, and of many sources the faintest may seem
        to have none. The outputs' places correct both.
        """
        _, leaders = self._groups(None)
        leaders = leaders[np.argsort(-self._power[leaders], kind="stable")]
        focus = self._fits.diagonal()
        least = most = 1
        for rank, source in enumerate(leaders[1:], start=1):
            louder = leaders[:rank]
            is_loud = self._loud[source]
            is_direct = focus[source] > _DIRECT * np.median(focus[louder])
            by_louder = self._fits[source, louder].max()
            if (is_loud or is_direct) and by_louder < _SAME * focus[source]:
                most += 1
            if is_loud and is_direct and by_louder < _APART * focus[source]:
                least = most
        # A single direction is no chance result, however few the frames.
        return 1 if lasting == 1 else int(np.clip(lasting, least, most))

    def at_own_microphones(self, wanted: int | None) -> Tracks | None:
        """Return tracks in the order of their microphones, if each talker has one."""
        _, leaders = self._groups(wanted)
        talkers = leaders[self._loud[leaders]]
        own = _own_microphones(self._profile, talkers)
        if own is None:
            return None
        kept = np.sort(own[np.argsort(-self._power, kind="stable")[:wanted]])
        # What is weaker than the bleed even at its own microphone is nobody's voice. Cancelling
        # it would only bring in that microphone's thumps.
        heard = self._heard[:, own]
        nobody = ~self._loud & (2 * heard.diagonal() < heard.sum(axis=0))
        return Tracks((kept[:, None] == own) | nobody, kept, True, len(talkers))

    def at_one_microphone(self, microphone: int, wanted: int) -> Tracks | None:
        """Return the ``wanted`` tracks, loudest first, or None if they are there only in pieces."""
        power = self._power
        groups, leaders = self._groups(wanted)
        loud = self._loud[leaders]
        if wanted < len(power):
            focus = self._fits.diagonal()
            direct = power * focus**2  # the part that comes from one place
            chosen = np.argsort(-direct[leaders], kind="stable")[:wanted]
            placed = loud & (focus[leaders] > _ALIKE * focus[leaders[chosen]].mean())
            astray = np.delete(direct, leaders[chosen]).sum()
            if not np.delete(placed, chosen).any() and astray > _ASTRAY * power.sum():
                return None
            groups = groups[chosen]
        groups = groups[np.argsort(-(groups @ self._heard[:, microphone]), kind="stable")]
        return Tracks(groups, np.full(len(groups), microphone), False, int(loud.sum()))

    def _groups(self, wanted: int | None) -> tuple[Array, Array]:
        """Return [group, source] for the sources that go together, and each group's loudest."""
        groups = _join(self._power, self._profile, self._fits, wanted)
        return groups, (groups * self._power).argmax(axis=1)


def profiles(A: Array) -> Floats:
    """Return how loud each source is at each microphone, in log amplitude less its mean."""
    loudness = np.linalg.norm(A, axis=2, keepdims=True) + 1e-100
    return (places.levels(A) * loudness).sum(axis=0) / loudness.sum(axis=0)


def _own_microphones(profile: Floats, talkers: Array) -> Array | None:
    """Return a microphone for each source, if each talker is clearly loudest at theirs.

    Talkers are compared in pairs, each at both microphones, so that the gains cancel.
    """
    k = len(profile)
    if k < 2:
        return None
    rivals = talkers if len(talkers) > 1 else np.arange(k)
    scores = profile - profile[rivals].mean(axis=0)
    scores[np.setdiff1d(np.arange(k), rivals)] *= 0.01  # they take what the rivals leave
    # Of a channel and its copy, the earlier serves.
    own = linear_sum_assignment(scores - 1e-4 * np.arange(scores.shape[1]), maximize=True)[1]
    lead = profile[:, own].diagonal()[:, None] - profile[:, own]
    margins = (lead + lead.T) / 2 + np.diag(np.full(k, np.inf))
    least = margins[np.ix_(talkers, rivals)].min()
    if profile.shape[1] > 2:  # a stereo recorder has two near its owner; an array's end has more
        ranked = np.sort(scores[talkers])
        least = min(least, (ranked[:, -1] - ranked[:, -3]).min())
    return own if least > places.CLEARLY else None


def _fits(A: Array, spectra: Spectra) -> Floats:
    """Return how well each source's phases agree with each source's delays, up to 1."""
    power = (abs(A) ** 2).sum(axis=2, keepdims=True) + 1e-100
    weights = (places.votes(spectra.L) * power / power.sum(axis=1, keepdims=True)).astype("f")
    phase = places.phases(A)
    cosines = places.agreement(phase, places.best_delays(weights * phase, spectra.spacing))
    return (weights * cosines).sum(axis=0) / (weights.sum(axis=0) + 1e-30)


def _join(power: Floats, profile: Floats, fits: Floats, wanted: int | None) -> Array:
    """Return [group, source], in which a source that is part of a louder one has joined it.

    Spare directions fill with a talker's echoes, or with some of the talker's frequencies. Such a
    part comes from the talker's place: it has the same delays and levels at the microphones.
    """
    groups = np.eye(len(power), dtype=bool)
    if len(power) < 3:  # a single delay is too little to go by
        return groups
    best = fits.diagonal()[:, None]
    part_of = (
        (power[:, None] < power)
        & (fits > _ALIKE * best)
        & (1 - best > _ALIKE * (1 - fits))  # for low notes, whose phases fit anywhere fairly well
        & (np.ptp(profile[:, None] - profile, axis=2) < places.CLEARLY)
    )
    # Several parts show that directions are spare. A lone one may be a talker: a loud one behind
    # the other, or a faint one that crosstalk has given the other's place.
    if np.count_nonzero(part_of.any(axis=1)) < 2:
        part_of &= power[:, None] > _TALKER * power.max()
        part_of &= power[:, None] < (1 if wanted else _ECHO) * power
    for source in np.argsort(-power, kind="stable"):
        wholes = np.flatnonzero(part_of[source] & groups.diagonal())
        if len(wholes) and groups.trace() > (wanted or 1):
            groups[wholes[fits[source, wholes].argmax()], source] = True
            groups[source, source] = False
    return groups[groups.diagonal()]
