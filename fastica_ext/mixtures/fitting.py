"""`mixture`: prepare once, search an excerpt, then fit each model to all of its rows."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.linalg import log_volume, peak_signs
from .._base.phrases import counted
from .._base.resources import resources
from .._base.threads import single_blas
from .._base.types import Array, ConvergenceWarning, Floats, warn
from ..fitting import diagnostics, drift
from ..fitting.fit import prepare_for
from ..fitting.ica import observer
from ..preprocessing import Prepared, Preprocessing
from ..preprocessing.channels import ChannelSummary
from ..preprocessing.highpass import Highpass
from ..preprocessing.subsample import draw
from ..recordings import Recording, Selection, as_recording
from ..solvers import Settings
from ..solvers.densities import Densities
from ..sums.moments import Standardizer
from ..unmixing import Unmixing
from .far_stays import preserved, with_far_stays
from .matching import Traits, matched
from .member import Member
from .pauses import has_pauses, without_pauses
from .result import Mixture
from .scoring import scores_of
from .search import Search, State, least_rows, strays
from .timeline import Timeline
from .white import WhiteRows

MOST_MODELS = 100  # the search takes time as the square of their number
_MOST_STEPS = 2000  # of a model's last fit, as for `ica`


def mixture(
    X: Any,
    n_models: int,
    block: int | None = None,
    *,
    n_components: float | str | None = None,
    mask: ArrayLike | None = None,
    clean: bool = True,
    highpass: float | None = None,
    rate: float | None = None,
    random_state: int | np.random.Generator | None = 0,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> Mixture:
    """Find several mixings that take turns in a recording, and the sources under each.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_channels), path or list of paths
        Anything real that `ica` takes, with its samples in the order of time. It is never changed.
    n_models : int
        The number of models. Fewer are returned, with a warning, if one more would be empty or
        the twin of another.
    block : int, optional
        The number of samples that are judged together. By default it is chosen from the data. A
        longer one passes over brief changes.
    n_components, mask, clean, highpass, rate, random_state, n_threads, max_memory, progress
        As for `ica`. All models share the principal directions that are kept.

    Returns
    -------
    Mixture

    Raises
    ------
    ValueError
        For input that has no answer; the message gives the cause and the remedy.

    Warns
    -----
    IcaWarning
        If the data hold fewer models, or cannot support one of them.
    """
    check_counts(n_models, block)
    recording = as_recording(X, resources(n_threads, max_memory))
    rate = recording.checked_rate(rate)
    options = Preprocessing(n_components, mask, bool(clean), Highpass.checked(highpass, rate))
    mend_at_rate = rate if highpass is None else None
    rng = np.random.default_rng(random_state)
    with observer(None, progress) as observe:
        result, _ = fit_mixture(recording, options, n_models, block, rng, mend_at_rate, observe)
    return result


def check_counts(n_models: Any, block: Any) -> None:
    """Refuse a number of models or a block length that is not a positive whole number."""

    def is_count(value: Any) -> bool:
        return (
            isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) > 0
        )

    if not (is_count(n_models) and n_models <= MOST_MODELS):
        raise ValueError(f"n_models is {n_models!r}; give a whole number from 1 to {MOST_MODELS}")
    if block is not None and not is_count(block):
        raise ValueError(f"block is {block!r}; give a whole number of samples, or leave it out")


def fit_mixture(
    recording: Recording,
    options: Preprocessing,
    n_models: int,
    block: int | None,
    rng: np.random.Generator,
    mend_at_rate: float | None = None,
    observe: Callable[[Floats, float], None] | None = None,
) -> tuple[Mixture, Prepared]:
    """Return a mixture and the prepared data in which it was found; see `fit` for the rest."""
    recording = preserved(as_recording(recording))  # the inner call refuses complex samples
    with single_blas():
        prepared = prepare_for(Settings("adaptive"), recording, options)
        prepared = with_far_stays(prepared, recording, options)
        rows = WhiteRows(prepared)
        excerpt = rows.excerpt(prepared.selection, block or 1)
        if options.clean and has_pauses(excerpt):
            prepared = without_pauses(prepared, rows)
            excerpt = rows.excerpt(prepared.selection, block or 1)
        _check_enough(prepared, n_models, block)
        search = Search(excerpt, block, rng, observe)
        state = search.single()

        W = state.members[0].W / state.members[0].std[:, None]
        filtered = drift.with_filter(options, mend_at_rate)
        if filtered and drift.drifting_channel(prepared, W) is not None:
            return fit_mixture(recording, filtered, n_models, block, rng, None, observe)

        state = search.grown(state, n_models)
        all_rows = excerpt if excerpt.shape == rows.shape else rows
        members = _finished(all_rows, prepared.selection, state, observe)
        held_out = search.held_out(state) - log_volume(prepared.channel_whitening().inverse)
        result = _as_result(prepared, excerpt.samples, state, members, held_out)
        doubts = [each for member in members.values() for each in _doubts(prepared, member)]

    _warn_of_search(result, n_models, search.overfitted)
    for message in doubts:
        warn(message)
    return result, prepared


def _warn_of_search(result: Mixture, n_models: int, overfitted: bool) -> None:
    if result.n_models < n_models:
        warn(
            f"{n_models} models were asked for, but the data support only {result.n_models}: "
            "a further model would be empty, or have the mixing of another"
        )
    if overfitted:
        warn(
            f"the {result.n_models} models differ clearly, but have too few samples to predict "
            "held-out ones better than fewer models do; give more samples, or fewer components"
        )
    if not result.converged:
        message = f"a model did not converge in {_MOST_STEPS:,} steps; ask for fewer components"
        warn(message, ConvergenceWarning)


def _check_enough(prepared: Prepared, n_models: int, block: int | None) -> None:
    n, k = prepared.moments.n, len(prepared.whitening.scaled)
    needed = 2 * n_models * least_rows(k)
    if n < needed:
        raise ValueError(
            f"{n:,} samples are too few for {counted(n_models, 'model')} of "
            f"{counted(k, 'component')}; give at least {needed:,}, or ask for fewer of either"
        )
    if block and block * n_models > n:
        raise ValueError(
            f"block is {block:,}, which leaves no block for each model in {n:,} samples; "
            "give a shorter one"
        )


def _finished(
    rows: Recording,
    selection: Selection,
    state: State,
    observe: Callable[[Floats, float], None] | None,
) -> dict[int, Member]:
    """Fit each model to all of its rows, those that were held out among them, if it has enough."""
    scores = scores_of(rows, selection, [member.scorer for member in state.members])
    nobody, parts = len(state.members), []
    for section, part in state.switching.sections(scores):
        is_stray = strays(section, part, rows.shape[1])
        parts.append(Timeline.of(np.where(is_stray, nobody, part.labels())))
    timeline = Timeline.joined(parts)
    members = {}
    for i, member in enumerate(state.members):
        own = selection.without(timeline.stretches(timeline.models != i))
        if own.count() >= least_rows(rows.shape[1]):
            members[i] = Member(rows, own, member.W, _MOST_STEPS, False, observe)
    return members


def _doubts(prepared: Prepared, member: Member) -> list[str]:
    """Return what `ica` would warn of in a model's own rows."""
    recording, whitening = prepared.recording, prepared.whitening
    centre, scale = whitening.standardizer
    own_mean = centre + whitening.inverse @ member.mean / whitening.unit
    own = prepared._replace(
        selection=member.selection,
        moments=prepared.moments._replace(n=member.n_rows),
        whitening=replace(whitening, standardizer=Standardizer(own_mean, scale)),
        summary=ChannelSummary(draw(recording, member.selection), recording),
    )
    drifting = drift.drifting_channel(own, member.diagnosed.W)
    messages = diagnostics.warnings_for(own, member.diagnosed, None, drifting)
    share = member.n_rows / prepared.moments.n
    return [f"in the model with {share:.0%} of the samples, {message}" for message in messages]


