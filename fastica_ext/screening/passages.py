"""Whether wild rows are part of a sound, which lasts longer than a glitch."""

from __future__ import annotations

import numpy as np

from .._base.types import Array, Floats
from .ordinary import WILD, Ordinary, reach

_PAUSE = 32  # rows: wild ones that are no farther apart belong to one passage
_SHORT, _LONG = 64, 1024  # wild rows in a passage; between these, a hundredth of all rows is long


def _static(Z: Floats, usual: Ordinary) -> bool:
    """Return whether rows are related neither across channels, as usual ones are, nor in time."""
    live = ~usual.flat
    Z, C = Z[:, live] - Z[:, live].mean(axis=0), usual.moments.covariance[np.ix_(live, live)]
    Z /= np.maximum(np.linalg.norm(Z, axis=0), 1e-300)
    R, std, chance = Z.T @ Z, np.sqrt(C.diagonal()), 0.1 + 4 / np.sqrt(len(Z))
    related = max(np.abs(R - np.eye(len(R))).max(), np.abs((Z[1:] * Z[:-1]).sum(axis=0)).max())
    return bool(related < chance < np.abs(R - C / std / std[:, None]).max())


def by_passage(
    X: Array, rows: Array, electrical: Array, far: Array, distance: Floats, n: int, usual: Ordinary
) -> tuple[Array, Array]:
    """Mark the suspects that are part of a sound, and those that their passage shows are not.

    ``X`` holds the suspects' values, ``rows`` their numbers, and ``electrical`` marks those that a
    fault explains. They are among the ``far`` rows, of ``n``, which lie at ``distance``.
    """
    k = len(usual.K)
    wild = distance > WILD * reach(k)
    suspects = far.searchsorted(rows)
    wild[suspects] = True
    passages = np.cumsum(np.diff(far[wild], prepend=far[0]) > _PAUSE)
    passage = passages[far[wild].searchsorted(rows)]
    sizes = np.bincount(passages)

    def mostly(marks: Array) -> Array:
        return np.bincount(passage, marks, len(sizes)) > np.bincount(passage, None, len(sizes)) / 2

    # A source that is otherwise silent is far out only in a direction that was empty, which a
    # fault in any channel would explain as well. But a stuck channel holds its value.
    Z = usual.framed(X)
    beside = np.linalg.norm(Z @ usual.K.T, axis=1) < WILD * reach(k)
    held = np.r_[False, (X[1:] == X[:-1])[:, ~usual.flat].any(axis=1)]
    brief = (sizes > _SHORT) & mostly(beside & ~held)
    broken = (sizes > _SHORT) & mostly(electrical & held)
    starts = passage.searchsorted(np.arange(len(sizes) + 1))
    for i in np.flatnonzero((np.diff(starts) > _SHORT) & ~brief & ~broken):
        broken[i] = _static(Z[starts[i] : starts[i + 1]], usual)  # a corrupt block of a file

    # Where most of a recording is quiet, all of a take is wild: judge by the take's own level.
    take = (sizes > np.clip(n // 100, _SHORT, _LONG)) & ~mostly(electrical) & ~broken
    if not take.any():
        return brief[passage], broken[passage]
    level = np.sqrt(np.mean(distance[wild][take[passages]] ** 2) / k)
    within = distance[suspects] < WILD * reach(k) * level
    sound = brief[passage] | (within & (take[passage] | ~electrical) & ~broken[passage])
    return sound, (take | broken)[passage] & ~sound
