"""Rules that suspect rows. The judge has the last word, so a rule may be simple and often wrong."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from ..._base.linalg import eigh, inverse_root
from ..._base.types import Array, Floats
from ...recordings import Selection
from ..channels import ChannelSummary, RepeatedValue, piles
from ..statistics import Statistics
from .distances import HARMLESS, Extremes, Metric, entangled, heavy, missed, norms, reach

Rule = Callable[[Array], Array]  # marks rows, each by its own values alone
# A fault is in one channel at a time, pulses are always in the same, and an event is in several.
Kind = Literal["stuck", "pause", "fault", "pulses", "wild", "event"]


class Far(NamedTuple):
    """The far rows among those that were ``searched``, which a plain sample would miss."""

    metric: Metric
    rows: Floats
    threshold: float  # see `Extremes.threshold`
    searched: int


class Suspicion(NamedTuple):
    """A rule, and what the judge should know of it."""

    rule: Rule
    kind: Kind
    certain: bool = False  # no source does this, so only a door that asks for proof needs a trial
    far: Far | None = None

    def strike(self, look: Statistics) -> Selection:
        """Return the selection less the suspects; this takes a pass."""
        recording, rule = look.recording, self.rule
        step = recording.resources.count("block", 32 * recording.shape[1])

        def marks(X: Array) -> Array:
            with np.errstate(all="ignore"):
                return np.concatenate([rule(X[i : i + step]) for i in range(0, len(X), step)])

        pieces = recording.reduce(lambda b: Selection.packed(b.start, marks(b.samples)))
        return look.selection.struck_out(pieces)


def suspicions(look: Statistics) -> Iterator[Suspicion]:
    """Yield them, the grossest first. Ordinary input is cleared by a few cheap signs."""
    summary, hidden = look.summary, missed(look)
    yield from _codes(summary, summary.piles)
    stuck, far = list(_stuck(summary, summary.piles)), hidden or heavy(look)
    if not (far or stuck) or look.subsample_moments.n < 10 * len(look.K):  # none are "ordinary"
        yield from _pauses(look)
        return
    metric, ordinary = Metric.ordinary(look)
    every = chain(_outliers(look, metric, hidden) if far else (), _pauses(look), stuck)
    yield from (each for each in every if each.certain or not entangled(ordinary))


def _codes(summary: ChannelSummary, found: list[RepeatedValue]) -> Iterator[Suspicion]:
    """Rows with a repeated value three times as far out as those of an otherwise free channel."""
    if codes := list({p.value for p in found if p.beyond > 3 and p.share < 1 / 3}):
        # It is a code in every channel to which it is foreign: 3 times a Gaussian's 99% is 7.7.
        which, channels = np.nonzero(np.abs(summary.scores(np.array(codes)[:, None])) > 7)
        if len(which):
            yield Suspicion(_equal(channels, np.array(codes)[which]), "stuck", certain=True)


def _stuck(summary: ChannelSummary, found: list[RepeatedValue]) -> Iterator[Suspicion]:
    """Rows in which a channel is stuck at one value; clipping only warns."""
    if found and summary.amounts():
        found = [p for p in found if p.value != summary.values[p.channel, 0]]
    if found := [p for p in found if not p.clipped]:
        yield Suspicion(_equal(*map(np.array, zip(*(p[:2] for p in found), strict=True))), "stuck")


def _equal(channels: Array, values: Array) -> Rule:
    return lambda X: (X[:, channels] == values).any(axis=1)


def _pauses(look: Statistics) -> Iterator[Suspicion]:
    """Rows that crowd around one point, as hiss does."""
    values, K = look.summary.values, look.K
    count = values.shape[1] // 6  # shorter pauses leave even a tone's tails light
    spans = values[:, count:] - values[:, : values.shape[1] - count]
    # A sixth of a Laplacian's values span 4% of their range; those of hiss 30 dB down, under 1%.
    if not count or (spans.min(axis=1) > 0.01 * (values[:, -1] - values[:, 0])).any():
        return
    if look.summary.amounts():
        return
    centre = values[np.arange(len(values)), spans.argmin(axis=1) + count // 2]
    metric = Metric.white(look, centre)
    bound = 0.02 * len(K)  # 17 dB below the mean power
    X = look.summary.rows
    if np.count_nonzero(metric(X) > bound) < 30 * len(K):  # too few to show the loud rows' tails
        X = look.summary.study
    squares = metric(X)
    loud = metric.vectors(X[squares > bound])
    between = (bound / 2 < squares) & (squares < 2 * bound)  # within 3 dB of the bound
    # The core of a heavy tail is a crowd too, but no gap lies around it.
    if not 10 * len(K) <= len(loud) < len(X) * 5 / 6 or between.sum() > len(loud) / 5:
        return
    # Pauses add to every tail, which hurts only light ones. The eigenvalues of E[|z|² z zᵀ] are
    # k + 2 plus the sources' kurtoses (Cardoso 1989).
    loud -= loud.mean(axis=0)
    loud = loud @ inverse_root(loud.T @ loud / len(loud), 1e-12)[0]
    if eigh(loud.T * norms(loud) @ loud / len(loud))[0][0] < len(K) + 2:
        yield Suspicion(lambda X: metric(X) <= bound, "pause")


def _outliers(look: Statistics, metric: Metric, hidden: bool) -> Iterator[Suspicion]:
    """Rows that alone hold a direction, rows beyond a gap, and rows that are far in one channel."""
    summary, k = look.summary, len(look.K)
    source, selection = (look.recording, look.selection) if hidden else (summary.subsample, None)
    n = (look.moments if hidden else look.subsample_moments).n
    extremes = Extremes.of(source, selection, metric)
    beyond, energy = (sums[::-1].cumsum()[::-1] for sums in extremes[:2])
    if energy[0] < HARMLESS * n:
        return
    far = Far(metric, source.take(extremes.rows), extremes.threshold(), n)
    # Doubling the distance leaves half of a Cauchy tail, and less of any other.
    gap = (beyond[2:] >= 0.6 * beyond[:-2]) & (energy[2:] >= HARMLESS * n) & (beyond[:-2] < n / 2)
    squares, bounds = extremes.squares, np.flatnonzero(gap & ~np.append(False, gap[:-1]))
    if not len(bounds) and k < 3:  # in a plane, most rows lie near a channel's axis
        return
    power = np.square(scores := summary.scores(far.rows))
    rest = squares - metric.in_one_channel(far.rows)
    in_one = rest < 1.5 * k  # but for one channel, the row is a usual one
    if not len(bounds):
        if _in_channels(in_one, scores):
            yield Suspicion(_spiked(metric, reach(1) ** 2), _fault_kind(power[in_one]), far=far)
        return

    rare = np.sort(np.concatenate([summary.rows, far.rows]).T)  # piles too rare for the summary
    yield from _codes(summary, piles(rare, 3))  # so far out, chance repeats nothing
    # A re-reference spreads a fault, but leaves 3/4 of it or more in one of four channels.
    in_one |= (power.max(axis=1) > 0.7 * power.sum(axis=1)) & (scores.shape[1] >= 4)
    wild = power.mean(axis=1) > 1e4  # 40 dB above the rest, as no heartbeat or blink is
    white, alone = Metric.white(look), (1 - HARMLESS) * look.moments.n
    lone = white(far.rows) > alone
    if lone.any() and (in_one | wild | (rest < reach(k) ** 2))[lone].all():
        yield Suspicion(_beyond(white, alone), "fault", certain=True, far=far)
    for bound in reach(k) ** 2 * 2.0 ** bounds[::-1]:
        among = squares > bound
        if _in_channels(in_one[among], scores[among]):
            # Where the gap begins at once, a fault fades away, and is followed down to 4σ.
            fading = bound == reach(k) ** 2 and beyond[4] < 0.9 * beyond[2]
            rule = _spiked(metric, 16) if fading else _beyond(metric, bound)
            yield Suspicion(rule, _fault_kind(power[among & in_one]), far=far)
            continue
        typical = among & (squares > np.median(squares[among]) / 25)  # less the sources' own peaks
        if kind := _kind(scores[typical], bool(wild[among].mean() > 0.5)):
            yield Suspicion(_beyond(metric, bound), kind, far=far)
    yield from _stuck(summary, piles(rare))


def _in_channels(in_one: Array, scores: Floats) -> bool:
    """Return whether most far rows are one channel's faults, and the others no loud take.

    Among such a take, a source that happens to lie along a channel is no fault either.
    """
    return bool(in_one.mean() > 0.5 and _kind(scores[~in_one], wild=False, long=50))


def _fault_kind(power: Floats) -> Kind:
    return "pulses" if np.bincount(power.argmax(axis=1)).max() > 0.8 * len(power) else "fault"


def _kind(scores: Floats, wild: bool, long: int = 100) -> Kind | None:
    """Return what rows that are far in several channels are; None for a loud take's."""
    if len(scores) >= 50:  # enough to show how the channels go together
        scores = scores - np.median(scores, axis=0)
        R = np.atleast_2d(np.nan_to_num(np.corrcoef(scores.T / np.sqrt(norms(scores) + 1e-300))))
        if np.abs(np.triu(R, 1)).max() < max(0.4, 4.5 / len(scores) ** 0.5):  # as by chance
            return "wild"  # garbage
        if eigh(R)[0][-1] < 0.95 * len(R) and len(scores) >= long:  # several sources, for long
            return None
    return "wild" if wild else "event"


def _beyond(metric: Metric, bound: float) -> Rule:
    return lambda X: metric(X) > bound


def _spiked(metric: Metric, bound: float) -> Rule:
    def rule(X: Array) -> Array:
        if (marks := metric(X) > bound).any():
            marks[marks] = metric.in_one_channel(X[marks]) > bound
        return marks

    return rule