def _as_result(
    prepared: Prepared,
    Z: Array,
    state: State,
    members: dict[int, Member],
    held_out: float,
) -> Mixture:
    """Return the models in the user's units, the commonest first, with their sources matched."""
    whitening = prepared.channel_whitening()
    deviations = np.linalg.norm(whitening.inverse, axis=1)
    deviations[deviations == 0] = 1
    ranking = sorted(members, key=lambda i: -members[i].n_rows)
    counts = np.array([members[i].n_rows for i in ranking])

    models, settled = [], dict[int, Traits]()
    for i in ranking:
        member, W = members[i], members[i].diagnosed.W
        mixing = whitening.inverse @ np.linalg.inv(W)
        traits = Traits.of(Z, state.timeline, i, W, member.mean, mixing.T / deviations)
        if settled:
            order, signs = matched(i, traits, settled, state.timeline)
        else:
            order = (-((mixing / whitening.total_std) ** 2).sum(axis=0)).argsort(kind="stable")
            signs = peak_signs(mixing)[order]
        settled[i] = traits.arranged(order, signs)
        models.append(_as_unmixing(prepared, member, order, signs))
    return Mixture(
        models=tuple(models),
        shares=counts / counts.sum(),
        log_likelihood=held_out,
        block=state.switching.block,
        dwell=state.switching.dwell,
        _filter=prepared.highpass,
        centres=np.array([whitening.mean + whitening.inverse @ members[i].mean for i in ranking]),
    )


def _as_unmixing(prepared: Prepared, member: Member, order: Array, signs: Floats) -> Unmixing:
    """Return the model whose sources are the member's in this order, with these signs."""
    whitening, solution = prepared.channel_whitening(), member.solution
    assert solution.table is not None
    assert solution.log_density is not None
    assert member.diagnosed.sums is not None
    scale = signs * member.std[order]
    W = member.W[order] / scale[:, None]
    # All models span the same directions of the channels, so that their likelihoods compare.
    mixing = whitening.inverse @ np.linalg.inv(W)
    power = ((mixing / whitening.total_std) ** 2).sum(axis=0)
    not_kept = max(1 - float(((whitening.inverse / whitening.total_std) ** 2).sum()), 0)
    mean = whitening.mean if prepared.unfiltered_mean is None else prepared.unfiltered_mean
    return Unmixing(
        unmixing=W @ whitening.matrix,
        mixing=mixing,
        mean=mean + whitening.inverse @ member.mean,
        channels=prepared.recording.channels,
        skipped={reason: list(names) for reason, names in prepared.recording.skipped.items()},
        converged=solution.converged,
        history=member.history,
        explained_variance_ratio=power / power.sum() * (1 - not_kept),
        kurtosis=member.diagnosed.sums.fourth[order] - 3,
        method="adaptive",
        n_samples=member.n_rows,
        left_out=prepared.left_out,
        highpass=prepared.highpass.hertz if prepared.highpass else None,
        at_noise=solution.converged,
        densities=Densities(solution.table[order], scale),
        log_likelihood=float(
            (solution.log_density + np.log(member.std)).sum() - log_volume(mixing)
        ),
    )
